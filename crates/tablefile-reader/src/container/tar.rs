//! The tar container.

use std::io;

use tar::{EntryType, Header};

use super::error::corrupt_container_error;
use super::traits::{Archive, Container, ContainerContent, ContainerKind, Member, MemberConsumer};
use crate::error::Result;
use crate::input_file::InputFile;

const BLOCK_BYTES: usize = 512;
const SUBJECT: &str = "tar file";

pub(super) struct TarContainer;

struct TarArchive {
    file: InputFile,
    /// The name and the type of each entry.
    entries: Vec<(String, EntryType)>,
}

impl Container for TarContainer {
    fn name(&self) -> &'static str {
        "tar"
    }

    fn kind(&self) -> ContainerKind {
        ContainerKind::Archive
    }

    fn suffixes(&self) -> &'static [&'static str] {
        &[".tar", ".tgz", ".tbz2", ".txz"]
    }

    /// The oldest variant has no magic number, so the header's checksum is the signature.
    fn matches_signature(&self, head: &[u8]) -> bool {
        let Some(block) = head.get(..BLOCK_BYTES).filter(|block| block.contains(&0)) else {
            return false;
        };
        let stored = Header::from_byte_slice(block);
        let mut computed = stored.clone();
        computed.set_cksum();
        stored.cksum().ok() == computed.cksum().ok()
    }

    fn open_content(&self, file: &InputFile) -> Result<ContainerContent> {
        let entries = list_entries(open_tar(file)?, file.read_size()?)
            .map_err(|source| corrupt_container_error(file, SUBJECT, source))?;
        Ok(ContainerContent::Archive(Box::new(TarArchive {
            file: file.clone(),
            entries,
        })))
    }
}

impl Archive for TarArchive {
    fn list_members(&self) -> Vec<Member> {
        let mut members = Vec::new();
        for (index, (name, entry_type)) in self.entries.iter().enumerate() {
            let exclusion = match entry_type {
                EntryType::Directory | EntryType::XGlobalHeader => continue,
                _ if name.ends_with('/') => continue,
                EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => None,
                EntryType::Link | EntryType::Symlink => Some("a link"),
                _ => Some("not a regular file"),
            };
            members.push(Member {
                exclusion,
                ..Member::new(name.trim_prefix("./").to_owned(), index)
            });
        }
        members
    }

    fn read_members(
        &mut self,
        indexes: &[usize],
        on_member: &mut MemberConsumer<'_>,
    ) -> Result<()> {
        let convert_error = |source| corrupt_container_error(&self.file, SUBJECT, source);
        let mut archive = open_tar(&self.file)?;
        let entries = archive.entries_with_seek().map_err(convert_error)?;
        for (index, entry) in entries.enumerate() {
            if indexes.binary_search(&index).is_ok() {
                on_member(index, &mut entry.map_err(convert_error)?)?;
            }
        }
        Ok(())
    }
}

fn open_tar(file: &InputFile) -> Result<tar::Archive<std::fs::File>> {
    let mut archive = tar::Archive::new(file.open_handle()?);
    // Otherwise only the first of several concatenated archives is read.
    archive.set_ignore_zeros(true);
    Ok(archive)
}

fn list_entries(
    mut archive: tar::Archive<std::fs::File>,
    size_bytes: u64,
) -> io::Result<Vec<(String, EntryType)>> {
    let mut entries = Vec::new();
    for entry in archive.entries_with_seek()? {
        let entry = entry?;
        let entry_type = entry.header().entry_type();
        let stored_bytes = if entry_type.is_gnu_sparse() {
            entry.header().entry_size()?
        } else {
            entry.size()
        };
        // Another header or the end marker follows every entry. The library takes the end of the file for that marker.
        let end_offset = entry.raw_file_position().saturating_add(stored_bytes);
        if size_bytes.saturating_sub(end_offset) < BLOCK_BYTES as u64 {
            return Err(io::Error::other("the end-of-archive marker is missing"));
        }
        entries.push((
            String::from_utf8_lossy(&entry.path_bytes()).into_owned(),
            entry_type,
        ));
    }
    Ok(entries)
}
