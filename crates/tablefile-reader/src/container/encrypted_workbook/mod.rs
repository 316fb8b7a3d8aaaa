//! An xlsx, xlsm or xlsb with a password: a compound file that holds the encrypted package. [MS-OFFCRYPTO] specifies it.

mod agile;
mod crypto;
mod standard;

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read};

use cfb::CompoundFile;

use self::crypto::DecryptionError;
use super::error::{corrupt_container_error, password_error};
use super::traits::{Container, ContainerContent, ContainerKind};
use crate::error::{ReadErrorKind, Result};
use crate::input_file::InputFile;

/// Excel encrypts a workbook whose structure is protected with this password, and opens it with no prompt.
const DEFAULT_PASSWORD: &str = "VelvetSweatshop";
const PACKAGE_STREAM: &str = "EncryptedPackage";
/// A stream that only an Outlook `.msg` file has.
const OUTLOOK_STREAM: &str = "__properties_version1.0";
const SUBJECT: &str = "encrypted workbook";

pub(super) struct EncryptedWorkbookContainer;

impl Container for EncryptedWorkbookContainer {
    fn name(&self) -> &'static str {
        "encryption"
    }

    fn kind(&self) -> ContainerKind {
        ContainerKind::Compression
    }

    fn suffixes(&self) -> &'static [&'static str] {
        &[]
    }

    fn matches_signature(&self, head: &[u8]) -> bool {
        head.starts_with(&[0xD0, 0xCF, 0x11, 0xE0])
    }

    fn open_content(&self, file: &InputFile) -> Result<ContainerContent> {
        // The xls reader reports a compound file that cannot be opened.
        let Ok(mut compound_file) = CompoundFile::open(BufReader::new(file.open_handle()?)) else {
            return Ok(ContainerContent::NotContainer);
        };
        if compound_file.is_stream(OUTLOOK_STREAM) {
            let message = "the file is an Outlook message (.msg), which cannot be read";
            return Err(file
                .create_error(ReadErrorKind::UnsupportedFormat, message)
                .with_hint("save the message as .eml, or exclude it with filename_pattern"));
        }
        if !compound_file.is_stream(PACKAGE_STREAM) {
            return Ok(ContainerContent::NotContainer);
        }
        let mut read_named_stream = |name| {
            read_stream(&mut compound_file, name)
                .map_err(|source| corrupt_container_error(file, SUBJECT, source))
        };
        let info = read_named_stream("EncryptionInfo")?;
        let package = read_named_stream(PACKAGE_STREAM)?;
        let mut passwords =
            Vec::from_iter(file.password.as_ref().map(|password| password.expose()));
        passwords.push(DEFAULT_PASSWORD);
        for password in passwords {
            match decrypt_package(&info, &package, password) {
                Ok(content) => return Ok(ContainerContent::Stream(Box::new(Cursor::new(content)))),
                Err(DecryptionError::WrongPassword) => {}
                Err(DecryptionError::Corrupt(reason)) => {
                    return Err(corrupt_container_error(file, SUBJECT, reason));
                }
                Err(DecryptionError::Unsupported(method)) => {
                    let message =
                        format!("the workbook is encrypted with {method}, which cannot be opened");
                    return Err(file
                        .create_error(ReadErrorKind::UnsupportedFormat, message)
                        .with_hint("save a copy with an ordinary password, or with none"));
                }
            }
        }
        Err(password_error(file, "workbook"))
    }
}

fn read_stream(
    compound_file: &mut CompoundFile<BufReader<File>>,
    name: &str,
) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    compound_file.open_stream(name)?.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// `info` starts with a major and a minor version, and 4 bytes of flags.
fn decrypt_package(
    info: &[u8],
    package: &[u8],
    password: &str,
) -> Result<Vec<u8>, DecryptionError> {
    match info {
        [4, 0, 4, 0, _, _, _, _, xml @ ..] => agile::decrypt_package(xml, package, password),
        [2..=4, 0, 2, 0, _, _, _, _, header @ ..] => {
            standard::decrypt_package(header, package, password)
        }
        _ => Err(DecryptionError::Unsupported(
            "rights management or another extension".to_owned(),
        )),
    }
}
