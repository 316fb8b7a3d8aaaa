//! Standard encryption, which Excel 2007 and several libraries write: AES in ECB mode, with a key derived by SHA-1.

use super::crypto::{AesCipher, DecryptionError, HashAlgorithm, split_package};

const ITERATION_COUNT: u32 = 50_000;
const HASH: HashAlgorithm = HashAlgorithm::Sha1;

struct StandardParameters<'a> {
    algorithm_id: u32,
    key_bits: u32,
    salt: &'a [u8],
    encrypted_verifier: &'a [u8],
    encrypted_verifier_hash: &'a [u8],
}

/// `info` is the encryption header with its size, and the verifier.
pub(super) fn decrypt_package(
    info: &[u8],
    package: &[u8],
    password: &str,
) -> Result<Vec<u8>, DecryptionError> {
    let parameters = parse_parameters(info).ok_or_else(|| {
        DecryptionError::Corrupt("the encryption header is incomplete".to_owned())
    })?;
    // The ids of AES with each key size. 0 leaves the choice to the flags, which also say AES.
    if !matches!(parameters.algorithm_id, 0 | 0x660E..=0x6610) {
        let method = format!("the algorithm {:#06X}", parameters.algorithm_id);
        return Err(DecryptionError::Unsupported(method));
    }
    let mut key = derive_key(password, parameters.salt);
    key.truncate(parameters.key_bits as usize / 8);
    let cipher = AesCipher::from_key(&key)?;
    let decrypt_bytes = |ciphertext: &[u8]| {
        let mut bytes = ciphertext.to_vec();
        cipher.decrypt_ecb(&mut bytes);
        bytes
    };

    let expected_hash = HASH.compute_hash(&decrypt_bytes(parameters.encrypted_verifier), &[]);
    if !decrypt_bytes(parameters.encrypted_verifier_hash).starts_with(&expected_hash) {
        return Err(DecryptionError::WrongPassword);
    }
    let (size_bytes, ciphertext) = split_package(package)?;
    let mut content = decrypt_bytes(ciphertext);
    content.truncate(size_bytes);
    Ok(content)
}

fn parse_parameters(info: &[u8]) -> Option<StandardParameters<'_>> {
    let read_u32 = |offset: usize| Some(u32::from_le_bytes(*info.get(offset..)?.first_chunk()?));
    let verifier = info.get(4 + read_u32(0)? as usize..)?;
    Some(StandardParameters {
        algorithm_id: read_u32(12)?,
        key_bits: read_u32(20)?,
        salt: verifier.get(4..20)?,
        encrypted_verifier: verifier.get(20..36)?,
        encrypted_verifier_hash: verifier.get(40..72)?,
    })
}

/// Returns 40 bytes, of which the key is a prefix.
fn derive_key(password: &str, salt: &[u8]) -> Vec<u8> {
    let password_hash = HASH.hash_password(password, salt, ITERATION_COUNT);
    let mut block = HASH.compute_hash(&password_hash, &0_u32.to_le_bytes());
    block.resize(64, 0);
    let hash_with_mask = |mask: u8| {
        let masked_block: Vec<_> = block.iter().map(|byte| byte ^ mask).collect();
        HASH.compute_hash(&masked_block, &[])
    };
    [hash_with_mask(0x36), hash_with_mask(0x5C)].concat()
}
