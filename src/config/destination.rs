//! Resolves the destination: standard output, files or a table.

use tablefile_reader::Diagnostic;

use super::option_group::OptionGroup;
use super::options::{DestinationOptions, FileOutputOptions};
use super::values::{
    parse_choice, parse_connection_id, parse_positive_count, setting_error, wrap_inline_connection,
};
use crate::error::{Error, Result};
use crate::sink::warehouse::{
    NamePart, StagingConfig, TableDestination, TableMode, WarehouseConnection,
};
use crate::sink::{
    Compression, Destination, FileLayout, FileLayoutOptions, OutputEncoding, OutputFormatName,
    OutputOptions, OutputPath, PartitionColumn, StdoutFormat,
};
use crate::store::{LOCAL_BACKEND, Location, StoreConnection, StoreCredentials};

const SYNC_MODE: &str = "sync";
const OUTPUT_FORMATS: [(&str, OutputFormatName); 4] = [
    ("jsonl", OutputFormatName::Jsonl),
    ("csv", OutputFormatName::Csv),
    ("parquet", OutputFormatName::Parquet),
    ("xlsx", OutputFormatName::Xlsx),
];
#[rustfmt::skip]
const UNWRITABLE_SUFFIXES: [&str; 24] = [
    "avro", "orc", "arrow", "arrows", "feather", "ipc", "xml", "html", "htm", "yaml", "yml", "pdf", "dbf", "db", "duckdb",
    "sqlite", "zip", "7z", "tar", "tgz", "bz2", "xz", "lz4", "br",
];
const CODECS: [(&str, Compression); 4] = [
    ("snappy", Compression::Snappy),
    ("gzip", Compression::Gzip),
    ("zstd", Compression::Zstd),
    ("none", Compression::None),
];

/// What a job file's target specifies that no setting can express.
#[derive(Clone, Default)]
pub struct TargetEntryConfig {
    /// The entry's name.
    pub name: Option<String>,
    /// The credentials that are written in a file target.
    pub store_connection: Option<StoreConnection>,
    /// The database of a table target.
    pub warehouse_connection: Option<WarehouseConnection>,
}

/// Validates `options`, and rejects those that do not apply to the kind of destination that they name.
pub fn resolve_destination(
    options: &DestinationOptions,
    entry: &TargetEntryConfig,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Destination> {
    let partition_by =
        PartitionColumn::parse_list(options.common.partition_by.as_deref().unwrap_or_default())
            .map_err(|error| error.with_setting("partition_by"))?;
    let is_table = options.table.table.is_some()
        || options
            .common
            .dest
            .as_deref()
            .is_some_and(WarehouseConnection::is_url);
    let destination = if is_table {
        resolve_table(options, partition_by, entry).map(|table| Destination::Table(Box::new(table)))
    } else {
        resolve_files(options, partition_by, warnings)
    };
    destination.map_err(|error| error.with_setting("dest"))
}

/// Whether `mode` is `sync`.
pub fn is_sync_mode(options: &DestinationOptions) -> bool {
    options.common.mode.as_deref() == Some(SYNC_MODE)
}

/// The credentials for all files that the job writes.
pub fn resolve_output_credentials(
    options: &DestinationOptions,
    entry: &TargetEntryConfig,
    destination: &Destination,
    default_credentials: &StoreCredentials,
) -> Result<StoreCredentials> {
    // An ID takes precedence, so that a flag can override a job file's credentials.
    let connection = parse_connection_id("dest_conn_id", options.common.dest_conn_id.as_deref())?
        .or_else(|| {
            wrap_inline_connection("dest_connection", options.operator.dest_connection.as_ref())
        })
        .map(StoreConnection::from)
        .or_else(|| entry.store_connection.clone());
    let backend = match destination {
        Destination::Files(layout) => layout.directory.backend(),
        Destination::Stdout(_) | Destination::Table(_) => &LOCAL_BACKEND,
    };
    Ok(default_credentials.with_connection(backend, connection))
}

fn resolve_files(
    options: &DestinationOptions,
    partition_by: Vec<PartitionColumn>,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Destination> {
    let table_keys = [
        options.table.list_provided_keys(),
        options.operator_table.list_provided_keys(),
    ]
    .concat();
    if let Some(key) = table_keys.first() {
        return Err(setting_error(key, "is for a table, and table is not set"));
    }
    let files = &options.files;
    let is_append = parse_choice(
        "mode",
        options.common.mode.as_deref(),
        &[("replace", false), ("append", true), (SYNC_MODE, false)],
    )?;
    let has_key_layout = !partition_by.is_empty() || files.filename.is_some();
    let path = match (
        options.common.dest.as_deref(),
        &files.dest_file,
        &files.dest_bucket,
        &files.dest_prefix,
    ) {
        (Some("-"), None, None, None) if has_key_layout => {
            return Err(Error::validation_error(
                "partition_by and filename do not apply when dest is -",
            ));
        }
        (Some("-"), None, None, None) => {
            return resolve_stdout_format(options).map(Destination::Stdout);
        }
        _ if options.is_arrow_stream() => {
            return Err(
                setting_error("output_format", "is arrow, which needs dest to be -")
                    .with_hint("use parquet for files"),
            );
        }
        (Some(dest), None, None, None) => {
            OutputPath::Directory(Location::parse_writable("dest", dest)?)
        }
        (None, Some(_), None, None) if has_key_layout => {
            return Err(Error::validation_error(
                "partition_by and filename do not apply to dest_file, which is one file",
            )
            .with_hint("name a directory with dest"));
        }
        (None, Some(file), None, None) => {
            let file = Location::parse_writable("dest_file", file)?;
            reject_unwritable_suffix(&file)?;
            OutputPath::File(file)
        }
        (None, None, Some(bucket), prefix) => OutputPath::Prefix(Location::from_s3_bucket(
            "dest_bucket",
            bucket,
            prefix.clone().unwrap_or_default(),
        )?),
        (None, None, None, _) if options.common.dest_conn_id.is_some() => {
            return Err(
                Error::validation_error("dest_conn_id is set, and neither dest nor table")
                    .with_hint("add --table for a database, or --dest for a store"),
            );
        }
        (None, None, None, _) => {
            return Err(Error::validation_error(
                "no destination is set: neither dest nor dest_bucket",
            )
            .with_hint(
                "add --dest out/, --dest s3://bucket/prefix, or --dest - to print the rows",
            ));
        }
        _ => {
            return Err(Error::validation_error(
                "set only one of dest, dest_file, and dest_bucket with dest_prefix",
            ));
        }
    };
    let layout_options = FileLayoutOptions {
        path,
        partition_by,
        filename: files.filename.clone(),
        output: parse_output_options(files)?,
        is_append: is_append.unwrap_or(false),
        allow_shrink: options.common.allow_shrink.unwrap_or(false),
        evolve_schema: options.common.evolve_schema.unwrap_or(false),
        omits_partition_columns: files.omit_partition_columns.unwrap_or(false),
    };
    Ok(Destination::Files(FileLayout::new(
        layout_options,
        warnings,
    )?))
}

/// An unknown suffix means JSON Lines, which a program that trusts one of these suffixes could not read.
fn reject_unwritable_suffix(file: &Location) -> Result<()> {
    let name = file.file_name().to_lowercase();
    match name.trim_suffix(".gz").trim_suffix(".zst").rsplit_once('.') {
        Some((_, suffix)) if UNWRITABLE_SUFFIXES.contains(&suffix) => Err(setting_error(
            "dest_file",
            format!("has the suffix .{suffix}, a format that cannot be written"),
        )
        .with_hint("use the suffix .parquet, .csv or .json; .gz or .zst may follow the last two")),
        _ => Ok(()),
    }
}

fn resolve_stdout_format(options: &DestinationOptions) -> Result<StdoutFormat> {
    if !options.is_arrow_stream() {
        let encoding = OutputEncoding::from_options(&parse_output_options(&options.files)?, "")?;
        return Ok(StdoutFormat::File(encoding));
    }
    let mut keys = options.files.list_provided_keys().into_iter();
    match keys.find(|key| *key != "output_format") {
        Some(key) => Err(setting_error(
            key,
            "does not apply when output_format is arrow",
        )),
        None => Ok(StdoutFormat::Arrow),
    }
}

fn parse_output_options(options: &FileOutputOptions) -> Result<OutputOptions> {
    Ok(OutputOptions {
        format: parse_choice(
            "output_format",
            options.output_format.as_deref(),
            &OUTPUT_FORMATS,
        )?,
        compression: parse_choice("compression", options.compression.as_deref(), &CODECS)?,
        csv_delimiter: options.csv_delimiter.clone(),
        // `false` is the default, so it is valid with every format.
        escape_formulas: options.escape_formulas.filter(|is_enabled| *is_enabled),
    })
}

fn resolve_table(
    options: &DestinationOptions,
    partition_by: Vec<PartitionColumn>,
    entry: &TargetEntryConfig,
) -> Result<TableDestination> {
    let table = &options.table;
    let Some(name) = &table.table else {
        return Err(
            Error::validation_error("dest is a database, and table is not set")
                .with_hint("add --table schema.name"),
        );
    };
    let name = NamePart::parse_all(name).map_err(|error| error.with_setting("table"))?;
    let modes = [
        TableMode::CHOICES.as_slice(),
        &[(SYNC_MODE, TableMode::ReplacePartitions)],
    ]
    .concat();
    let if_exists = parse_choice(
        "if_exists",
        options.operator_table.if_exists.as_deref(),
        &[
            ("replace", TableMode::Replace),
            ("append", TableMode::Append),
        ],
    )?;
    if if_exists.is_some() && options.common.mode.is_some() {
        return Err(setting_error("if_exists", "and mode cannot both be set"));
    }
    let Some(mode) = parse_choice("mode", options.common.mode.as_deref(), &modes)?.or(if_exists)
    else {
        return Err(
            setting_error("mode", "is not set, and a table has no default")
                .with_hint("set it to sync, replace, append, merge or replace_partitions"),
        );
    };
    if let Some(key) = options.files.list_provided_keys().first() {
        return Err(setting_error(key, "is for files, and table is set"));
    }
    let mut load_options = options
        .operator_table
        .native_support_kwargs
        .clone()
        .unwrap_or_default();
    load_options.extend(table.load_options.clone().unwrap_or_default());
    let destination = TableDestination {
        name,
        mode,
        is_sync: is_sync_mode(options),
        load_id: None,
        allow_shrink: options.common.allow_shrink.unwrap_or(false),
        merge_keys: table.merge_keys.clone().unwrap_or_default(),
        partition_by: partition_by.into_iter().map(|column| column.name).collect(),
        columns: table.columns.clone().unwrap_or_default(),
        drops_table: table
            .drop_table
            .unwrap_or(if_exists == Some(TableMode::Replace)),
        allow_empty: table.allow_empty.unwrap_or(false),
        evolve_schema: options.common.evolve_schema.unwrap_or(false),
        batch_size: parse_positive_count("batch_size", table.batch_size)?
            .unwrap_or(TableDestination::DEFAULT_BATCH_SIZE),
        load_options,
        staging: resolve_staging(options)?,
        connection: resolve_warehouse_connection(options, entry.warehouse_connection.as_ref())?,
    };
    destination.validate()?;
    Ok(destination)
}

fn resolve_staging(options: &DestinationOptions) -> Result<Option<StagingConfig>> {
    let table = &options.table;
    let connection = parse_connection_id("staging_conn_id", table.staging_conn_id.as_deref())?
        .or_else(|| {
            wrap_inline_connection(
                "staging_connection",
                options.operator_table.staging_connection.as_ref(),
            )
        });
    let Some(uri) = &table.staging else {
        return Ok(None);
    };
    let prefix =
        Location::parse_writable("staging", uri).map_err(|error| error.with_setting("staging"))?;
    if table.use_native_support == Some(false) {
        return Ok(None);
    }
    Ok(Some(StagingConfig {
        prefix,
        connection,
        allows_fallback: table.enable_native_fallback.unwrap_or(false),
    }))
}

/// The order of precedence is `dest` or `dest_conn_id`, then `dest_connection`, then the job file's `connection`.
fn resolve_warehouse_connection(
    options: &DestinationOptions,
    entry_connection: Option<&WarehouseConnection>,
) -> Result<WarehouseConnection> {
    let named = parse_connection_id("dest_conn_id", options.common.dest_conn_id.as_deref())?;
    let connection = match options.common.dest.as_deref() {
        Some(_) if named.is_some() => {
            return Err(setting_error(
                "dest",
                "and dest_conn_id both name a database",
            ));
        }
        Some(url) if WarehouseConnection::is_url(url) => Some(WarehouseConnection::from_url(url)?),
        Some(_) => None,
        None => {
            let expected_kind = entry_connection.and_then(WarehouseConnection::kind);
            named
                .or_else(|| {
                    wrap_inline_connection(
                        "dest_connection",
                        options.operator.dest_connection.as_ref(),
                    )
                })
                .map(|reference| WarehouseConnection::from_airflow(reference, expected_kind))
                .or_else(|| entry_connection.cloned())
        }
    };
    connection.ok_or_else(|| {
        Error::validation_error("table is set, and neither dest nor dest_conn_id names a database")
            .with_hint(WarehouseConnection::format_url_hint())
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::config::compat::OperatorTableOptions;
    use crate::config::options::TableOptions;
    use crate::config::test_support::convert_to_object;

    /// Resolves `params` with `key` added, using the first sample value that has the key's type.
    fn resolve_with_key(params: &Value, key: &str) -> Result<Destination> {
        let options = [json!("x"), json!(true), json!(1), json!([]), json!({})]
            .into_iter()
            .find_map(|value| {
                let mut params = convert_to_object(params.clone());
                params.insert(key.to_owned(), value);
                DestinationOptions::from_params(&params).ok()
            });
        resolve_destination(
            &options.unwrap(),
            &TargetEntryConfig::default(),
            &mut Vec::new(),
        )
    }

    #[test]
    fn file_destination_rejects_every_table_setting() {
        for key in [TableOptions::list_keys(), OperatorTableOptions::list_keys()].concat() {
            if key == "table" {
                continue;
            }
            for dest in ["out/", "-"] {
                let error = resolve_with_key(&json!({"dest": dest}), key).unwrap_err();
                assert_eq!(
                    error.to_string(),
                    format!("{key} is for a table, and table is not set")
                );
            }
        }
    }

    #[test]
    fn table_destination_rejects_every_file_setting() {
        let params = json!({"dest": "postgres://etl@127.0.0.1/db", "table": "t", "mode": "append"});
        for key in FileOutputOptions::list_keys() {
            let error = resolve_with_key(&params, key).unwrap_err();
            assert_eq!(
                error.to_string(),
                format!("{key} is for files, and table is set")
            );
        }
    }
}
