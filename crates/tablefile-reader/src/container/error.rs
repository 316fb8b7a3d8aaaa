//! The errors that containers share.

use std::fmt::Display;

use crate::error::{ReadError, ReadErrorKind};
use crate::input_file::InputFile;

/// `subject` is the kind of file, such as `zip file`.
pub(super) fn corrupt_container_error(
    file: &InputFile,
    subject: &str,
    reason: impl Display,
) -> ReadError {
    let message = format!("the {subject} is damaged or cut off: {reason}");
    file.create_error(ReadErrorKind::CorruptInput, message)
        .with_hint("get the file again")
}

/// The error for a password that is missing, or that fails the file's check.
pub(super) fn password_error(file: &InputFile, subject: &str) -> ReadError {
    let problem = if file.password.is_some() {
        "the password is wrong"
    } else {
        "no password is set"
    };
    let message = format!("the {subject} is password-protected, and {problem}");
    file.create_error(ReadErrorKind::UnsupportedFormat, message)
        .with_hint("set TABLEFILE_INPUT_PASSWORD, or input_password in a job file's source")
}

/// Explains `error` from reading an encrypted member. With no reliable password check in the format, a wrong
/// password looks like damage.
pub(super) fn convert_decryption_error(file: &InputFile, error: ReadError) -> ReadError {
    if error.kind() != ReadErrorKind::CorruptInput {
        return error;
    }
    password_error(file, "archive").with_detail("if the password is right, the file is damaged")
}

pub(super) fn duplicate_names_error(file: &InputFile) -> ReadError {
    let message = "the archive has two members with the same name";
    file.create_error(ReadErrorKind::CorruptInput, message)
        .with_hint("unpack the archive and load its files, or create it again with unique names")
}
