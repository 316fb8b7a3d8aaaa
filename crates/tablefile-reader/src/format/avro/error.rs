//! The errors of reading Avro.

use std::fmt::Display;

use apache_avro::error::Details;

use crate::error::{ReadError, ReadErrorKind};
use crate::limits::Limits;

pub(super) fn convert_avro_error(source: &apache_avro::Error, limits: &Limits) -> ReadError {
    match source.details() {
        Details::DecodeRecursionLimit { .. } => limits
            .nesting
            .exceeded_error("levels of nesting in one value"),
        Details::MemoryAllocation { maximum, .. } => oversized_block_error(*maximum, limits),
        _ => corrupt_avro_error(source),
    }
}

pub(super) fn oversized_block_error(max_bytes: usize, limits: &Limits) -> ReadError {
    let message =
        format!("the file is damaged, or a block of its records exceeds {max_bytes} bytes");
    ReadError::new(ReadErrorKind::LimitExceeded, message).with_hint(limits.row_bytes.format_hint())
}

pub(super) fn corrupt_avro_error(reason: impl Display) -> ReadError {
    let message = format!("the file is damaged or cut off: {reason}");
    ReadError::new(ReadErrorKind::CorruptInput, message)
}

pub(super) fn invalid_schema_error(reason: impl Display) -> ReadError {
    let message = format!("the file's Avro schema is invalid: {reason}");
    ReadError::new(ReadErrorKind::CorruptInput, message)
}
