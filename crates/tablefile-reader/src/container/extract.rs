//! Extracts input files from containers, at any depth and within the limits.
//!
//! An extracted file gets a generated path, never the member's own, so that no member name can
//! direct a write outside the temporary directory.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::path::Path;

use super::error::{corrupt_container_error, duplicate_names_error};
use super::mail::is_message_name;
use super::registry::{find_container, is_archive_name};
use super::traits::{Archive, ContainerContent, Member};
use crate::error::{ReadError, ReadErrorKind, Result};
use crate::input_file::{InputFile, create_temp_file};
use crate::limits::Limits;
use crate::python_regex::PythonRegex;

const COPY_BUFFER_BYTES: usize = 1 << 18;

/// The files that one input holds.
#[derive(Debug, Clone)]
pub struct ExtractedInput {
    /// The input itself, or the members that the pattern selects. Empty if it selects none, or if the input
    /// is a mail message with no report.
    pub files: Vec<InputFile>,
    /// Whether `files` is the entire content of the input.
    pub is_complete: bool,
}

/// Decompresses `file` or extracts its members into `temp_dir`, and selects the files whose name
/// matches `pattern`. A file that is not a container is returned as it is, if it matches.
///
/// # Errors
///
/// Fails if a container is corrupt or empty, if it is encrypted and [`InputFile::password`] does not
/// open it, or if its content exceeds `limits`.
pub fn extract_input(
    file: InputFile,
    pattern: Option<&PythonRegex>,
    limits: &Limits,
    temp_dir: &Path,
) -> Result<ExtractedInput> {
    let mut extractor = Extractor {
        temp_dir,
        limits,
        compressed_bytes: file.read_size()?,
        inflated_bytes: 0,
        member_count: 0,
        output: ExtractedInput {
            files: Vec::new(),
            is_complete: true,
        },
    };
    extractor.extract_file(file, pattern, 0)?;
    Ok(extractor.output)
}

/// Whether one path segment names a hidden file, an Office lock file or a job's marker file.
pub fn is_ignored_file_name(name: &str) -> bool {
    name.starts_with("~$") || name.starts_with('.') || name == "_SUCCESS"
}

/// The state of one input's extraction. The limits apply to its totals over all nesting levels.
struct Extractor<'a> {
    temp_dir: &'a Path,
    limits: &'a Limits,
    /// The size of the outermost file.
    compressed_bytes: u64,
    inflated_bytes: u64,
    member_count: u64,
    output: ExtractedInput,
}

impl Extractor<'_> {
    fn extract_file(
        &mut self,
        file: InputFile,
        pattern: Option<&PythonRegex>,
        depth: u64,
    ) -> Result<()> {
        self.limits
            .archive_depth
            .check_count(depth, "archives inside each other")
            .map_err(|error| error.with_location(file.location()))?;
        let Some(container) = find_container(&file.read_head()?) else {
            if is_message_name(&file.name) {
                return Err(corrupt_container_error(
                    &file,
                    "mail message",
                    "the first line is not a header field",
                ));
            }
            return self.add_if_selected(file, pattern);
        };
        let content = container.open_content(&file)?;
        let mut opened = file.clone();
        opened.containers.push(container.name());
        match content {
            ContainerContent::NotContainer => self.add_if_selected(file, pattern),
            ContainerContent::Stream(content) => {
                let decoded = self.copy_to_temp_file(&opened, content)?;
                remove_intermediate_file(&file, depth)?;
                self.extract_file(decoded, pattern, depth + 1)
            }
            ContainerContent::Archive(mut archive) => {
                let members = archive.list_members();
                self.member_count += members.len() as u64;
                self.limits
                    .archive_members
                    .check_count(self.member_count, "members")
                    .map_err(|error| error.with_location(file.location()))?;
                if let Some(size_bytes) = archive.get_document_size() {
                    self.add_inflated_bytes(&file, size_bytes)?;
                    return self.add_if_selected(file, pattern);
                }
                let mail_headers = archive.get_mail_headers();
                let is_message = mail_headers.is_some();
                opened.mail_headers = mail_headers.or(opened.mail_headers);
                let (members, pattern) =
                    self.select_members(&file, members, pattern, is_message)?;
                let extracted = self.copy_members(&opened, archive.as_mut(), &members)?;
                drop(archive);
                remove_intermediate_file(&file, depth)?;
                for member in extracted {
                    self.extract_file(member, pattern, depth + 1)?;
                }
                Ok(())
            }
        }
    }

    /// Returns the members to extract, and the pattern that applies to them.
    fn select_members<'p>(
        &mut self,
        file: &InputFile,
        members: Vec<Member>,
        pattern: Option<&'p PythonRegex>,
        is_message: bool,
    ) -> Result<(Vec<Member>, Option<&'p PythonRegex>)> {
        let members = self.list_data_members(file, members)?;
        // The name of a message says nothing about its attachments, and many messages have none.
        let is_archive_selected = !is_message && is_selected(&file.name, pattern)?;
        if members.is_empty() && is_archive_selected {
            return Err(file.create_error(
                ReadErrorKind::UnsupportedFormat,
                "the archive contains no files",
            ));
        }
        if members.is_empty() && is_message {
            tracing::info!("{}: the mail message has no report attached", file.name);
            self.output.is_complete = false;
        }
        let selections = members
            .iter()
            .map(|member| is_selected(&member.name, pattern))
            .collect::<Result<Vec<_>>>()?;
        // A pattern that matches the archive and none of its members selects all of them.
        if is_archive_selected && !selections.contains(&true) {
            return Ok((members, None));
        }
        let mut selected = Vec::new();
        for (member, is_member_selected) in members.into_iter().zip(selections) {
            // The pattern may still match a member of a nested archive.
            if is_member_selected || is_archive_name(&member.name) {
                selected.push(member);
            } else {
                tracing::info!(
                    "{}/{}: left out by filename_pattern",
                    file.name,
                    member.name
                );
                self.output.is_complete = false;
            }
        }
        Ok((selected, pattern))
    }

    /// Returns the members that may hold data, sorted by name.
    fn list_data_members(
        &mut self,
        file: &InputFile,
        mut members: Vec<Member>,
    ) -> Result<Vec<Member>> {
        members.sort_by(|left, right| left.name.cmp(&right.name));
        if let Some([member, _]) = members
            .array_windows()
            .find(|[left, right]| left.name == right.name)
        {
            return Err(duplicate_names_error(&file.to_member(&member.name)));
        }
        members.retain(|member| !member.name.starts_with("__MACOSX/"));
        let listed_count = members.len();
        members.retain(|member| {
            if let Some(exclusion) = member.exclusion {
                tracing::info!(
                    "{}/{}: left out, because it is {exclusion}",
                    file.name,
                    member.name
                );
            }
            member.exclusion.is_none() && !member.name.split('/').any(is_ignored_segment)
        });
        self.output.is_complete &= members.len() == listed_count;
        Ok(members)
    }

    /// Returns a temporary file for each of `members`, in their order.
    fn copy_members(
        &mut self,
        file: &InputFile,
        archive: &mut dyn Archive,
        members: &[Member],
    ) -> Result<Vec<InputFile>> {
        let mut copies: BTreeMap<_, _> = members
            .iter()
            .map(|member| (member.index, file.to_member(&member.name)))
            .collect();
        let indexes: Vec<_> = copies.keys().copied().collect();
        self.add_inflated_bytes(file, archive.count_discarded_bytes(&indexes))?;
        archive.read_members(&indexes, &mut |index, content| {
            let copy = self.copy_to_temp_file(&copies[&index], content)?;
            copies.insert(index, copy);
            Ok(())
        })?;
        if let Some(missing) = copies.values().find(|copy| copy.path == file.path) {
            let message = "the archive lists the member, but has no data for it";
            return Err(missing.create_error(ReadErrorKind::CorruptInput, message));
        }
        Ok(members
            .iter()
            .map(|member| copies[&member.index].clone())
            .collect())
    }

    fn add_if_selected(&mut self, file: InputFile, pattern: Option<&PythonRegex>) -> Result<()> {
        if is_selected(&file.name, pattern)? {
            self.output.files.push(file);
        } else {
            self.output.is_complete = false;
        }
        Ok(())
    }

    fn add_inflated_bytes(&mut self, file: &InputFile, byte_count: u64) -> Result<()> {
        self.inflated_bytes = self.inflated_bytes.saturating_add(byte_count);
        self.limits
            .check_inflation(self.compressed_bytes, self.inflated_bytes)
            .map_err(|error| error.with_location(file.location()))
    }

    /// Returns `file` with `content` as its bytes.
    fn copy_to_temp_file(&mut self, file: &InputFile, mut content: impl Read) -> Result<InputFile> {
        let (mut temp_file, path) = create_temp_file(self.temp_dir)?;
        let mut buffer = vec![0; COPY_BUFFER_BYTES];
        loop {
            let length = content.read(&mut buffer).map_err(|source| {
                let message = format!("the compressed data is damaged or cut off: {source}");
                file.create_error(ReadErrorKind::CorruptInput, message)
            })?;
            if length == 0 {
                return Ok(file.with_path(path));
            }
            self.add_inflated_bytes(file, length as u64)?;
            temp_file
                .write_all(&buffer[..length])
                .map_err(|source| ReadError::from_io("write", &path, source))?;
        }
    }
}

/// Deletes a container that was extracted from another, such as the tar of a `.tar.gz`.
fn remove_intermediate_file(file: &InputFile, depth: u64) -> Result<()> {
    if depth == 0 {
        return Ok(());
    }
    std::fs::remove_file(&file.path)
        .map_err(|source| ReadError::from_io("delete", &file.path, source))
}

fn is_ignored_segment(segment: &str) -> bool {
    segment != "." && segment != ".." && (is_ignored_file_name(segment) || segment == "__MACOSX")
}

/// Whether `pattern` matches the last segment of `path`. No pattern selects every path.
fn is_selected(path: &str, pattern: Option<&PythonRegex>) -> Result<bool> {
    let Some(pattern) = pattern else {
        return Ok(true);
    };
    let name = path.rsplit_once('/').map_or(path, |(_, name)| name);
    pattern.is_match(name)
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use serde_json::json;
    use tempfile::TempDir;

    use super::*;
    use crate::input_file::write_test_file;

    fn build_zip(members: &[(&str, &[u8])]) -> Vec<u8> {
        let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
        for (name, content) in members {
            writer
                .start_file(*name, zip::write::SimpleFileOptions::default())
                .unwrap();
            writer.write_all(content).unwrap();
        }
        writer.finish().unwrap().into_inner()
    }

    fn compress_gzip(content: &[u8]) -> Vec<u8> {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(content).unwrap();
        encoder.finish().unwrap()
    }

    /// Returns `name=content` for each extracted file, and `is_complete`.
    fn extract_bytes(
        name: &str,
        bytes: &[u8],
        pattern: Option<&str>,
        limits: Limits,
    ) -> Result<(Vec<String>, bool)> {
        let temp_dir = TempDir::new().unwrap();
        let file = write_test_file(temp_dir.path(), name, bytes);
        let pattern = pattern.map(|source| {
            PythonRegex::new("filename_pattern", source, limits.backtracking).unwrap()
        });
        let extracted = extract_input(file, pattern.as_ref(), &limits, temp_dir.path())?;
        let mut entries = Vec::new();
        for file in &extracted.files {
            assert_eq!(file.path.parent(), Some(temp_dir.path()));
            let content = String::from_utf8_lossy_owned(std::fs::read(&file.path).unwrap());
            entries.push(format!("{}={content}", file.name));
        }
        Ok((entries, extracted.is_complete))
    }

    #[test]
    fn extraction_opens_nested_containers_in_name_order() {
        let compressed = zstd::encode_all(&b"2"[..], 1).unwrap();
        let archive = build_zip(&[
            ("b.csv.zst", &compressed),
            ("../a.csv", b"1"),
            ("__MACOSX/._a.csv", b""),
        ]);
        let (entries, is_complete) =
            extract_bytes("in", &compress_gzip(&archive), None, Limits::default()).unwrap();
        assert_eq!(entries, ["in/../a.csv=1", "in/b.csv.zst=2"]);
        assert!(is_complete);
    }

    #[test]
    fn extraction_is_incomplete_when_a_member_is_skipped() {
        let archive = build_zip(&[("a.csv", b"1"), ("b.txt", b"2")]);
        let result = extract_bytes("in.zip", &archive, Some("csv$"), Limits::default()).unwrap();
        assert_eq!(result, (vec!["in.zip/a.csv=1".to_owned()], false));

        let archive = build_zip(&[("a.csv", b"1"), (".hidden", b"2")]);
        let result = extract_bytes("in.zip", &archive, None, Limits::default()).unwrap();
        assert_eq!(result, (vec!["in.zip/a.csv=1".to_owned()], false));
    }

    #[test]
    fn pattern_selects_all_members_when_it_matches_only_the_archive() {
        let archive = build_zip(&[("a.csv", b"1"), ("b.csv", b"2")]);
        let (entries, is_complete) =
            extract_bytes("july.zip", &archive, Some("july"), Limits::default()).unwrap();
        assert_eq!(entries, ["july.zip/a.csv=1", "july.zip/b.csv=2"]);
        assert!(is_complete);
    }

    #[test]
    fn workbook_is_not_extracted() {
        let workbook = build_zip(&[
            ("xl/workbook.xml", b"<workbook/>"),
            ("xl/styles.xml", b"<styleSheet/>"),
        ]);
        let (entries, _) = extract_bytes("in.xlsx", &workbook, None, Limits::default()).unwrap();
        assert_eq!(entries.len(), 1);
        assert!(entries[0].starts_with("in.xlsx=PK"));
    }

    #[test]
    fn extraction_enforces_limits() {
        let archive = build_zip(&[("a.csv.gz", &compress_gzip(&[b'a'; 1000])), ("b.csv", b"2")]);
        for key in ["archive_depth", "archive_members", "inflated_bytes"] {
            let limits = Limits::from_json(&json!({key: 1})).unwrap();
            let error = extract_bytes("in.zip", &archive, None, limits).unwrap_err();
            assert_eq!(error.kind(), ReadErrorKind::LimitExceeded);
            assert!(error.hint().unwrap().contains(key), "{error}");
        }
    }

    #[test]
    fn extraction_rejects_truncated_gzip() {
        let compressed = compress_gzip(b"a,b\n1,2\n");
        let error = extract_bytes(
            "a.csv.gz",
            &compressed[..compressed.len() - 4],
            None,
            Limits::default(),
        )
        .unwrap_err();
        assert_eq!(error.kind(), ReadErrorKind::CorruptInput);
    }
}
