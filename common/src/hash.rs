//! The hash behind ids and fingerprints.

use serde::Serialize;
use sha2::{Digest, Sha256};

/// A hash of the value's JSON, the same on every machine and in every version.
pub fn stable_hash(value: &impl Serialize) -> u64 {
    let mut hasher = Sha256::new();
    serde_json::to_writer(&mut hasher, value).expect("plans hold only what JSON can");
    u64::from_be_bytes(*hasher.finalize().first_chunk().expect("SHA-256 is longer than 8 bytes"))
}
