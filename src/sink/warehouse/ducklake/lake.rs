//! Attaches a lake, and creates it if its catalog has none.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use tablefile_reader::{Diagnostic, DiagnosticCode};

use super::catalog::LakeCatalog;
use super::client::DuckLakeClient;
use super::config::{DuckLakeConfig, resolve_resource_limits};
use super::setup_script::SetupScript;
use super::storage::add_storage_setup;
use crate::engine::EngineError;
use crate::error::{Result, report_warning};
use crate::net::NetworkTimeouts;
use crate::runtime::{ResourceLimits, RunContext};
use crate::sink::warehouse::connection_parts::ConnectionOrigin;
use crate::sink::warehouse::embedded::EmbeddedClient;
use crate::sql::{quote_identifier, quote_literal};

const DETACH_FAILED: DiagnosticCode = DiagnosticCode::new("ducklake_detach_failed");

/// A lake, with the connection that attaches it.
pub(super) struct Lake {
    catalog: LakeCatalog,
    options: [LakeOption; 3],
    setup_script: SetupScript,
    limits: ResourceLimits,
    /// `None` after [`Lake::close_client`].
    client: RefCell<Option<Rc<DuckLakeClient>>>,
    context: Arc<RunContext>,
}

/// A global option of a lake.
struct LakeOption {
    name: &'static str,
    /// Applied to every lake.
    configured_value: Option<String>,
    /// Applied only to a new lake.
    default_value: &'static str,
}

impl Lake {
    /// Loads the extensions and creates the secrets. The catalog is not accessed until it is needed.
    pub(super) fn from_config(
        config: &DuckLakeConfig,
        origin: &ConnectionOrigin,
        context: &Arc<RunContext>,
    ) -> Result<Self> {
        let catalog = LakeCatalog::from_config(config, origin)?;
        let options = [
            ("expire_older_than", &config.expire_older_than, "1 day"),
            ("delete_older_than", &config.delete_older_than, "1 day"),
            ("parquet_version", &config.parquet_version, "2"),
        ];
        let lake = Self {
            setup_script: build_setup_script(config, &catalog, origin, context)?,
            limits: resolve_resource_limits(config, &context.config().resources, origin)?,
            catalog,
            options: options.map(|(name, value, default_value)| LakeOption {
                name,
                configured_value: value.clone(),
                default_value,
            }),
            client: RefCell::default(),
            context: Arc::clone(context),
        };
        lake.get_or_open_client()?;
        Ok(lake)
    }

    pub(super) fn catalog(&self) -> &LakeCatalog {
        &self.catalog
    }

    pub(super) fn setup_script(&self) -> &SetupScript {
        &self.setup_script
    }

    pub(super) fn get_or_open_client(&self) -> Result<Rc<DuckLakeClient>> {
        if let Some(client) = &*self.client.borrow() {
            return Ok(Rc::clone(client));
        }
        let client = Rc::new(DuckLakeClient::new(
            self.catalog.engine(),
            self.setup_script.clone(),
            self.limits.clone(),
            &self.context,
        )?);
        self.client.replace(Some(Rc::clone(&client)));
        Ok(client)
    }

    /// Closes the connection, which detaches the lake. The next statement opens another.
    pub(super) fn close_client(&self) {
        self.client.take();
    }

    pub(super) fn is_client_closed(&self) -> bool {
        self.client.borrow().is_none()
    }

    /// Calls `read` while the lake is attached for reading. Returns the default if the catalog has no lake.
    pub(super) fn read_lake<T: Default>(
        &self,
        read: impl FnOnce(&DuckLakeClient) -> Result<T>,
    ) -> Result<T> {
        let client = self.get_or_open_client()?;
        if !self.attach_existing_lake(&client, true)? {
            return Ok(T::default());
        }
        let output = read(&client)?;
        client.detach_database(self.catalog.lake_name())?;
        Ok(output)
    }

    /// Calls `write` while the lake is attached for writing. Creates the lake if the catalog has none.
    pub(super) fn write_lake<T>(&self, write: impl FnOnce() -> Result<T>) -> Result<T> {
        self.attach_or_create_lake(&*self.get_or_open_client()?)?;
        let output = write()?;
        // `write` has committed, so an error here must not cause a retry.
        if let Some(client) = &*self.client.borrow()
            && let Err(error) = client.detach_database(self.catalog.lake_name())
        {
            report_warning(&Diagnostic::new(DETACH_FAILED, error));
        }
        Ok(output)
    }

    pub(super) fn attach_or_create_lake(&self, client: &DuckLakeClient) -> Result<()> {
        let is_new_lake = !self.attach_existing_lake(client, false)?;
        if is_new_lake {
            self.catalog.create_directory()?;
            self.attach_lake(
                client,
                &self.catalog.build_attach_new_sql(client.is_duckdb_1())?,
            )?;
        }
        client.execute_statement(&format!(
            "USE {}",
            quote_identifier(self.catalog.lake_name())
        ))?;
        self.apply_lake_options(client, is_new_lake)
    }

    /// Returns false if the catalog has no lake.
    fn attach_existing_lake(&self, client: &DuckLakeClient, is_read_only: bool) -> Result<bool> {
        if self.catalog.local_file().is_some_and(|file| !file.exists()) {
            return Ok(false);
        }
        match self.attach_lake(
            client,
            &self.catalog.build_attach_existing_sql(is_read_only),
        ) {
            Ok(()) => Ok(true),
            Err(error) if error.find_source() == Some(&EngineError::DuckLakeNotFound) => Ok(false),
            Err(error) => Err(error),
        }
    }

    fn attach_lake(&self, client: &DuckLakeClient, attach_sql: &str) -> Result<()> {
        let lock_timeout = NetworkTimeouts::from_env()?.transfer_timeout();
        client.attach_database(attach_sql, lock_timeout, &self.context)
    }

    fn apply_lake_options(&self, client: &DuckLakeClient, is_new_lake: bool) -> Result<()> {
        let lake = quote_identifier(self.catalog.lake_name());
        for option in &self.options {
            let name = option.name;
            let value = match &option.configured_value {
                Some(value) => value,
                None if is_new_lake => option.default_value,
                None => continue,
            };
            // Setting an option to its current value fails on MySQL. DuckLake reports parquet_version as `V2`.
            let sql = format!(
                "SELECT value FROM {lake}.options() WHERE option_name = '{name}' AND scope = 'GLOBAL'"
            );
            let current_value = client.run_query(&sql, &[], 1)?.into_first_column().concat();
            if current_value.trim_start_matches('V') != value.trim_start_matches('V') {
                client.execute_statement(&format!(
                    "CALL {lake}.set_option('{name}', {})",
                    quote_literal(value)
                ))?;
            }
        }
        Ok(())
    }
}

fn build_setup_script(
    config: &DuckLakeConfig,
    catalog: &LakeCatalog,
    origin: &ConnectionOrigin,
    context: &Arc<RunContext>,
) -> Result<SetupScript> {
    let mut script = SetupScript::default();
    for extension in config
        .install_extensions
        .iter()
        .chain(&config.load_extensions)
        .flatten()
    {
        script.load_extension(extension);
    }
    for sql in config.connect_stack.iter().flatten() {
        script.add_user_sql(sql);
    }
    script.load_extension("ducklake");
    if config.encrypted != Some(false) {
        // httpfs provides the cipher with which DuckDB writes encrypted files.
        script.load_extension("httpfs");
    }
    script.append_script(catalog.connection_script().clone());
    if let Some(data_path) = catalog.data_path() {
        add_storage_setup(&mut script, data_path, config, origin, context)?;
    }
    Ok(script)
}
