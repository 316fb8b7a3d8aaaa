//! The local file system as an [`ObjectStore`]. A key is a path.

use std::collections::BTreeSet;
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind, Write};
use std::ops::Range;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use bytes::Bytes;
use tokio::sync::RwLock;

use super::list::{convert_metadata, format_version, list_files, read_metadata};
use super::replaced_file::{copy_access, resolve_file_link};
use crate::error::{Error, Result};
use crate::store::error::object_changed_error;
use crate::store::object::{
    ListDepth, Listing, ObjectBody, ObjectMetadata, ObjectStore, is_unchanged,
};

/// Each write in progress holds a read lock, because it continues after its future is dropped.
static PENDING_WRITES: RwLock<()> = RwLock::const_new(());

/// Files are published by rename, so no reader sees a partial one.
pub(super) struct LocalStore;

#[async_trait]
impl ObjectStore for LocalStore {
    async fn head_object(&self, key: &str) -> Result<Option<ObjectMetadata>> {
        let metadata = read_metadata(key)?.filter(Metadata::is_file);
        Ok(metadata.map(|metadata| convert_metadata(key.to_owned(), &metadata)))
    }

    async fn is_directory(&self, key: &str) -> Result<bool> {
        Ok(Path::new(key).is_dir())
    }

    async fn list_objects(&self, prefix: &str, depth: ListDepth) -> Result<Listing> {
        list_files(prefix, depth)
    }

    async fn get_range(&self, object: &ObjectMetadata, range: Range<u64>) -> Result<Bytes> {
        let result = ObjectBody::File(PathBuf::from(&object.key)).read_range(range);
        // The version is compared after the read, so that a concurrent write is detected.
        if self.head_object(&object.key).await?.as_ref() != Some(object) {
            return Err(object_changed_error(&object.key));
        }
        result
    }

    async fn put_object(&self, key: &str, body: ObjectBody, _content_type: &str) -> Result<()> {
        spawn_write(key.as_ref(), move |path| {
            write_atomically(&resolve_file_link(path)?, body, false)
        })
        .await
    }

    async fn put_if_unchanged(
        &self,
        key: &str,
        json: Bytes,
        expected: Option<&ObjectMetadata>,
    ) -> Result<bool> {
        let expected_version = expected.map(|object| object.version.clone());
        spawn_write(key.as_ref(), move |path| {
            compare_and_swap(&resolve_file_link(path)?, json, expected_version.as_deref())
        })
        .await
    }

    async fn delete_if_unchanged(&self, object: &ObjectMetadata) -> Result<bool> {
        if !is_unchanged(self, &object.key, Some(object)).await? {
            return Ok(false);
        }
        fs::remove_file(&object.key)
            .map_err(|source| Error::from_io("delete", object.key.as_ref(), source))?;
        Ok(true)
    }

    async fn sync_objects(&self, keys: &[&str]) -> Result<()> {
        let paths: BTreeSet<_> = keys
            .iter()
            .flat_map(|key| Path::new(key).ancestors())
            // The last ancestor of a relative path is empty.
            .map(|path| {
                if path.as_os_str().is_empty() {
                    Path::new(".")
                } else {
                    path
                }
            })
            .collect();
        for path in paths {
            spawn_write(path, sync_path).await?;
        }
        Ok(())
    }

    async fn abort_writes(&self) {
        drop(PENDING_WRITES.write().await);
    }

    fn get_local_path(&self, key: &str) -> Option<PathBuf> {
        Some(key.into())
    }
}

/// Runs `write` on a blocking thread, and registers it in `PENDING_WRITES` until it returns.
async fn spawn_write<T: Send + 'static>(
    path: &Path,
    write: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
) -> Result<T> {
    let pending = PENDING_WRITES.read().await;
    let owned_path = path.to_owned();
    let task = tokio::task::spawn_blocking(move || {
        let _pending = pending;
        write(&owned_path)
    });
    task.await
        .map_err(io::Error::other)
        .flatten()
        .map_err(|source| Error::from_io("write", path, source))
}

fn sync_path(path: &Path) -> io::Result<()> {
    match File::open(path).and_then(|file| file.sync_all()) {
        // Not every ancestor directory can be opened, and not every file system can sync one.
        Err(_) if path.is_dir() => Ok(()),
        result => result,
    }
}

fn compare_and_swap(
    path: &Path,
    content: Bytes,
    expected_version: Option<&str>,
) -> io::Result<bool> {
    let directory_path = get_parent_directory(path);
    fs::create_dir_all(directory_path)?;
    // The file itself is replaced, so concurrent runs lock its directory.
    let directory = File::open(directory_path)?;
    if let Err(error) = directory.lock()
        && error.kind() != ErrorKind::Unsupported
    {
        return Err(error);
    }
    let actual_version = fs::metadata(path)
        .ok()
        .map(|metadata| format_version(&metadata));
    if actual_version.as_deref() != expected_version {
        return Ok(false);
    }
    write_atomically(path, ObjectBody::Bytes(content), true)?;
    directory.sync_all()?;
    Ok(true)
}

fn get_parent_directory(path: &Path) -> &Path {
    path.parent()
        .filter(|directory| !directory.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

/// A file that replaces another gets its owner and permissions, and is always synced: a power failure must not lose both.
fn write_atomically(path: &Path, body: ObjectBody, should_sync: bool) -> io::Result<()> {
    let directory = get_parent_directory(path);
    fs::create_dir_all(directory)?;
    let replaced = fs::metadata(path).ok().filter(Metadata::is_file);
    let move_into_place = |source_path: &Path| {
        if should_sync || replaced.is_some() {
            sync_path(source_path)?;
        }
        if let Some(replaced) = &replaced {
            copy_access(replaced, source_path)?;
        }
        fs::rename(source_path, path)?;
        if replaced.is_some() {
            sync_path(directory)
        } else {
            Ok(())
        }
    };
    if let ObjectBody::File(source_path) = &body {
        match move_into_place(source_path) {
            Err(error) if error.kind() == ErrorKind::CrossesDevices => {}
            result => return result,
        }
    }
    // The umask still applies, as it does to any new file.
    let mode = replaced
        .as_ref()
        .map_or(0o666, |replaced| replaced.permissions().mode() | 0o600);
    let mut temp_file = tempfile::Builder::new()
        .prefix(".tablefile-")
        .permissions(Permissions::from_mode(mode))
        .tempfile_in(directory)?;
    match body {
        ObjectBody::Bytes(bytes) => temp_file.write_all(&bytes)?,
        ObjectBody::File(source_path) => {
            io::copy(&mut File::open(source_path)?, temp_file.as_file_mut())?;
        }
    }
    move_into_place(temp_file.path())?;
    temp_file.disable_cleanup(true);
    Ok(())
}
