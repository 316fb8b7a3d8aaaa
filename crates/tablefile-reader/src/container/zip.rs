//! The zip container, which holds either the parts of a workbook or several input files.

use std::fs::File;
use std::io::BufReader;

use zip::result::ZipError;

use super::error::{
    convert_decryption_error, corrupt_container_error, duplicate_names_error, password_error,
};
use super::traits::{Archive, Container, ContainerContent, ContainerKind, Member, MemberConsumer};
use crate::error::{ReadError, ReadErrorKind, Result};
use crate::input_file::InputFile;

/// Members that only an Office Open XML or OpenDocument file has, in lower case.
const DOCUMENT_MEMBERS: [&str; 4] = [
    "[content_types].xml",
    "_rels/.rels",
    "xl/workbook.xml",
    "meta-inf/manifest.xml",
];

pub(crate) type ZipReader = zip::ZipArchive<BufReader<File>>;

pub(super) struct ZipContainer;

struct OpenZipArchive {
    file: InputFile,
    reader: ZipReader,
    member_names: Vec<String>,
}

impl Container for ZipContainer {
    fn name(&self) -> &'static str {
        "zip"
    }

    fn kind(&self) -> ContainerKind {
        ContainerKind::Archive
    }

    fn suffixes(&self) -> &'static [&'static str] {
        &[".zip"]
    }

    fn matches_signature(&self, head: &[u8]) -> bool {
        has_zip_signature(head)
    }

    fn open_content(&self, file: &InputFile) -> Result<ContainerContent> {
        let reader = open_zip(file)?;
        let member_names = list_member_names(&reader);
        if reader.has_duplicate_names() && !member_names.iter().any(|name| is_document_member(name))
        {
            return Err(duplicate_names_error(file));
        }
        Ok(ContainerContent::Archive(Box::new(OpenZipArchive {
            file: file.clone(),
            reader,
            member_names,
        })))
    }
}

impl Archive for OpenZipArchive {
    fn list_members(&self) -> Vec<Member> {
        let names = self.member_names.iter().enumerate();
        names
            .filter(|(_, name)| !name.ends_with('/'))
            .map(|(index, name)| Member::new(name.clone(), index))
            .collect()
    }

    fn get_document_size(&self) -> Option<u64> {
        if !self
            .member_names
            .iter()
            .any(|name| is_document_member(name))
        {
            return None;
        }
        let size_bytes = (0..self.member_names.len())
            .filter_map(|index| self.reader.by_index_data(index).ok())
            .map(|entry| entry.size())
            .fold(0, u64::saturating_add);
        Some(size_bytes)
    }

    fn read_members(
        &mut self,
        indexes: &[usize],
        on_member: &mut MemberConsumer<'_>,
    ) -> Result<()> {
        let file = &self.file;
        for &index in indexes {
            let convert_error =
                |source| convert_member_error(file, &self.member_names[index], source);
            let entry = self.reader.by_index_data(index).map_err(convert_error)?;
            let (method, is_encrypted) = (entry.compression(), entry.encrypted());
            // The decoder would report an unsupported method as damaged data.
            if !is_encrypted && !zip::SUPPORTED_COMPRESSION_METHODS.contains(&method) {
                let message = format!("the member's compression method is not supported: {method}");
                return Err(file
                    .to_member(&self.member_names[index])
                    .create_error(ReadErrorKind::UnsupportedFormat, message)
                    .with_hint("create the archive with Deflate, which is the default"));
            }
            if !is_encrypted {
                on_member(
                    index,
                    &mut self.reader.by_index(index).map_err(convert_error)?,
                )?;
                continue;
            }
            let password = file
                .password
                .as_ref()
                .ok_or_else(|| password_error(file, "archive"))?;
            let mut content = self
                .reader
                .by_index_decrypt(index, password.expose().as_bytes())
                .map_err(convert_error)?;
            on_member(index, &mut content)
                .map_err(|error| convert_decryption_error(file, error))?;
        }
        Ok(())
    }
}

fn convert_member_error(file: &InputFile, member_name: &str, source: ZipError) -> ReadError {
    let kind = match source {
        ZipError::InvalidPassword => return password_error(file, "archive"),
        ZipError::CompressionMethodNotSupported(_) | ZipError::UnsupportedArchive(_) => {
            ReadErrorKind::UnsupportedFormat
        }
        _ => ReadErrorKind::CorruptInput,
    };
    file.to_member(member_name)
        .create_error(kind, format!("the member cannot be extracted: {source}"))
}

/// Whether `head` starts with a local file header, or with the end record of an empty archive.
pub(crate) fn has_zip_signature(head: &[u8]) -> bool {
    matches!(head, [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..])
}

pub(crate) fn open_zip(file: &InputFile) -> Result<ZipReader> {
    ZipReader::new(BufReader::new(file.open_handle()?))
        .map_err(|source| corrupt_container_error(file, "zip file", source))
}

/// Returns the member names in index order. The backslashes that some Windows programs write
/// become slashes.
pub(crate) fn list_member_names(reader: &ZipReader) -> Vec<String> {
    reader
        .file_names()
        .map(|name| name.unwrap_or_default().replace('\\', "/"))
        .collect()
}

fn is_document_member(name: &str) -> bool {
    DOCUMENT_MEMBERS.contains(&name.trim_start_matches('/').to_lowercase().as_str())
}
