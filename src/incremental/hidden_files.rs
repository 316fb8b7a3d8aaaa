//! The small files beside a state, in which a run records what it has started.

use tablefile_reader::{Diagnostic, DiagnosticCode};

use super::config::IncrementalJob;
use crate::error::{Result, report_warning};
use crate::store::{ListDepth, ObjectBody};

const MARKER_NOT_REMOVED: DiagnosticCode = DiagnosticCode::new("commit_marker_not_removed");
const CONTENT_TYPE: &str = "application/json";

/// The files `.<state's name>.<id><suffix>`.
#[derive(Clone, Copy)]
pub struct HiddenFiles<'a> {
    pub job: IncrementalJob<'a>,
    pub suffix: &'static str,
}

impl HiddenFiles<'_> {
    pub fn list_ids(self) -> Result<Vec<String>> {
        let prefix = self.job.config.locate_hidden_file("");
        let listing = self.job.context.block_on(async {
            let store = self
                .job
                .context
                .open_store(self.job.credentials, &prefix)
                .await?;
            store.list_objects(&prefix.key, ListDepth::Shallow).await
        })?;
        let names = listing
            .objects
            .iter()
            .filter_map(|object| object.key.strip_prefix(&prefix.key));
        // An id with a dot is that of another state, whose name starts like this one's.
        let ids = names
            .filter_map(|name| name.strip_suffix(self.suffix))
            .filter(|id| !id.contains('.'));
        Ok(ids.map(str::to_owned).collect())
    }

    /// `None` if the file is gone, or was emptied because it could not be deleted.
    pub fn read_file<T: serde::de::DeserializeOwned>(self, id: &str) -> Result<Option<T>> {
        let location = self
            .job
            .config
            .locate_hidden_file(&format!("{id}{}", self.suffix));
        let object = self
            .job
            .context
            .read_object(self.job.credentials, &location)?;
        Ok(object.and_then(|(_, json)| serde_json::from_slice(&json).ok()))
    }

    /// Returns once the file would survive a power failure.
    pub fn write_file(self, id: &str, content: &impl serde::Serialize) -> Result<()> {
        let location = self
            .job
            .config
            .locate_hidden_file(&format!("{id}{}", self.suffix));
        let json = serde_json::to_vec(content).expect("a marker has only string keys");
        self.job.context.block_on(async {
            let store = self
                .job
                .context
                .open_store(self.job.credentials, &location)
                .await?;
            store
                .put_object(&location.key, ObjectBody::Bytes(json.into()), CONTENT_TYPE)
                .await?;
            store.sync_objects(&[&location.key]).await
        })
    }

    /// An error is only a warning: failing would lose the run's result, and a later run removes the files too.
    pub fn remove_files(self, ids: &[String]) {
        if let Err(error) = self.delete_files(ids) {
            report_warning(&Diagnostic::new(MARKER_NOT_REMOVED, error));
        }
    }

    pub fn delete_files(self, ids: &[String]) -> Result<()> {
        self.job.context.block_on(async {
            let store = self
                .job
                .context
                .open_store(self.job.credentials, &self.job.config.state)
                .await?;
            for id in ids {
                let key = self
                    .job
                    .config
                    .locate_hidden_file(&format!("{id}{}", self.suffix))
                    .key;
                let Some(object) = store.head_object(&key).await? else {
                    continue;
                };
                if let Err(error) = store.delete_if_unchanged(&object).await {
                    // Without the permission to delete, every later run would act on this file again.
                    report_warning(&Diagnostic::new(MARKER_NOT_REMOVED, error));
                    store
                        .put_object(&key, ObjectBody::Bytes("".into()), CONTENT_TYPE)
                        .await?;
                }
            }
            Ok(())
        })
    }
}
