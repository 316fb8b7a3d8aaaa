//! Resolves which files a job reads, and how.

use serde_json::Value;
use tablefile_reader::{Contract, InputFormat, Limits, PythonRegex, ReadError, ReadOptions};

use super::compat::OperatorInputPaths;
use super::contract::{merge_read_options, resolve_contract};
use super::json::JsonObject;
use super::mail::apply_mail_filter;
use super::options::{InputOptions, SourceOptions};
use super::read_option_aliases::{collect_read_options, parse_input_format};
use super::values::{parse_connection_id, parse_in_range, wrap_inline_connection};
use crate::env::read_variable;
use crate::error::{Error, ErrorKind, Result};
use crate::input::{
    CHUNK_SIZE_RANGE, DEFAULT_CHUNK_SIZE, Glob, InputConfig, InputPaths, STDIN_PATH,
};
use crate::secret::Secret;
use crate::store::{LOCAL_BACKEND, Location, StoreConnection, StoreCredentials, split_scheme};

const PASSWORD_VARIABLE: &str = "TABLEFILE_INPUT_PASSWORD";

/// The input side of a job.
#[derive(Debug, Clone)]
pub struct SourceConfig {
    /// The source's name in logs and errors.
    pub label: Option<String>,
    /// The files to list and download.
    pub input: InputConfig,
    /// With `None`, the format of each file is detected.
    pub format: Option<InputFormat>,
    /// The limits on the size and shape of the input.
    pub limits: Limits,
    /// The columns that every file must have. Its read options are among those of the source.
    pub contract: Option<Contract>,
    read_options: Option<Value>,
}

/// What a job file's source specifies that no setting can express.
#[derive(Default)]
pub struct SourceEntryConfig {
    /// The credentials that are written in the entry.
    pub connection: Option<StoreConnection>,
    /// Whether a path must name a file or a directory, and is never a prefix of file names.
    pub requires_exact_names: bool,
    /// The password of encrypted files.
    pub password: Option<Secret>,
}

impl SourceConfig {
    /// Parses the read options. An error in them is a read error, and a missing input takes precedence over it, so
    /// this is called after the inputs are listed.
    pub fn parse_read_options(&self) -> Result<ReadOptions> {
        let mut options = match &self.read_options {
            Some(value) => ReadOptions::from_json(value, self.limits)?,
            None => ReadOptions::from_limits(self.limits),
        };
        if let Some(contract) = &self.contract {
            options = options
                .with_contract(contract.clone())
                .map_err(convert_to_validation_error)?;
        }
        if let Some(format) = self.format {
            options.validate_for_format(format)?;
        }
        Ok(options)
    }

    /// The read options as they were provided.
    pub fn to_read_options_json(&self) -> JsonObject {
        self.read_options
            .as_ref()
            .and_then(Value::as_object)
            .cloned()
            .unwrap_or_default()
    }

    /// Prefixes `error` with the source's label, if it has one.
    pub fn add_label_context(&self, error: Error) -> Error {
        match &self.label {
            Some(label) => error.with_context(format!("source {label:?}")),
            None => error,
        }
    }
}

/// Validates `options`. `default_credentials` apply to the stores that the source has no connection for.
pub fn resolve_source(
    options: &SourceOptions,
    label: Option<String>,
    fail_on_missing: Option<bool>,
    entry: SourceEntryConfig,
    default_credentials: &StoreCredentials,
) -> Result<SourceConfig> {
    let input = &options.input;
    let format = parse_input_format("input_format", input.input_format.as_deref())?;
    let (mut paths, globs) =
        resolve_paths(options).map_err(|error| error.with_setting("inputs"))?;
    apply_mail_filter(input, &mut paths)?;
    let limits = resolve_limits(input)?;
    let filename_pattern = input
        .filename_pattern
        .as_deref()
        .map(|pattern| PythonRegex::new("filename_pattern", pattern, limits.backtracking))
        .transpose()
        .map_err(convert_to_validation_error)?;
    let chunk_size = parse_in_range("chunk_size", input.chunk_size, CHUNK_SIZE_RANGE)?
        .unwrap_or(DEFAULT_CHUNK_SIZE);

    // An ID takes precedence, so that a flag can override a job file's credentials.
    let connection = parse_connection_id("input_conn_id", input.input_conn_id.as_deref())?
        .or_else(|| {
            wrap_inline_connection(
                "input_connection",
                options.operator.input_connection.as_ref(),
            )
        })
        .map(StoreConnection::from)
        .or(entry.connection);
    let mut locations = paths
        .locations()
        .iter()
        .chain(globs.iter().map(Glob::prefix));
    let backend = locations
        .find(|location| !location.is_local())
        .map_or(&LOCAL_BACKEND, Location::backend);

    let contract = resolve_contract(input.contract.as_ref())?;
    let path_keys = paths
        .locations()
        .iter()
        .map(|location| location.key.clone());
    let glob_patterns = input.glob.iter().flatten().cloned();
    let names: Vec<_> = path_keys
        .chain(glob_patterns)
        .chain(input.stdin_name.clone())
        .filter(|name| name != STDIN_PATH)
        .collect();
    let provided_options = collect_read_options(options, format, &names)?;

    Ok(SourceConfig {
        label,
        input: InputConfig {
            paths,
            globs,
            stdin_name: input.stdin_name.clone(),
            filename_pattern,
            recursive: input.recursive.unwrap_or(false),
            allow_missing: fail_on_missing == Some(false),
            allow_name_prefix: !entry.requires_exact_names,
            match_key_prefix: options.operator.match_key_prefix.unwrap_or(false),
            chunk_size,
            password: entry
                .password
                .or_else(|| read_variable(PASSWORD_VARIABLE).map(Secret::from)),
            credentials: default_credentials.with_connection(backend, connection),
        },
        format,
        limits,
        read_options: merge_read_options(contract.as_ref(), provided_options),
        contract,
    })
}

/// Resolves `path` against `base_path`, unless it is absolute or a URI.
pub fn join_base_path(base_path: Option<&str>, path: &str) -> String {
    let is_relative = !path.starts_with('/') && path != STDIN_PATH && split_scheme(path).is_none();
    match base_path {
        Some(base) if is_relative && !base.is_empty() => {
            format!(
                "{}/{}",
                base.trim_end_matches('/'),
                path.trim_start_matches("./")
            )
        }
        _ => path.to_owned(),
    }
}

fn resolve_paths(options: &SourceOptions) -> Result<(InputPaths, Vec<Glob>)> {
    let base_path = options.input.base_path.as_deref();
    let inputs = parse_locations(
        "input_paths",
        base_path,
        options.input.inputs.as_deref().unwrap_or_default(),
    )?;
    if inputs
        .iter()
        .any(|input| input.key.ends_with(".yaml") || input.key.ends_with(".yml"))
    {
        return Err(Error::validation_error("an input is a YAML file")
            .with_hint("name a job file with -c job.yaml"));
    }
    let patterns = parse_locations(
        "glob",
        base_path,
        options.input.glob.as_deref().unwrap_or_default(),
    )?;
    let globs = patterns
        .into_iter()
        .map(Glob::new)
        .collect::<Result<Vec<_>>>()?;
    let has_inputs_or_globs = !inputs.is_empty() || !globs.is_empty();
    let paths = match &options.operator.input_paths {
        Some(_) if has_inputs_or_globs => {
            return Err(Error::validation_error(
                "input_paths cannot be set together with inputs or glob",
            ));
        }
        Some(OperatorInputPaths::Exact(files)) => {
            InputPaths::Exact(parse_locations("input_paths", base_path, files)?)
        }
        Some(OperatorInputPaths::Listed(path)) => InputPaths::Listed(parse_locations(
            "input_paths",
            base_path,
            std::slice::from_ref(path),
        )?),
        None if has_inputs_or_globs => InputPaths::Listed(inputs),
        None => {
            return Err(Error::validation_error("input_paths is not set")
                .with_hint("name a file, a directory or s3://bucket/prefix/"));
        }
    };
    Ok((paths, globs))
}

fn parse_locations(key: &str, base_path: Option<&str>, paths: &[String]) -> Result<Vec<Location>> {
    paths
        .iter()
        .map(|path| Location::parse(key, &join_base_path(base_path, path)))
        .collect()
}

fn resolve_limits(options: &InputOptions) -> Result<Limits> {
    match &options.limits {
        Some(pairs) => Limits::from_json(&Value::Object(pairs.iter().cloned().collect()))
            .map_err(convert_to_validation_error),
        None => Ok(Limits::default()),
    }
}

/// For the settings that the reader parses, but that are not read options.
fn convert_to_validation_error(source: ReadError) -> Error {
    Error::from(source).with_kind(ErrorKind::Validation)
}
