//! The context that all stages of a run share. Shutting it down releases everything that it owns.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use tablefile_reader::{Diagnostic, DiagnosticCode};
use tokio::runtime::Runtime;
use tokio::sync::{RwLock, watch};

use super::config::RuntimeConfig;
use super::progress::Progress;
use super::running_statements::RunningStatements;
use super::temp_dir::{TempDirectory, TempDirectoryRegistry};
use crate::error::{Error, Result, report_warning};
use crate::store::{
    Location, ObjectBody, ObjectMetadata, ObjectStore, StoreCredentials, StorePool,
};

const UPLOAD_ABORT_TIMED_OUT: DiagnosticCode = DiagnosticCode::new("upload_abort_timed_out");

/// How long a shutdown waits for unfinished uploads to be aborted.
const ABORT_TIMEOUT: Duration = Duration::from_millis(1500);
const MAX_IO_THREAD_COUNT: usize = 8;
const WORKER_STACK_BYTES: usize = 8 << 20;

/// The thread pools, stores and temporary directories of one run.
pub struct RunContext {
    config: RuntimeConfig,
    progress: Arc<dyn Progress>,
    thread_pool: Arc<rayon::ThreadPool>,
    async_runtime: Runtime,
    stores: StorePool,
    running_statements: RunningStatements,
    temp_directories: TempDirectoryRegistry,
    run_temp_dir: OnceLock<Result<TempDirectory>>,
    is_cancelled: watch::Sender<bool>,
    /// Each future in `block_on` holds a read lock, so that a shutdown can wait until the last one is dropped.
    pending_futures: RwLock<()>,
}

impl RunContext {
    /// Starts the threads. No store is contacted and no directory is created until one is needed.
    pub fn new(config: RuntimeConfig, progress: Arc<dyn Progress>) -> Result<Self> {
        let thread_count = config.resources.thread_count;
        let async_runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(thread_count.min(MAX_IO_THREAD_COUNT))
            .max_blocking_threads(MAX_IO_THREAD_COUNT)
            .enable_all()
            .build()
            .map_err(thread_start_error)?;
        let thread_pool = rayon::ThreadPoolBuilder::new()
            .num_threads(thread_count)
            .stack_size(WORKER_STACK_BYTES)
            // A task that panics is detected by its missing result. With no handler, rayon would abort the process.
            .panic_handler(drop)
            .build()
            .map_err(thread_start_error)?;
        Ok(Self {
            config,
            progress,
            thread_pool: Arc::new(thread_pool),
            async_runtime,
            stores: StorePool::default(),
            running_statements: RunningStatements::default(),
            temp_directories: TempDirectoryRegistry::default(),
            run_temp_dir: OnceLock::new(),
            is_cancelled: watch::Sender::new(false),
            pending_futures: RwLock::default(),
        })
    }

    /// The settings of the run.
    pub fn config(&self) -> &RuntimeConfig {
        &self.config
    }

    /// The receiver of the stages' progress.
    pub fn progress(&self) -> &dyn Progress {
        &*self.progress
    }

    /// The pool for CPU-bound work.
    pub fn thread_pool(&self) -> &Arc<rayon::ThreadPool> {
        &self.thread_pool
    }

    /// The statements that a shutdown cancels.
    pub fn running_statements(&self) -> &RunningStatements {
        &self.running_statements
    }

    /// Runs `future` to completion. If the run shuts down first, the future is dropped and an error is returned.
    pub fn block_on<T>(&self, future: impl Future<Output = Result<T>>) -> Result<T> {
        let mut is_cancelled = self.is_cancelled.subscribe();
        let tracked_future = async {
            let _pending = self.pending_futures.read().await;
            future.await
        };
        self.async_runtime.block_on(async {
            tokio::select! {
                biased;
                _ = is_cancelled.wait_for(|is_cancelled| *is_cancelled) => Err(cancelled_error()),
                result = tracked_future => result,
            }
        })
    }

    /// Sleeps for `duration`. Fails if the run shuts down first.
    pub fn sleep(&self, duration: Duration) -> Result<()> {
        self.block_on(async {
            tokio::time::sleep(duration).await;
            Ok(())
        })
    }

    /// The store that contains `location`. It is opened once for each set of credentials.
    pub async fn open_store(
        &self,
        credentials: &StoreCredentials,
        location: &Location,
    ) -> Result<Arc<dyn ObjectStore>> {
        self.stores
            .open_store(credentials, location, &|| {
                self.temp_dir().map(Path::to_owned)
            })
            .await
    }

    /// Reads a small object into memory. Gives `None` if it does not exist.
    pub fn read_object(
        &self,
        credentials: &StoreCredentials,
        location: &Location,
    ) -> Result<Option<(ObjectMetadata, Bytes)>> {
        self.block_on(async {
            let store = self.open_store(credentials, location).await?;
            let Some(metadata) = store.head_object(&location.key).await? else {
                return Ok(None);
            };
            let content = store.get_range(&metadata, 0..metadata.size).await?;
            Ok(Some((metadata, content)))
        })
    }

    /// Creates or replaces an object.
    pub fn write_object(
        &self,
        credentials: &StoreCredentials,
        location: &Location,
        body: ObjectBody,
        content_type: &str,
    ) -> Result<()> {
        self.block_on(async {
            let store = self.open_store(credentials, location).await?;
            store.put_object(&location.key, body, content_type).await
        })
    }

    /// The run's private directory under the setting `temp_dir`. It is created on first use, and lasts for the run.
    pub fn temp_dir(&self) -> Result<&Path> {
        let result = self.run_temp_dir.get_or_init(|| {
            self.create_temp_dir_in(&self.config.resources.temp_dir)
                .map_err(|error| error.with_hint("set temp_dir to an existing, writable directory"))
        });
        result
            .as_ref()
            .map(TempDirectory::path)
            .map_err(Clone::clone)
    }

    /// Creates a directory inside [`Self::temp_dir`] that lasts for the run.
    pub fn create_run_directory(&self) -> Result<PathBuf> {
        let parent = self.temp_dir()?;
        match tempfile::tempdir_in(parent) {
            Ok(directory) => Ok(directory.keep()),
            Err(source) => Err(Error::from_io(
                "create a temporary directory in",
                parent,
                source.kind(),
            )),
        }
    }

    /// Creates a directory inside [`Self::temp_dir`] that is removed on drop.
    pub fn create_temp_dir(&self) -> Result<TempDirectory> {
        self.create_temp_dir_in(self.temp_dir()?)
    }

    /// Creates a hidden directory inside `parent` that is removed on drop or on shutdown.
    pub fn create_temp_dir_in(&self, parent: &Path) -> Result<TempDirectory> {
        self.temp_directories
            .create_directory(parent)?
            .ok_or_else(cancelled_error)
    }

    /// Ends the run from any thread: cancels futures and statements, aborts uploads and removes the temporary directories.
    pub fn shut_down(&self) {
        self.is_cancelled.send_replace(true);
        let abort_writes = async {
            drop(self.pending_futures.write().await);
            self.stores.abort_writes().await;
        };
        let (result, ()) = self.async_runtime.block_on(async {
            tokio::join!(
                tokio::time::timeout(ABORT_TIMEOUT, abort_writes),
                self.running_statements.cancel_all()
            )
        });
        if result.is_err() {
            let message = "unfinished multipart uploads may be left in the bucket";
            report_warning(&Diagnostic::new(UPLOAD_ABORT_TIMED_OUT, message));
        }
        self.temp_directories.remove_all();
    }
}

fn thread_start_error(source: impl std::fmt::Display) -> Error {
    Error::infrastructure_error(format!("cannot start threads: {source}"))
}

fn cancelled_error() -> Error {
    Error::infrastructure_error("the run was stopped")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::NoProgress;

    #[test]
    fn shut_down_cancels_futures_and_removes_directories() {
        let parent = tempfile::tempdir().unwrap();
        let mut config = RuntimeConfig::default();
        config.resources.temp_dir = parent.path().to_owned();
        let context = RunContext::new(config, Arc::new(NoProgress)).unwrap();
        context.create_run_directory().unwrap();
        let _staging = context.create_temp_dir_in(parent.path()).unwrap();

        std::thread::scope(|scope| {
            let sleeper = scope.spawn(|| context.sleep(Duration::from_secs(600)));
            context.shut_down();
            assert!(sleeper.join().unwrap().is_err());
        });
        assert!(context.create_temp_dir_in(parent.path()).is_err());
        assert_eq!(std::fs::read_dir(&parent).unwrap().count(), 0);
    }
}
