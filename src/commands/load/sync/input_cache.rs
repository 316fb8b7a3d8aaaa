//! The inputs that a `sync` run has read, new ones and the state's copies. None is profiled twice.

use std::collections::{BTreeMap, BTreeSet};

use tablefile_reader::PythonRegex;

use crate::commands::load::bad_files::{enforce_bad_file_limit, reject_incompatible_inputs};
use crate::commands::load::input_profiler::{InputProfiler, ProfiledInput, ValueCheck};
use crate::config::Job;
use crate::engine::{BackgroundEngine, SourceTable};
use crate::error::{Error, Result};
use crate::incremental::find_purgeable_inputs;
use crate::incremental::sync::{NewInput, SyncTracker};
use crate::input::InputObject;
use crate::load_result::BadFile;

pub struct InputCache<'a> {
    profiler: InputProfiler<'a>,
    /// By the input's key in the state.
    inputs: BTreeMap<String, ProfiledInput>,
    /// The key and the listed object of each input that this run has added to the state.
    new_objects: Vec<(String, InputObject)>,
}

impl<'a> InputCache<'a> {
    pub fn new(profiler: InputProfiler<'a>) -> Self {
        Self {
            profiler,
            inputs: BTreeMap::new(),
            new_objects: Vec::new(),
        }
    }

    pub fn get_input(&self, key: &str) -> &ProfiledInput {
        &self.inputs[key]
    }

    /// Whether the input with `key` has been read, and has rows but no column `name`.
    pub fn is_missing_column(&self, key: &str, name: &str) -> bool {
        self.inputs
            .get(key)
            .is_some_and(|input| input.is_missing_column(name))
    }

    /// Adds to the state those of `new_inputs` that can be read, and returns the others if the job allows them.
    pub fn add_new_inputs(
        &mut self,
        new_inputs: Vec<NewInput>,
        job: &Job,
        tracker: &mut SyncTracker<'_>,
        engine: &mut BackgroundEngine,
    ) -> Result<Vec<BadFile>> {
        if new_inputs.is_empty() {
            return Ok(Vec::new());
        }
        engine
            .wait_until_open()?
            .validate_types(self.profiler.reader.options())?;
        let pattern = job.source.input.filename_pattern.as_ref();
        let downloads = new_inputs
            .iter()
            .map(|input| (input.file.clone(), pattern))
            .collect();
        let mut results = self
            .profiler
            .profile_inputs(downloads, ValueCheck::Validate, engine)?;

        let profiles: Vec<_> = new_inputs
            .iter()
            .zip(&results)
            .filter_map(|(input, result)| {
                Some((input.key.as_str(), &result.as_ref().ok()?.profile))
            })
            .collect();
        let reference_keys = tracker.list_reference_keys(&profiles);
        self.read_copies(&reference_keys, tracker, engine)?;
        let references: Vec<_> = reference_keys.iter().map(|key| &self.inputs[key]).collect();
        reject_incompatible_inputs(&mut results, &references, self.profiler, engine)?;

        let unknown_count = new_inputs
            .iter()
            .filter(|input| !tracker.inputs().contains_key(&input.key))
            .count();
        let total_count = tracker.inputs().len() + unknown_count;
        let mut errors = Vec::new();
        for (input, result) in new_inputs.into_iter().zip(results) {
            let earlier_row_count = tracker
                .inputs()
                .get(&input.key)
                .map_or(0, |earlier| earlier.row_count);
            match result.and_then(|profiled| reject_lost_table(profiled, earlier_row_count)) {
                Ok(profiled) => {
                    tracker.add_input(&input);
                    tracker.set_profile(&input.key, &profiled.profile, profiled.row_count);
                    self.inputs.insert(input.key.clone(), profiled);
                    self.new_objects.push((input.key, input.object));
                }
                Err(error) => errors.push((input.object.to_string(), error)),
            }
        }
        enforce_bad_file_limit(errors, job.max_bad_files, total_count)
    }

    /// Profiles the state's copy of each input with one of `keys` that has not been read yet.
    pub fn read_copies(
        &mut self,
        keys: &BTreeSet<String>,
        tracker: &mut SyncTracker<'_>,
        engine: &mut BackgroundEngine,
    ) -> Result<()> {
        let keys: Vec<_> = keys
            .iter()
            .filter(|key| !self.inputs.contains_key(*key))
            .collect();
        if keys.is_empty() {
            return Ok(());
        }
        let backtracking = self.profiler.reader.options().limits.backtracking;
        let mut patterns = Vec::new();
        for key in &keys {
            let source = tracker.inputs()[*key].filename_pattern.as_deref();
            patterns.push(
                source
                    .map(|source| PythonRegex::new("filename_pattern", source, backtracking))
                    .transpose()?,
            );
        }
        let downloads = tracker
            .download_copies(&keys)?
            .into_iter()
            .zip(patterns.iter().map(Option::as_ref))
            .collect();
        let results = self
            .profiler
            .profile_inputs(downloads, ValueCheck::Skip, engine)?;
        for (key, result) in keys.into_iter().zip(results) {
            let profiled = result.map_err(|error| {
                error.with_detail("this is the state's copy of a loaded input: restore the settings that read it, or forget it")
            })?;
            tracker.set_profile(key, &profiled.profile, profiled.row_count);
            self.inputs.insert(key.clone(), profiled);
        }
        Ok(())
    }

    /// Makes `src` of the inputs with `keys`.
    pub fn register_inputs(
        &mut self,
        keys: &BTreeSet<String>,
        tracker: &mut SyncTracker<'_>,
        engine: &mut BackgroundEngine,
    ) -> Result<SourceTable> {
        self.read_copies(keys, tracker, engine)?;
        let inputs: Vec<_> = keys.iter().map(|key| &self.inputs[key]).collect();
        self.profiler.register_inputs(&inputs, engine)
    }

    /// Records which new inputs may be purged, of those that `table` was made of, which have `keys`.
    pub fn record_purgeable_inputs(
        &self,
        table: &SourceTable,
        keys: &BTreeSet<String>,
        allows_unread_sheets: bool,
        tracker: &mut SyncTracker<'_>,
    ) -> Result<()> {
        let loaded_objects = self
            .new_objects
            .iter()
            .filter(|(key, _)| keys.contains(key));
        let inputs = loaded_objects.map(|(key, object)| (object, &self.inputs[key].extracted));
        for object in find_purgeable_inputs(
            inputs,
            table.as_scanned(),
            self.profiler.reader,
            allows_unread_sheets,
        )? {
            tracker.allow_purge(object);
        }
        Ok(())
    }
}

/// A failed export that overwrites a report must not delete the report's rows. A header with no rows does.
fn reject_lost_table(input: ProfiledInput, earlier_row_count: u64) -> Result<ProfiledInput> {
    if earlier_row_count > 0 && input.holds_no_table() {
        return Err(
            Error::read_error("the file holds no table, and its earlier version has rows")
                .with_hint("get the file again, because its export or upload may have failed; to drop those rows instead, forget the input"),
        );
    }
    Ok(input)
}
