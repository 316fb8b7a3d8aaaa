//! Recognizes the few kinds of formula that reading depends on. No formula is ever calculated.

mod binary;
mod kind;
mod r1c1;
mod text;

pub(super) use self::binary::{BiffVersion, SHARED_FORMULA_TOKEN, parse_binary_formula};
pub(super) use self::kind::Formula;
pub(super) use self::r1c1::convert_r1c1_to_a1;
pub(super) use self::text::parse_text_formula;
