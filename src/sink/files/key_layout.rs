//! The layout of the output keys: `directory/column=value/…/filename`.

use std::fmt;
use std::path::Path;

use tablefile_reader::Diagnostic;

use super::output_path::{OutputPath, validate_key_segment};
use crate::error::{Error, Result};
use crate::sink::encode::{OutputEncoding, OutputOptions, has_table_file_suffix};
use crate::store::{Location, split_suffix};

const MAX_KEY_BYTES: usize = 1024;
const MAX_LOCAL_NAME_BYTES: usize = 255;

/// The settings from which a [`FileLayout`] is built.
#[derive(Debug, Clone)]
pub struct FileLayoutOptions {
    /// `dest`, `dest_bucket` with `dest_prefix`, or `dest_file`.
    pub path: OutputPath,
    /// The partition columns, outermost first. Empty for [`OutputPath::File`].
    pub partition_by: Vec<PartitionColumn>,
    /// The name of each file. `None` for [`OutputPath::File`].
    pub filename: Option<String>,
    /// The format and the compression.
    pub output: OutputOptions,
    /// Whether `mode` is `append`.
    pub is_append: bool,
    /// `allow_shrink`.
    pub allow_shrink: bool,
    /// `evolve_schema`.
    pub evolve_schema: bool,
    /// `omit_partition_columns`.
    pub omits_partition_columns: bool,
}

/// The layout of the output keys: `directory/column=value/…/filename`.
#[derive(Debug, Clone)]
pub struct FileLayout {
    /// An absolute directory or a prefix, with no slash at its end.
    pub directory: Location,
    /// The partition columns, outermost first.
    pub partition_by: Vec<PartitionColumn>,
    /// The name of each file.
    pub filename: String,
    /// The format and the compression of each file.
    pub encoding: OutputEncoding,
    /// Whether each run adds files of its own, instead of replacing those named `filename`.
    pub is_append: bool,
    /// Whether a run that adds a partition may shrink another to under half.
    pub allow_shrink: bool,
    /// Whether the result may have other columns than the destination's files.
    pub evolve_schema: bool,
    /// Whether the files lack the columns that their paths have.
    pub omits_partition_columns: bool,
    /// Whether the job names one file, which a result with no rows must replace too.
    pub is_single_file: bool,
    configured_path: OutputPath,
    /// Whether `dest` may have been meant as `dest_file`. Only an existing directory may have such a name.
    has_file_like_dest: bool,
}

/// A column whose values name one level of directories.
#[derive(Debug, Clone)]
pub struct PartitionColumn {
    /// The name of the result column, in its exact letter case.
    pub name: String,
    /// Whether it is written `name:text`, with which the user accepts that its strings go into keys.
    pub allows_text: bool,
}

impl FileLayout {
    /// Validates `options`, without access to any store or file.
    pub fn new(options: FileLayoutOptions, warnings: &mut Vec<Diagnostic>) -> Result<Self> {
        let FileLayoutOptions {
            path,
            partition_by,
            filename,
            output,
            is_append,
            allow_shrink,
            evolve_schema,
            omits_partition_columns,
        } = options;
        let mut has_file_like_dest = false;
        if let OutputPath::Directory(dest) = &path {
            has_file_like_dest =
                partition_by.is_empty() && filename.is_none() && has_table_file_suffix(&dest.key);
            if has_file_like_dest && !dest.is_local() {
                return Err(file_like_dest_error());
            }
        }
        let directory = path.resolve_directory()?;
        let single_filename = match &path {
            OutputPath::File(file) => Some(file.file_name().to_owned()),
            OutputPath::Directory(_) | OutputPath::Prefix(_) => None,
        };
        let is_single_file = single_filename.is_some();
        // The Python operator writes JSON Lines under any `filename`. So only the suffix of `dest_file` selects a
        // format, and only there is a mismatch an error.
        let encoding =
            OutputEncoding::from_options(&output, single_filename.as_deref().unwrap_or_default())?;
        let filename = single_filename
            .or(filename)
            .unwrap_or_else(|| encoding.default_filename());
        if let Some(mismatch) = encoding.check_filename(&filename) {
            if is_single_file {
                return Err(Error::validation_error(mismatch.message)
                    .with_hint("change the name, or output_format: jsonl, csv, parquet or xlsx")
                    .with_setting("output_format"));
            }
            warnings.push(mismatch);
        }
        validate_key_segment("filename", &filename)
            .map_err(|error| error.with_setting("filename"))?;
        let layout = Self {
            directory,
            partition_by,
            filename,
            encoding,
            is_append,
            allow_shrink,
            evolve_schema,
            omits_partition_columns,
            is_single_file,
            configured_path: path,
            has_file_like_dest,
        };
        // A layout whose keys are always too long must fail even when there are no rows.
        layout.build_shortest_location()?;
        Ok(layout)
    }

    /// The prefix of every output key.
    pub fn key_prefix(&self) -> String {
        let is_bucket_root = self.directory.key.is_empty() && !self.directory.is_local();
        if is_bucket_root {
            String::new()
        } else {
            format!("{}/", self.directory.key)
        }
    }

    /// Rejects a local path that is a directory where a file is required, or the reverse.
    pub(in crate::sink) fn validate_local_paths(&self) -> Result<()> {
        if self.has_file_like_dest && !Path::new(&self.directory.key).is_dir() {
            return Err(file_like_dest_error());
        }
        self.configured_path
            .validate_file_types()
            .map_err(|error| error.with_setting("dest"))
    }

    /// Inserts `tag` before the filename's suffix. The file is then one of several.
    pub(in crate::sink) fn tag_filename(&mut self, tag: &str) {
        let (stem, suffix) = split_suffix(&self.filename);
        self.filename = format!("{stem}.{tag}{suffix}");
        self.is_single_file = false;
    }

    /// The location of a file whose partition values are each one digit.
    pub(super) fn build_shortest_location(&self) -> Result<Location> {
        self.build_location(&vec!["0".to_owned(); self.partition_by.len()])
    }

    /// The validated location of the file that has these partition values.
    pub(super) fn build_location(&self, partition_values: &[String]) -> Result<Location> {
        let mut segments = Vec::new();
        for (column, value) in self.partition_by.iter().zip(partition_values) {
            validate_key_segment(
                &format!("a value of the partition_by column {:?}", column.name),
                value,
            )?;
            segments.push(format!("{}={value}", column.name));
        }
        segments.push(self.filename.clone());
        let key = self.key_prefix() + &segments.join("/");
        if self.directory.is_local() {
            for segment in &segments {
                validate_length(segment, MAX_LOCAL_NAME_BYTES)?;
            }
        } else {
            validate_length(&key, MAX_KEY_BYTES)?;
        }
        Ok(self.directory.with_key(key))
    }
}

impl fmt::Display for FileLayout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let directories: String = self
            .partition_by
            .iter()
            .map(|column| format!("{}=…/", column.name))
            .collect();
        self.directory
            .with_key(format!(
                "{}{directories}{}",
                self.key_prefix(),
                self.filename
            ))
            .fmt(f)
    }
}

impl PartitionColumn {
    /// Parses the entries of `partition_by`, each `name` or `name:text`.
    pub fn parse_list(entries: &[String]) -> Result<Vec<Self>> {
        let mut columns: Vec<Self> = Vec::new();
        for entry in entries {
            let name = entry.trim_suffix(":text");
            if let Some(reason) = Self::find_name_error(name) {
                return Err(
                    Error::validation_error(format!("partition_by {name:?} {reason}"))
                        .with_hint("give the column another name in the query: SELECT … AS dt"),
                );
            }
            if columns.iter().any(|column| column.name == name) {
                return Err(Error::validation_error(format!(
                    "partition_by names {name:?} twice"
                )));
            }
            columns.push(Self {
                name: name.to_owned(),
                allows_text: name != entry,
            });
        }
        Ok(columns)
    }

    /// Why `name` cannot be the name of a partition column, as the predicate of a sentence.
    pub fn find_name_error(name: &str) -> Option<&'static str> {
        let is_identifier = name.starts_with(|first: char| !first.is_ascii_digit())
            && name
                .chars()
                .all(|character| character.is_ascii_alphanumeric() || character == '_');
        if !is_identifier {
            return Some("must be ASCII letters, digits and _, with no digit first");
        }
        matches!(name, "path" | "rows").then_some("is reserved for a key of the result line")
    }
}

fn file_like_dest_error() -> Error {
    Error::validation_error("dest is a directory, but its name is that of a file")
        .with_hint("set dest_file to write that one file, or end dest with a /")
        .with_setting("dest")
}

fn validate_length(name: &str, max_bytes: usize) -> Result<()> {
    if name.len() <= max_bytes {
        return Ok(());
    }
    Err(Error::validation_error(format!(
        "{name:?} takes {} bytes, and the limit is {max_bytes}",
        name.len()
    ))
    .with_hint("shorten dest_prefix, filename or the partition_by values"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_location(text: &str) -> Location {
        Location::parse("dest", text).unwrap()
    }

    fn build_layout(path: OutputPath, partition_by: &[&str]) -> Result<FileLayout> {
        let entries: Vec<_> = partition_by.iter().map(ToString::to_string).collect();
        let options = FileLayoutOptions {
            path,
            partition_by: PartitionColumn::parse_list(&entries)?,
            filename: None,
            output: OutputOptions::default(),
            is_append: false,
            allow_shrink: false,
            evolve_schema: false,
            omits_partition_columns: false,
        };
        FileLayout::new(options, &mut Vec::new())
    }

    #[test]
    fn location_rejects_values_that_could_redirect_a_key() {
        let layout = build_layout(
            OutputPath::Directory(parse_location("s3://lake/a/")),
            &["region:text"],
        )
        .unwrap();
        let location = layout.build_location(&["eu west".to_owned()]).unwrap();
        assert_eq!(location.key, "a/region=eu west/data.json");
        for value in ["", "..", "a/b", "a?b", "a\nb", &"x".repeat(MAX_KEY_BYTES)] {
            assert!(
                layout.build_location(&[value.to_owned()]).is_err(),
                "{value}"
            );
        }
    }

    #[test]
    fn only_single_file_may_be_at_bucket_root() {
        assert!(build_layout(OutputPath::Directory(parse_location("s3://lake/")), &[]).is_err());
        let mut layout =
            build_layout(OutputPath::File(parse_location("s3://lake/a.csv.gz")), &[]).unwrap();
        layout.tag_filename("x");
        assert_eq!(layout.to_string(), "s3://lake/a.x.csv.gz");
    }

    #[test]
    fn file_types_are_validated_apart_from_construction() {
        let root = tempfile::tempdir().unwrap();
        std::fs::write(root.path().join("file"), "").unwrap();
        std::fs::create_dir(root.path().join("existing.csv")).unwrap();
        let locate =
            |name: &str| Location::from_local_path(root.path().join(name).to_str().unwrap());
        for (path, is_valid) in [
            (OutputPath::Directory(locate("new/out")), true),
            (OutputPath::Directory(locate("existing.csv")), true),
            (OutputPath::Directory(locate("new.csv/")), true),
            (OutputPath::Directory(locate("new.csv")), false),
            (OutputPath::Directory(locate("file/out")), false),
            (OutputPath::File(locate("existing.csv")), false),
            (OutputPath::File(locate("file/a.csv")), false),
        ] {
            let layout = build_layout(path.clone(), &[]).unwrap();
            assert_eq!(layout.validate_local_paths().is_ok(), is_valid, "{path:?}");
        }
    }
}
