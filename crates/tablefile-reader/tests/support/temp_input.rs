//! An input file in a temporary directory.

use std::path::Path;

use tablefile_reader::InputFile;
use tempfile::TempDir;

/// An input file that is deleted, with its directory, when the value is dropped.
pub struct TempInput {
    directory: TempDir,
    file: InputFile,
}

impl TempInput {
    /// Writes `content` to a file that messages call `name`.
    pub fn new(name: &str, content: impl AsRef<[u8]>) -> Self {
        let directory = TempDir::new().unwrap();
        let path = directory.path().join(name);
        std::fs::write(&path, content).unwrap();
        let mut file = InputFile::from_path(path).unwrap();
        file.name = name.to_owned();
        Self { directory, file }
    }

    pub fn file(&self) -> &InputFile {
        &self.file
    }

    pub fn directory(&self) -> &Path {
        self.directory.path()
    }
}
