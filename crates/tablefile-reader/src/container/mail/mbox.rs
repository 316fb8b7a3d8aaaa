//! The mbox container: messages that each follow a line which starts with `From `.

use std::io::BufReader;

use mail_parser::mailbox::mbox::MessageIterator;

use super::detect::{MAX_HEADER_BYTES, MESSAGE_SUFFIX, has_message_headers, starts_with_field};
use crate::container::traits::{
    Archive, Container, ContainerContent, ContainerKind, Member, MemberConsumer,
};
use crate::error::Result;
use crate::input_file::InputFile;

pub(in crate::container) struct MboxContainer;

struct MboxArchive {
    file: InputFile,
    message_count: usize,
}

impl Container for MboxContainer {
    fn name(&self) -> &'static str {
        "mbox"
    }

    fn kind(&self) -> ContainerKind {
        ContainerKind::Archive
    }

    fn suffixes(&self) -> &'static [&'static str] {
        &[".mbox"]
    }

    fn matches_signature(&self, head: &[u8]) -> bool {
        head.starts_with(b"From ") && starts_with_field(skip_first_line(head))
    }

    fn open_content(&self, file: &InputFile) -> Result<ContainerContent> {
        if !has_message_headers(skip_first_line(&file.read_prefix(MAX_HEADER_BYTES)?)) {
            return Ok(ContainerContent::NotContainer);
        }
        let mut message_count = 0;
        for message in MessageIterator::new(BufReader::new(file.open_handle()?)) {
            message.map_err(|source| file.io_error(&source))?;
            message_count += 1;
        }
        Ok(ContainerContent::Archive(Box::new(MboxArchive {
            file: file.clone(),
            message_count,
        })))
    }
}

impl Archive for MboxArchive {
    fn list_members(&self) -> Vec<Member> {
        (0..self.message_count)
            .map(|index| Member::new(format!("{:06}{MESSAGE_SUFFIX}", index + 1), index))
            .collect()
    }

    fn read_members(
        &mut self,
        indexes: &[usize],
        on_member: &mut MemberConsumer<'_>,
    ) -> Result<()> {
        let messages = MessageIterator::new(BufReader::new(self.file.open_handle()?));
        for (index, message) in messages.enumerate() {
            let message = message.map_err(|source| self.file.io_error(&source))?;
            if indexes.binary_search(&index).is_ok() {
                on_member(index, &mut message.contents())?;
            }
        }
        Ok(())
    }
}

fn skip_first_line(bytes: &[u8]) -> &[u8] {
    memchr::memchr(b'\n', bytes).map_or(&[], |offset| &bytes[offset + 1..])
}
