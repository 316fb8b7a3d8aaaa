//! The list of containers, and of their file name suffixes.

use super::bzip2::Bzip2Container;
use super::compression::{GzipContainer, ZstdContainer};
use super::encrypted_workbook::EncryptedWorkbookContainer;
use super::mail::{MboxContainer, MessageContainer};
use super::seven_zip::SevenZipContainer;
use super::tar::TarContainer;
use super::traits::{Container, ContainerKind};
use super::xz::XzContainer;
use super::zip::ZipContainer;

/// tar is first, because it starts with a member's name, which can resemble any signature.
static CONTAINERS: &[&dyn Container] = &[
    &TarContainer,
    &GzipContainer,
    &ZstdContainer,
    &Bzip2Container,
    &XzContainer,
    &ZipContainer,
    &SevenZipContainer,
    &EncryptedWorkbookContainer,
    &MboxContainer,
    &MessageContainer,
];

/// Returns the container whose signature `head`, the first bytes of a file, starts with.
pub(super) fn find_container(head: &[u8]) -> Option<&'static dyn Container> {
    CONTAINERS
        .iter()
        .copied()
        .find(|container| container.matches_signature(head))
}

pub(crate) fn list_container_suffixes() -> impl Iterator<Item = &'static str> {
    list_compression_suffixes().chain(list_suffixes_of_kind(ContainerKind::Archive))
}

pub(crate) fn list_compression_suffixes() -> impl Iterator<Item = &'static str> {
    list_suffixes_of_kind(ContainerKind::Compression)
}

/// Whether `name` ends with the suffix of an archive, such as `.zip`, `.tar.gz` or `.eml`, in any letter case.
pub fn is_archive_name(name: &str) -> bool {
    let name = name.to_lowercase();
    let name = strip_compression_suffix(&name);
    list_suffixes_of_kind(ContainerKind::Archive).any(|suffix| name.ends_with(suffix))
}

/// Removes one lower-case compression suffix from `name`, if it has one.
///
/// ```
/// assert_eq!(tablefile_reader::strip_compression_suffix("sales.csv.gz"), "sales.csv");
/// ```
pub fn strip_compression_suffix(name: &str) -> &str {
    list_compression_suffixes()
        .find_map(|suffix| name.strip_suffix(suffix))
        .unwrap_or(name)
}

fn list_suffixes_of_kind(kind: ContainerKind) -> impl Iterator<Item = &'static str> {
    CONTAINERS
        .iter()
        .filter(move |container| container.kind() == kind)
        .flat_map(|container| container.suffixes().iter().copied())
}
