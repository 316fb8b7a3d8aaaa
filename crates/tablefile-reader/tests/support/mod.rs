//! Generators of test inputs.

// Each test binary compiles this module and uses only a part of it.
#![allow(dead_code, unused_imports)]
// Clippy's exemption for tests does not cover helper functions outside a `#[test]`.
#![allow(clippy::unwrap_used)]

mod random_xlsx;
mod seeded_rng;
mod temp_input;
mod workbook_builder;

pub use random_xlsx::{RandomXlsxWriter, generate_text};
pub use seeded_rng::SeededRng;
pub use temp_input::TempInput;
pub use workbook_builder::{build_sheet, build_workbook, build_zip, write_row};
