//! The container of one mail message.

use std::sync::Arc;

use jiff::Timestamp;
use mail_parser::{Encoding, Message, MessageParser, MessagePart, PartFlags};

use super::attachment::list_attachments;
use super::detect::{
    MAX_HEADER_BYTES, MESSAGE_SUFFIX, has_message_headers, is_message_name, starts_with_field,
    strip_byte_order_mark,
};
use crate::container::error::corrupt_container_error;
use crate::container::traits::{
    Archive, Container, ContainerContent, ContainerKind, Member, MemberConsumer,
};
use crate::error::{ReadErrorKind, Result};
use crate::input_file::{InputFile, MailHeaders};

/// A message is parsed in memory.
const MAX_MESSAGE_BYTES: u64 = 1 << 30;
const SUBJECT: &str = "mail message";

pub(in crate::container) struct MessageContainer;

struct MessageArchive {
    file: InputFile,
    message: Message<'static>,
}

impl Container for MessageContainer {
    fn name(&self) -> &'static str {
        "mail"
    }

    fn kind(&self) -> ContainerKind {
        ContainerKind::Archive
    }

    fn suffixes(&self) -> &'static [&'static str] {
        &[MESSAGE_SUFFIX]
    }

    fn matches_signature(&self, head: &[u8]) -> bool {
        starts_with_field(strip_byte_order_mark(head))
    }

    fn open_content(&self, file: &InputFile) -> Result<ContainerContent> {
        let prefix = file.read_prefix(MAX_HEADER_BYTES)?;
        if !is_message_name(&file.name) && !has_message_headers(strip_byte_order_mark(&prefix)) {
            return Ok(ContainerContent::NotContainer);
        }
        let mut bytes = read_mail_file(file)?;
        bytes.drain(..bytes.len() - strip_byte_order_mark(&bytes).len());
        // A forwarded message is a member, which is parsed when it is extracted.
        let parser = MessageParser::new().max_encoded_nesting(0);
        let message = parser
            .parse_owned(bytes)
            .ok_or_else(|| corrupt_container_error(file, SUBJECT, "no header field is complete"))?;
        validate_structure(file, &message)?;
        Ok(ContainerContent::Archive(Box::new(MessageArchive {
            file: file.clone(),
            message,
        })))
    }
}

impl Archive for MessageArchive {
    fn list_members(&self) -> Vec<Member> {
        list_attachments(self.message.root())
    }

    fn read_members(
        &mut self,
        indexes: &[usize],
        on_member: &mut MemberConsumer<'_>,
    ) -> Result<()> {
        for part in self.message.root().parts() {
            let index = part.id() as usize;
            if indexes.binary_search(&index).is_err() {
                continue;
            }
            let (content, problems) = part.decoded_checked();
            if !problems.is_empty() || has_partial_base64_group(&part) {
                let reason = format!(
                    "the attachment {:?} cannot be decoded as {:?}",
                    part.attachment_name().unwrap_or_default(),
                    part.content_transfer_encoding().unwrap_or_default()
                );
                return Err(corrupt_container_error(&self.file, SUBJECT, reason));
            }
            on_member(index, &mut &*content)?;
        }
        Ok(())
    }

    fn get_mail_headers(&self) -> Option<Arc<MailHeaders>> {
        Some(Arc::new(convert_headers(&self.message)))
    }
}

/// Decodes the header block of a mail message. A field that is missing or invalid is `None`.
///
/// ```
/// let headers = tablefile_reader::parse_mail_headers(b"Subject: =?utf-8?q?Ums=C3=A4tze?=\r\n\r\n");
/// assert_eq!(headers.subject.as_deref(), Some("Umsätze"));
/// ```
pub fn parse_mail_headers(header_block: &[u8]) -> MailHeaders {
    let message = MessageParser::new().parse_headers(header_block);
    message.as_ref().map(convert_headers).unwrap_or_default()
}

fn convert_headers(message: &Message<'_>) -> MailHeaders {
    let sender = message.from().and_then(|senders| senders.first());
    let date = message.date().filter(|date| date.is_valid());
    MailHeaders {
        sender_address: sender
            .and_then(|sender| sender.address())
            .map(str::to_owned),
        sender_name: sender.and_then(|sender| sender.name()).map(str::to_owned),
        subject: message.subject().map(str::to_owned),
        date: date.and_then(|date| Timestamp::from_second(date.to_timestamp()).ok()),
    }
}

fn read_mail_file(file: &InputFile) -> Result<Vec<u8>> {
    if file.read_size()? > MAX_MESSAGE_BYTES {
        let message = format!("the mail message has more than {MAX_MESSAGE_BYTES} bytes");
        return Err(file.create_error(ReadErrorKind::LimitExceeded, message));
    }
    std::fs::read(&file.path).map_err(|source| file.io_error(&source))
}

/// Fails if attachments may be missing or incomplete. The parser itself accepts any bytes.
fn validate_structure(file: &InputFile, message: &Message<'_>) -> Result<()> {
    let limit_flags = PartFlags::LIMIT_REACHED | PartFlags::HEADER_LIMIT;
    if message
        .parts()
        .any(|part| part.flags().intersects(limit_flags))
    {
        let message = "the mail message has too many parts or header fields";
        return Err(file.create_error(ReadErrorKind::LimitExceeded, message));
    }
    let root = message.root_part();
    let has_no_parts =
        |part: MessagePart<'_>| is_declared_multipart(&part) && part.children().len() == 0;
    let reason = if root.flags().contains(PartFlags::NO_BLANK_LINE) {
        "the file ends in the header fields"
    } else if root.flags().contains(PartFlags::UNTERMINATED) {
        "the closing boundary is missing"
    } else if message.root().parts().any(has_no_parts) {
        "a multipart body has no part with its boundary"
    } else {
        return Ok(());
    };
    Err(corrupt_container_error(file, SUBJECT, reason))
}

fn is_declared_multipart(part: &MessagePart<'_>) -> bool {
    part.content_type()
        .is_some_and(|content_type| content_type.ctype().eq_ignore_ascii_case("multipart"))
}

/// A message of one part has no closing boundary, so only its encoding can show a truncation.
fn has_partial_base64_group(part: &MessagePart<'_>) -> bool {
    if part.parent().is_some() || part.encoding() != Encoding::Base64 {
        return false;
    }
    let body = part.raw_body();
    let symbol_count = body
        .iter()
        .filter(|byte| !byte.is_ascii_whitespace())
        .count();
    symbol_count % 4 != 0 || symbol_count == 0
}
