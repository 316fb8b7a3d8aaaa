//! Temporary directories, which are removed on drop or when the run shuts down.
//!
//! A killed run can remove none, so the next run that creates one in the same parent removes the orphans.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tempfile::{NamedTempFile, TempDir};

use crate::error::{Error, Result};

/// The start of the name of every temporary file and directory.
pub const TEMP_NAME_PREFIX: &str = ".tablefile-";
const MAX_REMOVE_ATTEMPTS: usize = 10;

/// A hidden directory that only the current user can enter. It is removed when its last clone is dropped.
#[derive(Debug, Clone)]
pub struct TempDirectory(Arc<Registration>);

impl TempDirectory {
    /// The directory's path. The directory is initially empty.
    pub fn path(&self) -> &Path {
        &self.0.path
    }
}

/// Removes one directory from its registry on drop.
#[derive(Debug)]
struct Registration {
    path: PathBuf,
    registry: TempDirectoryRegistry,
}

impl Drop for Registration {
    fn drop(&mut self) {
        // The directory is removed under the lock, so that a concurrent shutdown waits for the removal to finish.
        self.registry
            .lock_state()
            .directories
            .retain(|directory| directory.content_path != self.path);
    }
}

/// Owns the temporary directories of a run, so that a signal handler can remove those that are still in use.
#[derive(Debug, Clone, Default)]
pub(super) struct TempDirectoryRegistry(Arc<Mutex<RegistryState>>);

#[derive(Debug, Default)]
struct RegistryState {
    directories: Vec<LockedDirectory>,
    is_closed: bool,
}

impl TempDirectoryRegistry {
    /// Creates a directory in `parent`. Gives `None` once the registry is closed.
    pub(super) fn create_directory(&self, parent: &Path) -> Result<Option<TempDirectory>> {
        let mut state = self.lock_state();
        if state.is_closed {
            return Ok(None);
        }
        let directory = LockedDirectory::create_in(parent).map_err(|source| {
            Error::from_io("create a temporary directory in", parent, source.kind())
        })?;
        let path = directory.content_path.clone();
        state.directories.push(directory);
        Ok(Some(TempDirectory(Arc::new(Registration {
            path,
            registry: self.clone(),
        }))))
    }

    /// Removes every directory, and closes the registry.
    pub(super) fn remove_all(&self) {
        let mut state = self.lock_state();
        state.is_closed = true;
        state.directories.clear();
    }

    fn lock_state(&self) -> MutexGuard<'_, RegistryState> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A directory with a lock file, which tells other runs that its process is alive.
#[derive(Debug)]
struct LockedDirectory {
    root: TempDir,
    content_path: PathBuf,
    _lock: Option<File>,
}

impl LockedDirectory {
    fn create_in(parent: &Path) -> io::Result<Self> {
        let root = tempfile::Builder::new()
            .prefix(TEMP_NAME_PREFIX)
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(parent)?;
        // On a file system without locks, no orphans are removed.
        let lock = lock_and_remove_orphans(root.path(), parent).ok();
        let content_path = root.path().join("files");
        fs::create_dir(&content_path)?;
        Ok(Self {
            root,
            content_path,
            _lock: lock,
        })
    }
}

impl Drop for LockedDirectory {
    fn drop(&mut self) {
        // After a signal, running threads can create a file while the directory is being emptied.
        for _ in 0..MAX_REMOVE_ATTEMPTS {
            if fs::remove_dir_all(self.root.path()).is_ok() {
                break;
            }
        }
    }
}

fn lock_and_remove_orphans(directory: &Path, parent: &Path) -> io::Result<File> {
    // A lock held on another machine or through another mount may be invisible here, so the name has its scope.
    let boot_id = fs::read_to_string("/proc/sys/kernel/random/boot_id")?;
    let metadata = directory.metadata()?;
    let lock_name = format!("lock-{}-{}", boot_id.trim(), metadata.dev());
    let lock = NamedTempFile::new_in(directory)?;
    lock.as_file().try_lock()?;
    let lock = lock.persist(directory.join(&lock_name))?;
    remove_orphans(parent, &lock_name, metadata.uid());
    Ok(lock)
}

/// Removes the user's temporary directories in `parent` whose lock no process holds.
fn remove_orphans(parent: &Path, lock_name: &str, user_id: u32) {
    let Ok(entries) = fs::read_dir(parent) else {
        return;
    };
    for entry in entries.flatten() {
        if !entry
            .file_name()
            .as_encoded_bytes()
            .starts_with(TEMP_NAME_PREFIX.as_bytes())
        {
            continue;
        }
        let path = entry.path();
        let is_owned = entry
            .metadata()
            .is_ok_and(|metadata| metadata.is_dir() && metadata.uid() == user_id);
        if is_owned && is_unlocked(&path.join(lock_name)) && fs::remove_dir_all(&path).is_ok() {
            tracing::debug!("removed {path:?}, which a killed run left");
        }
    }
}

fn is_unlocked(lock_path: &Path) -> bool {
    File::options()
        .write(true)
        .open(lock_path)
        .is_ok_and(|lock| lock.try_lock().is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn count_entries(directory: &TempDir) -> usize {
        fs::read_dir(directory).unwrap().count()
    }

    #[test]
    fn directory_is_removed_when_last_clone_is_dropped() {
        let parent = tempfile::tempdir().unwrap();
        let registry = TempDirectoryRegistry::default();
        let directory = registry.create_directory(parent.path()).unwrap().unwrap();
        let sibling = registry.create_directory(parent.path()).unwrap().unwrap();
        let clone = directory.clone();
        drop(directory);
        fs::write(clone.path().join("file"), "").unwrap();
        drop(clone);
        assert_eq!(count_entries(&parent), 1);
        assert!(sibling.path().is_dir());
    }

    #[test]
    fn remove_all_deletes_live_directories_and_closes_registry() {
        let parent = tempfile::tempdir().unwrap();
        let registry = TempDirectoryRegistry::default();
        let _directory = registry.create_directory(parent.path()).unwrap();
        registry.remove_all();
        assert!(registry.create_directory(parent.path()).unwrap().is_none());
        assert_eq!(count_entries(&parent), 0);
    }
}
