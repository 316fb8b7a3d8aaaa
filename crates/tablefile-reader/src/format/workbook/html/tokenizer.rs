//! Connects html5gum's tokenizer to a [`PageBuilder`], with no allocation for each token.

use html5gum::{Emitter, IoReader, State, Tokenizer, naive_next_state};

use super::page_builder::{PageBuilder, truncated_page_error};
use super::tag::HtmlTag;
use crate::error::{ReadError, Result};
use crate::input_file::InputFile;

const READ_BUFFER_BYTES: usize = 1 << 16;

struct PageEmitter<'a> {
    builder: &'a mut PageBuilder,
    tag: HtmlTag,
    /// The name of the element whose content is being read as raw text.
    raw_text_name: Vec<u8>,
    is_in_start_tag: bool,
    error: Option<ReadError>,
}

pub(super) fn tokenize_page(file: &InputFile, builder: &mut PageBuilder) -> Result<()> {
    let html = IoReader::new_with_buffer_size::<READ_BUFFER_BYTES>(file.open_handle()?);
    let emitter = PageEmitter {
        builder,
        tag: HtmlTag::default(),
        raw_text_name: Vec::new(),
        is_in_start_tag: false,
        error: None,
    };
    match Tokenizer::new_with_emitter(html, emitter).next() {
        None => Ok(()),
        Some(Ok(error)) => Err(error),
        Some(Err(source)) => Err(file.io_error(&source)),
    }
}

impl Emitter for PageEmitter<'_> {
    /// The only token is the error that ends tokenization.
    type Token = ReadError;

    #[inline]
    fn pop_token(&mut self) -> Option<ReadError> {
        self.error.take()
    }

    #[inline]
    fn emit_string(&mut self, bytes: &[u8]) {
        self.builder.add_text(bytes);
    }

    #[inline]
    fn init_start_tag(&mut self) {
        self.tag.start_tag(false);
        self.is_in_start_tag = true;
    }

    #[inline]
    fn init_end_tag(&mut self) {
        self.tag.start_tag(true);
    }

    #[inline]
    fn push_tag_name(&mut self, bytes: &[u8]) {
        self.tag.name.extend_from_slice(bytes);
    }

    fn init_attribute(&mut self) {
        self.tag.start_attribute();
    }

    fn push_attribute_name(&mut self, bytes: &[u8]) {
        self.tag.extend_attribute_name(bytes);
    }

    fn push_attribute_value(&mut self, bytes: &[u8]) {
        self.tag.extend_attribute_value(bytes);
    }

    fn set_self_closing(&mut self) {
        self.tag.is_self_closing = true;
    }

    fn emit_current_tag(&mut self) -> Option<State> {
        self.is_in_start_tag = false;
        if let Err(error) = self.builder.add_tag(&self.tag) {
            self.error = Some(error);
        }
        // XHTML may have `<title/>`, which has no content.
        if self.tag.is_end_tag || self.tag.is_self_closing {
            return None;
        }
        let state = naive_next_state(&self.tag.name)?;
        self.raw_text_name.clone_from(&self.tag.name);
        Some(state)
    }

    fn current_is_appropriate_end_tag_token(&mut self) -> bool {
        self.tag.is_end_tag && self.tag.name == self.raw_text_name
    }

    /// Makes a CDATA section in a table text, and not a comment.
    fn adjusted_current_node_present_but_not_in_html_namespace(&mut self) -> bool {
        self.builder.is_in_table()
    }

    fn emit_eof(&mut self) {
        if self.is_in_start_tag {
            self.error = Some(truncated_page_error("a tag"));
        }
    }

    #[inline]
    fn should_emit_errors(&mut self) -> bool {
        false
    }

    fn emit_error(&mut self, _: html5gum::Error) {}
    fn set_last_start_tag(&mut self, _: Option<&[u8]>) {}
    fn init_comment(&mut self) {}
    fn push_comment(&mut self, _: &[u8]) {}
    fn emit_current_comment(&mut self) {}
    fn init_doctype(&mut self) {}
    fn push_doctype_name(&mut self, _: &[u8]) {}
    fn set_force_quirks(&mut self) {}
    fn set_doctype_public_identifier(&mut self, _: &[u8]) {}
    fn set_doctype_system_identifier(&mut self, _: &[u8]) {}
    fn push_doctype_public_identifier(&mut self, _: &[u8]) {}
    fn push_doctype_system_identifier(&mut self, _: &[u8]) {}
    fn emit_current_doctype(&mut self) {}
    fn init_processing_instruction(&mut self) {}
    fn push_processing_instruction_target(&mut self, _: &[u8]) {}
    fn push_processing_instruction_data(&mut self, _: &[u8]) {}
    fn emit_current_processing_instruction(&mut self) {}
}
