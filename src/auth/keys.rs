//! Bearer keys for REST.

use sha2::{Digest, Sha256};
use subtle::{Choice, ConstantTimeEq};

/// The keys of one kind, API or admin. Only their hashes are kept, so not even a key's length shows in the timing.
#[derive(Default)]
pub struct Keys(Vec<[u8; 32]>);

impl Keys {
    pub fn new(keys: &[String]) -> Self {
        Self(keys.iter().map(|key| Sha256::digest(key).into()).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Compares with every key, in constant time.
    pub fn accept(&self, key: &[u8]) -> bool {
        let hash: [u8; 32] = Sha256::digest(key).into();
        self.0.iter().fold(Choice::from(0), |found, known| found | known.ct_eq(&hash)).into()
    }
}
