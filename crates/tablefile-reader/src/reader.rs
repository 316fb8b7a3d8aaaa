//! The entry point: from files to tables.

use std::path::PathBuf;
use std::sync::Arc;

use rayon::prelude::*;

use crate::cell::RowSource;
use crate::convert::accept_all_casts;
use crate::error::{ReadError, ReadErrorKind, Result};
use crate::format::{self, ReadContext, SheetInfo};
use crate::input_file::InputFile;
use crate::layout::RejectSpool;
use crate::layout::TableSummary;
use crate::options::{InputFormat, ReadOptions};
use crate::schema::{ProfileMode, ReadSettings, TableFragment, build_fragment, list_source_tables};
use crate::sql_type::SqlType;
use crate::table::{InferredTable, ReaderState, Table};

/// Configures a [`Reader`].
///
/// ```
/// use serde_json::json;
/// use tablefile_reader::{InputFile, Limits, ReadOptions, ReaderBuilder};
///
/// # let directory = tempfile::tempdir()?;
/// # let path = directory.path().join("stock.csv");
/// std::fs::write(&path, "item,units\ntea,3\ncoffee,many\n")?;
/// let options = ReadOptions::from_json(&json!({"types": {"units": "INTEGER"}}), Limits::default())?;
/// let reader = ReaderBuilder::new(options).with_rejects(true).build()?;
///
/// let table = reader.read_table(&[InputFile::from_path(path)?])?;
/// assert_eq!(table.row_count(), 1);
/// assert_eq!(table.list_first_rejected_rows().next().and_then(|row| row.location().row), Some(3));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct ReaderBuilder {
    settings: ReadSettings,
    format: Option<InputFormat>,
    temp_dir: Option<PathBuf>,
    keeps_reject_lines: bool,
}

/// Reads files with one configuration. It works in parallel, on the current rayon pool.
///
/// [`Reader::read_table`] does everything. The other methods are its steps, for a caller that
/// reports progress, validates casts with a SQL engine, or examines files one by one.
///
/// ```
/// use tablefile_reader::{InputFile, InputFormat, ReaderBuilder, SqlType};
///
/// # let directory = tempfile::tempdir()?;
/// # let july = directory.path().join("july.csv");
/// # let august = directory.path().join("august.csv");
/// std::fs::write(&july, "item,cost\ntea,3\n")?;
/// std::fs::write(&august, "cost,item\n4.5,coffee\n")?;
/// let files = [InputFile::from_path(july)?, InputFile::from_path(august)?];
/// let reader = ReaderBuilder::default().build()?;
///
/// assert_eq!(reader.detect_common_format(&files)?, InputFormat::Csv);
/// let table = reader.read_table(&files)?;
/// assert_eq!(table.columns()[1].name(), "cost");
/// assert_eq!(table.columns()[1].sql_type(), &SqlType::Double);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone)]
pub struct Reader {
    state: Arc<ReaderState>,
    format: Option<InputFormat>,
    temp_dir: PathBuf,
}

/// The tables of one file, before they are combined with those of other files.
pub struct FileProfile {
    /// Every sheet of a workbook, read or not; empty for other formats.
    pub sheets: Vec<SheetInfo>,
    /// The tables that were read. They may depend on files in the reader's temporary directory.
    pub fragments: Vec<TableFragment>,
}

impl ReaderBuilder {
    /// Starts from `options`, and detects each file's format.
    pub fn new(options: ReadOptions) -> Self {
        Self {
            settings: ReadSettings {
                options,
                ..ReadSettings::default()
            },
            ..Self::default()
        }
    }

    /// Sets the format of all files. `None` detects it from each file's content and name.
    pub fn with_format(mut self, format: Option<InputFormat>) -> Self {
        self.format = format;
        self
    }

    /// Sets the directory for decoded copies of files, which must exist as long as the tables do.
    ///
    /// By default the reader creates one, which is deleted when it and its tables are dropped.
    pub fn with_temp_dir(mut self, temp_dir: impl Into<PathBuf>) -> Self {
        self.temp_dir = Some(temp_dir.into());
        self
    }

    /// Sets whether a malformed row, or a row with a value that is invalid for its declared type,
    /// is rejected. Otherwise it is an error, unless `ignore_errors` is set.
    pub fn with_rejects(mut self, collects_rejects: bool) -> Self {
        self.settings.collects_rejects = collects_rejects;
        self
    }

    /// Sets whether every rejected row is kept on disk, for [`RowReport::write_rejected_rows`](crate::RowReport::write_rejected_rows).
    pub fn with_reject_lines(mut self, keeps_reject_lines: bool) -> Self {
        self.keeps_reject_lines = keeps_reject_lines;
        self
    }

    /// Sets the names and types of the table's first columns, whatever their order in the files.
    ///
    /// A column that no file has is NULL for records and with `union_by_name`, and otherwise an error.
    pub fn with_expected_schema(mut self, columns: Vec<(String, SqlType)>) -> Self {
        self.settings.expected_schema = columns;
        self
    }

    /// Sets the columns that are read as text, if the files have them and no option declares a type.
    pub fn with_text_columns(mut self, names: Vec<String>) -> Self {
        self.settings.text_columns = names;
        self
    }

    /// Creates the reader.
    ///
    /// # Errors
    ///
    /// Fails if no temporary directory was set, and none can be created.
    pub fn build(self) -> Result<Reader> {
        let mut state = ReaderState {
            settings: self.settings,
            owned_temp_dir: None,
        };
        let temp_dir = if let Some(temp_dir) = self.temp_dir {
            temp_dir
        } else {
            let created = tempfile::tempdir()
                .map_err(|source| ReadError::from_io("write in", &std::env::temp_dir(), source))?;
            state.owned_temp_dir.insert(created).path().to_owned()
        };
        if self.keeps_reject_lines {
            state.settings.reject_spool = Some(Arc::new(RejectSpool::new(&temp_dir)?));
        }
        Ok(Reader {
            state: Arc::new(state),
            format: self.format,
            temp_dir,
        })
    }
}

impl Reader {
    /// The options that files are read with.
    pub fn options(&self) -> &ReadOptions {
        &self.state.settings.options
    }

    /// Reads `files` as one table, and validates its declared types.
    ///
    /// Values of a type that only a SQL engine can parse, such as `ENUM`, are not validated. For
    /// those, use [`Reader::infer_table`] and [`Table::validate_declared_types`].
    ///
    /// # Errors
    ///
    /// Fails if a file cannot be read without guessing, or if the files differ in format or columns.
    /// Parquet is not read: it has its own schema, and Arrow has a reader for it.
    pub fn read_table(&self, files: &[InputFile]) -> Result<Table> {
        let format = self.detect_common_format(files)?;
        let mut table = self.infer_table(files, format, &|| {})?;
        table.validate_declared_types(&accept_all_casts)?;
        Ok(table)
    }

    /// Detects the format of `file`, and checks that the options apply to it.
    pub fn detect_format(&self, file: &InputFile) -> Result<InputFormat> {
        format::detect_format(file, self.format, self.options())
    }

    /// Detects the one format that all `files` must have, and checks that each option applies to one of them.
    ///
    /// It is CSV if there are no files, and [`InputFormat::Workbook`] for workbooks beside CSV files.
    pub fn detect_common_format(&self, files: &[InputFile]) -> Result<InputFormat> {
        let formats = self.list_formats(files)?;
        if let Some(first_file) = files.first() {
            format::validate_options(first_file, &formats, self.options())?;
        }
        Ok(match formats[..] {
            [] => InputFormat::Csv,
            [format] => format,
            _ => InputFormat::Workbook,
        })
    }

    /// Lists the distinct formats of `files`. Fails unless they can form one table, as workbooks and CSV files can.
    pub fn list_formats(&self, files: &[InputFile]) -> Result<Vec<InputFormat>> {
        let formats = collect_in_order(files.par_iter().map(|file| self.detect_format(file)))?;
        let mut distinct_formats = Vec::new();
        for (file, &format) in files.iter().zip(&formats) {
            if distinct_formats.contains(&format) {
                continue;
            }
            if format != formats[0] && format.get_mixable_format() != Some(formats[0]) {
                let message = format!(
                    "the file is {format}, but {} is {}",
                    files[0].name, formats[0]
                );
                return Err(file
                    .create_error(ReadErrorKind::UnsupportedFormat, message)
                    .with_hint("only workbooks and CSV files can be mixed: pick the files with filename_pattern"));
            }
            distinct_formats.push(format);
        }
        Ok(distinct_formats)
    }

    /// Profiles every row of `files`, and combines them. `on_file` is called as each file is done.
    ///
    /// Call [`Table::validate_declared_types`] before converting the table.
    pub fn infer_table(
        &self,
        files: &[InputFile],
        format: InputFormat,
        on_file: &(dyn Fn() + Sync),
    ) -> Result<Table> {
        self.combine_fragments(self.profile_files(files, format, ProfileMode::AllRows, on_file)?)
    }

    /// Works like [`Reader::infer_table`], but profiles only a sample of each large text file.
    pub fn sample_table(
        &self,
        files: &[InputFile],
        format: InputFormat,
        on_file: &(dyn Fn() + Sync),
    ) -> Result<InferredTable> {
        let fragments = self.profile_files(files, format, ProfileMode::SampleIfLarge, on_file)?;
        InferredTable::from_fragments(fragments, &self.state)
    }

    /// Finds the tables of `file`, and profiles every row.
    pub fn profile_file(&self, file: &InputFile) -> Result<FileProfile> {
        self.profile_file_as(file, self.detect_format(file)?, ProfileMode::AllRows)
    }

    /// Lists the tables of `file`, or of its first selected sheet, also if it cannot be read as one table.
    pub fn list_tables(&self, file: &InputFile) -> Result<Vec<TableSummary>> {
        list_source_tables(self.open_row_source(file)?, &self.state.settings)
    }

    /// Combines fragments from this reader's [`Reader::profile_file`] into one table.
    ///
    /// Call [`Table::validate_declared_types`] before converting the table.
    pub fn combine_fragments(&self, fragments: Vec<TableFragment>) -> Result<Table> {
        Table::from_fragments(fragments, &self.state)
    }

    /// Opens the cells of `file`, or of its first selected sheet, without detecting a table.
    ///
    /// The source may depend on files in the reader's temporary directory.
    pub fn open_row_source(&self, file: &InputFile) -> Result<RowSource> {
        format::read_raw_source(file, self.detect_format(file)?, self.to_read_context())
    }

    /// Whether `file` is a workbook with cells on a sheet that is not among `read_sheets`.
    pub fn has_unread_sheets(&self, file: &InputFile, read_sheets: &[&str]) -> Result<bool> {
        let format = self.detect_format(file)?;
        if format != InputFormat::Workbook {
            return Ok(false);
        }
        let workbook = format::open_file(file, format, self.to_read_context())?;
        for (sheet, position) in workbook.sheets().iter().zip(1..) {
            // A sheet that cannot be read is not known to be empty.
            if sheet.has_cells
                && !read_sheets.contains(&sheet.name.as_str())
                && self.has_cells_on_sheet(file, position).unwrap_or(true)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn has_cells_on_sheet(&self, file: &InputFile, position: usize) -> Result<bool> {
        let source = self.open_row_source(&InputFile {
            sheet_position: Some(position),
            ..file.clone()
        })?;
        Ok(source
            .read_all_blocks()?
            .iter()
            .any(|block| block.cell_count() > 0))
    }

    fn profile_files(
        &self,
        files: &[InputFile],
        format: InputFormat,
        mode: ProfileMode,
        on_file: &(dyn Fn() + Sync),
    ) -> Result<Vec<TableFragment>> {
        let profiles = collect_in_order(files.par_iter().map(|file| {
            // Workbooks may have CSV files beside them.
            let format = match format {
                InputFormat::Workbook => self.detect_format(file)?,
                other => other,
            };
            let profile = self.profile_file_as(file, format, mode)?;
            on_file();
            Ok(profile)
        }))?;
        Ok(profiles
            .into_iter()
            .flat_map(|profile| profile.fragments)
            .collect())
    }

    fn profile_file_as(
        &self,
        file: &InputFile,
        format: InputFormat,
        mode: ProfileMode,
    ) -> Result<FileProfile> {
        let mut opened = format::open_file(file, format, self.to_read_context())?;
        let mode = if opened.supports_sampling() {
            mode
        } else {
            ProfileMode::AllRows
        };
        let mut fragments = Vec::new();
        while let Some(source) = opened.read_next_source()? {
            let fragment = match opened.declared_columns() {
                Some(columns) => {
                    let mut settings = self.state.settings.clone();
                    settings.options.types.columns = columns.to_vec();
                    build_fragment(source, &settings, mode)?
                }
                None => build_fragment(source, &self.state.settings, mode)?,
            };
            fragments.push(fragment);
        }
        let has_rows = fragments
            .iter()
            .any(|fragment| fragment.report.data_row_count() > 0);
        if !has_rows && self.options().empty_files.raise_if_empty {
            let message = "the file has no data rows, and read_options.raise_if_empty is set";
            return Err(file.create_error(ReadErrorKind::SchemaMismatch, message));
        }
        if let Some(first) = fragments.first_mut()
            && let Some(warning) = opened.check_unread_sheets(first.report.data_row_count() > 0)?
        {
            first.report.add_warning(warning);
        }
        Ok(FileProfile {
            sheets: opened.sheets().to_vec(),
            fragments,
        })
    }

    fn to_read_context(&self) -> ReadContext<'_> {
        ReadContext {
            options: self.options(),
            temp_dir: &self.temp_dir,
            skips_malformed_rows: self.state.settings.rejects_malformed_rows(),
        }
    }
}

/// Collects parallel results so that, of several errors, the first in order is the one returned.
fn collect_in_order<T: Send>(results: impl ParallelIterator<Item = Result<T>>) -> Result<Vec<T>> {
    results.collect::<Vec<_>>().into_iter().collect()
}
