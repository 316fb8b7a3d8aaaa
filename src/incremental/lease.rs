//! A lease that lets one run at a time change a destination and record that in its state.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use jiff::Timestamp;
use tablefile_reader::{Diagnostic, DiagnosticCode};
use tokio::sync::{Mutex, oneshot};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use super::config::IncrementalJob;
use crate::error::{Error, Result, report_warning};
use crate::net::generate_request_id;
use crate::runtime::{RunContext, has_process_exited, read_machine_id};
use crate::store::{Location, ObjectMetadata, ObjectStore, StoreCredentials, StoreError};

const LEASE_NOT_RELEASED: DiagnosticCode = DiagnosticCode::new("lease_not_released");

/// A lease expires if its holder does not renew it within this duration.
const LEASE_DURATION: Duration = Duration::from_secs(30);
const RENEWAL_INTERVAL: Duration = if cfg!(test) {
    Duration::from_millis(20)
} else {
    Duration::from_secs(5)
};
const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// When a run acquires the lease of a run that did not release it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Takeover {
    /// After it has expired, which gives a statement that the run had sent time to finish.
    AfterExpiry,
    /// Also as soon as the run's process is known to have exited.
    AfterExit,
}

/// A held lease. Creating its file also proves, before the table changes, that the state can be written.
pub struct Lease<'a> {
    /// The mutex keeps this run's renewals from conflicting with each other.
    file: Arc<Mutex<LeaseFile>>,
    /// Dropping the sender ends the task, which then deletes the file.
    renewal_task: Option<(oneshot::Sender<()>, JoinHandle<Result<()>>)>,
    context: &'a RunContext,
}

struct LeaseFile {
    store: Arc<dyn ObjectStore>,
    location: Location,
    /// Identifies this run in the file's content. A version cannot, because the response to a write may be lost.
    holder_id: String,
}

impl<'a> Lease<'a> {
    /// Waits until no other run holds the lease of the job's state.
    pub fn acquire_for_job(job: IncrementalJob<'a>, takeover: Takeover) -> Result<Self> {
        Self::acquire_lease(
            job.config.locate_hidden_file("turn"),
            takeover,
            job.credentials,
            job.context,
        )
    }

    fn acquire_lease(
        location: Location,
        takeover: Takeover,
        credentials: &StoreCredentials,
        context: &'a RunContext,
    ) -> Result<Self> {
        context.block_on(async {
            let store = context.open_store(credentials, &location).await?;
            let file = LeaseFile {
                store,
                location,
                holder_id: generate_request_id(),
            };
            file.wait_until_acquired(takeover).await?;

            let file = Arc::new(Mutex::new(file));
            let (release_sender, release_receiver) = oneshot::channel();
            let task = tokio::spawn(renew_until_released(file.clone(), release_receiver));
            Ok(Self {
                file,
                renewal_task: Some((release_sender, task)),
                context,
            })
        })
    }

    /// Renews the lease for its full duration, or fails if this run no longer holds it. Call this before a commit.
    pub fn verify_ownership(&self) -> Result<()> {
        self.context.block_on(async {
            let file = self.file.lock().await;
            if file.renew_lease().await? {
                return Ok(());
            }
            let message = format!(
                "the lease {:?} expired, and another run acquired it",
                file.location.to_string()
            );
            Err(Error::infrastructure_error(message)
                .with_hint("the destination was not changed: run again"))
        })
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        let Some((release_sender, task)) = self.renewal_task.take() else {
            return;
        };
        drop(release_sender);
        let result = self
            .context
            .block_on(async { task.await.map_err(Error::infrastructure_error)? });
        if let Err(error) = result {
            report_warning(&Diagnostic::new(LEASE_NOT_RELEASED, error));
        }
    }
}

async fn renew_until_released(
    file: Arc<Mutex<LeaseFile>>,
    mut release_receiver: oneshot::Receiver<()>,
) -> Result<()> {
    while timeout(RENEWAL_INTERVAL, &mut release_receiver)
        .await
        .is_err()
    {
        // The lease outlasts several intervals, so the next renewal may still be in time.
        if let Err(error) = file.lock().await.renew_lease().await {
            tracing::debug!("the lease was not renewed: {error}");
        }
    }
    let file = file.lock().await;
    if let Some(object) = file.find_own_object().await? {
        file.store.delete_if_unchanged(&object).await?;
    }
    Ok(())
}

impl LeaseFile {
    async fn wait_until_acquired(&self, takeover: Takeover) -> Result<()> {
        let key = &self.location.key;
        let mut observed_version = None;
        let mut observed_at = Instant::now();
        let mut expired_lease = None;
        let mut is_waiting = false;
        while !self
            .store
            .put_if_unchanged(key, self.build_content(), expired_lease.as_ref())
            .await?
        {
            let (current, content) = self.read_current().await?.unzip();
            let content = content.unwrap_or_default();
            // A write whose response was lost conflicts with its own retry.
            if content.contains(&self.holder_id) {
                break;
            }
            let current_version = current.as_ref().map(|object| object.version.clone());
            if current_version != observed_version {
                observed_version = current_version;
                observed_at = Instant::now();
            }
            // The store's clock may be ahead of the local one, so the time spent waiting counts too.
            expired_lease = current.filter(|object| {
                object.modified < Timestamp::now() - LEASE_DURATION
                    || observed_at.elapsed() > LEASE_DURATION
                    || (takeover == Takeover::AfterExit && has_holder_exited(&content))
            });
            if expired_lease.is_none() {
                if !std::mem::replace(&mut is_waiting, true) {
                    tracing::info!(
                        "waiting for another run, which holds the lease {:?}",
                        self.location.to_string()
                    );
                }
                sleep(POLL_INTERVAL).await;
            }
        }
        if expired_lease.is_some() {
            tracing::info!(
                "an earlier run stopped before it released the lease, so this one repeats what is unfinished"
            );
        }
        Ok(())
    }

    /// Returns whether this run still holds the lease.
    async fn renew_lease(&self) -> Result<bool> {
        let Some(object) = self.find_own_object().await? else {
            return Ok(false);
        };
        if self
            .store
            .put_if_unchanged(&self.location.key, self.build_content(), Some(&object))
            .await?
        {
            return Ok(true);
        }
        // A write whose response was lost conflicts with its own retry.
        Ok(self.find_own_object().await?.is_some())
    }

    /// The current version of the file, if this run wrote it.
    async fn find_own_object(&self) -> Result<Option<ObjectMetadata>> {
        let current = self.read_current().await?;
        Ok(current
            .filter(|(_, content)| content.contains(&self.holder_id))
            .map(|(object, _)| object))
    }

    /// The file and its content. `None` if it does not exist, or another run changes it meanwhile.
    async fn read_current(&self) -> Result<Option<(ObjectMetadata, String)>> {
        let Some(object) = self.store.head_object(&self.location.key).await? else {
            return Ok(None);
        };
        match self.store.get_range(&object, 0..object.size).await {
            Ok(content) => Ok(Some((
                object,
                String::from_utf8_lossy(&content).into_owned(),
            ))),
            Err(error) if error.find_source() == Some(&StoreError::ObjectChanged) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// A JSON string that differs each time, so that the file gets a new version.
    fn build_content(&self) -> Bytes {
        let process = format!("{} {}", read_machine_id(), std::process::id());
        format!("\"{} {} {process}\"", Timestamp::now(), self.holder_id).into()
    }
}

fn has_holder_exited(content: &str) -> bool {
    let fields: Vec<_> = content.trim_matches('"').split(' ').collect();
    let [_, _, machine_id, process_id] = fields[..] else {
        return false;
    };
    process_id
        .parse()
        .is_ok_and(|process_id| has_process_exited(machine_id, process_id))
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    use super::*;
    use crate::error::ErrorKind;
    use crate::runtime::{NoProgress, RuntimeConfig};

    fn create_context() -> RunContext {
        RunContext::new(RuntimeConfig::default(), Arc::new(NoProgress)).unwrap()
    }

    fn acquire_local_lease<'a>(path: &Path, context: &'a RunContext) -> Lease<'a> {
        let location = Location::from_local_path(path.to_str().unwrap());
        Lease::acquire_lease(
            location,
            Takeover::AfterExpiry,
            &StoreCredentials::default(),
            context,
        )
        .unwrap()
    }

    /// Runs `change_file` while no renewal is in progress.
    fn run_between_renewals(lease: &Lease<'_>, change_file: impl FnOnce()) {
        let _file = lease.file.blocking_lock();
        change_file();
    }

    #[test]
    fn lease_file_is_deleted_on_release() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("lease");
        let context = create_context();
        let lease = acquire_local_lease(&path, &context);
        lease.verify_ownership().unwrap();
        drop(lease);
        assert!(!path.exists());
    }

    #[test]
    fn verification_fails_when_another_run_acquired_the_lease() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("lease");
        let context = create_context();
        let lease = acquire_local_lease(&path, &context);
        run_between_renewals(&lease, || fs::write(&path, "\"another run\"").unwrap());

        assert_eq!(
            lease.verify_ownership().unwrap_err().kind(),
            ErrorKind::Infrastructure
        );
        drop(lease);
        assert_eq!(fs::read_to_string(&path).unwrap(), "\"another run\"");
    }

    #[test]
    fn renewal_continues_after_a_store_error() {
        let directory = tempfile::tempdir().unwrap();
        let parent = directory.path().join("state");
        let moved_parent = directory.path().join("moved");
        let path = parent.join("lease");
        let context = create_context();
        let lease = acquire_local_lease(&path, &context);

        // A symbolic link to itself makes every operation on the file fail.
        run_between_renewals(&lease, || {
            fs::rename(&parent, &moved_parent).unwrap();
            std::os::unix::fs::symlink(&parent, &parent).unwrap();
        });
        std::thread::sleep(RENEWAL_INTERVAL * 5);
        assert!(lease.verify_ownership().is_err());
        let stale_content = fs::read(moved_parent.join("lease")).unwrap();
        run_between_renewals(&lease, || {
            fs::remove_file(&parent).unwrap();
            fs::rename(&moved_parent, &parent).unwrap();
        });

        let deadline = Instant::now() + Duration::from_secs(30);
        while fs::read(&path).unwrap() == stale_content {
            assert!(Instant::now() < deadline, "the lease was not renewed");
            std::thread::sleep(RENEWAL_INTERVAL);
        }
    }
}
