//! Content hashes that are identical on every machine.

use std::fmt;

/// A truncated BLAKE3 hash in hexadecimal.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Digest(String);

impl Digest {
    const LENGTH: usize = 40;
    const SHORT_LENGTH: usize = 16;

    pub(crate) fn from_bytes(bytes: impl AsRef<[u8]>) -> Self {
        Self::from(blake3::hash(bytes.as_ref()))
    }

    /// Hashes a sequence of byte strings, including the boundaries between them.
    pub(crate) fn from_parts<T: AsRef<[u8]>>(parts: impl IntoIterator<Item = T>) -> Self {
        // In an unoptimized build, one large hasher update is much faster than many small ones.
        let mut buffer = Vec::new();
        for part in parts {
            let part = part.as_ref();
            // The length prefix distinguishes ["ab", "c"] from ["a", "bc"].
            buffer.extend_from_slice(&(part.len() as u64).to_le_bytes());
            buffer.extend_from_slice(part);
        }
        Self::from_bytes(buffer)
    }

    /// Parses the output of `Display`. Digests are used as file names, so no other text is accepted.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let is_valid =
            text.len() == Self::LENGTH && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_valid.then(|| Self(text.to_owned()))
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<blake3::Hash> for Digest {
    fn from(hash: blake3::Hash) -> Self {
        Self(hash.to_hex()[..Self::LENGTH].to_owned())
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Hashes `parts` to 16 hexadecimal digits, for unique symbol and file names.
pub(crate) fn compute_short_digest<T: AsRef<[u8]>>(parts: impl IntoIterator<Item = T>) -> String {
    Digest::from_parts(parts).as_str()[..Digest::SHORT_LENGTH].to_owned()
}
