//! Finds and reads the small XML parts of a zip package.

use std::collections::HashMap;
use std::io::BufReader;
use std::str::FromStr;

use quick_xml::XmlVersion;
use quick_xml::events::{BytesStart, Event};

use super::inflate::open_part;
use crate::container::ZipReader;
use crate::error::Result;
use crate::format::workbook::backend::corrupt_workbook_error;

pub(in crate::format::workbook) struct Relationship {
    pub id: String,
    /// The last segment of the type's URI, such as `worksheet`.
    pub type_name: String,
    /// The normalized name of the target part.
    pub target: String,
}

/// Reads the parts of an archive by their normalized names, because writers disagree on letter
/// case and on the leading slash.
pub(in crate::format::workbook) struct PartReader {
    pub archive: ZipReader,
    indexes_by_name: HashMap<String, usize>,
}

/// An element whose end tag has not been read.
enum OpenElement {
    Named(String),
    /// `mc:AlternateContent`, whose branches are versions of the same content.
    Alternatives {
        has_branch: bool,
    },
    /// The first branch, which stands for its `mc:AlternateContent`.
    FirstBranch,
}

impl PartReader {
    pub fn new(archive: ZipReader, member_names: &[String]) -> Self {
        let indexes_by_name = member_names
            .iter()
            .zip(0..)
            .map(|(name, index)| (resolve_part_name("", name), index))
            .collect();
        Self {
            archive,
            indexes_by_name,
        }
    }

    pub fn find_index(&self, part_name: &str) -> Option<usize> {
        self.indexes_by_name.get(part_name).copied()
    }

    /// Calls `on_element` with the start tag of each element of a part, and the names of its nearest
    /// two ancestors below the root. A missing part has no elements.
    pub fn visit_elements(
        &mut self,
        part_name: &str,
        mut on_element: impl FnMut(&[&str], &BytesStart<'_>),
    ) -> Result<()> {
        let Some(index) = self.find_index(part_name) else {
            return Ok(());
        };
        let xml = BufReader::new(open_part(&mut self.archive, index)?);
        let mut reader = quick_xml::Reader::from_reader(xml);
        reader.config_mut().expand_empty_elements = true;
        let xml_error = |source| corrupt_workbook_error(format!("{part_name}: {source}"));
        let mut buffer = Vec::new();
        let mut open_elements = Vec::new();
        loop {
            buffer.clear();
            let element = match reader.read_event_into(&mut buffer).map_err(xml_error)? {
                Event::Start(element) => element,
                Event::End(_) => {
                    open_elements.pop();
                    continue;
                }
                Event::Eof if open_elements.is_empty() => return Ok(()),
                Event::Eof => {
                    return Err(corrupt_workbook_error(format!(
                        "{part_name} ends too early"
                    )));
                }
                _ => continue,
            };
            let name = element.local_name().into_inner();
            if let Some(OpenElement::Alternatives { has_branch }) = open_elements.last_mut() {
                if std::mem::replace(has_branch, true) {
                    reader
                        .read_to_end_into(element.name(), &mut Vec::new())
                        .map_err(xml_error)?;
                } else {
                    open_elements.push(OpenElement::FirstBranch);
                }
            } else if name == "AlternateContent" {
                open_elements.push(OpenElement::Alternatives { has_branch: false });
            } else {
                on_element(&list_ancestors(&open_elements), &element);
                open_elements.push(OpenElement::Named(name.to_owned()));
            }
        }
    }

    /// Returns the relationships of a part, or of the package if `part_name` is empty.
    pub fn read_relationships(&mut self, part_name: &str) -> Result<Vec<Relationship>> {
        let (directory, file_name) = split_part_name(part_name);
        let relationships_part = resolve_part_name(directory, &format!("_rels/{file_name}.rels"));
        let mut relationships = Vec::new();
        self.visit_elements(&relationships_part, |_, element| {
            if let Some(id) = read_attribute(element, "Id")
                && let Some(type_uri) = read_attribute(element, "Type")
                && let Some(target) = read_attribute(element, "Target")
            {
                let (_, type_name) = split_part_name(&type_uri);
                relationships.push(Relationship {
                    id,
                    type_name: type_name.to_owned(),
                    target: resolve_part_name(directory, &target),
                });
            }
        })?;
        Ok(relationships)
    }
}

/// Returns the names of the last two elements after the root, outermost first.
fn list_ancestors(open_elements: &[OpenElement]) -> Vec<&str> {
    // Bounds the search in a part that nests nothing but alternatives.
    const MAX_SEARCH_DEPTH: usize = 16;
    let mut names = Vec::new();
    for element in open_elements.iter().skip(1).rev().take(MAX_SEARCH_DEPTH) {
        if let OpenElement::Named(name) = element
            && names.len() < 2
        {
            names.insert(0, name.as_str());
        }
    }
    names
}

/// Whether an attribute's value is the boolean true.
pub(in crate::format::workbook) fn is_true(value: &str) -> bool {
    value == "1" || value.eq_ignore_ascii_case("true")
}

pub(in crate::format::workbook) fn parse_attribute<T: FromStr>(
    element: &BytesStart<'_>,
    local_name: &str,
) -> Option<T> {
    read_attribute(element, local_name)?.trim().parse().ok()
}

pub(in crate::format::workbook) fn read_attribute(
    element: &BytesStart<'_>,
    local_name: &str,
) -> Option<String> {
    let attribute = element
        .attributes()
        .flatten()
        .find(|attribute| attribute.key.local_name().into_inner() == local_name)?;
    attribute
        .normalized_value(XmlVersion::Implicit1_0)
        .ok()
        .map(Into::into)
}

pub(in crate::format::workbook) fn find_target<'a>(
    relationships: &'a [Relationship],
    type_name: &str,
) -> Option<&'a str> {
    let relationship = relationships
        .iter()
        .find(|relationship| relationship.type_name == type_name)?;
    Some(&relationship.target)
}

/// Returns the target of the relationship of `type_name`, or else that part's conventional name.
pub(in crate::format::workbook) fn resolve_related_part(
    workbook_part: &str,
    relationships: &[Relationship],
    type_name: &str,
) -> String {
    if let Some(target) = find_target(relationships, type_name) {
        return target.to_owned();
    }
    let (directory, _) = split_part_name(workbook_part);
    resolve_part_name(directory, &format!("{type_name}.xml"))
}

/// Splits `path` into its directory and its last segment.
fn split_part_name(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

/// Returns the normalized name of `target`, which is absolute or relative to `directory`.
fn resolve_part_name(directory: &str, target: &str) -> String {
    let target = percent_encoding::percent_decode_str(target)
        .decode_utf8_lossy()
        .replace('\\', "/");
    let base_directory = if target.starts_with('/') {
        ""
    } else {
        directory
    };
    let mut segments = Vec::new();
    for segment in base_directory.split('/').chain(target.split('/')) {
        match segment {
            "" | "." => {}
            ".." => {
                segments.pop();
            }
            name => segments.push(name),
        }
    }
    segments.join("/").to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn part_names_are_normalized() {
        assert_eq!(
            resolve_part_name("xl", "worksheets\\Sheet%201.xml"),
            "xl/worksheets/sheet 1.xml"
        );
        assert_eq!(resolve_part_name("xl", "/xl/./styles.xml"), "xl/styles.xml");
        assert_eq!(resolve_part_name("xl", "../../a.xml"), "a.xml");
    }
}
