//! Visits the outer elements of a document that holds all its sheets, and skips their cells.

use std::io::Read;

use memchr::memchr_iter;

use super::xml_scanner::{ScanStop, TagKind, XmlCursor, XmlTag, scan_document};
use crate::error::Result;
use crate::limits::Limit;

/// Whether the children of an element are visited.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Traversal {
    Enter,
    Skip,
}

pub(super) struct OutlineElement<'a> {
    pub tag: XmlTag<'a>,
    /// The offset in the document from which `tag` is the next tag.
    pub offset: u64,
    /// The number of the element's ancestors.
    pub depth: usize,
    /// The position after `tag`.
    content: XmlCursor<'a>,
}

/// An element whose end tag is being searched for.
struct SkippedElement {
    qualified_name: Vec<u8>,
    /// How many elements of that name are open.
    open_count: usize,
}

/// Calls `on_element` with each start tag, up to the end of the root element.
///
/// A call is repeated if [`OutlineElement::read_text`] needs more input.
pub(super) fn visit_outline(
    xml: impl Read,
    cell_bytes_limit: Limit,
    mut on_element: impl FnMut(&OutlineElement<'_>) -> Result<Traversal, ScanStop>,
) -> Result<()> {
    let mut depth = 0_usize;
    let mut skipped: Option<SkippedElement> = None;
    scan_document(xml, cell_bytes_limit, |cursor| {
        if let Some(element) = &mut skipped {
            element.advance_cursor(cursor)?;
            skipped.take_if(|element| element.open_count == 0);
            return Ok(());
        }
        let offset = cursor.get_offset();
        let tag = cursor.read_tag()?;
        if tag.kind == TagKind::End {
            depth = depth.saturating_sub(1);
        } else {
            let element = OutlineElement {
                tag,
                offset,
                depth,
                content: cursor.clone(),
            };
            match (on_element(&element)?, element.tag.kind) {
                (Traversal::Enter, TagKind::Start) => depth += 1,
                (Traversal::Skip, TagKind::Start) => {
                    skipped = Some(SkippedElement {
                        qualified_name: element.tag.qualified_name.to_vec(),
                        open_count: 1,
                    });
                }
                _ => {}
            }
        }
        if depth == 0 {
            return Err(ScanStop::Finished);
        }
        Ok(())
    })
}

impl OutlineElement<'_> {
    /// Returns the text before the element's first child.
    pub fn read_text(&self) -> Result<String, ScanStop> {
        let mut text = String::new();
        self.content.clone().read_text(&self.tag, &mut text)?;
        Ok(text)
    }
}

impl SkippedElement {
    /// Moves to the next tag that may have this element's name, or reads it if the cursor is there.
    /// No other tag is parsed, which is safe because an attribute cannot contain `<`.
    fn advance_cursor(&mut self, cursor: &mut XmlCursor<'_>) -> Result<(), ScanStop> {
        let window = cursor.rest;
        let distance = memchr_iter(b'<', window)
            .find(|offset| self.may_have_name(&window[offset + 1..]))
            .unwrap_or(window.len());
        if distance > 0 {
            cursor.rest = &window[distance..];
            return Ok(());
        }
        let tag = cursor.read_tag()?;
        match tag.kind {
            _ if tag.qualified_name != self.qualified_name => {}
            TagKind::Start => self.open_count += 1,
            TagKind::End => self.open_count -= 1,
            TagKind::Empty => {}
        }
        Ok(())
    }

    /// `markup` follows a `<`. Also true for a comment or the like, which may contain false tags.
    #[inline]
    fn may_have_name(&self, markup: &[u8]) -> bool {
        let name_start = usize::from(markup.first() == Some(&b'/'));
        let name_end = name_start + self.qualified_name.len();
        match markup.get(name_end) {
            None => true,
            Some(_) if matches!(markup[0], b'!' | b'?') => true,
            Some(b'>' | b'/' | 0..=b' ') => {
                markup.get(name_start) == self.qualified_name.first()
                    && markup[name_start..name_end] == self.qualified_name
            }
            Some(_) => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::limits::Limits;

    fn list_offsets(xml: &str) -> Result<Vec<usize>> {
        let mut offsets = Vec::new();
        visit_outline(xml.as_bytes(), Limits::default().cell_bytes, |element| {
            offsets.push(element.offset as usize);
            Ok(match element.depth {
                0 => Traversal::Enter,
                _ => Traversal::Skip,
            })
        })?;
        Ok(offsets)
    }

    #[test]
    fn skipped_element_ends_at_its_own_end_tag() {
        let children = "<t-row><t a='1'><t/></t ><!-- </t> --><![CDATA[</t>]]></t-row>";
        let xml = format!("<root><t>{}</t><last/></root>", children.repeat(9000));
        assert_eq!(
            list_offsets(&xml).unwrap(),
            [0, 6, xml.find("<last").unwrap()]
        );
    }

    #[test]
    fn document_with_no_end_tag_is_an_error() {
        for xml in ["<root><t><a/>", "<root><t></t>", "<root><t></t"] {
            assert!(list_offsets(xml).is_err(), "{xml}");
        }
    }
}
