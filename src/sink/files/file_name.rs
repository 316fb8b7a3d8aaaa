//! Which file names stand for the same rows, or for the same data set.

use tablefile_reader::{find_format_by_suffix, strip_compression_suffix};

use super::shard::remove_shard_tag;
use crate::store::split_suffix;

/// The name without a shard's tag and a compression suffix. Of one partition's files with this name, a load that
/// replaces leaves only its own.
pub(super) fn to_base_name(filename: &str) -> String {
    strip_compression_suffix(&remove_shard_tag(filename)).to_owned()
}

/// [`to_base_name`], also without the tag of a run in the mode `append`.
pub(super) fn to_untagged_name(filename: &str) -> String {
    let base_name = to_base_name(filename);
    let segments: Vec<_> = base_name
        .split('.')
        .filter(|segment| !is_run_tag(segment))
        .collect();
    segments.join(".")
}

/// Whether both files are from attempts at the same run of one state, of which only one is kept.
pub(super) fn is_same_run(left: &str, right: &str) -> bool {
    let find_run = |name: &'_ str| {
        Some(
            name.split('.')
                .find(|segment| is_run_tag(segment))?
                .rsplit_once('-')?
                .0
                .to_owned(),
        )
    };
    find_run(left).is_some_and(|run| Some(run) == find_run(right))
}

/// Whether the names differ only in tags and digits, as `data_20260701.csv` and `data_20260702.csv` do.
pub(super) fn is_same_series(left: &str, right: &str) -> bool {
    let remove_digits =
        |name| to_untagged_name(name).replace(|character: char| character.is_ascii_digit(), "");
    remove_digits(left) == remove_digits(right)
}

/// The start of `filename` that all names of its series have.
pub(super) fn get_series_prefix(filename: &str) -> &str {
    let end = filename.find(|character: char| character.is_ascii_digit() || character == '.');
    &filename[..end.unwrap_or(filename.len())]
}

/// Whether the suffixes of both names are those of one format.
pub(super) fn has_same_format(left: &str, right: &str) -> bool {
    let find_suffix = |name| split_suffix(strip_compression_suffix(name)).1;
    find_suffix(left) == find_suffix(right)
        && find_format_by_suffix(left) == find_format_by_suffix(right)
}

/// Readers of hive partitions skip these names.
pub(super) fn is_hidden_name(filename: &str) -> bool {
    filename.starts_with(['.', '_'])
}

/// A run's tag is its number, the state's id and a digest, as in `000012-5f1c09aa-77d0e3b4`.
fn is_run_tag(segment: &str) -> bool {
    let is_field =
        |field: &str| field.len() >= 6 && field.bytes().all(|byte| byte.is_ascii_hexdigit());
    segment.split('-').count() == 3 && segment.split('-').all(is_field)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn base_name_ignores_shard_tag_and_compression() {
        for name in ["data.json", "data.json.gz", "data.shard-0003.json.zst"] {
            assert_eq!(to_base_name(name), "data.json");
        }
        assert_eq!(
            to_untagged_name("data.000012-5f1c09aa-77d0e3b4.json.gz"),
            "data.json"
        );
    }

    #[test]
    fn series_differs_only_in_digits_and_tags() {
        assert!(is_same_series("data_20260701.csv", "data_20260702.csv.gz"));
        assert!(!is_same_series("clicks.csv", "costs.csv"));
        assert!(is_same_run(
            "a.000002-5f1c09aa-77d0e3b4.csv",
            "a.000002-5f1c09aa-00000000.csv"
        ));
        assert!(!is_same_run(
            "a.000002-5f1c09aa-77d0e3b4.csv",
            "a.000003-5f1c09aa-77d0e3b4.csv"
        ));
        assert!(!is_same_run("a.csv", "a.csv"));
    }
}
