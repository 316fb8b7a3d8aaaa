//! Opens a job file, and reads its entries with the values of one run.

use serde::de::DeserializeOwned;
use serde_json::Value;
use tablefile_reader::suggest_name;

use super::interpolate::Interpolator;
use super::model::{Section, SettingsEntry, build_job_file_schema};
use super::origin::EntryOrigin;
use super::overrides::OverrideSet;
use crate::airflow::{RenderMode, TemplateContext};
use crate::config::deserialize::deserialize_entry;
use crate::config::document::schema_validation::validate_schema;
use crate::config::document::yaml::{KeyPath, YamlDocument};
use crate::config::json::JsonObject;
use crate::config::merge::Combine;
use crate::config::option_group::OptionGroup;
use crate::config::options::{TemplateOptions, VariableOptions};
use crate::error::{Error, Result};

const SETTINGS_KEY: &str = "settings";

/// A job file whose structure is valid, and the template variables of one run.
pub struct JobFile {
    document: YamlDocument,
    schema: Value,
    templates: TemplateContext,
}

impl JobFile {
    /// Reads `config`, which is a file's path or the job itself. `template_options` override the file's own variables.
    pub fn from_setting(
        config: Option<&Value>,
        template_options: TemplateOptions,
        mode: RenderMode,
    ) -> Result<Self> {
        let mut document = read_document(config)?;
        let schema = build_job_file_schema();
        validate_schema(&mut document.root, &schema, &mut Vec::new())
            .map_err(|error| document.locate_error(error))?;

        // The variables are read first, and are not templates themselves.
        let variables = Value::Object(select_settings(&document, is_variable_key));
        let reader = EntryReader {
            document: &document,
            templates: None,
            overrides: &OverrideSet::default(),
        };
        let (variables, _) = reader.read_value(
            variables,
            &schema["properties"][SETTINGS_KEY],
            vec![SETTINGS_KEY.into()],
        )?;
        let file_options = TemplateOptions {
            variables,
            ..TemplateOptions::default()
        };
        let templates = template_options
            .combine_over(file_options)
            .into_context(mode)?;
        Ok(Self {
            document,
            schema,
            templates,
        })
    }

    pub fn templates(&self) -> &TemplateContext {
        &self.templates
    }

    /// The value of the file's key `name`.
    pub fn job_name(&self) -> Option<&str> {
        self.document.root["name"].as_str()
    }

    /// The names of a section's entries, in the file's order.
    pub fn list_names(&self, section: Section) -> Vec<&str> {
        let entries = self.document.root[section.as_str()].as_object();
        entries
            .into_iter()
            .flat_map(JsonObject::keys)
            .map(String::as_str)
            .collect()
    }

    /// Whether the target `name` is a table. This needs none of its environment variables.
    pub fn is_table_target(&self, name: &str) -> bool {
        !self.document.root[Section::Targets.as_str()][name]["table"].is_null()
    }

    /// Returns `requested`, or else the name of the section's only entry.
    pub fn select_name<'a>(
        &'a self,
        section: Section,
        requested: Option<&'a str>,
    ) -> Result<&'a str> {
        let file_name = &self.document.file_name;
        let section_key = section.as_str();
        match (requested, self.list_names(section).as_slice()) {
            (Some(name), _) | (None, &[name]) => Ok(name),
            (None, []) => Err(Error::validation_error(format!(
                "{file_name} has no {section_key}"
            ))),
            (None, names) => Err(Error::validation_error(format!(
                "{file_name} has several {section_key}: {}",
                names.join(", ")
            ))
            .with_hint(format!("select one with {}", section.selection_flag()))),
        }
    }

    /// Overrides, interpolates, validates and deserializes the entry `name`.
    pub fn read_entry<T: DeserializeOwned>(
        &self,
        section: Section,
        name: &str,
        overrides: &OverrideSet,
    ) -> Result<(T, EntryOrigin)> {
        let section_key = section.as_str();
        let Some(content) = self.document.root[section_key].get(name) else {
            return Err(self.unknown_entry_error(section, name));
        };
        let schema = &self.schema["properties"][section_key]["additionalProperties"];
        let reader = EntryReader {
            document: &self.document,
            templates: Some(&self.templates),
            overrides,
        };
        reader.read_value(
            content.clone(),
            schema,
            vec![section_key.to_owned(), name.to_owned()],
        )
    }

    /// Reads the section `settings`, except the template variables.
    pub fn read_settings(&self) -> Result<SettingsEntry> {
        let content = Value::Object(select_settings(&self.document, |key| !is_variable_key(key)));
        let overrides = OverrideSet::default();
        let reader = EntryReader {
            document: &self.document,
            templates: Some(&self.templates),
            overrides: &overrides,
        };
        let (settings, _) = reader.read_value(
            content,
            &self.schema["properties"][SETTINGS_KEY],
            vec![SETTINGS_KEY.into()],
        )?;
        Ok(settings)
    }

    /// The file and line of a key of an entry, or the setting that overrides it.
    pub fn format_location(&self, origin: &EntryOrigin, relative_path: &[String]) -> String {
        origin.format_location(&self.document, relative_path)
    }

    /// Prefixes `error` with the location of its setting, which is in one of `origins` or in `settings`.
    /// If none contains it, the location is that of the first origin.
    pub fn locate_error(&self, error: Error, origins: &[&EntryOrigin]) -> Error {
        match error
            .setting()
            .and_then(|setting| self.locate_setting(setting, origins))
        {
            Some(location) => error.with_context(location),
            None => error,
        }
    }

    fn locate_setting(&self, setting: &str, origins: &[&EntryOrigin]) -> Option<String> {
        for origin in origins {
            if let Some(path) = origin.find_key_path(setting) {
                return Some(self.format_location(origin, &path));
            }
        }
        if self.document.root[SETTINGS_KEY].get(setting).is_some() {
            return Some(
                self.document
                    .format_location(&[SETTINGS_KEY.to_owned(), setting.to_owned()]),
            );
        }
        origins
            .first()
            .map(|origin| self.format_location(origin, &[]))
    }

    fn unknown_entry_error(&self, section: Section, name: &str) -> Error {
        let valid_names = self.list_names(section);
        let error = Error::validation_error(format!(
            "{} has no {name:?} among its {}, which are: {}",
            self.document.file_name,
            section.as_str(),
            valid_names.join(", ")
        ));
        match suggest_name(name, valid_names) {
            Some(hint) => error.with_hint(hint),
            None => error,
        }
    }
}

fn read_document(config: Option<&Value>) -> Result<YamlDocument> {
    match config {
        Some(Value::String(path)) => {
            let text = std::fs::read_to_string(path).map_err(|source| {
                Error::validation_error(format!("config {path:?} cannot be read: {source}"))
            })?;
            YamlDocument::from_text(path, &text)
        }
        Some(job @ Value::Object(_)) => Ok(YamlDocument::from_value("config", job.clone())),
        Some(_) => Err(Error::validation_error(
            "config must be the path of a job file, or an object with its content",
        )),
        None => Err(Error::validation_error("config is not set")
            .with_hint("name a job file with -c job.yaml")),
    }
}

fn is_variable_key(key: &str) -> bool {
    VariableOptions::list_keys().contains(&key)
}

fn select_settings(document: &YamlDocument, is_selected: impl Fn(&str) -> bool) -> JsonObject {
    let mut settings = document.root[SETTINGS_KEY]
        .as_object()
        .cloned()
        .unwrap_or_default();
    settings.retain(|key, _| is_selected(key));
    settings
}

/// Converts a part of the untyped tree to a typed value.
struct EntryReader<'a> {
    document: &'a YamlDocument,
    templates: Option<&'a TemplateContext>,
    overrides: &'a OverrideSet,
}

impl EntryReader<'_> {
    fn read_value<T: DeserializeOwned>(
        &self,
        mut content: Value,
        schema: &Value,
        path: KeyPath,
    ) -> Result<(T, EntryOrigin)> {
        self.overrides.apply_to(&mut content)?;
        let interpolator = Interpolator {
            templates: self.templates,
            overrides: self.overrides,
            entry_path: &path,
        };
        let result = interpolator
            .interpolate_entry(&mut content, schema)
            .and_then(|()| validate_schema(&mut content, schema, &mut path.clone()));
        if let Err(source) = result {
            return Err(
                match self.overrides.find_setting(&source.path[path.len()..]) {
                    Some(setting) => source.error.with_context(setting),
                    None => self.document.locate_error(source),
                },
            );
        }
        let value = deserialize_entry(&path.join("."), &content)
            .map_err(|error| error.with_context(self.document.format_location(&path)))?;
        Ok((
            value,
            EntryOrigin::new(path, content, self.overrides.clone()),
        ))
    }
}
