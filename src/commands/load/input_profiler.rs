//! Reads each input alone: to tell which cannot be read, and so that any set of them can then become `src`.

use std::collections::{BTreeMap, HashSet};

use rayon::prelude::*;
use tablefile_reader::{
    DiagnosticCode, ExtractedInput, InputFile, InputFormat, PythonRegex, ReadError, ReadErrorKind,
    Reader, TableFragment, extract_input, is_same_name,
};

use crate::engine::{BackgroundEngine, SourceTable};
use crate::error::{Error, ErrorKind, Result};
use crate::incremental::sync::InputProfile;
use crate::runtime::{ProgressStage, RunContext};
use crate::sha256::compute_short_digest;

/// An input whose rows have been profiled, and whose types are not decided yet.
pub struct ProfiledInput {
    pub extracted: ExtractedInput,
    pub profile: InputProfile,
    pub row_count: u64,
    /// The kinds of warning that it gives alone.
    pub warning_codes: HashSet<DiagnosticCode>,
    format: InputFormat,
    /// Empty for Parquet.
    fragments: Vec<TableFragment>,
    /// Whether it can be read only with others, which settle an ambiguous value or have a declared column.
    pub needs_other_inputs: bool,
}

/// A downloaded input, and the pattern that selects its members.
pub type InputDownload<'a> = (InputFile, Option<&'a PythonRegex>);

/// Whether the values of declared types are validated.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ValueCheck {
    Validate,
    Skip,
}

/// Reads inputs one by one. The engines that it is given must have no registered table.
#[derive(Clone, Copy)]
pub struct InputProfiler<'a> {
    pub reader: &'a Reader,
    pub context: &'a RunContext,
}

impl ProfiledInput {
    /// Whether it has rows, and no column `name`. The columns of Parquet files are not known here.
    pub fn is_missing_column(&self, name: &str) -> bool {
        let mut names = self.fragments.iter().flat_map(TableFragment::column_names);
        !self.fragments.is_empty()
            && self.row_count > 0
            && !names.any(|other| is_same_name(other, name))
    }

    /// Whether it is a grid with no header, such as an empty file or a one-line error message.
    pub fn holds_no_table(&self) -> bool {
        !self.fragments.is_empty() && self.fragments.iter().all(TableFragment::holds_no_table)
    }
}

impl InputProfiler<'_> {
    /// For each download, its profile or why it cannot be read. Any error but a read error fails the call.
    pub fn profile_inputs(
        self,
        downloads: Vec<InputDownload<'_>>,
        value_check: ValueCheck,
        engine: &mut BackgroundEngine,
    ) -> Result<Vec<Result<ProfiledInput>>> {
        self.context
            .progress()
            .begin_stage(ProgressStage::Read, Some(downloads.len() as u64));
        let results: Vec<_> = self.context.thread_pool().install(|| {
            downloads
                .into_par_iter()
                .map(|download| self.profile_input(download))
                .collect()
        });
        let mut inputs = Vec::new();
        for result in results {
            let result =
                result.and_then(|input| self.infer_types_alone(input, value_check, engine));
            inputs.push(separate_read_error(result)?);
        }
        Ok(inputs)
    }

    fn profile_input(self, (file, pattern): InputDownload<'_>) -> Result<ProfiledInput> {
        let extracted = extract_input(
            file,
            pattern,
            &self.reader.options().limits,
            self.context.temp_dir()?,
        )?;
        // An option may be meant for the format of another input, so it need not apply to these files.
        let formats = self.reader.list_formats(&extracted.files)?;
        let format = formats.first().copied().unwrap_or(InputFormat::Csv);
        let mut fragments = Vec::new();
        for file in extracted
            .files
            .iter()
            .filter(|_| format != InputFormat::Parquet)
        {
            fragments.extend(self.reader.profile_file(file)?.fragments);
        }
        self.context.progress().advance(1);

        let mut profile = InputProfile {
            is_ambiguous: fragments.iter().any(TableFragment::has_ambiguous_values),
            ..InputProfile::default()
        };
        for (column, convention) in fragments
            .iter()
            .flat_map(TableFragment::list_format_evidence)
        {
            profile
                .format_evidence
                .insert(format!("{column}: {convention}"));
        }
        Ok(ProfiledInput {
            extracted,
            profile,
            row_count: fragments
                .iter()
                .map(|fragment| fragment.report().data_row_count())
                .sum(),
            warning_codes: HashSet::new(),
            format,
            fragments,
            needs_other_inputs: false,
        })
    }

    fn infer_types_alone(
        self,
        mut input: ProfiledInput,
        value_check: ValueCheck,
        engine: &mut BackgroundEngine,
    ) -> Result<ProfiledInput> {
        let tables = input
            .fragments
            .iter()
            .filter(|fragment| !fragment.holds_no_table());
        let mut header: Vec<_> = tables
            .flat_map(TableFragment::column_names)
            .map(str::to_owned)
            .collect();
        match self.combine_inputs(&[&input], value_check, engine) {
            Ok(table) => {
                let inferred_columns = table.inferred_columns();
                // A contract gives every spelling and order of a header the same columns.
                if self.reader.options().contract().is_some() && !header.is_empty() {
                    header = table
                        .columns()
                        .into_iter()
                        .map(|column| column.name)
                        .collect();
                }
                for column in table.columns() {
                    // The members of a struct have an order too, and Parquet's columns are known only now.
                    if column.sql_type.is_nested() || input.format == InputFormat::Parquet {
                        header.push(column.to_string());
                    }
                    if !inferred_columns
                        .iter()
                        .any(|inferred| inferred.name == column.name && inferred.is_all_null)
                    {
                        input
                            .profile
                            .types
                            .insert(column.name, column.sql_type.to_string());
                    }
                }
                input.row_count = table.row_count();
                input.warning_codes = table
                    .warnings()
                    .iter()
                    .map(|warning| warning.code)
                    .collect();
            }
            Err(error) if may_be_resolved_by_other_inputs(&error) => {
                input.needs_other_inputs = true
            }
            Err(error) => return Err(error),
        }
        input.profile.header = (!header.is_empty())
            .then(|| compute_short_digest(&format!("{} {header:?}", input.format)));
        Ok(input)
    }

    /// The error of each of `candidates` that cannot be read together with the others, by its index.
    ///
    /// `references` are known to be right. If there are none, the most common header is.
    pub fn find_incompatible_inputs(
        self,
        candidates: &[&ProfiledInput],
        references: &[&ProfiledInput],
        engine: &mut BackgroundEngine,
    ) -> Result<BTreeMap<usize, Error>> {
        let needs_validation = candidates.iter().any(|input| input.needs_other_inputs);
        let value_check = if needs_validation {
            ValueCheck::Validate
        } else {
            ValueCheck::Skip
        };
        let mut errors = BTreeMap::new();
        let all_inputs = [references, candidates].concat();
        if separate_read_error(self.combine_inputs(&all_inputs, value_check, engine))?.is_ok() {
            return Ok(errors);
        }
        let references = if references.is_empty() {
            select_majority(candidates)
        } else {
            references.to_vec()
        };
        for (index, candidate) in candidates.iter().enumerate() {
            let inputs = [references.as_slice(), &[candidate]].concat();
            if let Err(error) =
                separate_read_error(self.combine_inputs(&inputs, value_check, engine))?
            {
                errors.insert(index, error);
            }
        }
        Ok(errors)
    }

    /// Makes `src` of `inputs`.
    pub fn register_inputs(
        self,
        inputs: &[&ProfiledInput],
        engine: &mut BackgroundEngine,
    ) -> Result<SourceTable> {
        let options = self.reader.options();
        let engine = engine.wait_until_open()?;
        engine.validate_types(options)?;
        match self.list_parquet_files(inputs)? {
            Some(files) => engine.register_parquet(&files, options, self.context),
            None => engine.register_table(self.combine_fragments(inputs)?, options, self.context),
        }
    }

    fn combine_inputs(
        self,
        inputs: &[&ProfiledInput],
        value_check: ValueCheck,
        engine: &mut BackgroundEngine,
    ) -> Result<SourceTable> {
        if let Some(files) = self.list_parquet_files(inputs)? {
            return engine.wait_until_open()?.validate_parquet(
                &files,
                self.reader.options(),
                self.context,
            );
        }
        let mut table = self.combine_fragments(inputs)?;
        if value_check == ValueCheck::Validate
            && table.columns().iter().any(|column| column.is_declared())
        {
            engine
                .wait_until_open()?
                .validate_table(&mut table, self.context)?;
        }
        Ok(SourceTable::Scanned(table.into()))
    }

    fn combine_fragments(self, inputs: &[&ProfiledInput]) -> Result<tablefile_reader::Table> {
        let fragments = inputs
            .iter()
            .flat_map(|input| input.fragments.iter().cloned())
            .collect();
        Ok(self
            .context
            .thread_pool()
            .install(|| self.reader.combine_fragments(fragments))?)
    }

    /// The files of `inputs`, if they are Parquet. Fails if they differ in format.
    fn list_parquet_files(self, inputs: &[&ProfiledInput]) -> Result<Option<Vec<InputFile>>> {
        let inputs: Vec<_> = inputs
            .iter()
            .filter(|input| !input.extracted.files.is_empty())
            .collect();
        let files = || {
            inputs
                .iter()
                .flat_map(|input| input.extracted.files.iter().cloned())
                .collect::<Vec<_>>()
        };
        if inputs.iter().any(|input| input.format != inputs[0].format) {
            self.reader.list_formats(&files())?;
        }
        Ok(inputs
            .first()
            .is_some_and(|input| input.format == InputFormat::Parquet)
            .then(files))
    }
}

/// Passes a read error on as a value, and any other as an error.
fn separate_read_error<T>(result: Result<T>) -> Result<Result<T>> {
    match result {
        Err(error) if error.kind() != ErrorKind::Read => Err(error),
        result => Ok(result),
    }
}

fn may_be_resolved_by_other_inputs(error: &Error) -> bool {
    let kind = error.find_source::<ReadError>().map(ReadError::kind);
    matches!(
        kind,
        Some(ReadErrorKind::AmbiguousValue | ReadErrorKind::SchemaMismatch)
    )
}

/// The inputs with the most common header, without those that add no evidence to earlier ones.
fn select_majority<'a>(inputs: &[&'a ProfiledInput]) -> Vec<&'a ProfiledInput> {
    let mut readable = inputs.to_vec();
    readable.retain(|input| !input.needs_other_inputs && input.profile.header.is_some());
    let mut header_counts = BTreeMap::<_, usize>::new();
    for input in &readable {
        *header_counts
            .entry(input.profile.header.clone())
            .or_default() += 1;
    }
    // Of equal counts, `max_by_key` takes the last.
    let header = readable
        .iter()
        .rev()
        .map(|input| input.profile.header.clone())
        .max_by_key(|header| header_counts[header]);
    let mut evidence = HashSet::new();
    readable.retain(|input| {
        Some(&input.profile.header) == header.as_ref()
            && evidence.insert(input.profile.format_evidence.clone())
    });
    readable
}
