//! Tells a prefix of file names from the name of a missing file.
//!
//! A missing `sales.csv` must be an error. As a prefix it would match `sales.csv.bak`, and load the wrong file.

use tablefile_reader::{has_known_suffix, strip_compression_suffix};

use crate::store::Location;

/// A longer number after a suffix is the start of a date, as in the prefix `app.log.2026`.
const MAX_ROTATION_DIGITS: usize = 3;

/// Whether `path` ends like the name of a report, a sheet of one (`a.xlsx#2`) or a rotated one (`app.log.1`).
pub(super) fn is_complete_file_name(path: &Location) -> bool {
    let workbook = path.split_sheet_number().map(|(workbook, _)| workbook);
    let name = workbook.as_ref().unwrap_or(path).file_name();
    has_known_suffix(strip_rotation_number(name))
}

fn strip_rotation_number(name: &str) -> &str {
    match name.rsplit_once('.') {
        Some((base_name, number))
            if (1..=MAX_ROTATION_DIGITS).contains(&number.len())
                && number.bytes().all(|byte| byte.is_ascii_digit()) =>
        {
            base_name
        }
        _ => name,
    }
}

/// Whether `key` is a backup or a rotated copy of the file `path`, such as `a.txt.bak` or `a.txt.1.gz` of `a.txt`.
/// This identifies a file name whose suffix belongs to no format.
pub(super) fn is_backup_copy(key: &str, path: &Location) -> bool {
    let has_extension = path
        .file_name()
        .rsplit_once('.')
        .is_some_and(|(_, extension)| {
            !extension.is_empty() && extension.bytes().all(|byte| byte.is_ascii_alphabetic())
        });
    let uncompressed_key = strip_compression_suffix(key);
    let Some(remainder) = uncompressed_key.strip_prefix(&path.key) else {
        return false;
    };
    let is_one_more_suffix = remainder.rfind('.') == Some(0) && !has_known_suffix(uncompressed_key);
    has_extension && (remainder == "~" || is_one_more_suffix)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn report_names_are_complete() {
        for name in [
            "in/app.log",
            "APP.LOG",
            "app.log.1",
            "a.csv.gz",
            "a.zip",
            "a.ndjson",
            "a.xlsx#2",
        ] {
            assert!(
                is_complete_file_name(&Location::from_local_path(name)),
                "{name}"
            );
        }
        for name in [
            "sales_2026",
            "a.csv/sales",
            "app.log.",
            "app.log.2026",
            "v1.2",
        ] {
            assert!(
                !is_complete_file_name(&Location::from_local_path(name)),
                "{name}"
            );
        }
    }

    #[test]
    fn backup_copy_has_one_more_unknown_suffix() {
        let path = Location::from_local_path("in/a.txt");
        for key in ["in/a.txt.bak", "in/a.txt.1", "in/a.txt.2.gz", "in/a.txt~"] {
            assert!(is_backup_copy(key, &path), "{key}");
        }
        for key in ["in/a.txt.csv", "in/a.txt_1.dat", "in/a.txt.2026.dat"] {
            assert!(!is_backup_copy(key, &path), "{key}");
        }
        assert!(!is_backup_copy(
            "sales.txt",
            &Location::from_local_path("sales")
        ));
    }
}
