//! `src` over Parquet files, which have their own types and which DuckDB reads itself.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use tablefile_reader::{
    Diagnostic, DiagnosticCode, InputFile, MailHeaders, OriginColumn, ReadOptions,
    list_hive_directories,
};

use super::connection::DuckDbConnection;
use super::error::DuckDbError;
use super::parquet_validation::{
    build_file_scan_sql, corrupt_file_error, find_oversized_column, validate_footer,
    validate_precision, validate_same_columns,
};
use super::result_column::{ResultColumn, find_column, format_unknown_column_hint};
use super::source_table::ParquetTable;
use crate::error::{Error, ErrorKind, Result};
use crate::sql::{quote_identifier, quote_literal};

const TIMESTAMP_TRUNCATED: DiagnosticCode = DiagnosticCode::new("timestamp_truncated");

/// The characters that DuckDB treats as wildcards in a path. It percent-decodes a partition directory's value.
const WILDCARDS: &AsciiSet = &CONTROLS.add(b'*').add(b'?').add(b'[').add(b']').add(b'\\');

/// The virtual columns of `read_parquet` from which the origin columns are computed.
const VIRTUAL_COLUMN_NAMES: [&str; 2] = ["file_index", "file_row_number"];

/// A validated Parquet file.
pub(super) struct ParquetInput {
    pub name: String,
    /// The path by which DuckDB reads the file.
    link_path: String,
    pub modified: jiff::Timestamp,
    mail_headers: Option<Arc<MailHeaders>>,
    schema: Arc<FileSchema>,
    row_count: u64,
}

/// What DuckDB makes of a file's schema.
struct FileSchema {
    columns: Vec<ResultColumn>,
    truncated_timestamp_names: Vec<String>,
}

/// The schemas by their bytes in the footer. Asking DuckDB takes milliseconds, and most files share one.
type SchemaCache = HashMap<Vec<u8>, Arc<FileSchema>>;

/// Validates `files` and creates the view `src` over them. Returns the table, and the files that the view reads.
pub(super) fn create_parquet_view(
    connection: &DuckDbConnection,
    files: &[InputFile],
    options: &ReadOptions,
    link_directory: &Path,
) -> Result<(ParquetTable, Vec<ParquetInput>)> {
    let mut scanned_files: Vec<ParquetInput> = Vec::new();
    let mut row_counts = Vec::new();
    let mut truncated_names = BTreeSet::new();
    let mut schemas = SchemaCache::new();
    for (index, input) in files.iter().enumerate() {
        let link_path = create_link(input, &link_directory.join(index.to_string()), options)?;
        let file = validate_file(connection, input, link_path, options, &mut schemas)?;
        row_counts.push((file.name.clone(), file.row_count));
        truncated_names.extend(file.schema.truncated_timestamp_names.iter().cloned());
        // A file with no rows is compatible with any schema, so it is read only if there is no other.
        let is_only_candidate = index + 1 == files.len() && scanned_files.is_empty();
        if file.row_count == 0 && !is_only_candidate {
            continue;
        }
        if let Some(first) = scanned_files.first() {
            validate_same_columns(
                &first.name,
                &first.schema.columns,
                &file.schema.columns,
                options,
            )
            .map_err(|error| error.with_context(&file.name))?;
        }
        scanned_files.push(file);
    }
    let sql = build_parquet_query(connection, &scanned_files, options)?;
    connection
        .execute_sql(&format!("CREATE OR REPLACE VIEW src AS {sql}"))
        .map_err(convert_to_read_error)?;
    let table = ParquetTable {
        files: row_counts,
        columns: connection.describe_relation("src")?,
        warnings: truncated_names
            .iter()
            .map(|name| build_truncation_warning(name))
            .collect(),
    };
    Ok((table, scanned_files))
}

/// The error of the first file that fails when it is read alone. DuckDB reports a corrupt page as a query error.
pub(super) fn find_corrupt_file_error(
    connection: &DuckDbConnection,
    files: &[ParquetInput],
) -> Option<Error> {
    files.iter().find_map(|file| {
        let sql = format!(
            "SELECT CAST(max(hash(COLUMNS(*))) AS VARCHAR) FROM {}",
            build_file_scan_sql(&file.link_path)
        );
        let error = connection.query_strings(&sql).err()?;
        Some(corrupt_file_error(&error, &file.name, &file.link_path))
    })
}

/// A path to `file` that has no wildcard, and has the `name=value` directories of the file's name: its own, or a link.
fn create_link(file: &InputFile, parent: &Path, options: &ReadOptions) -> Result<String> {
    let own_path = std::path::absolute(&file.path)
        .map_err(|source| Error::from_io("read", &file.path, source))?;
    if let Some(path) = own_path.to_str()
        && !options.columns.hive_partitioning
        && utf8_percent_encode(path, WILDCARDS).to_string() == path
    {
        return Ok(path.to_owned());
    }
    let mut directory = parent.to_owned();
    if options.columns.hive_partitioning {
        for name in list_hive_directories(&file.name) {
            directory.push(utf8_percent_encode(name, WILDCARDS).to_string());
        }
    }
    let link_path = directory.join("file.parquet");
    std::fs::create_dir_all(&directory)
        .and_then(|()| std::os::unix::fs::symlink(own_path, &link_path))
        .map_err(|source| Error::from_io("write in", &directory, source))?;
    Ok(link_path.to_string_lossy().into_owned())
}

fn validate_file(
    connection: &DuckDbConnection,
    file: &InputFile,
    link_path: String,
    options: &ReadOptions,
    schemas: &mut SchemaCache,
) -> Result<ParquetInput> {
    let add_file_name = |error: Error| error.with_context(&file.name);
    let to_read_error = |error: DuckDbError| corrupt_file_error(&error, &file.name, &link_path);
    let footer = validate_footer(file, &options.limits).map_err(add_file_name)?;
    let describe = || describe_file_schema(connection, file, &link_path, options).map(Arc::new);
    let schema = match schemas.entry(footer.schema_bytes) {
        _ if footer.has_geometry_metadata => describe()?,
        Entry::Occupied(entry) => Arc::clone(entry.get()),
        Entry::Vacant(entry) => Arc::clone(entry.insert(describe()?)),
    };
    let cell_limit = options.limits.cell_bytes;
    if footer.max_chunk_bytes > cell_limit.max()
        && let Some(column) =
            find_oversized_column(connection, &link_path, &schema.columns, options)
                .map_err(to_read_error)?
    {
        let unit = format!("bytes in a cell of {:?}", column.name);
        return Err(add_file_name(cell_limit.exceeded_error(&unit).into()));
    }
    Ok(ParquetInput {
        name: file.name.clone(),
        link_path,
        modified: file.modified,
        mail_headers: file.mail_headers.clone(),
        schema,
        row_count: footer.row_count,
    })
}

fn describe_file_schema(
    connection: &DuckDbConnection,
    file: &InputFile,
    link_path: &str,
    options: &ReadOptions,
) -> Result<FileSchema> {
    let columns = connection
        .describe_relation(&format!("FROM {}", build_file_scan_sql(link_path)))
        .map_err(|error| corrupt_file_error(&error, &file.name, link_path))?;
    let truncated_timestamp_names = validate_precision(connection, link_path, &columns, options)
        .map_err(|error| error.with_context(&file.name))?;
    Ok(FileSchema {
        columns,
        truncated_timestamp_names,
    })
}

fn convert_to_read_error(error: DuckDbError) -> Error {
    Error::from(error).with_kind(ErrorKind::Read)
}

/// The query of the rows in `files`.
pub(super) fn build_parquet_query(
    connection: &DuckDbConnection,
    files: &[ParquetInput],
    options: &ReadOptions,
) -> Result<String> {
    let has_different_schemas = files
        .iter()
        .any(|file| file.schema.columns != files[0].schema.columns);
    let scan = format!(
        "read_parquet({}, hive_partitioning = {}, union_by_name = {has_different_schemas})",
        build_list_sql(files, |file| quote_literal(&file.link_path)),
        options.columns.hive_partitioning,
    );
    let columns = connection
        .describe_relation(&format!("FROM {scan}"))
        .map_err(convert_to_read_error)?;
    let has_attachment = files.iter().any(|file| file.mail_headers.is_some());
    let origin_columns: Vec<_> = OriginColumn::list_columns(has_attachment).collect();
    if options.columns.row_origin {
        reject_origin_name_conflicts(&columns, &origin_columns)?;
    }
    let mut select_items = select_columns(&columns, &options.parquet.columns)?;
    if let Some(name) = &options.columns.file_column {
        let is_conflict = |column: &&ResultColumn| {
            column.name.eq_ignore_ascii_case(name)
                || VIRTUAL_COLUMN_NAMES.contains(&column.name.as_str())
        };
        if let Some(column) = columns.iter().find(is_conflict) {
            return Err(Error::read_error(format!(
                "read_options.file_column cannot be used on files that have a column {:?}",
                column.name
            )));
        }
        let path_sql = build_origin_sql(OriginColumn::File, files);
        select_items.push(format!("{path_sql} AS {}", quote_identifier(name)));
    }
    if options.columns.row_origin {
        for column in origin_columns {
            select_items.push(format!(
                "{} AS {}",
                build_origin_sql(column, files),
                column.name()
            ));
        }
    }
    Ok(format!("SELECT {} FROM {scan}", select_items.join(", ")))
}

fn reject_origin_name_conflicts(
    columns: &[ResultColumn],
    origin_columns: &[OriginColumn],
) -> Result<()> {
    for ResultColumn { name, .. } in columns {
        let is_origin_name = origin_columns.iter().any(|origin| origin.name() == name);
        if is_origin_name || VIRTUAL_COLUMN_NAMES.contains(&name.as_str()) {
            return Err(Error::read_error(format!(
                "read_options.row_origin cannot be used on files that have a column {name:?}"
            )));
        }
    }
    Ok(())
}

/// The select items for `read_options.columns`.
fn select_columns(columns: &[ResultColumn], selected_names: &[String]) -> Result<Vec<String>> {
    if selected_names.is_empty() {
        return Ok(vec!["*".to_owned()]);
    }
    let mut select_items = Vec::new();
    for name in selected_names {
        let index = find_column(columns, name).ok_or_else(|| {
            Error::read_error(format!(
                "read_options.columns names {name:?}, which is not a column"
            ))
            .with_hint(format_unknown_column_hint(columns, name))
        })?;
        select_items.push(quote_identifier(&columns[index].name));
    }
    Ok(select_items)
}

fn build_origin_sql(column: OriginColumn, files: &[ParquetInput]) -> String {
    const CURRENT_FILE: &str = "[CAST(file_index AS BIGINT) + 1]";
    let build_header_sql = |format_field: fn(&MailHeaders) -> Option<String>| {
        let values = build_list_sql(files, |file| {
            let value = file.mail_headers.as_deref().and_then(format_field);
            value.map_or_else(
                || "NULL".to_owned(),
                |value| quote_literal(&value.replace('\0', "")),
            )
        });
        format!("CAST({values}{CURRENT_FILE} AS {})", column.sql_type())
    };
    match column {
        OriginColumn::MailFrom => build_header_sql(|headers| headers.sender_address.clone()),
        OriginColumn::MailSubject => build_header_sql(|headers| headers.subject.clone()),
        OriginColumn::MailDate => build_header_sql(|headers| Some(headers.date?.to_string())),
        OriginColumn::File => {
            build_list_sql(files, |file| quote_literal(&file.name)) + CURRENT_FILE
        }
        OriginColumn::Sheet => "CAST(NULL AS VARCHAR)".to_owned(),
        OriginColumn::Row => "file_row_number + 1".to_owned(),
        OriginColumn::Modified => {
            let microseconds = build_list_sql(files, |file| {
                format!("{}::BIGINT", file.modified.as_microsecond())
            });
            format!("make_timestamp({microseconds}{CURRENT_FILE})")
        }
    }
}

/// A list literal with one item for each file.
fn build_list_sql(files: &[ParquetInput], build_item: impl Fn(&ParquetInput) -> String) -> String {
    let items: Vec<_> = files.iter().map(build_item).collect();
    format!("[{}]", items.join(", "))
}

fn build_truncation_warning(column_name: &str) -> Diagnostic {
    let message =
        format!("{column_name:?} has nanoseconds and a time zone, and is read to the microsecond");
    Diagnostic::new(TIMESTAMP_TRUNCATED, message)
}
