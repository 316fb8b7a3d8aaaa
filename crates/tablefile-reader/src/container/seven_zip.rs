//! The 7z container.

use std::collections::HashMap;
use std::fs::File;
use std::io::BufReader;

use sevenz_rust2::{ArchiveEntry, ArchiveReader, EntryDecision, Error as SevenZipError, Password};

use super::error::{convert_decryption_error, corrupt_container_error, password_error};
use super::traits::{Archive, Container, ContainerContent, ContainerKind, Member, MemberConsumer};
use super::xz::{MAX_DECODER_MEMORY_KIB, MAX_PARALLEL_CONTENT_BYTES};
use crate::error::{ReadError, ReadErrorKind, Result};
use crate::input_file::InputFile;

/// The upper half of an entry's attributes is its Unix mode.
const FILE_TYPE_MASK: u32 = 0o170_000 << 16;
const SYMBOLIC_LINK_TYPE: u32 = 0o120_000 << 16;

pub(super) struct SevenZipContainer;

struct SevenZipArchive {
    file: InputFile,
    reader: ArchiveReader<BufReader<File>>,
}

impl Container for SevenZipContainer {
    fn name(&self) -> &'static str {
        "7z"
    }

    fn kind(&self) -> ContainerKind {
        ContainerKind::Archive
    }

    fn suffixes(&self) -> &'static [&'static str] {
        &[".7z"]
    }

    fn matches_signature(&self, head: &[u8]) -> bool {
        head.starts_with(b"7z\xBC\xAF\x27\x1C")
    }

    fn open_content(&self, file: &InputFile) -> Result<ContainerContent> {
        let create_password = || {
            file.password
                .as_ref()
                .map_or_else(Password::empty, |password| password.expose().into())
        };
        let convert_error = |source| convert_seven_zip_error(file, source);
        let mut reader = ArchiveReader::new_with_memory_limit(
            BufReader::new(file.open_handle()?),
            create_password(),
            MAX_DECODER_MEMORY_KIB as usize,
        )
        .map_err(convert_error)?;
        // The library decodes in parallel only with no memory limit.
        if sum_sizes(&reader.archive().files) <= MAX_PARALLEL_CONTENT_BYTES {
            reader = ArchiveReader::new(BufReader::new(file.open_handle()?), create_password())
                .map_err(convert_error)?;
            reader.set_thread_count(rayon::current_num_threads() as u32);
        }
        Ok(ContainerContent::Archive(Box::new(SevenZipArchive {
            file: file.clone(),
            reader,
        })))
    }
}

impl Archive for SevenZipArchive {
    fn list_members(&self) -> Vec<Member> {
        let entries = self.reader.archive().files.iter().enumerate();
        entries
            .filter(|(_, entry)| !entry.is_directory && !entry.is_anti_item)
            .map(|(index, entry)| Member {
                exclusion: (entry.windows_attributes & FILE_TYPE_MASK == SYMBOLIC_LINK_TYPE)
                    .then_some("a link"),
                ..Member::new(entry.name.replace('\\', "/"), index)
            })
            .collect()
    }

    /// In a solid archive, a member can be reached only by decoding those before it.
    fn count_discarded_bytes(&self, indexes: &[usize]) -> u64 {
        if indexes.is_empty() {
            return 0;
        }
        let entries = &self.reader.archive().files;
        sum_sizes(entries) - sum_sizes(indexes.iter().map(|&index| &entries[index]))
    }

    fn read_members(
        &mut self,
        indexes: &[usize],
        on_member: &mut MemberConsumer<'_>,
    ) -> Result<()> {
        if indexes.is_empty() {
            return Ok(());
        }
        let archive = self.reader.archive();
        let is_encrypted = indexes
            .iter()
            .any(|&index| archive.is_file_encrypted(index));
        let index_by_name: HashMap<_, _> = indexes
            .iter()
            .map(|&index| (archive.files[index].name.clone(), index))
            .collect();
        let mut member_result = Ok(());
        let archive_result = self
            .reader
            .for_each_entries_with_decision(|entry, content| {
                if let Some(&index) = index_by_name.get(&entry.name)
                    && !entry.is_directory
                {
                    member_result = on_member(index, content);
                }
                Ok(match member_result {
                    Ok(()) => EntryDecision::Continue,
                    Err(_) => EntryDecision::Stop,
                })
            });
        let archive_result =
            archive_result.map_err(|source| convert_seven_zip_error(&self.file, source));
        match member_result.and(archive_result) {
            Err(error) if is_encrypted => Err(convert_decryption_error(&self.file, error)),
            result => result,
        }
    }
}

fn sum_sizes<'a>(entries: impl IntoIterator<Item = &'a ArchiveEntry>) -> u64 {
    entries
        .into_iter()
        .map(ArchiveEntry::size)
        .fold(0, u64::saturating_add)
}

fn convert_seven_zip_error(file: &InputFile, source: SevenZipError) -> ReadError {
    match source {
        SevenZipError::PasswordRequired | SevenZipError::MaybeBadPassword(_) => {
            password_error(file, "archive")
        }
        SevenZipError::UnsupportedCompressionMethod(method) => {
            let message = format!("the 7z file uses the unsupported compression method {method}");
            file.create_error(ReadErrorKind::UnsupportedFormat, message)
                .with_hint("create the archive with LZMA2, which is the default")
        }
        SevenZipError::MaxMemLimited { .. } => {
            let message = format!(
                "decoding the 7z file needs more than {} MiB of memory",
                MAX_DECODER_MEMORY_KIB >> 10
            );
            file.create_error(ReadErrorKind::LimitExceeded, message)
        }
        SevenZipError::Other(reason) => corrupt_container_error(file, "7z file", reason),
        source => corrupt_container_error(file, "7z file", source),
    }
}
