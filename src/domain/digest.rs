//! FNV-1a. Digests are stored, so the function must stay the same in every release.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Digest(u64);

impl Default for Digest {
    fn default() -> Self {
        Self(0xcbf2_9ce4_8422_2325)
    }
}

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self::default().then(bytes.as_ref())
    }

    pub fn then(self, bytes: &[u8]) -> Self {
        let mix = |hash: u64, &byte: &u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        Self(bytes.iter().fold(self.0, mix))
    }
}

impl std::fmt::Display for Digest {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

#[test]
fn matches_the_published_vector_however_it_is_cut() {
    assert_eq!(Digest::of("foobar").to_string(), "85944171f73967e8");
    assert_eq!(Digest::of("foo").then(b"bar"), Digest::of("foobar"));
}
