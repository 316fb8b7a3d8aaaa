//! The inputs that cannot be read: the error that names all of them, and the limit `max_bad_files`.

use indexmap::IndexMap;
use tablefile_reader::{Diagnostic, DiagnosticCode, SourceLocation, format_count};

use super::input_profiler::{InputProfiler, ProfiledInput};
use crate::config::CountLimit;
use crate::engine::BackgroundEngine;
use crate::error::{Error, Result, report_warning};
use crate::load_result::BadFile;

const BAD_FILE: DiagnosticCode = DiagnosticCode::new("bad_file");

/// Turns each of `results` that cannot be read together with the others and with `references` into its error.
pub fn reject_incompatible_inputs(
    results: &mut [Result<ProfiledInput>],
    references: &[&ProfiledInput],
    profiler: InputProfiler<'_>,
    engine: &mut BackgroundEngine,
) -> Result<()> {
    let (indexes, candidates): (Vec<_>, Vec<_>) = results
        .iter()
        .enumerate()
        .filter_map(|(index, result)| Some((index, result.as_ref().ok()?)))
        .unzip();
    let errors = profiler.find_incompatible_inputs(&candidates, references, engine)?;
    for (candidate_index, error) in errors {
        results[indexes[candidate_index]] = Err(error);
    }
    Ok(())
}

/// Warns of each bad file, or fails with all of them if they exceed `limit` among `total_count` inputs.
pub fn enforce_bad_file_limit(
    errors: Vec<(String, Error)>,
    limit: Option<CountLimit>,
    total_count: usize,
) -> Result<Vec<BadFile>> {
    let max_count = limit.map_or(0, |limit| limit.compute_max_count(total_count as u64));
    let errors: Vec<_> = errors
        .into_iter()
        .map(|(name, error)| (add_file_name(error, &name), name))
        .collect();
    if errors.len() as u64 > max_count {
        return Err(combine_errors(
            errors.into_iter().map(|(error, _)| error).collect(),
            limit.map(|_| max_count),
        ));
    }
    let mut bad_files = Vec::new();
    for (error, path) in errors {
        let mut warning = Diagnostic::new(BAD_FILE, format!("a file is not loaded: {error}"))
            .with_location(SourceLocation::from_file(&path));
        warning.hint = error.hint().map(str::to_owned);
        report_warning(&warning);
        bad_files.push(BadFile {
            path,
            error: error.to_string(),
        });
    }
    Ok(bad_files)
}

fn add_file_name(error: Error, name: &str) -> Error {
    let file_name = name
        .rsplit_once('#')
        .map_or(name, |(file_name, _)| file_name);
    let error = error.with_location(SourceLocation::from_file(file_name));
    if error.to_string().contains(file_name) {
        error
    } else {
        error.with_context(name)
    }
}

/// `errors` is not empty. `max_count` is `None` if the job sets no limit.
fn combine_errors(mut errors: Vec<Error>, max_count: Option<u64>) -> Error {
    if errors.len() == 1 && max_count.is_none() {
        return errors.remove(0);
    }
    let files = format_count(errors.len() as u64, "file");
    let mut combined = Error::read_error(match max_count {
        Some(max_count) => format!("{files} cannot be read, and max_bad_files allows {max_count}:"),
        None => format!("{files} cannot be read:"),
    });
    if let Some(location) = errors[0].location() {
        combined = combined.with_location(location.clone());
    }
    let mut hints = Vec::new();
    // Errors that start with the same heading, as those of a contract do, are listed under one.
    let messages: Vec<_> = errors.iter().map(Error::to_string).collect();
    let mut details_by_heading = IndexMap::<_, Vec<_>>::new();
    for (error, message) in errors.iter().zip(&messages) {
        let (heading, details) = match message.split_once('\n') {
            Some((heading, details)) => (heading, Some(details)),
            None => (message.as_str(), None),
        };
        details_by_heading
            .entry(heading)
            .or_default()
            .extend(details);
        hints.extend(error.hint().filter(|hint| !hints.contains(hint)));
    }
    for (heading, details) in details_by_heading {
        combined = details
            .into_iter()
            .fold(combined.with_detail(heading), Error::with_detail);
    }
    hints.push("max_bad_files loads the other files, and tries these again in the next run");
    combined.with_hint(hints.join("\n"))
}
