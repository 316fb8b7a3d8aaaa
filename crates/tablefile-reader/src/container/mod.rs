//! Containers: compressed files, archives, mail messages and encrypted workbooks, which hold input files.
//!
//! To add one, implement [`Container`](traits::Container) and list it in `registry::CONTAINERS`.

mod bzip2;
mod compression;
mod encrypted_workbook;
mod error;
mod extract;
mod mail;
mod registry;
mod seven_zip;
mod tar;
mod traits;
mod xz;
mod zip;

pub use compression::{GZIP_SUFFIX, ZSTD_SUFFIX};
pub use extract::{ExtractedInput, extract_input, is_ignored_file_name};
pub(crate) use mail::is_message_name;
pub use mail::parse_mail_headers;
pub use registry::{is_archive_name, strip_compression_suffix};
pub(crate) use registry::{list_compression_suffixes, list_container_suffixes};

pub(crate) use self::xz::create_xz_decoder;
pub(crate) use self::zip::{ZipReader, has_zip_signature, list_member_names, open_zip};
