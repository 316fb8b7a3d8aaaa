//! What a rename would lose of the file that it replaces: the links to it, and who may access it.

use std::fs::{self, Metadata, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::{Path, PathBuf};

const GROUP_BITS: u32 = 0o070;
const OTHER_BITS: u32 = 0o007;

/// The file that writing to `path` must replace: the target of a symbolic link, even if it does not exist yet.
pub(super) fn resolve_file_link(path: &Path) -> io::Result<PathBuf> {
    match fs::metadata(path) {
        Ok(metadata) if !metadata.is_file() => {
            return Err(io::Error::other("it is not a regular file"));
        }
        // This reports a cycle of links, and a link that the kernel does not let this user follow.
        Err(source) if source.kind() != ErrorKind::NotFound => return Err(source),
        _ => {}
    }
    let mut path = path.to_owned();
    while let Ok(target) = fs::read_link(&path) {
        path.pop();
        path.push(target);
    }
    Ok(path)
}

/// Gives the file at `path` the owner, the group and the permissions of `replaced`, as far as this user may.
pub(super) fn copy_access(replaced: &Metadata, path: &Path) -> io::Result<()> {
    let group = Some(replaced.gid());
    let result = chown(path, Some(replaced.uid()), group).or_else(|_| chown(path, None, group));
    let mut mode = replaced.mode();
    if result.is_err() {
        // The file has another group, whose members had only the access of other users.
        mode = mode & !GROUP_BITS | (mode & OTHER_BITS) << 3;
    }
    fs::set_permissions(path, Permissions::from_mode(mode))
}
