//! Helpers for this module's unit tests.

use clap::{Args, Command};
use serde_json::Value;
use tempfile::NamedTempFile;

use super::json::JsonObject;

/// A job file that is deleted on drop.
pub struct TemporaryJobFile(NamedTempFile);

impl TemporaryJobFile {
    pub fn new(content: &str) -> Self {
        let file = NamedTempFile::new().expect("the temporary directory is writable");
        std::fs::write(file.path(), content).expect("the temporary file is writable");
        Self(file)
    }

    pub fn path(&self) -> &str {
        self.0.path().to_str().expect("the temporary path is UTF-8")
    }
}

pub fn parse_flags<T: Args>(flags: &[&str]) -> T {
    let command = T::augment_args(Command::new("tablefile").no_binary_name(true));
    let matches = command
        .try_get_matches_from(flags)
        .expect("the flags are valid");
    T::from_arg_matches(&matches).expect("the flags are valid")
}

pub fn convert_to_object(value: Value) -> JsonObject {
    serde_json::from_value(value).expect("the value is an object")
}
