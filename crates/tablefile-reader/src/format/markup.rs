//! Tells the kinds of markup apart by their first bytes, and decodes them as they declare.

use std::io::Read;

use encoding_rs::{Encoding, UTF_8};

use super::text::ensure_utf8;
use super::traits::ReadContext;
use crate::error::{ReadErrorKind, Result};
use crate::input_file::InputFile;

/// The elements that a page, or a fragment of one, may start with.
const HTML_ELEMENTS: &str = "a b body br center div font form frameset h1 h2 h3 h4 h5 h6 head header hr html img \
    link main meta p pre script section span strong style table tbody thead title tr";

const SCAN_CHUNK_BYTES: u64 = 1 << 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum MarkupKind {
    Html,
    /// A page and its resources as the parts of one MIME message.
    Mhtml,
    SpreadsheetMl,
    OtherXml,
}

impl MarkupKind {
    /// The words that complete "the file is …" in a message.
    pub fn description(self) -> &'static str {
        match self {
            Self::Html => "an HTML page",
            Self::Mhtml => "an MHTML page",
            Self::SpreadsheetMl => "a SpreadsheetML workbook",
            Self::OtherXml => "an XML document",
        }
    }
}

/// Returns the kind of markup that a file with the first bytes `head` is, if any.
pub(super) fn detect_markup(head: &[u8]) -> Option<MarkupKind> {
    // A binary file is no markup, and decoding it is slow, since most of its bytes are invalid.
    if head.iter().take(16).any(|byte| *byte == 0) && Encoding::for_bom(head).is_none() {
        return None;
    }
    // `decode` follows a byte order mark, so it also reads UTF-16.
    let (text, ..) = UTF_8.decode(head);
    let text = text.trim_start().to_ascii_lowercase();
    if !text.starts_with('<') {
        if is_mhtml(&text) {
            return Some(MarkupKind::Mhtml);
        }
        return is_title_before_table(&text).then_some(MarkupKind::Html);
    }
    if text.starts_with("<!doctype html") {
        return Some(MarkupKind::Html);
    }
    let element = skip_prolog(&text);
    let name = get_element_name(element);
    let local_name = name.rsplit(':').next().unwrap_or(name);
    if local_name == "workbook"
        && (text.contains(":office:spreadsheet") || text.contains("worksheet"))
    {
        return Some(MarkupKind::SpreadsheetMl);
    }
    // A CSV header may be `<DATE>,<OPEN>`.
    let has_xml_syntax = ["<?", "<!"].iter().any(|start| text.starts_with(start))
        || ["</", "/>", "=\""]
            .iter()
            .any(|syntax| text.contains(syntax));
    let is_html_element = HTML_ELEMENTS.split(' ').any(|known| known == name);
    let is_html = name == "html"
        || (is_html_element && (has_xml_syntax || text.contains("<tr")))
        || (name.is_empty() && text.starts_with("<!--"));
    if is_html {
        return Some(MarkupKind::Html);
    }
    has_xml_syntax.then_some(MarkupKind::OtherXml)
}

/// Whether `text` starts with the headers of a MIME message whose content is a page.
fn is_mhtml(text: &str) -> bool {
    let is_header_name = |name: &str| {
        name.bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    };
    if !text
        .split_once(':')
        .is_some_and(|(name, _)| is_header_name(name))
    {
        return false;
    }
    let headers: String = text.lines().take_while(|line| !line.is_empty()).collect();
    headers
        .split_once("content-type:")
        .is_some_and(|(_, value)| {
            let value = value.trim_start();
            value.starts_with("multipart/related") || value.starts_with("text/html")
        })
}

/// Whether `text` is a line with no delimiter or quote, as in `Sales<br>`, and then a table.
fn is_title_before_table(text: &str) -> bool {
    text.split_once('<').is_some_and(|(title, markup)| {
        !title
            .trim_end()
            .contains(|character: char| character.is_control() || ",;|\"{[".contains(character))
            && (markup.starts_with("table") || markup.contains("<table"))
            && markup.contains("<tr")
    })
}

/// Skips the declarations, processing instructions and comments before the first element.
fn skip_prolog(mut text: &str) -> &str {
    while text.starts_with("<?") || text.starts_with("<!") {
        let end = if text.starts_with("<!--") { "-->" } else { ">" };
        text = text.split_once(end).unwrap_or_default().1.trim_start();
    }
    text
}

fn get_element_name(element: &str) -> &str {
    let tag = element.strip_prefix('<').unwrap_or_default();
    tag.split(|character: char| character.is_whitespace() || "/>".contains(character))
        .next()
        .unwrap_or_default()
}

/// Returns the label in the XML declaration at the start of `head`.
pub(super) fn find_xml_encoding(head: &[u8]) -> Option<String> {
    let text = String::from_utf8_lossy(head);
    let (declaration, _) = text.trim_start().strip_prefix("<?xml")?.split_once('>')?;
    let (_, value) = declaration.split_once("encoding")?;
    value.split(['"', '\'']).nth(1).map(str::to_owned)
}

/// Returns `file` as valid UTF-8. Its encoding is that of its byte order mark, of the option
/// `encoding`, or of `declared_label`, in this order.
pub(super) fn decode_markup(
    file: &InputFile,
    declared_label: Option<&str>,
    context: ReadContext<'_>,
) -> Result<InputFile> {
    let has_bom = Encoding::for_bom(&file.read_head()?).is_some();
    let encoding = match (context.options.text.encoding, declared_label) {
        (Some(configured), _) => configured,
        (None, Some(label)) if !has_bom => {
            let Some(declared) = Encoding::for_label_no_replacement(label.as_bytes()) else {
                let message = format!("the file declares the unknown encoding {label:?}");
                return Err(file
                    .create_error(ReadErrorKind::CorruptInput, message)
                    .with_hint("set read_options.encoding to the file's, such as \"utf-8\""));
            };
            if declared.is_single_byte() && is_multibyte_utf8(file)? {
                let message =
                    format!("the file declares the encoding {label:?}, but its bytes are UTF-8");
                return Err(file
                    .create_error(ReadErrorKind::CorruptInput, message)
                    .with_hint(format!("set read_options.encoding to \"utf-8\", or to {label:?} if the declaration is right")));
            }
            // A declaration that was readable as ASCII is not in UTF-16, whatever it says.
            declared.output_encoding()
        }
        (None, _) => UTF_8,
    };
    ensure_utf8(file, encoding, context.temp_dir)
}

/// Whether `file` is valid UTF-8 and not ASCII, which text in a single-byte encoding almost never is.
fn is_multibyte_utf8(file: &InputFile) -> Result<bool> {
    let mut handle = file.open_handle()?;
    let mut bytes = Vec::new();
    let mut is_ascii = true;
    loop {
        let length = (&mut handle)
            .take(SCAN_CHUNK_BYTES)
            .read_to_end(&mut bytes)
            .map_err(|source| file.io_error(&source))?;
        if length == 0 {
            return Ok(!is_ascii && bytes.is_empty());
        }
        is_ascii &= bytes.is_ascii();
        match str::from_utf8(&bytes) {
            Ok(_) => bytes.clear(),
            // The chunk ends inside a character.
            Err(error) if error.error_len().is_none() => drop(bytes.drain(..error.valid_up_to())),
            Err(_) => return Ok(false),
        }
    }
}

#[cfg(test)]
mod tests {
    use MarkupKind::{Html, Mhtml, OtherXml, SpreadsheetMl};

    use super::*;

    #[test]
    fn markup_is_identified_by_its_first_element() {
        for (head, expected) in [
            ("\n\n <TABLE border=1><TR>", Some(Html)),
            ("<?xml version='1.0'?><!DOCTYPE html><html>", Some(Html)),
            ("<!-- a > b --><meta charset=utf-8>", Some(Html)),
            ("<h1>Bad gateway</h1>", Some(Html)),
            ("Sales<br><table><tr>", Some(Html)),
            (
                "From: <Saved>\r\nContent-Type: multipart/related;\r\n",
                Some(Mhtml),
            ),
            (
                "\u{FEFF}<?xml?><?mso?><ss:Workbook><ss:Worksheet>",
                Some(SpreadsheetMl),
            ),
            ("<NewDataSet><Table><id>1</id>", Some(OtherXml)),
            ("<?xml version='1.0'?><metadata>", Some(OtherXml)),
            ("<TICKER>,<DATE>\nA,20260701\n", None),
            ("<B>,<P>\n1,2\n", None),
            ("body\n\"<table><tr><td>1</table>\"\n", None),
            ("1,<table><tr><td>1</td></tr></table>\n", None),
        ] {
            assert_eq!(detect_markup(head.as_bytes()), expected, "{head}");
        }
    }
}
