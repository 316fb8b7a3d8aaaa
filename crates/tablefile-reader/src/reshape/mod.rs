//! Changes the shape of a table's rows after its layout is known.

mod unpivot;

pub(crate) use unpivot::Unpivoter;
