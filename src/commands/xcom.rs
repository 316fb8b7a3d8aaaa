//! The copy of a command's result line that `xcom_file` asks for.

use crate::error::Result;
use crate::runtime::RunContext;
use crate::store::{Location, ObjectBody, StoreCredentials};

/// Writes the result line to `xcom_file`, if that is set.
pub fn write_xcom_file(
    result_line: &str,
    xcom_file: Option<&Location>,
    credentials: &StoreCredentials,
    context: &RunContext,
) -> Result<()> {
    let Some(location) = xcom_file else {
        return Ok(());
    };
    context.write_object(
        credentials,
        location,
        ObjectBody::Bytes(result_line.to_owned().into()),
        "application/json",
    )
}
