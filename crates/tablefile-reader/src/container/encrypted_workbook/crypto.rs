//! The primitives that both kinds of encryption use.

use aes::cipher::{Array, BlockCipherDecrypt, BlockModeDecrypt, InnerIvInit, KeyInit};
use aes::{Aes128, Aes192, Aes256};
use hmac::{Hmac, Mac};
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha384, Sha512};

pub(super) const AES_BLOCK_BYTES: usize = 16;

#[derive(Debug)]
pub(super) enum DecryptionError {
    WrongPassword,
    /// What is invalid.
    Corrupt(String),
    /// The name of the method.
    Unsupported(String),
}

#[derive(Clone, Copy)]
pub(super) enum HashAlgorithm {
    Sha1,
    Sha256,
    Sha384,
    Sha512,
}

/// Evaluates `$body` with `$hash` as the type of a [`HashAlgorithm`].
macro_rules! with_hash_type {
    ($algorithm:expr, $hash:ident => $body:expr) => {
        match $algorithm {
            HashAlgorithm::Sha1 => {
                type $hash = Sha1;
                $body
            }
            HashAlgorithm::Sha256 => {
                type $hash = Sha256;
                $body
            }
            HashAlgorithm::Sha384 => {
                type $hash = Sha384;
                $body
            }
            HashAlgorithm::Sha512 => {
                type $hash = Sha512;
                $body
            }
        }
    };
}

impl HashAlgorithm {
    pub fn size_bytes(self) -> usize {
        with_hash_type!(self, H => H::output_size())
    }

    /// The hash of `left` followed by `right`.
    pub fn compute_hash(self, left: &[u8], right: &[u8]) -> Vec<u8> {
        with_hash_type!(self, H => H::new_with_prefix(left).chain_update(right).finalize().to_vec())
    }

    pub fn compute_hmac(self, key: &[u8], message: &[u8]) -> Vec<u8> {
        with_hash_type!(self, H => {
            let hmac = Hmac::<H>::new_from_slice(key).expect("HMAC accepts a key of any length");
            hmac.chain_update(message).finalize().into_bytes().to_vec()
        })
    }

    /// The iterated hash from which keys are derived.
    pub fn hash_password(self, password: &str, salt: &[u8], iteration_count: u32) -> Vec<u8> {
        let password: Vec<_> = password.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let mut hash = self.compute_hash(salt, &password);
        for iteration in 0..iteration_count {
            hash = self.compute_hash(&iteration.to_le_bytes(), &hash);
        }
        hash
    }
}

pub(super) enum AesCipher {
    Aes128(Aes128),
    Aes192(Aes192),
    Aes256(Aes256),
}

impl AesCipher {
    pub fn from_key(key: &[u8]) -> Result<Self, DecryptionError> {
        let cipher = match key.len() {
            16 => Aes128::new_from_slice(key).map(Self::Aes128),
            24 => Aes192::new_from_slice(key).map(Self::Aes192),
            _ => Aes256::new_from_slice(key).map(Self::Aes256),
        };
        cipher.map_err(|_| DecryptionError::Corrupt(format!("the key has {} bytes", key.len())))
    }

    /// Decrypts the complete blocks of `bytes`, each on its own.
    pub fn decrypt_ecb(&self, bytes: &mut [u8]) {
        let (blocks, _) = Array::slice_as_chunks_mut(bytes);
        match self {
            Self::Aes128(cipher) => cipher.decrypt_blocks(blocks),
            Self::Aes192(cipher) => cipher.decrypt_blocks(blocks),
            Self::Aes256(cipher) => cipher.decrypt_blocks(blocks),
        }
    }

    /// Decrypts the complete blocks of `bytes` as a chain.
    pub fn decrypt_cbc(&self, initialization_vector: [u8; AES_BLOCK_BYTES], bytes: &mut [u8]) {
        let (blocks, _) = Array::slice_as_chunks_mut(bytes);
        let vector = &initialization_vector.into();
        match self {
            Self::Aes128(cipher) => {
                cbc::Decryptor::inner_iv_init(cipher, vector).decrypt_blocks(blocks)
            }
            Self::Aes192(cipher) => {
                cbc::Decryptor::inner_iv_init(cipher, vector).decrypt_blocks(blocks)
            }
            Self::Aes256(cipher) => {
                cbc::Decryptor::inner_iv_init(cipher, vector).decrypt_blocks(blocks)
            }
        }
    }
}

/// Returns the content's size, which precedes it in `package`, and its ciphertext with the padding of the last block.
pub(super) fn split_package(package: &[u8]) -> Result<(usize, &[u8]), DecryptionError> {
    let parts = package.split_first_chunk().and_then(|(size, ciphertext)| {
        let size_bytes = usize::try_from(u64::from_le_bytes(*size)).ok()?;
        let padded_bytes = size_bytes.checked_next_multiple_of(AES_BLOCK_BYTES)?;
        Some((size_bytes, ciphertext.get(..padded_bytes)?))
    });
    parts.ok_or_else(|| {
        DecryptionError::Corrupt("the package is shorter than its declared size".to_owned())
    })
}
