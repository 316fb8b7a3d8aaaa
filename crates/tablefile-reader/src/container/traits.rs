//! The interface of a container.

use std::io::Read;
use std::sync::Arc;

use crate::error::Result;
use crate::input_file::{InputFile, MailHeaders};

/// A file type that holds other files.
///
/// An implementation only decodes. Limits, member selection and temporary files are the
/// responsibility of `extract_input`.
pub(super) trait Container: Sync {
    /// The name that `inspect` shows.
    fn name(&self) -> &'static str;

    fn kind(&self) -> ContainerKind;

    /// The file name suffixes, in lower case and with their dot.
    fn suffixes(&self) -> &'static [&'static str];

    /// Whether `head`, the first bytes of a file, identifies this container.
    fn matches_signature(&self, head: &[u8]) -> bool;

    fn open_content(&self, file: &InputFile) -> Result<ContainerContent>;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum ContainerKind {
    /// One encoded file, whose format suffix precedes the container's: `a.csv.gz`.
    Compression,
    /// Any number of named members.
    Archive,
}

pub(super) enum ContainerContent {
    /// The decoded bytes of one file.
    Stream(Box<dyn Read>),
    Archive(Box<dyn Archive>),
    /// The file only shares the container's signature, as an xls does with an encrypted workbook.
    NotContainer,
}

/// An entry of an archive, other than a directory.
pub(super) struct Member {
    /// The path, separated by `/`.
    pub name: String,
    /// The entry's index in the archive's own numbering.
    pub index: usize,
    /// Why the entry is not read, such as `a link`.
    pub exclusion: Option<&'static str>,
}

impl Member {
    pub fn new(name: String, index: usize) -> Self {
        Self {
            name,
            index,
            exclusion: None,
        }
    }
}

/// Receives the [`Member::index`] and the content of a member.
pub(super) type MemberConsumer<'a> = dyn FnMut(usize, &mut dyn Read) -> Result<()> + 'a;

/// An open archive.
pub(super) trait Archive {
    fn list_members(&self) -> Vec<Member>;

    /// Passes each member with one of `indexes`, which are ascending, to `on_member`, in any order.
    fn read_members(&mut self, indexes: &[usize], on_member: &mut MemberConsumer<'_>)
    -> Result<()>;

    /// If the members are the parts of one document, such as a workbook, their declared
    /// uncompressed size in bytes. A document is not extracted.
    fn get_document_size(&self) -> Option<u64> {
        None
    }

    /// The size of the other members that reading `indexes` may have to decompress.
    fn count_discarded_bytes(&self, _indexes: &[usize]) -> u64 {
        0
    }

    /// The headers, if the archive is a mail message.
    fn get_mail_headers(&self) -> Option<Arc<MailHeaders>> {
        None
    }
}
