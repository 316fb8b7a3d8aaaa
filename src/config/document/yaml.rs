//! Parses YAML or JSON into a tree that records the line of each key.
//!
//! It uses the event parser directly. A serde deserializer provides no lines for an untyped tree, and converts plain
//! scalars such as `1.10`, `1e3` and `0x1F` to numbers, which would alter a password.

use std::collections::HashMap;

use saphyr_parser::{Event, Parser, ScalarStyle, StrInput};
use serde_json::{Map, Number, Value};

use crate::error::{Error, Result};

/// Aliases can expand a short text to a huge value.
const MAX_VALUE_COUNT: usize = 1_000_000;
const MAX_DEPTH: usize = 64;

/// The keys, and the list indexes from 0, that lead to a value.
pub type KeyPath = Vec<String>;

/// An error about the value at `path`.
pub struct KeyPathError {
    pub path: KeyPath,
    pub error: Error,
}

/// A parsed file.
pub struct YamlDocument {
    pub file_name: String,
    pub root: Value,
    line_numbers: HashMap<KeyPath, usize>,
}

impl YamlDocument {
    pub fn from_text(file_name: &str, text: &str) -> Result<Self> {
        let mut builder = TreeBuilder {
            events: Parser::new_from_str(text.trim_start_matches('\u{feff}')),
            anchors: HashMap::new(),
            line_numbers: HashMap::new(),
            path: Vec::new(),
            value_count: 0,
            line_number: 1,
        };
        match builder.read_document() {
            Ok(root) => Ok(Self {
                file_name: file_name.to_owned(),
                root,
                line_numbers: builder.line_numbers,
            }),
            Err(error) => {
                Err(error.with_context(format!("{file_name}, line {}", builder.line_number)))
            }
        }
    }

    /// A document that has no lines. Messages call it `name`.
    pub fn from_value(name: &str, root: Value) -> Self {
        Self {
            file_name: name.to_owned(),
            root,
            line_numbers: HashMap::new(),
        }
    }

    /// The file name and the line of `path`, or of its nearest ancestor that the file contains.
    pub fn format_location(&self, path: &[String]) -> String {
        match (1..=path.len())
            .rev()
            .find_map(|length| self.line_numbers.get(&path[..length]))
        {
            Some(line_number) => format!("{}, line {line_number}", self.file_name),
            None => self.file_name.clone(),
        }
    }

    /// Prefixes the error with the location of its path.
    pub fn locate_error(&self, source: KeyPathError) -> Error {
        source
            .error
            .with_context(self.format_location(&source.path))
    }
}

struct AnchoredValue {
    value: Value,
    /// The number of values that an alias of it adds.
    value_count: usize,
}

struct TreeBuilder<'a> {
    events: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, AnchoredValue>,
    line_numbers: HashMap<KeyPath, usize>,
    path: KeyPath,
    value_count: usize,
    /// The line of the latest event.
    line_number: usize,
}

impl<'a> TreeBuilder<'a> {
    fn read_document(&mut self) -> Result<Value> {
        let mut root = None;
        loop {
            match self.read_event()? {
                Event::StreamEnd => return Ok(root.unwrap_or_default()),
                Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd => {}
                _ if root.is_some() => {
                    return Err(Error::validation_error(
                        "a second YAML document starts here, but only one is allowed",
                    ));
                }
                event => root = Some(self.read_value(event)?),
            }
        }
    }

    fn read_event(&mut self) -> Result<Event<'a>> {
        match self.events.next_event() {
            Some(Ok((event, span))) => {
                self.line_number = span.start.line();
                Ok(event)
            }
            Some(Err(source)) => {
                self.line_number = source.marker().line();
                Err(Error::validation_error(format!(
                    "the file is not valid YAML or JSON: {}",
                    source.info()
                )))
            }
            None => Ok(Event::StreamEnd),
        }
    }

    fn read_value(&mut self, event: Event<'a>) -> Result<Value> {
        let initial_value_count = self.value_count;
        self.value_count += 1;
        if self.value_count > MAX_VALUE_COUNT || self.path.len() > MAX_DEPTH {
            return Err(Error::validation_error(format!(
                "the file has over {MAX_VALUE_COUNT} values, or nests them over {MAX_DEPTH} deep"
            )));
        }
        let (value, anchor_id) = match event {
            Event::Scalar(text, ScalarStyle::Plain, anchor_id, None) => {
                (parse_plain_scalar(&text), anchor_id)
            }
            Event::Scalar(text, _, anchor_id, _) => (text.into(), anchor_id),
            Event::SequenceStart(anchor_id, _) => (self.read_sequence()?, anchor_id),
            Event::MappingStart(anchor_id, _) => (self.read_mapping()?, anchor_id),
            Event::Alias(anchor_id) => {
                let Some(anchored) = self.anchors.get(&anchor_id) else {
                    return Err(Error::validation_error("an alias is inside its own anchor"));
                };
                self.value_count += anchored.value_count;
                return Ok(anchored.value.clone());
            }
            _ => return Err(Error::validation_error("a value is missing")),
        };
        if anchor_id > 0 {
            let value_count = self.value_count - initial_value_count;
            self.anchors.insert(
                anchor_id,
                AnchoredValue {
                    value: value.clone(),
                    value_count,
                },
            );
        }
        Ok(value)
    }

    fn read_member(&mut self, key: String, line_number: usize, event: Event<'a>) -> Result<Value> {
        self.path.push(key);
        self.line_numbers.insert(self.path.clone(), line_number);
        let value = self.read_value(event);
        self.path.pop();
        value
    }

    fn read_sequence(&mut self) -> Result<Value> {
        let mut items = Vec::new();
        loop {
            match self.read_event()? {
                Event::SequenceEnd => return Ok(items.into()),
                event => items.push(self.read_member(
                    items.len().to_string(),
                    self.line_number,
                    event,
                )?),
            }
        }
    }

    fn read_mapping(&mut self) -> Result<Value> {
        let mut entries = Map::new();
        loop {
            let key = match self.read_event()? {
                Event::MappingEnd => break,
                Event::Scalar(key, ..) if !entries.contains_key(&*key) => key.into_owned(),
                Event::Scalar(key, ..) => {
                    return Err(Error::validation_error(format!(
                        "the key {key:?} is given twice"
                    )));
                }
                _ => {
                    return Err(Error::validation_error(
                        "a key must be a string; quote a value that starts with {{",
                    ));
                }
            };
            let line_number = self.line_number;
            let event = self.read_event()?;
            entries.insert(key.clone(), self.read_member(key, line_number, event)?);
        }
        apply_merge_key(&mut entries)?;
        Ok(entries.into())
    }
}

/// Replaces the key `<<` with the entries of its mappings. The mapping's own entries take precedence.
fn apply_merge_key(entries: &mut Map<String, Value>) -> Result<()> {
    let mappings = match entries.shift_remove("<<") {
        Some(Value::Array(mappings)) => mappings,
        Some(mapping) => vec![mapping],
        None => return Ok(()),
    };
    for mapping in mappings {
        let Value::Object(merged_entries) = mapping else {
            return Err(Error::validation_error("the value of << must be a mapping"));
        };
        for (key, value) in merged_entries {
            entries.entry(key).or_insert(value);
        }
    }
    Ok(())
}

fn parse_plain_scalar(text: &str) -> Value {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "true" | "True" | "TRUE" => true.into(),
        "false" | "False" | "FALSE" => false.into(),
        // Text that does not round-trip through a number, such as the password 007, stays a string.
        _ => match text.parse::<Number>() {
            Ok(number) if number.to_string() == text => Value::Number(number),
            _ => text.into(),
        },
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parse_yaml(text: &str) -> Result<YamlDocument> {
        YamlDocument::from_text("job.yaml", text)
    }

    #[test]
    fn plain_scalar_stays_a_string_unless_it_round_trips() {
        let document = parse_yaml("[007, 1.10, 1e3, 0x1F, no, '5', 5, -1.5, true, ~]").unwrap();
        assert_eq!(
            document.root,
            json!(["007", "1.10", "1e3", "0x1F", "no", "5", 5, -1.5, true, null])
        );
    }

    #[test]
    fn merge_key_does_not_override_own_entries() {
        let document = parse_yaml("a: &base {x: 1, y: 2}\nb: {<<: *base, y: 3}").unwrap();
        assert_eq!(document.root["b"], json!({"x": 1, "y": 3}));
    }

    #[test]
    fn location_falls_back_to_the_nearest_ancestor() {
        let document = parse_yaml("a:\n  b:\n    - 1\n    - 2\n").unwrap();
        for (path, expected) in [
            ("a.b.1", "job.yaml, line 4"),
            ("a.b.7", "job.yaml, line 2"),
            ("c", "job.yaml"),
        ] {
            let path: KeyPath = path.split('.').map(str::to_owned).collect();
            assert_eq!(document.format_location(&path), expected);
        }
    }

    #[test]
    fn invalid_document_is_rejected_with_its_line() {
        let mut alias_bomb = "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n".to_owned();
        for level in 1..9 {
            let aliases = vec![format!("*a{}", level - 1); 10].join(", ");
            alias_bomb += &format!("a{level}: &a{level} [{aliases}]\n");
        }
        let deeply_nested = "[".repeat(70) + &"]".repeat(70);
        for (text, expected) in [
            ("a: 1\na: 2", "line 2: the key \"a\" is given twice"),
            ("a: 1\n---\nb: 2", "line 3: a second YAML document"),
            ("a: {{ ds }}", "line 1: a key must be a string"),
            (&alias_bomb, "over 1000000 values"),
            (&deeply_nested, "over 64 deep"),
        ] {
            let error = parse_yaml(text).err().unwrap();
            assert!(error.to_string().contains(expected), "{error}");
        }
    }
}
