//! The sink that writes one file for each partition.

use tablefile_reader::{Diagnostic, DiagnosticCode};

use super::empty_file::build_empty_body;
use super::key_layout::FileLayout;
use super::parquet::stage_parquet_files;
use super::replaced_files::ReplacedFiles;
use super::schema_conformance::SchemaComparison;
use super::shard_sizes::prepare_shard_files;
use super::staged_files::{OutputFile, StagedFiles};
use super::staging::{FileStaging, PartitionFile};
use super::stored_files::StoredFiles;
use super::stored_schema::{DESTINATION_NOT_READ, SchemaReader};
use super::text_writer::stage_text_files;
use crate::engine::{BoundQuery, ResultColumn};
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::RunContext;
use crate::sink::encode::{OutputFormat, encode_empty_file};
use crate::sink::options::SinkOptions;
use crate::sink::traits::{Partition, Sink, Staged};
use crate::store::{Location, ObjectBody, ObjectMetadata, is_permission_denied};

const MANY_PARTITIONS: DiagnosticCode = DiagnosticCode::new("many_partitions");
const OUTPUT_FILE_NOT_CREATED: DiagnosticCode = DiagnosticCode::new("output_file_not_created");

const MAX_PARTITIONS_WITHOUT_WARNING: usize = 1000;

/// Writes a result as files in a directory or under a prefix.
pub struct FileSink<'a> {
    pub(super) layout: &'a FileLayout,
    options: SinkOptions<'a>,
    pub(super) context: &'a RunContext,
}

impl<'a> FileSink<'a> {
    pub fn new(
        layout: &'a FileLayout,
        options: SinkOptions<'a>,
        context: &'a RunContext,
    ) -> Result<Self> {
        layout.validate_local_paths()?;
        (options.output_guard)(&layout.build_shortest_location()?)?;
        Ok(Self {
            layout,
            options,
            context,
        })
    }

    pub(super) fn stored_files(&self) -> StoredFiles<'a> {
        StoredFiles {
            layout: self.layout,
            credentials: self.options.credentials,
            context: self.context,
        }
    }

    /// Runs the query into one file for each partition that has rows. With no query, there are none.
    pub(super) fn stage_files(
        &self,
        query: Option<&BoundQuery<'_>>,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<StagedFiles> {
        let Self {
            layout,
            options,
            context,
        } = *self;
        let staging = FileStaging::new(layout, options.limits.partitions, options.dry_run, context);
        let partition_files = match (query, layout.encoding.format) {
            (None, _) => Vec::new(),
            (Some(query), OutputFormat::Parquet) => stage_parquet_files(query, &staging, warnings)?,
            (Some(query), OutputFormat::Jsonl | OutputFormat::Csv(_) | OutputFormat::Xlsx) => {
                stage_text_files(query, &staging, warnings)?
            }
        };
        let files = partition_files
            .into_iter()
            .filter(|file| file.row_count > 0 || layout.is_single_file)
            .map(|file| self.locate_file(file))
            .collect::<Result<Vec<_>>>()?;
        Ok(StagedFiles {
            files,
            replaced_partitions: Vec::new(),
            obsolete_objects: Vec::new(),
            shard_sizes: None,
            destination: layout.directory.clone(),
            is_exclusive: false,
            credentials: options.credentials.clone(),
            content_type: layout.encoding.content_type(),
            _directory: staging.into_directory(),
        })
    }

    /// Compares the staged files with `remaining`, the stored files that stay. Calls `on_mismatch` if their columns
    /// differ in a way that a conversion may resolve.
    pub(super) fn compare_schemas<T>(
        &self,
        query: &BoundQuery<'_>,
        staged: &StagedFiles,
        remaining: Vec<&ObjectMetadata>,
        warnings: &mut Vec<Diagnostic>,
        on_mismatch: impl FnOnce(&SchemaComparison<'_>) -> T,
    ) -> Result<Option<T>> {
        let reader = SchemaReader {
            stored_files: self.stored_files(),
            query,
        };
        let Some(first_file) = staged.files.first() else {
            return Ok(None);
        };
        let Some(stored) = reader.read_stored_schema(remaining, warnings)? else {
            return Ok(None);
        };
        let staged_columns = reader.read_staged_columns(first_file)?;
        let comparison = SchemaComparison {
            format: self.layout.encoding.format,
            staged_columns: &staged_columns,
            stored: &stored,
            evolve_schema: self.layout.evolve_schema,
        };
        let is_match = staged_columns.is_empty() || comparison.check_columns(warnings)?;
        Ok((!is_match).then(|| on_mismatch(&comparison)))
    }

    /// Gives a partition's file its location, and validates that.
    fn locate_file(&self, file: PartitionFile) -> Result<OutputFile> {
        let values: Vec<_> = file.key.iter().map(ToString::to_string).collect();
        let location = self.layout.build_location(&values)?;
        (self.options.output_guard)(&location)?;
        let names = self
            .layout
            .partition_by
            .iter()
            .map(|column| column.name.clone());
        let partition = Partition {
            values: names.zip(values.into_iter().map(Into::into)).collect(),
            path: location.to_string(),
            row_count: file.row_count,
        };
        Ok(OutputFile {
            partition,
            location,
            body: file.body,
        })
    }

    /// Stages the result, and compares it with the files that the destination has.
    fn stage_replacement(
        &self,
        query: Option<&BoundQuery<'_>>,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Box<dyn Staged>> {
        let mut encoding_warnings = Vec::new();
        let staged = self.stage_files(query, &mut encoding_warnings)?;
        self.compare_with_destination(staged, query, encoding_warnings, warnings)
    }

    /// Finds the files that `staged` replaces. If its columns must be converted, stages `query` again, and discards
    /// `encoding_warnings`.
    fn compare_with_destination(
        &self,
        mut staged: StagedFiles,
        query: Option<&BoundQuery<'_>>,
        mut encoding_warnings: Vec<Diagnostic>,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Box<dyn Staged>> {
        let replaces_files = !self.options.is_shard && !self.layout.is_append;
        let mut locations: Vec<_> = staged
            .files
            .iter()
            .map(|file| file.location.clone())
            .collect();
        if locations.is_empty() && self.layout.partition_by.is_empty() && replaces_files {
            locations.push(self.layout.build_location(&[])?);
        }
        let locations: Vec<_> = locations.iter().collect();
        let stored = self.list_stored_files(&locations, warnings)?;
        let is_destination_listed = stored.is_some();
        let stored = stored.unwrap_or_default();
        let stored = ReplacedFiles::new(&stored, &locations);

        if let Some(query) = query
            && let Some(converted) = self.compare_schemas(
                query,
                &staged,
                stored.remaining.clone(),
                warnings,
                |comparison| comparison.convert_query(query),
            )?
        {
            tracing::info!("the result is converted to the columns that the destination has");
            drop(staged);
            encoding_warnings.clear();
            staged = self.stage_files(Some(&converted), &mut encoding_warnings)?;
            if !staged
                .files
                .iter()
                .map(|file| &file.location)
                .eq(locations.iter().copied())
            {
                return Err(Error::validation_error("the result's partitions change when it is converted to the destination's types")
                    .with_hint("cast the partition_by columns in the query"));
            }
        }
        warnings.append(&mut encoding_warnings);
        if staged.files.len() > MAX_PARTITIONS_WITHOUT_WARNING {
            let message = format!(
                "the result has {} partitions: is partition_by the column that you meant?",
                staged.files.len()
            );
            warnings.push(Diagnostic::new(MANY_PARTITIONS, message));
        }
        if replaces_files {
            self.replace_files(&mut staged, &stored, warnings)?;
        } else if is_destination_listed && !self.layout.is_append && !self.layout.allow_shrink {
            let sizes =
                prepare_shard_files(&mut staged.files, &stored.replaced, self.stored_files())?;
            staged.shard_sizes = Some(sizes);
        }
        Ok(Box::new(staged))
    }

    /// `None` if the destination is not listed, because nothing is written or it cannot be read.
    fn list_stored_files(
        &self,
        written: &[&Location],
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Option<Vec<ObjectMetadata>>> {
        if written.is_empty() {
            return Ok(None);
        }
        match self
            .context
            .block_on(self.stored_files().list_nearby(written))
        {
            // A job may have the right to write and not to read, and a dry run needs no destination.
            Err(error)
                if is_permission_denied(&error)
                    || (self.options.dry_run && error.kind() == ErrorKind::Infrastructure) =>
            {
                let message = format!(
                    "the destination cannot be read, so the result is not compared with its files, and those that \
                     shards wrote here earlier, if there are any, are left: {error}"
                );
                warnings.push(Diagnostic::new(DESTINATION_NOT_READ, message));
                Ok(None)
            }
            result => result.map(Some),
        }
    }

    /// Makes `staged` the only version of each of its partitions.
    fn replace_files(
        &self,
        staged: &mut StagedFiles,
        stored: &ReplacedFiles<'_>,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<()> {
        if staged.files.is_empty() {
            if let Some(replaced) = stored.replaced.iter().flatten().next() {
                let body = build_empty_body(self.stored_files(), replaced).map_err(|error| {
                    error.with_context(format!("{} cannot be emptied", self.layout))
                })?;
                staged.files.push(self.locate_file(PartitionFile {
                    key: Vec::new(),
                    body,
                    row_count: 0,
                })?);
            } else if self.layout.is_single_file {
                let message = format!(
                    "no input has rows to take columns from, so {} is not written",
                    self.layout
                );
                warnings.push(Diagnostic::new(OUTPUT_FILE_NOT_CREATED, message));
            }
        }
        if !self.layout.allow_shrink {
            stored.validate_sizes(&staged.files, self.stored_files())?;
        }
        for (file, objects) in staged.files.iter().zip(&stored.replaced) {
            if !objects.is_empty() {
                staged.replaced_partitions.push(file.partition.to_name());
            }
            let other_versions = objects
                .iter()
                .filter(|object| object.key != file.location.key);
            staged
                .obsolete_objects
                .extend(other_versions.map(|object| (*object).clone()));
        }
        Ok(())
    }
}

impl Sink for FileSink<'_> {
    fn stage_result(
        &self,
        query: &BoundQuery<'_>,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Box<dyn Staged>> {
        self.stage_replacement(Some(query), warnings)
    }

    fn stage_empty(&self, warnings: &mut Vec<Diagnostic>) -> Result<Box<dyn Staged>> {
        self.stage_replacement(None, warnings)
    }

    fn writes_header(&self) -> bool {
        self.layout.is_single_file && self.layout.encoding.format.has_header()
    }

    fn stage_header(
        &self,
        columns: &[ResultColumn],
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Box<dyn Staged>> {
        let mut staged = self.stage_files(None, warnings)?;
        let content = encode_empty_file(columns, self.layout.encoding, self.context)?;
        staged.files.push(self.locate_file(PartitionFile {
            key: Vec::new(),
            body: ObjectBody::Bytes(content.into()),
            row_count: 0,
        })?);
        self.compare_with_destination(staged, None, Vec::new(), warnings)
    }

    fn supports_rollback(&self) -> Result<bool> {
        Ok(true)
    }
}
