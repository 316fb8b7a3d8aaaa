//! The backend for HTML and MHTML.
//!
//! A page is one sheet: its data tables one below the other, each under the text that precedes it.
//! `tokenizer` feeds `page_builder`, which collects the tables, and `grid` places their cells.

mod cell;
mod css;
mod grid;
mod head;
mod mhtml;
mod page_builder;
mod table;
mod table_role;
mod tag;
mod tokenizer;

use self::css::Stylesheet;
use self::grid::build_grid;
use self::head::Page;
use self::page_builder::PageBuilder;
use self::tokenizer::tokenize_page;
use super::backend::{ReadExtent, WorkbookReader};
use super::serial_date::DateEpoch;
use crate::cell::{GridBuilder, LocaleHint};
use crate::error::{ReadError, ReadErrorKind, Result};
use crate::format::traits::{ReadContext, SheetInfo};
use crate::input_file::InputFile;
use crate::limits::Limits;

pub(super) struct HtmlReader {
    sheets: Vec<SheetInfo>,
    /// One for each sheet.
    pages: Vec<Page>,
    /// The rules that the pages link to.
    stylesheet: Stylesheet,
    epoch: DateEpoch,
    limits: Limits,
}

impl HtmlReader {
    pub fn from_html(file: &InputFile, context: ReadContext<'_>) -> Result<Self> {
        let page = Page::from_file(file, None, context)?;
        if let Some(path) = page
            .head
            .sheets
            .iter()
            .find_map(|sheet| sheet.path.as_ref())
        {
            let message = format!(
                "the file is an HTML frameset with no cells: its sheets are in other files, such as {path:?}"
            );
            return Err(ReadError::new(ReadErrorKind::UnsupportedFormat, message)
                .with_hint("read the sheet's own file, or save the workbook as xlsx"));
        }
        Ok(Self::from_page(page, Stylesheet::default(), context))
    }

    pub fn from_mhtml(file: &InputFile, context: ReadContext<'_>) -> Result<Self> {
        let archive = mhtml::read_archive(file, context)?;
        let mut reader = Self::from_page(archive.root, archive.stylesheet, context);
        if !archive.sheets.is_empty() {
            (reader.sheets, reader.pages) = archive.sheets.into_iter().unzip();
        }
        Ok(reader)
    }

    fn from_page(page: Page, stylesheet: Stylesheet, context: ReadContext<'_>) -> Self {
        let name = page
            .head
            .sheets
            .first()
            .map_or("Sheet1", |sheet| &sheet.name);
        Self {
            sheets: vec![SheetInfo {
                name: name.to_owned(),
                hidden: false,
                has_cells: true,
            }],
            epoch: page.head.epoch,
            pages: vec![page],
            stylesheet,
            limits: context.options.limits,
        }
    }
}

impl WorkbookReader for HtmlReader {
    fn sheets(&self) -> &[SheetInfo] {
        &self.sheets
    }

    fn epoch(&self) -> DateEpoch {
        self.epoch
    }

    /// Numbers are displayed in the writer's locale.
    fn locale_hint(&self) -> LocaleHint {
        LocaleHint::ContinentalIfDottedDates
    }

    fn read_cells(&mut self, sheet_index: usize, _: ReadExtent) -> Result<GridBuilder> {
        let page = &self.pages[sheet_index];
        let mut builder = PageBuilder::new(
            self.stylesheet.clone(),
            page.head.is_from_excel,
            self.limits,
        );
        tokenize_page(&page.file, &mut builder)?;
        let body = builder.into_body()?;
        build_grid(&body, self.epoch).ok_or_else(|| {
            let title = match page.head.title.as_str() {
                "" => String::new(),
                title => format!(" titled {title:?}"),
            };
            let message = format!("the file is an HTML page{title} that has no data table");
            ReadError::new(ReadErrorKind::UnsupportedFormat, message).with_hint(
                "the server may have sent an error page instead of the report: get the file again",
            )
        })
    }
}
