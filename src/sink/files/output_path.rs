//! The path that a job gives for its output files, and the rules that keep every key safe to put in a URL.

use std::path::Path;

use crate::error::{Error, Result};
use crate::store::{Location, is_line_break_or_control};

/// The path of the output, as the job gives it.
#[derive(Debug, Clone)]
pub enum OutputPath {
    /// `dest`.
    Directory(Location),
    /// `dest_bucket` with `dest_prefix`.
    Prefix(Location),
    /// `dest_file`.
    File(Location),
}

impl OutputPath {
    /// The directory of the output files: an absolute path or a validated prefix, with no slash at its end.
    pub(super) fn resolve_directory(&self) -> Result<Location> {
        let setting = self.setting();
        let directory = self.to_directory();
        if directory.is_local() {
            let path = std::path::absolute(&directory.key)
                .map_err(|source| Error::validation_error(format!("{setting}: {source}")))?;
            return Ok(directory.with_key(path.to_string_lossy().trim_end_matches('/')));
        }
        // A single file, unlike partitions, may be at a bucket's root.
        if matches!(self, Self::File(_)) && directory.key.is_empty() {
            return Ok(directory);
        }
        let segments: Vec<_> = directory
            .key
            .split('/')
            .filter(|segment| !segment.is_empty())
            .collect();
        if segments.is_empty() {
            let message =
                format!("{setting} names no prefix, so the output would go to the bucket's root");
            return Err(
                Error::validation_error(message).with_hint("give a prefix such as parsed/acme")
            );
        }
        // On a server with directories, a leading `~` is the home directory.
        let is_in_home = directory.capabilities().has_directories && segments[0] == "~";
        for segment in &segments[usize::from(is_in_home)..] {
            validate_key_segment(setting, segment)?;
        }
        Ok(directory.with_key(segments.join("/")))
    }

    /// Rejects a local path that is a directory where a file is required, or the reverse.
    pub(super) fn validate_file_types(&self) -> Result<()> {
        let directory = self.to_directory();
        if !directory.is_local() {
            return Ok(());
        }
        if let Self::File(file) = self
            && Path::new(&file.key).is_dir()
        {
            return Err(Error::validation_error(format!(
                "dest_file {:?} is a directory",
                file.key
            ))
            .with_hint("name a directory with dest"));
        }
        // With a trailing slash, the path of a file would not exist.
        let nearest_existing = Path::new(directory.key.trim_end_matches('/'))
            .ancestors()
            .find(|ancestor| ancestor.exists());
        if nearest_existing.is_some_and(|path| !path.is_dir()) {
            let message = format!(
                "{} {:?} is a file, or is under one",
                self.setting(),
                directory.key
            );
            return Err(Error::validation_error(message)
                .with_hint("name a directory; filename names the files in it"));
        }
        Ok(())
    }

    fn setting(&self) -> &'static str {
        match self {
            Self::Directory(_) => "dest",
            Self::Prefix(_) => "dest_prefix",
            Self::File(_) => "dest_file",
        }
    }

    fn to_directory(&self) -> Location {
        match self {
            Self::Directory(location) | Self::Prefix(location) => location.clone(),
            Self::File(file) => match file.directory_key() {
                "" if file.is_local() => file.with_key("."),
                key => file.with_key(key),
            },
        }
    }
}

/// Rejects a segment that could drop or redirect a key once it is part of a URL or a path.
pub(super) fn validate_key_segment(subject: &str, segment: &str) -> Result<()> {
    if segment.is_empty() {
        return Err(Error::validation_error(format!("{subject} is empty")));
    }
    if segment == "." || segment == ".." {
        return Err(Error::validation_error(format!(
            "{subject} may not be or contain the name {segment:?}"
        )));
    }
    let forbidden = segment.chars().find(|character| {
        is_line_break_or_control(*character) || "/\\?#%{}^[]<>~|\"`".contains(*character)
    });
    match forbidden {
        Some(character) => Err(Error::validation_error(format!(
            "{subject} may not contain {character:?}: {segment:?}"
        ))),
        None => Ok(()),
    }
}
