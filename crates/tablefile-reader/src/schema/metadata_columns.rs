//! The columns that options add: `cells`, `filename_columns`, `hive_partitioning`, `file_column` and `row_origin`.

use std::sync::Arc;

use percent_encoding::percent_decode_str;

use super::column_names::to_valid_identifier;
use super::fragment::{ColumnSource, FragmentColumn, TableFragment};
use crate::cell::{Block, Cell, CellAddress, RowSource};
use crate::container::{is_archive_name, is_message_name};
use crate::error::{Diagnostic, DiagnosticCode, ReadError, ReadErrorKind, Result, SourceLocation};
use crate::options::ReadOptions;
use crate::profile::{ColumnStats, ProfileContext};
use crate::python_regex::PythonRegex;
use crate::sql_type::SqlType;

const EMPTY_NAMED_CELL: DiagnosticCode = DiagnosticCode::new("empty_named_cell");

/// The values of a Hive partition directory that mean NULL.
const HIVE_NULL_VALUES: [&str; 3] = ["", "NULL", "__HIVE_DEFAULT_PARTITION__"];
/// The address that messages give for a constant that is not read from a cell.
const FIRST_CELL: CellAddress = CellAddress { row: 1, column: 0 };

/// A column that `read_options.row_origin` adds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OriginColumn {
    /// `_file`: the input's name.
    File,
    /// `_sheet`: the worksheet's name; NULL in other formats.
    Sheet,
    /// `_row`: the number of the row, line or record, from 1.
    Row,
    /// `_modified`: when the input was last written, in UTC.
    Modified,
    /// `_mail_from`: the address of the sender of the message that the input was attached to.
    MailFrom,
    /// `_mail_subject`: that message's subject.
    MailSubject,
    /// `_mail_date`: when that message was sent, in UTC.
    MailDate,
}

impl OriginColumn {
    /// All origin columns, in the order in which a table has them.
    pub const ALL: [Self; 7] = [
        Self::File,
        Self::Sheet,
        Self::Row,
        Self::Modified,
        Self::MailFrom,
        Self::MailSubject,
        Self::MailDate,
    ];

    /// The columns of a table, which has those of a mail message only if an input is an attachment.
    pub fn list_columns(has_attachment: bool) -> impl Iterator<Item = Self> {
        Self::ALL
            .into_iter()
            .filter(move |column| has_attachment || !column.is_mail_header())
    }

    pub(super) fn is_mail_header(self) -> bool {
        matches!(self, Self::MailFrom | Self::MailSubject | Self::MailDate)
    }

    /// The column's name.
    pub fn name(self) -> &'static str {
        match self {
            Self::File => "_file",
            Self::Sheet => "_sheet",
            Self::Row => "_row",
            Self::Modified => "_modified",
            Self::MailFrom => "_mail_from",
            Self::MailSubject => "_mail_subject",
            Self::MailDate => "_mail_date",
        }
    }

    /// The column's type.
    pub fn sql_type(self) -> SqlType {
        match self {
            Self::File | Self::Sheet | Self::MailFrom | Self::MailSubject => SqlType::Text,
            Self::Row => SqlType::BIGINT,
            Self::Modified | Self::MailDate => SqlType::TIMESTAMP,
        }
    }
}

/// The directories of `file_name` that contain `=`, outermost first and not percent-decoded.
///
/// ```
/// use tablefile_reader::list_hive_directories;
///
/// assert_eq!(list_hive_directories("in/year=2026/eu/month=7/a=b.csv"), ["year=2026", "month=7"]);
/// ```
pub fn list_hive_directories(file_name: &str) -> Vec<&str> {
    let Some((directories, _)) = file_name.rsplit_once('/') else {
        return Vec::new();
    };
    directories
        .split('/')
        .filter(|directory| directory.contains('='))
        .collect()
}

pub(super) fn add_metadata_columns(
    fragment: &mut TableFragment,
    options: &ReadOptions,
) -> Result<()> {
    for (name, address) in &options.layout.cells {
        add_named_cell(fragment, name, *address, options)?;
    }
    if let Some(pattern) = &options.filename.filename_columns {
        add_filename_columns(fragment, pattern, options)?;
    }
    if options.columns.hive_partitioning {
        add_hive_columns(fragment, options)?;
    }
    if let Some(name) = &options.columns.file_column {
        add_file_column(fragment, name, options)?;
    }
    if options.columns.row_origin {
        add_origin_columns(fragment, options)?;
    }
    Ok(())
}

fn add_named_cell(
    fragment: &mut TableFragment,
    name: &str,
    address: CellAddress,
    options: &ReadOptions,
) -> Result<()> {
    let block = find_block_with_row(&fragment.source, address.row)?;
    let row = block
        .as_ref()
        .and_then(|block| block.rows().find(|row| row.number == address.row));
    let cell = row.and_then(|row| row.get_cell(address.column));
    if cell.is_none() {
        let location = fragment.source.info.locate_cell(address);
        let message = format!("{location} is empty, so {name:?} is NULL");
        fragment
            .report
            .add_warning(Diagnostic::new(EMPTY_NAMED_CELL, message).with_location(location));
    }
    let column = build_constant_column(fragment, name, cell, address, options)?;
    fragment.columns.push(column);
    Ok(())
}

/// Searches the file's name, and then the names of the archives that contain it. Directories and mail messages
/// are not searched.
fn add_filename_columns(
    fragment: &mut TableFragment,
    pattern: &PythonRegex,
    options: &ReadOptions,
) -> Result<()> {
    let info = Arc::clone(&fragment.source.info);
    let mut segments = info.file.rsplit('/');
    let file_name = segments.next();
    let names = file_name
        .into_iter()
        .chain(segments.filter(|segment| is_archive_name(segment) && !is_message_name(segment)));
    let Some(captures) = names
        .map(|name| pattern.capture_groups(name))
        .find_map(Result::transpose)
    else {
        return Err(ReadError::new(ReadErrorKind::SchemaMismatch, format!("{pattern} does not match the file's name"))
            .with_location(SourceLocation::from_file(&info.file))
            .with_hint("exclude the file with filename_pattern, or make the groups optional, so that they are NULL"));
    };
    let captures = captures?;
    for (group_index, name) in pattern.named_groups() {
        let value = captures.get(group_index).map(|group| group.as_str());
        let cell = value.filter(|value| !value.is_empty()).map(Cell::Field);
        let column = build_constant_column(fragment, name, cell, FIRST_CELL, options)?;
        fragment.columns.push(column);
    }
    Ok(())
}

fn add_file_column(fragment: &mut TableFragment, name: &str, options: &ReadOptions) -> Result<()> {
    let info = &fragment.source.info;
    let path = match info.sheet_position {
        Some(position) => format!("{}#{position}", info.file),
        None => info.file.clone(),
    };
    let mut column =
        build_constant_column(fragment, name, Some(Cell::Text(&path)), FIRST_CELL, options)?;
    column.declared_type = Some(SqlType::Text);
    fragment.columns.push(column);
    Ok(())
}

/// A partition column replaces a column of the same name, in its position.
fn add_hive_columns(fragment: &mut TableFragment, options: &ReadOptions) -> Result<()> {
    let info = Arc::clone(&fragment.source.info);
    let directories = list_hive_directories(&info.file);
    for (name, value) in directories
        .iter()
        .filter_map(|directory| directory.split_once('='))
    {
        if name.is_empty() {
            continue;
        }
        let value = percent_decode_str(value).decode_utf8_lossy();
        let cell = (!HIVE_NULL_VALUES.contains(&&*value)).then_some(Cell::Field(&value));
        let replaced_index = find_conflicting_column(fragment, name);
        if let Some(index) = replaced_index {
            fragment.columns.remove(index);
        }
        let column = build_constant_column(fragment, name, cell, FIRST_CELL, options)?;
        fragment
            .columns
            .insert(replaced_index.unwrap_or(fragment.columns.len()), column);
    }
    Ok(())
}

fn add_origin_columns(fragment: &mut TableFragment, options: &ReadOptions) -> Result<()> {
    let info = Arc::clone(&fragment.source.info);
    let headers = info.mail_headers.clone().unwrap_or_default();
    for origin in OriginColumn::list_columns(info.mail_headers.is_some()) {
        let cell = match origin {
            OriginColumn::File => Some(Cell::Text(&info.file)),
            OriginColumn::Sheet => info.sheet.as_deref().map(Cell::Text),
            OriginColumn::Row => None,
            OriginColumn::Modified => Some(Cell::Timestamp(info.modified.as_microsecond())),
            OriginColumn::MailFrom => headers.sender_address.as_deref().map(Cell::Text),
            OriginColumn::MailSubject => headers.subject.as_deref().map(Cell::Text),
            OriginColumn::MailDate => headers
                .date
                .map(|date| Cell::Timestamp(date.as_microsecond())),
        };
        let mut column = build_constant_column(fragment, origin.name(), cell, FIRST_CELL, options)?;
        column.declared_type = Some(origin.sql_type());
        if origin == OriginColumn::Row {
            column.source = ColumnSource::RowNumber;
        }
        fragment.columns.push(column);
    }
    Ok(())
}

/// Stores `cell` among the fragment's constants, and returns a column of it.
fn build_constant_column(
    fragment: &mut TableFragment,
    name: &str,
    cell: Option<Cell<'_>>,
    address: CellAddress,
    options: &ReadOptions,
) -> Result<FragmentColumn> {
    let source = &fragment.source.info;
    if find_conflicting_column(fragment, name).is_some() {
        let message = format!("read_options would add a column {name:?}, but there is one already");
        return Err(
            ReadError::new(ReadErrorKind::SchemaMismatch, message).with_location(source.location())
        );
    }
    let mut stats = ColumnStats::default();
    let mut cell_index = None;
    if let Some(cell) = cell {
        stats.add_cell(cell, address, ProfileContext { source, options });
        cell_index = Some(fragment.constants.cell_count());
        fragment.constants.push_cell(0, cell);
    }
    Ok(FragmentColumn::new(
        to_valid_identifier(name),
        ColumnSource::Constant(cell_index),
        stats,
    ))
}

/// The first column that SQL cannot distinguish from `name`. DuckDB ignores only ASCII letter case.
fn find_conflicting_column(fragment: &TableFragment, name: &str) -> Option<usize> {
    fragment
        .columns
        .iter()
        .position(|column| column.name.eq_ignore_ascii_case(name))
}

/// The first block that ends at or after the row `row_number`.
fn find_block_with_row(source: &RowSource, row_number: u32) -> Result<Option<Arc<Block>>> {
    for block_index in 0..source.blocks.block_count() {
        let block = source.blocks.read_block(block_index)?;
        if block
            .rows()
            .next_back()
            .is_some_and(|last| last.number >= row_number)
        {
            return Ok(Some(block));
        }
    }
    Ok(None)
}
