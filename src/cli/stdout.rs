//! Results on standard output.

use std::io::{self, Write};

use crate::error::Result;
use crate::sink::stdout_error;

pub fn print_output(output: &str) -> Result<()> {
    let mut stdout = io::stdout().lock();
    stdout
        .write_all(output.as_bytes())
        .and_then(|()| stdout.flush())
        .map_err(stdout_error)
}
