//! The prefix in a store from which a database reads staged Parquet files.

use std::path::Path;

use super::bulk_load::PARQUET_FILE_NAME;
use super::staging_name::{STAGING_PREFIX, is_orphaned};
use crate::airflow::ConnectionRef;
use crate::error::Result;
use crate::runtime::RunContext;
use crate::store::{ListDepth, Location, ObjectBody, StoreCredentials};

/// A job's `staging` settings.
#[derive(Debug, Clone)]
pub struct StagingConfig {
    /// The prefix of the staged files.
    pub prefix: Location,
    /// The connection with which this program writes the files.
    pub connection: Option<ConnectionRef>,
    /// Whether the rows are sent directly if loading from the store fails.
    pub allows_fallback: bool,
}

/// A staging prefix with its credentials resolved.
#[derive(Debug, Clone)]
pub struct StagingLocation {
    /// The prefix of the staged files.
    pub prefix: Location,
    /// The credentials with which this program writes the files.
    pub credentials: StoreCredentials,
    /// Whether the rows are sent directly if loading from the store fails.
    pub allows_fallback: bool,
}

impl StagingLocation {
    /// The location of the file for the staging table `table_name`. It is the only object under its prefix.
    pub fn locate_file(&self, table_name: &str) -> Location {
        self.join_key(&format!(
            "{}/{PARQUET_FILE_NAME}",
            table_name.to_lowercase()
        ))
    }

    /// Uploads the local file at `path` to `file`.
    pub fn upload_file(&self, path: &Path, file: &Location, context: &RunContext) -> Result<()> {
        context.block_on(async {
            let store = context.open_store(&self.credentials, file).await?;
            let body = ObjectBody::File(path.to_owned());
            store
                .put_object(&file.key, body, "application/vnd.apache.parquet")
                .await?;
            Ok(())
        })
    }

    /// Deletes `file` if it exists.
    pub fn delete_file(&self, file: &Location, context: &RunContext) -> Result<()> {
        context.block_on(async {
            let store = context.open_store(&self.credentials, file).await?;
            if let Some(object) = store.head_object(&file.key).await? {
                store.delete_if_unchanged(&object).await?;
            }
            Ok(())
        })
    }

    /// Deletes the files that killed runs staged.
    pub fn remove_orphaned_files(&self, context: &RunContext) -> Result<()> {
        let prefix_length = self.join_key("").key.len();
        let file_suffix = format!("/{PARQUET_FILE_NAME}");
        context.block_on(async {
            let store = context.open_store(&self.credentials, &self.prefix).await?;
            let listing = store
                .list_objects(&self.join_key(STAGING_PREFIX).key, ListDepth::Recursive)
                .await?;
            for object in listing.objects {
                if object.key[prefix_length..]
                    .strip_suffix(&file_suffix)
                    .is_some_and(is_orphaned)
                {
                    store.delete_if_unchanged(&object).await?;
                }
            }
            Ok(())
        })
    }

    fn join_key(&self, relative_key: &str) -> Location {
        let key = format!("{}/{relative_key}", self.prefix.key.trim_end_matches('/'));
        self.prefix.with_key(key.trim_start_matches('/'))
    }
}
