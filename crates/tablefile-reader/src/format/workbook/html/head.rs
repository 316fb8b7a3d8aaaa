//! What a page declares before its first table: its encoding, and the workbook that Excel saved it from.

use std::io::Read;

use html5gum::{DefaultEmitter, IoReader, StartTag, Token, Tokenizer};

use crate::error::Result;
use crate::format::markup::{decode_markup, find_xml_encoding};
use crate::format::traits::ReadContext;
use crate::format::workbook::serial_date::DateEpoch;
use crate::input_file::InputFile;

/// Excel writes all of a workbook's styles before its list of sheets.
const MAX_HEAD_BYTES: u64 = 1 << 22;
const MAX_TITLE_CHARS: usize = 100;

pub(super) struct Page {
    /// The page as UTF-8.
    pub file: InputFile,
    pub head: PageHead,
}

#[derive(Default)]
pub(super) struct PageHead {
    encoding_label: Option<String>,
    pub title: String,
    /// Whether the page was written by or for Excel, so that every table in it holds data.
    pub is_from_excel: bool,
    pub sheets: Vec<DeclaredSheet>,
    /// Whether the page is a hidden sheet of a workbook.
    pub is_hidden: bool,
    pub epoch: DateEpoch,
}

pub(super) struct DeclaredSheet {
    pub name: String,
    /// The relative URL of the sheet's page, if that is another one.
    pub path: Option<String>,
}

impl Page {
    /// `mime_label` is the charset of the page's MIME part, which overrides its own declaration.
    pub fn from_file(
        file: &InputFile,
        mime_label: Option<&str>,
        context: ReadContext<'_>,
    ) -> Result<Self> {
        let label = match mime_label {
            Some(label) => Some(label.to_owned()),
            None => PageHead::from_file(file)?.encoding_label,
        };
        let xml_label = find_xml_encoding(&file.read_head()?);
        let file = decode_markup(file, label.or(xml_label).as_deref(), context)?;
        let head = PageHead::from_file(&file)?;
        Ok(Self { file, head })
    }
}

impl PageHead {
    fn from_file(file: &InputFile) -> Result<Self> {
        let mut emitter = DefaultEmitter::default();
        emitter.naively_switch_states(true);
        let html = IoReader::new(file.open_handle()?.take(MAX_HEAD_BYTES));
        let mut head = Self::default();
        let mut is_in_title = false;
        for token in Tokenizer::new_with_emitter(html, emitter) {
            let token: Token = token.map_err(|source| file.io_error(&source))?;
            match token {
                Token::StartTag(tag) if tag.name.as_slice() == b"td" => break,
                Token::StartTag(tag) => {
                    is_in_title = tag.name.as_slice() == b"title";
                    head.parse_attributes(&tag);
                }
                Token::EndTag(_) => is_in_title = false,
                Token::String(text) if is_in_title => {
                    let title = String::from_utf8_lossy(&text);
                    head.title = title.trim().chars().take(MAX_TITLE_CHARS).collect();
                }
                Token::Comment(text) => head.parse_excel_xml(&String::from_utf8_lossy(&text)),
                _ => {}
            }
        }
        Ok(head)
    }

    fn parse_attributes(&mut self, tag: &StartTag<()>) {
        for (name, value) in &tag.attributes {
            let value = String::from_utf8_lossy(value).to_ascii_lowercase();
            let label = match (tag.name.as_slice(), name.as_slice()) {
                (b"meta", b"charset") => Some(value.as_str()),
                (b"meta", b"content") => value.split_once("charset=").map(|(_, label)| label),
                _ => None,
            };
            let label = label.map(|label| label.trim_matches([' ', ';', '"', '\'', '/']));
            if let Some(label) = label.filter(|label| !label.is_empty()) {
                self.encoding_label.get_or_insert_with(|| label.to_owned());
            }
            self.is_from_excel |= value == "urn:schemas-microsoft-com:office:excel";
        }
    }

    /// Parses the XML that Excel puts in a conditional comment.
    fn parse_excel_xml(&mut self, comment: &str) {
        self.is_hidden |=
            find_between(comment, "<x:Visible>", "<").is_some_and(|value| value.contains("Hidden"));
        if comment.contains("<x:Date1904") {
            self.epoch = DateEpoch::Year1904;
        }
        for sheet in comment.split("<x:ExcelWorksheet>").skip(1) {
            let Some(name) = find_between(sheet, "<x:Name>", "</x:Name>") else {
                continue;
            };
            let source = find_between(sheet, "<x:WorksheetSource", ">");
            self.sheets.push(DeclaredSheet {
                name: quick_xml::escape::unescape(name)
                    .unwrap_or(name.into())
                    .into(),
                path: source.and_then(|source| Some(find_between(source, "\"", "\"")?.to_owned())),
            });
        }
    }
}

fn find_between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    let (_, rest) = text.split_once(start)?;
    Some(rest.split_once(end)?.0)
}
