//! One of several runs that share a load, and the tag in the names of its files.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::store::split_suffix;

/// The maximum number of shards of a load, which is also how many tasks Airflow maps by default.
pub const MAX_SHARDS: u32 = 1024;

/// Added to a shard's number in its alternate file name. The sum is no shard's number, and has four digits.
const ALTERNATE_NUMBER_OFFSET: u32 = 5000;

/// A shard of a load, written `3/8`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Shard {
    /// The shard's number, from 1.
    pub number: u32,
    /// The number of shards in the load.
    pub count: u32,
}

impl Shard {
    /// The part of a file's name that identifies this shard.
    pub fn file_tag(self) -> String {
        format!("shard-{:04}", self.number)
    }
}

impl TryFrom<String> for Shard {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        parse_shard(&text).ok_or("a shard is written like 3/8")
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        shard.to_string()
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.number, self.count)
    }
}

/// The name that a file would have if the load had no shards.
pub(super) fn remove_shard_tag(filename: &str) -> String {
    // The name of a file with no suffix ends with the tag.
    if let Some(stem) = strip_trailing_tag(filename) {
        return stem.to_owned();
    }
    let (stem, suffix) = split_suffix(filename);
    format!("{}{suffix}", strip_trailing_tag(stem).unwrap_or(stem))
}

/// A second name for a shard's file, such as `data.shard-5003.csv` for `data.shard-0003.csv`.
pub(super) fn to_alternate_name(filename: &str) -> Option<String> {
    let (stem, tail) = filename.rsplit_once(".shard-")?;
    let (digits, suffix) = tail.split_at_checked(4)?;
    let number = digits.parse::<u32>().ok()? + ALTERNATE_NUMBER_OFFSET;
    Some(format!("{stem}.shard-{number}{suffix}"))
}

fn strip_trailing_tag(name: &str) -> Option<&str> {
    let (stem, digits) = name.rsplit_once(".shard-")?;
    (digits.len() == 4 && digits.bytes().all(|byte| byte.is_ascii_digit())).then_some(stem)
}

fn parse_shard(text: &str) -> Option<Shard> {
    let (number, count) = text.split_once('/')?;
    let shard = Shard {
        number: number.parse().ok()?,
        count: count.parse().ok()?,
    };
    ((1..=shard.count).contains(&shard.number) && shard.count <= MAX_SHARDS).then_some(shard)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shard_number_must_be_within_count() {
        assert_eq!(
            parse_shard("3/8"),
            Some(Shard {
                number: 3,
                count: 8
            })
        );
        for text in ["0/8", "9/8", "1/1025", "3", "a/b"] {
            assert_eq!(parse_shard(text), None, "{text}");
        }
    }

    #[test]
    fn tag_is_removed_only_before_suffix() {
        assert_eq!(remove_shard_tag("data.shard-0003.csv.gz"), "data.csv.gz");
        assert_eq!(remove_shard_tag("data.shard-0003"), "data");
        for name in ["data.csv", "data.shard-3.csv", "data.shard-0003.old.csv"] {
            assert_eq!(remove_shard_tag(name), name);
        }
    }
}
