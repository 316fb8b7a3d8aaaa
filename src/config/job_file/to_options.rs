//! Converts a job file's sources and targets to the option structs that flags also fill.

use std::path::Path;

use serde_json::Value;

use super::model::{
    FileTargetEntry, PathEntry, RoutedPath, SourceEntry, TableTargetOptions, TargetEntry,
};
use super::origin::EntryOrigin;
use crate::airflow::ConnectionRef;
use crate::config::compat::convert_format_option;
use crate::config::destination::TargetEntryConfig;
use crate::config::json::JsonObject;
use crate::config::merge::Combine;
use crate::config::options::{
    CommonOutputOptions, DestinationOptions, InputOptions, InputPolicyOptions, SourceOptions,
};
use crate::config::source::{SourceEntryConfig, join_base_path};
use crate::error::{Error, Result};
use crate::sink::warehouse::WarehouseTarget;
use crate::store::{Location, S3_BACKEND, StoreConnection, StoreKind, select_backend};

/// The paths of a source that are loaded as one job.
pub struct PathGroup<'a> {
    paths: Vec<&'a str>,
    /// The entry of `paths` and its index, if it has its own target.
    route: Option<(usize, &'a RoutedPath)>,
}

/// The settings that a source provides for one [`PathGroup`].
pub struct SourceLayer {
    pub options: SourceOptions,
    pub input_policy: InputPolicyOptions,
    pub entry: SourceEntryConfig,
}

/// The settings that a target provides.
#[derive(Clone, Default)]
pub struct TargetLayer {
    pub options: DestinationOptions,
    pub entry: TargetEntryConfig,
}

impl<'a> PathGroup<'a> {
    /// The entry of `paths`, if the group has its own target.
    pub fn route(&self) -> Option<&'a RoutedPath> {
        self.route.map(|(_, route)| route)
    }
}

/// Returns the group of the paths for the run's target, unless all paths are routed, then one for each routed path.
pub fn group_paths(source: &SourceEntry) -> Vec<PathGroup<'_>> {
    let mut unrouted_paths = Vec::from_iter(source.path.as_deref());
    let mut groups = Vec::new();
    for (index, entry) in source.paths.iter().enumerate() {
        match entry {
            PathEntry::Unrouted(path) => unrouted_paths.push(path),
            PathEntry::Routed(route) => groups.push(PathGroup {
                paths: vec![&route.path],
                route: Some((index, route)),
            }),
        }
    }
    if !unrouted_paths.is_empty() || groups.is_empty() {
        groups.insert(
            0,
            PathGroup {
                paths: unrouted_paths,
                route: None,
            },
        );
    }
    groups
}

/// Converts `source` for the paths of `group`, and records in `origin` the keys that it renames.
pub fn convert_source(
    source: &SourceEntry,
    group: &PathGroup<'_>,
    origin: &mut EntryOrigin,
) -> Result<SourceLayer> {
    let mut input = source.input.clone();

    origin.add_alias("input_format", &["format"]);
    input.input_format = source.format.clone().or(input.input_format);

    origin.add_alias("inputs", &["paths"]);
    origin.add_alias("inputs", &["path"]);
    for path in &group.paths {
        let is_glob = is_glob_pattern(input.base_path.as_deref(), path);
        let list = if is_glob {
            &mut input.glob
        } else {
            &mut input.inputs
        };
        list.get_or_insert_default().push((*path).to_owned());
    }

    origin.add_alias("input_conn_id", &["conn_id"]);
    let first_path = input.inputs.iter().chain(&input.glob).flatten().next();
    let first_path = first_path.map(|path| join_base_path(input.base_path.as_deref(), path));
    let backend = select_backend(source.kind, first_path.as_deref())
        .map_err(|error| error.with_setting("inputs"))?;
    // An optional variable is often empty.
    let [mut password, input_password] =
        [&source.password, &source.input_password].map(|password| {
            password
                .clone()
                .filter(|password| !password.expose().is_empty())
        });
    let mut store = source.store.clone();
    store.take_login_password(backend, &mut password);
    let connection = move_connection_id(
        store.to_connection(backend, "input_conn_id")?,
        &mut input.input_conn_id,
    );

    origin.add_alias("read_options", &["format_options"]);
    add_format_options(&mut input, &source.format_options, &[], origin)?;
    let defaults = InputPolicyOptions {
        fail_on_missing: Some(false),
        ..InputPolicyOptions::default()
    };
    let mut input_policy = source.input_policy.clone().combine_over(defaults);
    if let Some((index, route)) = group.route {
        add_format_options(
            &mut input,
            &route.format_options,
            &["paths", &index.to_string()],
            origin,
        )?;
        input_policy = route.input_policy.clone().combine_over(input_policy);
    }

    Ok(SourceLayer {
        options: SourceOptions {
            input,
            ..SourceOptions::default()
        },
        input_policy,
        // A missing `events.csv` must not match `events.csv.bak`.
        entry: SourceEntryConfig {
            connection,
            requires_exact_names: !group.paths.is_empty(),
            password: input_password.or(password),
        },
    })
}

/// Converts the target `name`, and records in `origin` the keys that it renames.
pub fn convert_target(
    target: TargetEntry,
    name: &str,
    origin: &mut EntryOrigin,
) -> Result<TargetLayer> {
    origin.add_alias("dest_conn_id", &["conn_id"]);
    let mut layer = match target {
        TargetEntry::Files(files) => convert_file_target(*files, origin)?,
        TargetEntry::Table(table) => convert_table_target(*table)?,
    };
    layer.entry.name = Some(name.to_owned());
    Ok(layer)
}

/// A wildcard character is literal in the name of an existing file, and in a store that cannot be listed, where `?`
/// starts a URL's query. It is also literal in the name of a mailbox, such as `[Gmail]/All Mail`.
fn is_glob_pattern(base_path: Option<&str>, path: &str) -> bool {
    if !path.contains(['*', '?', '[']) {
        return false;
    }
    let full_path = join_base_path(base_path, path);
    // An invalid path is reported when the source is resolved.
    let supports_listing = Location::parse("path", &full_path)
        .is_ok_and(|location| location.capabilities().supports_listing && !location.is_mailbox());
    supports_listing && !Path::new(&full_path).exists()
}

/// Adds `format_options`, which is in the mapping at `parent_path`, to the read options.
fn add_format_options(
    input: &mut InputOptions,
    format_options: &JsonObject,
    parent_path: &[&str],
    origin: &mut EntryOrigin,
) -> Result<()> {
    for (key, value) in format_options {
        let Some((name, value)) = convert_format_option(key, value)? else {
            continue;
        };
        origin.add_alias(
            &format!("read_options.{name}"),
            &[parent_path, &["format_options", key]].concat(),
        );
        // Read options that are not an object are rejected when they are parsed.
        if let Value::Object(read_options) = input
            .read_options
            .get_or_insert_with(|| JsonObject::new().into())
        {
            read_options.insert(name.to_owned(), value);
        }
    }
    Ok(())
}

/// Moves the ID of a named connection to the setting `conn_id`, so that it merges like a flag. Returns any other.
fn move_connection_id(
    connection: Option<StoreConnection>,
    conn_id: &mut Option<String>,
) -> Option<StoreConnection> {
    match connection {
        Some(StoreConnection::Airflow(ConnectionRef::Named { id, .. })) => {
            *conn_id = Some(id);
            None
        }
        other => other,
    }
}

fn convert_file_target(target: FileTargetEntry, origin: &mut EntryOrigin) -> Result<TargetLayer> {
    let FileTargetEntry {
        kind,
        path,
        format,
        store,
        mut common,
        mut files,
    } = target;

    origin.add_alias("dest", &["path"]);
    origin.add_alias("dest_file", &["path"]);
    if let Some(path) = path {
        let is_partitioned = common
            .partition_by
            .as_ref()
            .is_some_and(|columns| !columns.is_empty());
        let is_directory =
            path.ends_with('/') || path == "-" || is_partitioned || files.filename.is_some();
        let setting = if is_directory {
            &mut common.dest
        } else {
            &mut files.dest_file
        };
        if setting.replace(path).is_some() {
            return Err(Error::validation_error(
                "path cannot be set together with dest or dest_file",
            )
            .with_setting("dest"));
        }
    }

    origin.add_alias("output_format", &["format"]);
    files.output_format = format.or(files.output_format);

    let kind = kind.or(files
        .dest_bucket
        .is_some()
        .then_some(StoreKind(&S3_BACKEND)));
    let uri = common.dest.as_deref().or(files.dest_file.as_deref());
    let backend = select_backend(kind, uri).map_err(|error| error.with_setting("dest"))?;
    let store_connection = move_connection_id(
        store.to_connection(backend, "dest_conn_id")?,
        &mut common.dest_conn_id,
    );
    Ok(TargetLayer {
        options: DestinationOptions {
            common,
            files,
            ..DestinationOptions::default()
        },
        entry: TargetEntryConfig {
            store_connection,
            ..TargetEntryConfig::default()
        },
    })
}

fn convert_table_target(target: WarehouseTarget<TableTargetOptions>) -> Result<TargetLayer> {
    let (
        connection,
        TableTargetOptions {
            mode,
            partition_by,
            allow_shrink,
            evolve_schema,
            table,
        },
    ) = target.into_parts()?;
    if table.table.is_none() {
        return Err(Error::validation_error("the target has no table").with_setting("table"));
    }
    let dest_conn_id = connection.conn_id().map(str::to_owned);
    let common = CommonOutputOptions {
        mode,
        partition_by,
        allow_shrink,
        evolve_schema,
        dest_conn_id,
        ..CommonOutputOptions::default()
    };
    Ok(TargetLayer {
        options: DestinationOptions {
            common,
            table,
            ..DestinationOptions::default()
        },
        entry: TargetEntryConfig {
            warehouse_connection: Some(connection),
            ..TargetEntryConfig::default()
        },
    })
}
