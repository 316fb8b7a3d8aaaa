//! A table as the destination of a job.

use std::fmt::{self, Display};

use serde_json::{Map, Value};

use super::connection::{ResolvedConnection, WarehouseConnection};
use super::declared_column::{DeclaredColumn, validate_declared_columns};
use super::load_plan::TableMode;
use super::staging_location::{StagingConfig, StagingLocation};
use super::table_name::NamePart;
use crate::error::{Error, Result};
use crate::store::{StoreConnection, StoreCredentials};

/// The load options that would put a secret in SQL, which databases log.
const SECRET_LOAD_OPTIONS: [&str; 6] = [
    "credentials",
    "access_key_id",
    "secret_access_key",
    "session_token",
    "master_symmetric_key",
    "encryption",
];

/// A table, and how to load it.
#[derive(Debug, Clone)]
pub struct TableDestination {
    /// The name as written, which the connection's defaults complete.
    pub name: Vec<NamePart>,
    /// What happens to the existing rows.
    pub mode: TableMode,
    /// Whether `mode` is `sync`, which replaces and deletes partitions.
    pub is_sync: bool,
    /// The id under which an `append` with a state records this load.
    pub load_id: Option<String>,
    /// Whether a run that adds a partition may shrink another to under half.
    pub allow_shrink: bool,
    /// The result's columns that identify a row, in the mode `merge`.
    pub merge_keys: Vec<String>,
    /// The result's columns that identify a partition.
    pub partition_by: Vec<String>,
    /// The table's definition. Empty if the result's types decide it.
    pub columns: Vec<DeclaredColumn>,
    /// Whether `replace` may leave the table with no rows.
    pub allow_empty: bool,
    /// Whether `replace` drops the table even if the result fits it, or other objects depend on it.
    pub drops_table: bool,
    /// Whether the result's new columns are added to the table.
    pub evolve_schema: bool,
    /// The maximum number of rows in one `INSERT`.
    pub batch_size: usize,
    /// The options for the database's own loader.
    pub load_options: Map<String, Value>,
    /// The database.
    pub connection: WarehouseConnection,
    /// The prefix through which the database loads the rows.
    pub staging: Option<StagingConfig>,
}

impl TableDestination {
    /// The default of `batch_size`.
    pub const DEFAULT_BATCH_SIZE: usize = 5000;

    /// Rejects inconsistent settings. It reads no Airflow connection from the environment.
    pub fn validate(&self) -> Result<()> {
        validate_declared_columns(&self.columns)?;
        self.validate_mode()?;
        if let Some(key) = self
            .load_options
            .keys()
            .find(|key| !is_safe_load_option(key))
        {
            return Err(setting_error("load_options", &format!("may not have the key {key:?}")).with_hint(
                "credentials never go into SQL: give the connection an iam_role or a storage_integration",
            ));
        }
        if self.connection.conn_id().is_none() {
            self.resolve_connection(&StoreCredentials::default())?;
        }
        Ok(())
    }

    /// The key by which a run must order its loads.
    ///
    /// A staged load holds its table's lock until the run publishes, each on its own connection, so the database cannot
    /// detect a deadlock between two runs. Acquiring locks in one global order prevents it. The unqualified name comes
    /// first, because two jobs may write one table's schema and connection differently.
    pub fn lock_order_key(&self) -> Vec<String> {
        let mut key: Vec<String> = self
            .name
            .iter()
            .rev()
            .map(|part| part.text.clone())
            .collect();
        key.push(self.connection.to_string());
        key
    }

    /// The table's name as the job writes it, in its kind of database. A synced table's partition columns are included.
    pub(in crate::sink) fn to_identity(&self) -> Result<String> {
        let connection = self.connection.resolve_config()?;
        let names = connection
            .database
            .as_deref()
            .into_iter()
            .chain(self.name.iter().map(|part| part.text.as_str()));
        let mut identity = format!(
            "{} table {}",
            connection.kind.backend().product_name,
            names.collect::<Vec<_>>().join(".")
        );
        if self.is_sync && !self.partition_by.is_empty() {
            identity += &format!(" by {}", self.partition_by.join(","));
        }
        Ok(identity)
    }

    /// Reads the connection, and validates the settings against its backend's capabilities.
    ///
    /// `credentials` are the run's, from which those of the staging location are derived.
    pub(super) fn resolve_connection(
        &self,
        credentials: &StoreCredentials,
    ) -> Result<(ResolvedConnection, Option<StagingLocation>)> {
        let connection = self.connection.resolve_config()?;
        let backend = connection.kind.backend();
        if !self.load_options.is_empty() && !backend.supports_load_options {
            let message = format!("{} takes no load_options", backend.product_name);
            return Err(Error::validation_error(message).with_setting("load_options"));
        }
        backend
            .dialect
            .validate_load_options(&self.load_options)
            .map_err(|error| error.with_setting("load_options"))?;
        let Some(staging) = &self.staging else {
            return Ok((connection, None));
        };
        let store = staging.prefix.backend();
        if !backend.staging_stores.contains(&store) {
            let message = format!(
                "{} cannot load from {}",
                backend.product_name, staging.prefix
            );
            return Err(Error::validation_error(message)
                .with_hint(backend.staging_hint)
                .with_setting("staging"));
        }
        let store_connection = match &staging.connection {
            Some(reference) => Some(StoreConnection::from(reference.clone())),
            None => connection
                .config
                .build_staging_connection(&connection.origin)?,
        };
        let location = StagingLocation {
            prefix: staging.prefix.clone(),
            credentials: credentials.with_connection(store, store_connection),
            allows_fallback: staging.allows_fallback,
        };
        Ok((connection, Some(location)))
    }

    /// The lower-case names of the columns whose types are declared.
    pub(super) fn list_typed_column_names(&self) -> Vec<String> {
        self.columns
            .iter()
            .filter(|column| column.has_type())
            .map(|column| column.name.to_lowercase())
            .collect()
    }

    fn validate_mode(&self) -> Result<()> {
        if self.drops_table && self.mode != TableMode::Replace {
            return Err(setting_error("drop_table", "is for the mode replace"));
        }
        if self.mode == TableMode::Merge && self.merge_keys.is_empty() {
            return Err(setting_error("mode", "is merge, and merge_keys is not set")
                .with_hint("name the columns that identify a row: --merge-key id"));
        }
        if self.mode != TableMode::Merge && !self.merge_keys.is_empty() {
            return Err(setting_error("merge_keys", "is set, and mode is not merge"));
        }
        if self.mode == TableMode::ReplacePartitions
            && self.partition_by.is_empty()
            && !self.is_sync
        {
            return Err(setting_error(
                "mode",
                "is replace_partitions, and partition_by is not set",
            ));
        }
        Ok(())
    }
}

impl Display for TableDestination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts: Vec<&str> = self.name.iter().map(|part| part.text.as_str()).collect();
        write!(f, "{} in {}", parts.join("."), self.connection)
    }
}

/// Whether `key` can be written into SQL unquoted, and does not name a credential.
fn is_safe_load_option(key: &str) -> bool {
    !key.is_empty()
        && key
            .chars()
            .all(|character| character.is_ascii_alphanumeric() || character == '_')
        && !SECRET_LOAD_OPTIONS.contains(&key.to_lowercase().as_str())
}

fn setting_error(setting: &str, predicate: &str) -> Error {
    Error::validation_error(format!("{setting} {predicate}")).with_setting(setting)
}
