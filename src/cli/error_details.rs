//! An error's fields as JSON, from which the Python package fills the attributes of its exceptions.

use std::io::Write;

use heck::ToSnakeCase;
use serde_json::json;

use crate::env::read_variable;
use crate::error::Error;
use crate::load_result::format_result_line;

const ERROR_DETAILS_VARIABLE: &str = "TABLEFILE_ERROR_DETAILS";

/// Prints the line `details: {…}` on stderr, if `TABLEFILE_ERROR_DETAILS` is set. No log message can start so.
pub fn print_error_details(error: &Error) {
    if read_variable(ERROR_DETAILS_VARIABLE).is_none() {
        return;
    }
    let location = error.location();
    let details = json!({
        "kind": format!("{:?}", error.kind()).to_snake_case(),
        "setting": error.setting(),
        "hint": error.hint(),
        "file": location.map(|location| &location.file),
        "sheet": location.and_then(|location| location.sheet.as_ref()),
        "row": location.and_then(|location| location.row),
        "column": location.and_then(|location| Some(location.column? + 1)),
    });
    // The exit code reports the error even if stderr is closed.
    let _ = write!(
        std::io::stderr(),
        "details: {}",
        format_result_line(&details)
    );
}
