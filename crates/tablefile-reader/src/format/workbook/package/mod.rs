//! The zip package of an xlsx, xlsb or ods, and the small XML parts in it.

mod inflate;
mod part_reader;

pub(super) use inflate::{PrefetchReader, fill_buffer, get_part_size, open_binary_part, open_part};
pub(super) use part_reader::{
    PartReader, Relationship, find_target, is_true, parse_attribute, read_attribute,
    resolve_related_part,
};
