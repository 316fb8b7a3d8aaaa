//! Standard input as the input `-`.

use std::fs::File;
use std::io::{self, IsTerminal};

use super::input_object::InputObject;
use crate::error::{Error, Result};
use crate::runtime::RunContext;
use crate::store::{Location, ObjectStore};

/// The path that names standard input. A file of that name is `./-`.
pub const STDIN_PATH: &str = "-";

/// Whether `path` names standard input.
pub fn is_stdin(path: &Location) -> bool {
    path.is_local() && path.key == STDIN_PATH
}

/// Copies standard input to the run's temporary directory, because a reader needs random access.
///
/// `name` is the input's name in messages and in columns, and its suffix is a hint for format detection.
pub(super) async fn spool_stdin(
    name: Option<&str>,
    local_store: &dyn ObjectStore,
    context: &RunContext,
) -> Result<InputObject> {
    if io::stdin().is_terminal() {
        return Err(
            Error::validation_error("the input is -, and standard input is a terminal")
                .with_hint("pipe a file to the command, or name the file"),
        );
    }
    let path = context.temp_dir()?.join("stdin");
    // An earlier job of the run may have copied it.
    if !path.exists() {
        File::create(&path)
            .and_then(|mut file| io::copy(&mut io::stdin().lock(), &mut file))
            .map_err(|source| Error::from_io("copy standard input to", &path, source))?;
    }
    let metadata = local_store.head_object(&path.to_string_lossy()).await?;
    Ok(InputObject {
        location: Location::from_local_path(name.unwrap_or(STDIN_PATH)),
        metadata: metadata.ok_or_else(|| Error::from_io("read", &path, "it has been deleted"))?,
        sheet_number: None,
    })
}
