//! MHTML: a page, and the files that it refers to, as the parts of one MIME message.

use std::collections::HashMap;
use std::io::Write;

use mail_parser::{MessageParser, MessagePart};

use super::css::Stylesheet;
use super::head::Page;
use crate::error::{ReadError, ReadErrorKind, Result};
use crate::format::traits::{ReadContext, SheetInfo};
use crate::input_file::{InputFile, create_temp_file};

pub(super) struct WebArchive {
    pub root: Page,
    /// The sheets, if `root` is the frameset of a workbook.
    pub sheets: Vec<(SheetInfo, Page)>,
    pub stylesheet: Stylesheet,
}

pub(super) fn read_archive(file: &InputFile, context: ReadContext<'_>) -> Result<WebArchive> {
    let size_limit = context.options.limits.row_bytes;
    size_limit.check_count(file.read_size()?, "bytes in one MHTML file")?;
    let bytes = std::fs::read(&file.path).map_err(|source| file.io_error(&source))?;
    let message = MessageParser::default()
        .parse(&bytes)
        .ok_or_else(|| corrupt_archive_error("it has no MIME headers"))?;
    if message.parts().any(|part| part.has_problems()) {
        return Err(corrupt_archive_error("a MIME part is incomplete"));
    }
    let list_parts = |subtype| {
        let parts = message.parts();
        parts.filter(move |part| part.is_content_type("text", subtype))
    };
    let mut stylesheet = Stylesheet::default();
    for part in list_parts("css") {
        stylesheet.add_rules(&String::from_utf8_lossy(&part.decoded()));
    }

    let mut html_parts = list_parts("html");
    let root_part = html_parts
        .next()
        .ok_or_else(|| corrupt_archive_error("it has no HTML part"))?;
    let root = extract_page(file, root_part, context)?;
    let mut parts_by_name: HashMap<_, _> = html_parts
        .filter_map(|part| Some((get_file_name(part.content_location()?), part)))
        .collect();
    let mut sheets = Vec::new();
    for sheet in &root.head.sheets {
        let Some(path) = &sheet.path else {
            continue;
        };
        let part = parts_by_name.remove(get_file_name(path)).ok_or_else(|| {
            corrupt_archive_error(&format!("the sheet {:?} is missing", sheet.name))
        })?;
        let page = extract_page(file, part, context)?;
        let info = SheetInfo {
            name: sheet.name.clone(),
            hidden: page.head.is_hidden,
            has_cells: true,
        };
        sheets.push((info, page));
    }
    Ok(WebArchive {
        root,
        sheets,
        stylesheet,
    })
}

fn extract_page(file: &InputFile, part: MessagePart<'_>, context: ReadContext<'_>) -> Result<Page> {
    let (html, problems) = part.decoded_checked();
    if !problems.is_empty() {
        return Err(corrupt_archive_error(
            "a page's transfer encoding is invalid",
        ));
    }
    let (mut output, path) = create_temp_file(context.temp_dir)?;
    output
        .write_all(&html)
        .map_err(|source| ReadError::from_io("write", &path, source))?;
    let label = part
        .content_type()
        .and_then(|content_type| content_type.attribute("charset"));
    Page::from_file(&file.with_path(path), label, context)
}

fn get_file_name(url: &str) -> &str {
    url.rsplit(['/', ':']).next().unwrap_or(url)
}

fn corrupt_archive_error(reason: &str) -> ReadError {
    let message = format!("the MHTML file is damaged or cut off: {reason}");
    ReadError::new(ReadErrorKind::CorruptInput, message).with_hint("get the file again")
}
