//! Agile encryption, which Excel writes from 2010 on: AES in CBC mode, with parameters in XML.

use std::collections::HashMap;

use mail_parser::Encoding;
use quick_xml::events::Event;

use super::crypto::{AES_BLOCK_BYTES, AesCipher, DecryptionError, HashAlgorithm, split_package};

const SEGMENT_BYTES: usize = 4096;
/// The specification's limit on `spinCount`.
const MAX_ITERATION_COUNT: u32 = 10_000_000;
/// Extends a hash that is shorter than the key or the vector that it becomes.
const PADDING_BYTE: u8 = 0x36;

/// The attributes that hold encrypted values, each with the constant that is hashed into its key or vector.
type EncryptedAttribute = (&'static str, u64);
const VERIFIER: EncryptedAttribute = ("encryptedVerifierHashInput", 0xFEA7_D276_3B4B_9E79);
const VERIFIER_HASH: EncryptedAttribute = ("encryptedVerifierHashValue", 0xD7AA_0F6D_3061_344E);
const PACKAGE_KEY: EncryptedAttribute = ("encryptedKeyValue", 0x146E_0BE7_ABAC_D0D6);
const HMAC_KEY: EncryptedAttribute = ("encryptedHmacKey", 0x5FB2_AD01_0CB9_E1F6);
const HMAC_VALUE: EncryptedAttribute = ("encryptedHmacValue", 0xA067_7F02_B22C_8433);

type Result<T> = std::result::Result<T, DecryptionError>;

/// The attributes of one element.
#[derive(Default)]
struct Attributes(HashMap<String, String>);

#[derive(Default)]
struct AgileDescriptor {
    key_data: Attributes,
    integrity: Option<Attributes>,
    password_key: Option<Attributes>,
}

struct CipherParameters {
    hash: HashAlgorithm,
    key_bytes: usize,
    salt: Vec<u8>,
}

pub(super) fn decrypt_package(xml: &[u8], package: &[u8], password: &str) -> Result<Vec<u8>> {
    let descriptor =
        parse_descriptor(xml).map_err(|source| DecryptionError::Corrupt(source.to_string()))?;
    let Some(password_key) = &descriptor.password_key else {
        return Err(DecryptionError::Unsupported("a certificate".to_owned()));
    };
    let parameters = descriptor.key_data.to_cipher_parameters()?;
    let mut key = decrypt_package_key(password_key, password)?;
    key.truncate(parameters.key_bytes);
    let cipher = AesCipher::from_key(&key)?;
    let (size_bytes, ciphertext) = split_package(package)?;
    if let Some(integrity) = &descriptor.integrity {
        verify_integrity(integrity, package, &cipher, &parameters)?;
    }

    let mut content = ciphertext.to_vec();
    for (segment, segment_index) in content.chunks_mut(SEGMENT_BYTES).zip(0_u32..) {
        cipher.decrypt_cbc(
            parameters.derive_vector(&segment_index.to_le_bytes()),
            segment,
        );
    }
    content.truncate(size_bytes);
    Ok(content)
}

fn decrypt_package_key(attributes: &Attributes, password: &str) -> Result<Vec<u8>> {
    let CipherParameters {
        hash,
        key_bytes,
        salt,
    } = attributes.to_cipher_parameters()?;
    let iteration_count = attributes.parse_number("spinCount", MAX_ITERATION_COUNT)?;
    let password_hash = hash.hash_password(password, &salt, iteration_count);
    let decrypt_attribute = |(name, constant): EncryptedAttribute| {
        let mut key = hash.compute_hash(&password_hash, &constant.to_be_bytes());
        key.resize(key_bytes, PADDING_BYTE);
        let mut value = attributes.decode_base64(name)?;
        AesCipher::from_key(&key)?.decrypt_cbc(resize_to_block(&salt), &mut value);
        Ok(value)
    };
    let mut verifier = decrypt_attribute(VERIFIER)?;
    verifier.truncate(salt.len());
    if !decrypt_attribute(VERIFIER_HASH)?.starts_with(&hash.compute_hash(&verifier, &[])) {
        return Err(DecryptionError::WrongPassword);
    }
    decrypt_attribute(PACKAGE_KEY)
}

fn verify_integrity(
    attributes: &Attributes,
    package: &[u8],
    cipher: &AesCipher,
    parameters: &CipherParameters,
) -> Result<()> {
    let decrypt_attribute = |(name, constant): EncryptedAttribute| {
        let mut value = attributes.decode_base64(name)?;
        cipher.decrypt_cbc(
            parameters.derive_vector(&constant.to_be_bytes()),
            &mut value,
        );
        value.truncate(parameters.hash.size_bytes());
        Ok(value)
    };
    let actual = parameters
        .hash
        .compute_hmac(&decrypt_attribute(HMAC_KEY)?, package);
    if actual != decrypt_attribute(HMAC_VALUE)? {
        return Err(DecryptionError::Corrupt(
            "the package does not match its HMAC".to_owned(),
        ));
    }
    Ok(())
}

fn parse_descriptor(xml: &[u8]) -> quick_xml::Result<AgileDescriptor> {
    let mut descriptor = AgileDescriptor::default();
    let mut reader = quick_xml::Reader::from_reader(xml);
    loop {
        let element = match reader.read_event()? {
            Event::Start(element) | Event::Empty(element) => element,
            Event::Eof => return Ok(descriptor),
            _ => continue,
        };
        let mut attributes = Attributes::default();
        for attribute in element.attributes() {
            let attribute = attribute?;
            let name = attribute.key.into_inner().to_owned();
            attributes.0.insert(name, attribute.value.into_owned());
        }
        match element.local_name().into_inner() {
            "keyData" => descriptor.key_data = attributes,
            "dataIntegrity" => descriptor.integrity = Some(attributes),
            // The key for a certificate has the same element name.
            "encryptedKey" if attributes.0.contains_key("spinCount") => {
                descriptor.password_key = Some(attributes);
            }
            _ => {}
        }
    }
}

impl Attributes {
    fn get_string(&self, name: &str) -> Result<&str> {
        self.0
            .get(name)
            .map(String::as_str)
            .ok_or_else(|| invalid_attribute_error(name))
    }

    fn parse_number(&self, name: &str, max: u32) -> Result<u32> {
        let number = self.get_string(name)?.parse().ok();
        number
            .filter(|number| *number <= max)
            .ok_or_else(|| invalid_attribute_error(name))
    }

    fn decode_base64(&self, name: &str) -> Result<Vec<u8>> {
        Ok(Encoding::Base64
            .decode(self.get_string(name)?.as_bytes())
            .into_owned())
    }

    fn to_cipher_parameters(&self) -> Result<CipherParameters> {
        let cipher = (
            self.get_string("cipherAlgorithm")?,
            self.get_string("cipherChaining")?,
        );
        if cipher != ("AES", "ChainingModeCBC") {
            return Err(DecryptionError::Unsupported(format!(
                "{:?} in {:?}",
                cipher.0, cipher.1
            )));
        }
        let hash = match self.get_string("hashAlgorithm")?.replace('-', "").as_str() {
            "SHA1" => HashAlgorithm::Sha1,
            "SHA256" => HashAlgorithm::Sha256,
            "SHA384" => HashAlgorithm::Sha384,
            "SHA512" => HashAlgorithm::Sha512,
            name => return Err(DecryptionError::Unsupported(format!("the hash {name:?}"))),
        };
        Ok(CipherParameters {
            hash,
            key_bytes: self.parse_number("keyBits", 256)? as usize / 8,
            salt: self.decode_base64("saltValue")?,
        })
    }
}

impl CipherParameters {
    fn derive_vector(&self, block_key: &[u8]) -> [u8; AES_BLOCK_BYTES] {
        resize_to_block(&self.hash.compute_hash(&self.salt, block_key))
    }
}

fn resize_to_block(bytes: &[u8]) -> [u8; AES_BLOCK_BYTES] {
    std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(PADDING_BYTE))
}

fn invalid_attribute_error(name: &str) -> DecryptionError {
    DecryptionError::Corrupt(format!(
        "the encryption parameter {name} is missing or invalid"
    ))
}
