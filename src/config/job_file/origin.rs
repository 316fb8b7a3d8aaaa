//! Traces a setting back to the key of a job file that provided it.

use serde_json::Value;

use super::overrides::OverrideSet;
use crate::config::document::yaml::{KeyPath, YamlDocument};

/// Where an entry and its values came from.
pub struct EntryOrigin {
    /// The entry's path in the file.
    path: KeyPath,
    /// The entry after overrides and interpolation.
    content: Value,
    overrides: OverrideSet,
    aliases: Vec<KeyAlias>,
}

/// A key of an entry that provides a setting of another name.
struct KeyAlias {
    setting: String,
    path: KeyPath,
}

impl EntryOrigin {
    pub fn new(path: KeyPath, content: Value, overrides: OverrideSet) -> Self {
        Self {
            path,
            content,
            overrides,
            aliases: Vec::new(),
        }
    }

    /// Records that the key at `path`, relative to the entry, provides `setting`. A later alias takes precedence.
    pub fn add_alias(&mut self, setting: &str, path: &[&str]) {
        let path = path.iter().map(|key| (*key).to_owned()).collect();
        self.aliases.push(KeyAlias {
            setting: setting.to_owned(),
            path,
        });
    }

    /// The path, relative to the entry, of the key that provides `setting`, if the entry contains one.
    pub fn find_key_path(&self, setting: &str) -> Option<KeyPath> {
        let aliases = self
            .aliases
            .iter()
            .rev()
            .filter(|alias| alias.setting == setting);
        let own_path = setting.split('.').map(str::to_owned).collect();
        aliases
            .map(|alias| alias.path.clone())
            .chain([own_path])
            .find(|path| self.contains_path(path))
    }

    /// The file and line of `relative_path`, or the setting that overrides it.
    pub fn format_location(&self, document: &YamlDocument, relative_path: &[String]) -> String {
        match self.overrides.find_setting(relative_path) {
            Some(setting) => setting.to_owned(),
            None => document.format_location(&[&self.path, relative_path].concat()),
        }
    }

    fn contains_path(&self, path: &[String]) -> bool {
        let value = path
            .iter()
            .try_fold(&self.content, |parent, key| match parent {
                Value::Array(items) => items.get(key.parse::<usize>().ok()?),
                _ => parent.get(key),
            });
        value.is_some()
    }
}
