//! An input whose bytes are on the local disk.

use std::fmt::{self, Display};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;

use crate::error::{ReadError, ReadErrorKind, Result, SourceLocation};

/// How many bytes at the start of a file decide its format or container. Markup may start with
/// long comments, or with the blank lines of a server's template.
const HEAD_BYTES: u64 = 1 << 13;

/// An input whose bytes are on the local disk.
#[derive(Debug, Clone)]
pub struct InputFile {
    /// The name in messages and metadata columns. Its suffix is a hint for format detection.
    pub name: String,
    /// The local path of the bytes, which may be a downloaded or extracted copy.
    pub path: PathBuf,
    /// When the input was last modified.
    pub modified: Timestamp,
    /// The position of the worksheet to read, from 1, as in `report.xlsx#2`.
    pub sheet_position: Option<usize>,
    /// Opens the input if it is an encrypted workbook or archive, and those inside it.
    pub password: Option<InputPassword>,
    /// The containers that the file was extracted from, outermost first, such as `gzip` and `tar`.
    pub containers: Vec<&'static str>,
    /// The headers of the innermost mail message that the file was extracted from.
    pub mail_headers: Option<Arc<MailHeaders>>,
}

/// The password of an encrypted input. Its `Debug` is redacted.
#[derive(Clone)]
pub struct InputPassword(Arc<str>);

/// The decoded header fields that identify a mail message.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct MailHeaders {
    /// The address in `From`.
    pub sender_address: Option<String>,
    /// The display name in `From`.
    pub sender_name: Option<String>,
    /// The value of `Subject`.
    pub subject: Option<String>,
    /// The value of `Date`: when the message was sent.
    pub date: Option<Timestamp>,
}

impl InputPassword {
    pub(crate) fn expose(&self) -> &str {
        &self.0
    }
}

impl From<&str> for InputPassword {
    fn from(password: &str) -> Self {
        Self(password.into())
    }
}

impl fmt::Debug for InputPassword {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("***")
    }
}

impl InputFile {
    /// Describes the input `name`, whose bytes are at `path`.
    pub fn new(name: String, path: PathBuf, modified: Timestamp) -> Self {
        Self {
            name,
            path,
            modified,
            sheet_position: None,
            password: None,
            containers: Vec::new(),
            mail_headers: None,
        }
    }

    /// Describes a local file, with its path as its name.
    ///
    /// # Errors
    ///
    /// Fails with [`ReadErrorKind::Io`] if the file's metadata cannot be read.
    pub fn from_path(path: impl Into<PathBuf>) -> Result<Self> {
        let path = path.into();
        let modified = path
            .metadata()
            .and_then(|metadata| metadata.modified())
            .map_err(|source| ReadError::from_io("read", &path, source))?;
        let modified = Timestamp::try_from(modified)
            .map_err(|source| ReadError::from_io("read the modification time of", &path, source))?;
        Ok(Self::new(path.display().to_string(), path, modified))
    }

    /// The member `member_name` of this archive, before it has a path of its own.
    pub(crate) fn to_member(&self, member_name: &str) -> Self {
        Self {
            name: format!("{}/{member_name}", self.name),
            ..self.clone()
        }
    }

    /// The same input, with its bytes at `path`.
    pub(crate) fn with_path(&self, path: PathBuf) -> Self {
        Self {
            path,
            ..self.clone()
        }
    }

    pub(crate) fn location(&self) -> SourceLocation {
        SourceLocation::from_file(&self.name)
    }

    pub(crate) fn open_handle(&self) -> Result<File> {
        File::open(&self.path).map_err(|source| self.io_error(&source))
    }

    /// Returns the size of the file in bytes.
    pub(crate) fn read_size(&self) -> Result<u64> {
        let metadata = self
            .path
            .metadata()
            .map_err(|source| self.io_error(&source))?;
        Ok(metadata.len())
    }

    /// Returns the first bytes, which hold any signature.
    pub(crate) fn read_head(&self) -> Result<Vec<u8>> {
        self.read_prefix(HEAD_BYTES)
    }

    /// Returns the first `max_bytes` bytes, or all of a shorter file.
    pub(crate) fn read_prefix(&self, max_bytes: u64) -> Result<Vec<u8>> {
        let mut prefix = Vec::with_capacity(HEAD_BYTES as usize);
        self.open_handle()?
            .take(max_bytes)
            .read_to_end(&mut prefix)
            .map_err(|source| self.io_error(&source))?;
        Ok(prefix)
    }

    pub(crate) fn io_error(&self, source: &io::Error) -> ReadError {
        ReadError::from_io("read", self.name.as_ref(), source)
    }

    /// Creates an error that is located at this file.
    pub(crate) fn create_error(&self, kind: ReadErrorKind, message: impl Display) -> ReadError {
        ReadError::new(kind, message).with_location(self.location())
    }
}

/// Creates a file with a random name, which is deleted only with `temp_dir`.
pub(crate) fn create_temp_file(temp_dir: &Path) -> Result<(File, PathBuf)> {
    let temp_file = tempfile::NamedTempFile::new_in(temp_dir)
        .map_err(|source| ReadError::from_io("write in", temp_dir, source))?;
    temp_file
        .keep()
        .map_err(|source| ReadError::from_io("write in", temp_dir, source.error))
}

/// Writes `content` to a new file in `temp_dir`, as an input called `name`.
#[cfg(test)]
pub(crate) fn write_test_file(temp_dir: &Path, name: &str, content: impl AsRef<[u8]>) -> InputFile {
    let (_, path) = create_temp_file(temp_dir).unwrap();
    std::fs::write(&path, content).unwrap();
    InputFile {
        name: name.to_owned(),
        ..InputFile::from_path(path).unwrap()
    }
}
