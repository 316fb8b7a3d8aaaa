//! Lists the files that a job's paths and globs select.

use std::collections::HashSet;

use futures::{StreamExt, TryStreamExt, stream};
use tablefile_reader::{Diagnostic, DiagnosticCode, is_archive_name};

use super::config::{InputConfig, InputPaths};
use super::error::InputError;
use super::input_object::InputObject;
use super::overlap::InputScope;
use super::resolve_path::{
    ResolvedPath, not_a_file_error, resolve_exact_path, resolve_glob, resolve_listed_path,
};
use super::stdin::{is_stdin, spool_stdin};
use crate::error::{Error, Result, report_warning};
use crate::runtime::RunContext;
use crate::store::Location;

const EMPTY_INPUT_PATH: DiagnosticCode = DiagnosticCode::new("empty_input_path");
const DUPLICATE_INPUT: DiagnosticCode = DiagnosticCode::new("duplicate_input");

const MAX_CONCURRENT_LOOKUPS: usize = 32;
const MAX_EXAMPLE_NAMES: usize = 5;

/// The files that a job selects.
#[derive(Default)]
pub struct InputListing {
    /// The files in reading order, with no duplicates.
    pub objects: Vec<InputObject>,
    /// What the same paths would select in another run.
    pub scope: InputScope,
}

/// The result of one path or glob, with its text for messages.
struct PathResult {
    display_path: String,
    resolved: ResolvedPath,
}

/// Lists the input files. If there are none, the error's source is [`InputError::NoFiles`].
///
/// With `allow_empty_paths`, a path with no files is only a warning if another path has some.
pub fn list_inputs(
    config: &InputConfig,
    allow_empty_paths: bool,
    context: &RunContext,
) -> Result<InputListing> {
    config.credentials.validate()?;
    if config.paths.locations().is_empty() && config.globs.is_empty() {
        return Err(InputError::NoFiles.into_error("input_paths is an empty list"));
    }
    let mut excluded_names = Vec::new();
    let paths = select_paths(config, &mut excluded_names)?;
    let results = context.block_on(resolve_all(paths, config, context))?;
    check_empty_paths(&results, allow_empty_paths || config.allow_missing)?;
    let listing = merge_results(results, config, &mut excluded_names)?;

    if let Some(pattern) = &config.filename_pattern
        && !excluded_names.is_empty()
    {
        let excluded_count = excluded_names.len();
        if listing.objects.is_empty() {
            let examples = &excluded_names[..excluded_count.min(MAX_EXAMPLE_NAMES)];
            let message = format!(
                "{pattern} matches none of the {excluded_count} file names, such as {examples:?}"
            );
            return Err(InputError::NoFiles.into_error(message));
        }
        tracing::info!("{pattern} excludes {excluded_count} of the files");
    }
    if listing.objects.is_empty() {
        return Err(no_files_error(&config.format_paths()));
    }
    Ok(listing)
}

/// The paths to resolve. An exact remote path that `filename_pattern` excludes need not exist, so it is not requested.
fn select_paths<'a>(
    config: &'a InputConfig,
    excluded_names: &mut Vec<String>,
) -> Result<Vec<&'a Location>> {
    let paths = match &config.paths {
        InputPaths::Listed(paths) => return Ok(paths.iter().collect()),
        InputPaths::Exact(paths) => paths,
    };
    if let Some(directory) = paths
        .iter()
        .find(|path| path.capabilities().has_buckets && path.file_name().is_empty())
    {
        return Err(not_a_file_error(directory));
    }
    let mut selected_paths = Vec::new();
    for path in paths {
        let workbook = path.split_sheet_number().map(|(workbook, _)| workbook);
        if path.is_local()
            || is_selected_name(config, workbook.as_ref().unwrap_or(path).file_name())?
        {
            selected_paths.push(path);
        } else {
            excluded_names.push(path.file_name().to_owned());
        }
    }
    Ok(selected_paths)
}

async fn resolve_all(
    paths: Vec<&Location>,
    config: &InputConfig,
    context: &RunContext,
) -> Result<Vec<PathResult>> {
    let mut results: Vec<_> = stream::iter(paths)
        .map(|path| resolve_path(path, config, context))
        .buffered(MAX_CONCURRENT_LOOKUPS)
        .try_collect()
        .await?;
    for glob in &config.globs {
        let store = context
            .open_store(&config.credentials, glob.prefix())
            .await?;
        results.push(PathResult {
            display_path: glob.to_string(),
            resolved: resolve_glob(glob, &*store).await?,
        });
    }
    Ok(results)
}

async fn resolve_path(
    path: &Location,
    config: &InputConfig,
    context: &RunContext,
) -> Result<PathResult> {
    let store = context.open_store(&config.credentials, path).await?;
    let result = if is_stdin(path) {
        spool_stdin(config.stdin_name.as_deref(), &*store, context)
            .await
            .map(ResolvedPath::from_file)
    } else if matches!(config.paths, InputPaths::Exact(_)) || !path.capabilities().supports_listing
    {
        resolve_exact_path(path, &*store).await
    } else {
        resolve_listed_path(path, config, &*store).await
    };
    let resolved = match result {
        Err(error)
            if config.allow_missing && error.find_source() == Some(&InputError::PathNotFound) =>
        {
            ResolvedPath::default()
        }
        result => result?,
    };
    Ok(PathResult {
        display_path: path.to_string(),
        resolved,
    })
}

fn check_empty_paths(results: &[PathResult], allow_empty_paths: bool) -> Result<()> {
    let has_any_file = results
        .iter()
        .any(|result| !result.resolved.objects.is_empty());
    for result in results
        .iter()
        .filter(|result| result.resolved.objects.is_empty())
    {
        if !allow_empty_paths {
            return Err(no_files_error(std::slice::from_ref(&result.display_path)));
        }
        if has_any_file {
            let message = format!("there are no files in {:?}", result.display_path);
            report_warning(&Diagnostic::new(EMPTY_INPUT_PATH, message));
        }
    }
    Ok(())
}

/// Applies `filename_pattern` and removes duplicates.
fn merge_results(
    results: Vec<PathResult>,
    config: &InputConfig,
    excluded_names: &mut Vec<String>,
) -> Result<InputListing> {
    let mut objects = Vec::new();
    let mut scope = InputScope::new(config.filename_pattern.clone());
    let mut identities = HashSet::new();
    for PathResult { resolved, .. } in results {
        if let Some(prefix) = resolved.listed_prefix {
            scope.add_prefix(prefix);
        }
        for object in resolved.objects {
            let name = object.location.file_name();
            if !is_selected_name(config, name)? {
                excluded_names.push(name.to_owned());
            } else if identities.insert((object.to_identity(), object.sheet_number)) {
                object.location.validate_remote_key()?;
                scope.add_file(&object.location);
                objects.push(object);
            } else {
                let message = format!(
                    "{:?} is named more than once, and is read once",
                    object.to_string()
                );
                report_warning(&Diagnostic::new(DUPLICATE_INPUT, message));
            }
        }
    }
    Ok(InputListing { objects, scope })
}

/// An archive is always selected, because `filename_pattern` applies to its members.
fn is_selected_name(config: &InputConfig, name: &str) -> Result<bool> {
    match &config.filename_pattern {
        Some(pattern) if !is_archive_name(name) => Ok(pattern.is_match(name)?),
        _ => Ok(true),
    }
}

fn no_files_error(paths: &[String]) -> Error {
    let quoted_paths: Vec<_> = paths.iter().map(|path| format!("{path:?}")).collect();
    InputError::NoFiles
        .into_error(format!(
            "input_paths: there are no files in {}",
            quoted_paths.join(", ")
        ))
        .with_hint("--skip-on-empty makes this exit with 99, which Airflow treats as a skip")
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::input::DEFAULT_CHUNK_SIZE;
    use crate::runtime::{NoProgress, RuntimeConfig};
    use crate::store::StoreCredentials;

    /// Creates the files `names` in a new directory, and returns those that `paths` select there.
    fn list_names(
        names: &[&str],
        paths: &[&str],
        allow_missing: bool,
    ) -> Result<Vec<String>, InputError> {
        let directory = tempfile::tempdir().unwrap();
        for name in names {
            let path = directory.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, "a\n1\n").unwrap();
        }
        let root = format!("{}/", directory.path().display());
        let config = InputConfig {
            paths: InputPaths::Listed(
                paths
                    .iter()
                    .map(|path| Location::from_local_path(format!("{root}{path}")))
                    .collect(),
            ),
            globs: Vec::new(),
            stdin_name: None,
            filename_pattern: None,
            recursive: false,
            allow_missing,
            allow_name_prefix: true,
            match_key_prefix: false,
            chunk_size: DEFAULT_CHUNK_SIZE,
            password: None,
            credentials: StoreCredentials::default(),
        };
        let context = RunContext::new(RuntimeConfig::default(), Arc::new(NoProgress)).unwrap();
        let listing = list_inputs(&config, false, &context)
            .map_err(|error| *error.find_source::<InputError>().unwrap())?;
        Ok(listing
            .objects
            .iter()
            .map(|object| object.to_string()[root.len()..].to_owned())
            .collect())
    }

    #[test]
    fn directory_skips_ignored_files_and_subdirectories() {
        let names = [
            "in/b.csv",
            "in/a.csv",
            "in/.hidden",
            "in/~$a.xlsx",
            "in/_SUCCESS",
            "in/c.csv.filepart",
            "in/c.csv.crdownload",
            "in/sub/c.csv",
            "inbox/d.csv",
        ];
        assert_eq!(
            list_names(&names, &["in"], false).unwrap(),
            ["in/a.csv", "in/b.csv"]
        );
    }

    #[test]
    fn duplicate_paths_are_listed_once_for_each_sheet() {
        let paths = ["a.xlsx", "./a.xlsx", "a.xlsx#2"];
        assert_eq!(
            list_names(&["a.xlsx"], &paths, false).unwrap(),
            ["a.xlsx", "a.xlsx#2"]
        );
    }

    #[test]
    fn name_prefix_selects_sibling_files() {
        let names = ["sales_1.csv", "sales_2.csv", "stock.csv"];
        assert_eq!(list_names(&names, &["sales_"], false).unwrap(), names[..2]);
    }

    #[test]
    fn missing_file_never_selects_backup_or_rotated_copy() {
        for (path, existing_name) in [
            ("app.log", "app.log.1"),
            ("app.log.1", "app.log.10"),
            ("a.csv", "a.csv.bak"),
            ("a.txt", "a.txt.old"),
        ] {
            assert_eq!(
                list_names(&[existing_name], &[path], false),
                Err(InputError::PathNotFound),
                "{path}"
            );
            assert_eq!(
                list_names(&[existing_name], &[path], true),
                Err(InputError::NoFiles),
                "{path}"
            );
        }
    }
}
