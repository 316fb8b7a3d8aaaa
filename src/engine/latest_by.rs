//! `latest_by`: each file is queried alone, and each partition takes the rows of the file that ranks highest.

use std::collections::BTreeSet;

use tablefile_reader::{Diagnostic, DiagnosticCode, OriginColumn};

use super::file_view::{FileViews, SourceFile};
use super::partition_keys::{PartitionKeys, PartitionValues};
use super::result_column::find_column;
use crate::error::{Error, Result, report_warning};
use crate::sql::quote_literal;

const LATEST_FILE_EMPTY: DiagnosticCode = DiagnosticCode::new("latest_file_empty");

const RANK_TABLE: &str = "_latest_ranks";
const ROW_TABLE: &str = "_latest_rows";

/// Runs `query_sql` on each file, stores the rows of each partition's latest file, and returns the query for them.
pub(super) fn select_latest_rows(
    views: FileViews<'_>,
    query_sql: &str,
    latest_by: &str,
    keys: &PartitionKeys<'_>,
    is_partitioned: bool,
) -> Result<String> {
    let connection = views.connection;
    let files = rank_files(views, latest_by).map_err(|error| error.with_context("latest_by"))?;
    connection.execute_sql(&format!(
        "CREATE TEMP TABLE {ROW_TABLE} AS FROM ({query_sql}\n) LIMIT 0"
    ))?;
    let mut assigned_partitions = BTreeSet::<PartitionValues>::new();
    let mut first_used_index = None;
    views.visit_files(&files, |index| {
        let mut partitions = keys.query_partitions(connection, query_sql)?;
        partitions.retain(|partition| assigned_partitions.insert(partition.clone()));
        if !partitions.is_empty() {
            first_used_index.get_or_insert(index);
            let rows_sql = keys.build_filter_sql(query_sql, &partitions);
            connection.execute_sql(&format!("INSERT INTO {ROW_TABLE} BY NAME {rows_sql}"))?;
        }
        Ok(())
    })?;
    // With partitions, a file competes only for those in which it has rows.
    if !is_partitioned && let Some(index) = first_used_index {
        let mut empty_files = files[..index].to_vec();
        for file in views.list_empty_files() {
            if ranks_highest(views, latest_by, file, files[0])? {
                empty_files.push(file);
            }
        }
        for file in empty_files {
            let message = format!(
                "latest_by: {} gives no rows, so the result has those of the earlier file {}",
                file.name, files[index].name
            );
            report_warning(&Diagnostic::new(LATEST_FILE_EMPTY, message).with_hint(
                "get the file again; --fail-on-warning stops the run before it publishes",
            ));
        }
    }
    Ok(format!("FROM {ROW_TABLE}"))
}

/// Whether `empty_file`, ranked as one row of NULLs, is later than `latest_file`, the first of [`rank_files`]. If it
/// has no rank, the modification time and then the name decide, as in a tie.
fn ranks_highest(
    views: FileViews<'_>,
    latest_by: &str,
    empty_file: SourceFile<'_>,
    latest_file: SourceFile<'_>,
) -> Result<bool> {
    let connection = views.connection;
    let mut null_row_sql =
        "SELECT empty.* FROM (SELECT 1) LEFT JOIN (FROM src LIMIT 0) AS empty ON true".to_owned();
    let source_columns = connection.describe_relation("src")?;
    for (column, value) in list_origin_values(empty_file) {
        let name = column.name();
        null_row_sql = match find_column(&source_columns, name) {
            Some(_) => format!("SELECT * REPLACE ({value} AS {name}) FROM ({null_row_sql})"),
            None => format!("SELECT *, {value} AS {name} FROM ({null_row_sql})"),
        };
    }
    let wins_tie =
        (empty_file.modified, empty_file.name) > (latest_file.modified, latest_file.name);
    let rows = connection.query_strings(&format!(
        "SELECT CAST(CASE WHEN own.rank > other.rank THEN true WHEN own.rank < other.rank THEN false ELSE {wins_tie} END AS VARCHAR) \
         FROM (SELECT ({latest_by}\n) AS rank FROM ({null_row_sql}) AS src) AS own, \
         (SELECT max(rank) AS rank FROM {RANK_TABLE}) AS other"
    ));
    // The expression may reject a NULL, or the name of a file that it never had to rank.
    Ok(rows.map_or(wins_tie, |rows| {
        rows.iter().any(|row| row[0].as_deref() == Some("true"))
    }))
}

/// The SQL literal of each origin column of `file`.
fn list_origin_values(file: SourceFile<'_>) -> [(OriginColumn, String); 2] {
    let microseconds = file.modified.as_microsecond();
    [
        (OriginColumn::File, quote_literal(file.name)),
        (
            OriginColumn::Modified,
            format!("make_timestamp({microseconds}::BIGINT)"),
        ),
    ]
}

/// The files, from the latest to the earliest.
fn rank_files<'a>(views: FileViews<'a>, latest_by: &str) -> Result<Vec<SourceFile<'a>>> {
    let connection = views.connection;
    let mut files = views.list_files();
    files.sort_by_key(|file| (file.modified, file.name));
    let source_columns = connection.describe_relation("src")?;
    let build_rank_sql = |index: usize| {
        let mut select_list = "*".to_owned();
        for (column, value) in list_origin_values(files[index]) {
            if find_column(&source_columns, column.name()).is_none() {
                select_list += &format!(", {value} AS {}", column.name());
            }
        }
        format!(
            "SELECT DISTINCT {index} AS file_index, ({latest_by}\n) AS rank FROM (SELECT {select_list} FROM src) AS src"
        )
    };
    connection.execute_sql(&format!(
        "CREATE TEMP TABLE {RANK_TABLE} AS {} LIMIT 0",
        build_rank_sql(0)
    ))?;
    views.visit_files(&files, |index| {
        if connection.execute_sql(&format!(
            "INSERT INTO {RANK_TABLE} {}",
            build_rank_sql(index)
        ))? > 1
        {
            return Err(
                Error::validation_error(format!("{latest_by:?} has several values"))
                    .with_hint("write an aggregate, such as max(day)"),
            );
        }
        Ok(())
    })?;

    let ranks = connection.query_strings(&format!(
        "SELECT CAST(file_index AS VARCHAR), CAST(rank AS VARCHAR) FROM {RANK_TABLE} AS r ORDER BY r.rank DESC, r.file_index DESC"
    ))?;
    let mut ranked_files = Vec::new();
    for row in ranks {
        let index: usize = row[0]
            .as_deref()
            .unwrap_or_default()
            .parse()
            .map_err(Error::internal_error)?;
        if row[1].is_none() {
            return Err(Error::validation_error(format!(
                "{latest_by:?} is NULL for {}",
                files[index].name
            ))
            .with_hint("give every file a value, as with coalesce"));
        }
        ranked_files.push(files[index]);
    }
    Ok(ranked_files)
}
