//! JSON that is passed to a command: in a file, an object, standard input or the environment.

use std::fmt::Display;
use std::io::Read;
use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::args::ParamsArg;
use crate::config::{JsonObject, RuntimeOptions, SourceConfig, resolve_runtime};
use crate::error::{Error, Result};
use crate::runtime::{NoProgress, RunContext};
use crate::store::Location;

const PARAMS_VARIABLE: &str = "TABLEFILE_PARAMS";

/// The object of `--params` or `TABLEFILE_PARAMS`; empty if neither is set. `runtime` has the credentials for a store.
pub fn read_params(argument: &ParamsArg, runtime: &RuntimeOptions) -> Result<JsonObject> {
    if let Some(uri) = &argument.params {
        return read_json_argument("params", "a JSON object", uri, runtime);
    }
    match std::env::var_os(PARAMS_VARIABLE) {
        Some(json) if !json.is_empty() => {
            parse_json(PARAMS_VARIABLE, "a JSON object", json.as_encoded_bytes())
        }
        _ => Ok(JsonObject::new()),
    }
}

/// Fails if standard input is both the settings and an input, which would then be empty.
pub fn validate_stdin_use(argument: &ParamsArg, source: &SourceConfig) -> Result<()> {
    if argument.params.as_deref() == Some("-") && source.input.reads_stdin() {
        return Err(
            Error::validation_error("params and an input are both -, standard input")
                .with_hint("pass the settings as a file, or in TABLEFILE_PARAMS"),
        );
    }
    Ok(())
}

/// Parses the file, the object or (with `-`) the standard input that `uri` names. `expected` completes "is not …".
pub fn read_json_argument<T: DeserializeOwned>(
    setting: &str,
    expected: &str,
    uri: &str,
    runtime: &RuntimeOptions,
) -> Result<T> {
    // The message omits the value, because it may hold a password.
    if uri.trim_start().starts_with(['{', '[']) && uri.contains('"') {
        return Err(Error::validation_error(format!(
            "{setting} takes a file, and not the JSON itself"
        ))
        .with_hint("name a file, or - for standard input"));
    }
    let location = Location::parse(setting, uri)?;
    let mut json = Vec::new();
    if uri == "-" {
        std::io::stdin()
            .read_to_end(&mut json)
            .map_err(|source| unreadable_error(setting, &location, source))?;
    } else if location.is_local() {
        json = std::fs::read(uri).map_err(|source| unreadable_error(setting, &location, source))?;
    } else {
        let context = RunContext::new(resolve_runtime(runtime)?, Arc::new(NoProgress))?;
        let Some((_, content)) = context.read_object(&context.config().credentials, &location)?
        else {
            return Err(unreadable_error(
                setting,
                &location,
                "there is no such object",
            ));
        };
        json = content.into();
    }
    parse_json(setting, expected, &json)
}

fn parse_json<T: DeserializeOwned>(setting: &str, expected: &str, json: &[u8]) -> Result<T> {
    let json = json.trim_prefix("\u{feff}".as_bytes());
    serde_json::from_slice(json)
        .map_err(|source| Error::validation_error(format!("{setting} is not {expected}: {source}")))
}

fn unreadable_error(setting: &str, location: &Location, reason: impl Display) -> Error {
    Error::validation_error(format!(
        "{setting} {:?} cannot be read: {reason}",
        location.to_string()
    ))
}
