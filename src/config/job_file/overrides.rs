//! The values of `--source-set`, `--target-set` and `--action-set`, which replace those of a job file's entry.

use serde_json::Value;

use crate::config::document::yaml::{KeyPath, YamlDocument};
use crate::config::json::JsonObject;
use crate::config::options::OverrideArgument;
use crate::error::{Error, Result};

/// The overrides of one entry, in the order in which they apply.
#[derive(Clone, Default)]
pub struct OverrideSet {
    /// The key of the setting that provided them.
    setting: &'static str,
    overrides: Vec<KeyOverride>,
}

#[derive(Clone)]
struct KeyOverride {
    /// Relative to the entry.
    path: KeyPath,
    value: Value,
    interpolation: Interpolation,
}

/// What is replaced in a value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Interpolation {
    /// Nothing. A value from `--params` may be the name of an untrusted file.
    Literal,
    /// Only `${VAR}`.
    Variables,
    /// `${VAR}` and templates.
    Full,
}

impl OverrideSet {
    /// Parses the values of `setting` in `--params` and in the flags.
    pub fn new(
        setting: &'static str,
        from_params: Option<&[OverrideArgument]>,
        from_flags: Option<&[OverrideArgument]>,
    ) -> Result<Self> {
        let mut set = Self {
            setting,
            overrides: Vec::new(),
        };
        for (arguments, interpolation) in [
            (from_params, Interpolation::Literal),
            (from_flags, Interpolation::Full),
        ] {
            for argument in arguments.unwrap_or_default() {
                match argument {
                    OverrideArgument::Assignment(assignment) => {
                        set.add_assignment(assignment, interpolation)?
                    }
                    OverrideArgument::Nested(object) => set.add_leaves(&[], object, interpolation),
                }
            }
        }
        Ok(set)
    }

    /// Adds the value of `source_overrides`, `target_overrides` or `action_overrides`, below the other overrides.
    pub fn with_sdk_overrides(mut self, object: Option<&JsonObject>) -> Self {
        let upper = std::mem::take(&mut self.overrides);
        if let Some(object) = object {
            self.add_leaves(&[], object, Interpolation::Variables);
        }
        // The values that a statement binds are data, which must not be able to name a secret.
        for key_override in &mut self.overrides {
            if key_override.path[0] == "params" {
                key_override.interpolation = Interpolation::Literal;
            }
        }
        self.overrides.extend(upper);
        self
    }

    /// Writes each override into `entry`.
    pub fn apply_to(&self, entry: &mut Value) -> Result<()> {
        for key_override in &self.overrides {
            let value = find_or_insert(entry, &key_override.path)
                .map_err(|error| error.with_context(self.setting))?;
            *value = key_override.value.clone();
        }
        Ok(())
    }

    /// The key of the setting that provided the value at `path`, if that value is overridden.
    pub fn find_setting(&self, path: &[String]) -> Option<&'static str> {
        self.find_override(path).map(|_| self.setting)
    }

    /// What is replaced in the value at `path`.
    pub fn get_interpolation(&self, path: &[String]) -> Interpolation {
        self.find_override(path)
            .map_or(Interpolation::Full, |key_override| {
                key_override.interpolation
            })
    }

    fn find_override(&self, path: &[String]) -> Option<&KeyOverride> {
        self.overrides
            .iter()
            .rfind(|key_override| path.starts_with(&key_override.path))
    }

    fn add_assignment(&mut self, assignment: &str, interpolation: Interpolation) -> Result<()> {
        let Some((key, text)) = assignment.split_once('=') else {
            return Err(Error::validation_error(format!(
                "{} must be KEY=VALUE, such as format_options.header=false",
                self.setting
            )));
        };
        let path = key.split('.').map(str::to_owned).collect();
        self.overrides.push(KeyOverride {
            path,
            value: parse_override_value(text),
            interpolation,
        });
        Ok(())
    }

    fn add_leaves(
        &mut self,
        parent_path: &[String],
        object: &JsonObject,
        interpolation: Interpolation,
    ) {
        for (key, value) in object {
            let path = [parent_path, std::slice::from_ref(key)].concat();
            match value {
                Value::Object(nested) if !nested.is_empty() => {
                    self.add_leaves(&path, nested, interpolation)
                }
                _ => self.overrides.push(KeyOverride {
                    path,
                    value: value.clone(),
                    interpolation,
                }),
            }
        }
    }
}

/// Parses `text` as YAML. Text that is not YAML, such as `{{ ds }}.csv` or `a: b: c`, and text that YAML would read as a
/// comment or as an unquoted string, is taken literally.
fn parse_override_value(text: &str) -> Value {
    let is_comment = text.trim_start().starts_with('#');
    let is_quoted = text.starts_with(['"', '\'']);
    match YamlDocument::from_text("the value", text) {
        Ok(document) if !is_comment && (is_quoted || !document.root.is_string()) => document.root,
        _ => text.into(),
    }
}

fn find_or_insert<'a>(entry: &'a mut Value, path: &[String]) -> Result<&'a mut Value> {
    let mut current = entry;
    for key in path {
        if current.is_null() {
            *current = JsonObject::new().into();
        }
        let Some(object) = current.as_object_mut() else {
            return Err(Error::validation_error(format!(
                "{} is inside a value that is not a mapping",
                path.join(".")
            ))
            .with_hint("replace the entire list: merge_keys=[id, day]"));
        };
        current = object.entry(key).or_insert(Value::Null);
    }
    Ok(current)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn override_value_is_yaml_or_literal_text() {
        for (text, expected) in [
            ("false", json!(false)),
            ("[id, 2]", json!(["id", 2])),
            ("'5'", json!("5")),
            ("a #b", json!("a #b")),
            ("#", json!("#")),
            ("{{ ds }}.csv", json!("{{ ds }}.csv")),
        ] {
            assert_eq!(parse_override_value(text), expected, "{text}");
        }
    }

    #[test]
    fn flag_override_takes_precedence_over_params() {
        let params = [OverrideArgument::Nested(
            serde_json::from_value(json!({"a": {"b": 1, "c": 2}})).unwrap(),
        )];
        let flags = [OverrideArgument::Assignment("a.b=3".to_owned())];
        let overrides = OverrideSet::new("source_set", Some(&params), Some(&flags)).unwrap();
        let mut entry = json!({"a": {"d": 4}});
        overrides.apply_to(&mut entry).unwrap();
        assert_eq!(entry, json!({"a": {"b": 3, "c": 2, "d": 4}}));
        assert_eq!(
            overrides.get_interpolation(&["a".to_owned(), "c".to_owned()]),
            Interpolation::Literal
        );
        assert_eq!(
            overrides.get_interpolation(&["a".to_owned(), "b".to_owned()]),
            Interpolation::Full
        );
        assert!(overrides.apply_to(&mut json!({"a": []})).is_err());
    }
}
