//! A job file, `--params` and flags are layers of one job, each overriding those before it.

/// Options that can be merged with a layer of lower precedence.
pub trait Combine {
    /// Returns `self`, with each setting that it does not provide taken from `lower`.
    #[must_use]
    fn combine_over(self, lower: Self) -> Self;
}

/// Merges two lists of `NAME=VALUE` pairs. Of two pairs with one name, the later one takes effect.
pub fn concatenate_pairs<T>(upper: Vec<T>, mut lower: Vec<T>) -> Vec<T> {
    lower.extend(upper);
    lower
}
