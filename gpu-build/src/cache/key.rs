//! Builds cache keys from typed fields.
//!
//! Each field is prefixed with its length and each list with its element count, so different values
//! of one type never have the same encoding.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use crate::target::Kind;
use crate::target::arch::Arch;
use crate::util::byte_search;
use crate::util::digest::Digest;

/// A value that can be part of a key.
///
/// An implementation for a struct or an enum destructures `self` without `..`, so that a new field
/// does not compile until it is hashed or explicitly ignored.
pub(crate) trait KeyField {
    fn add_to_key(&self, key: &mut KeyBuilder<'_>);
}

pub(crate) struct KeyBuilder<'a> {
    /// Hashed in one call, which is far faster than one call per field in an unoptimized build.
    encoded: Vec<u8>,
    substitutions: &'a [Substitution<'a>],
}

/// Replaces text that must not affect a key, such as the path of `OUT_DIR`.
#[derive(Clone, Copy)]
pub(super) struct Substitution<'a> {
    /// Must not be empty.
    pub(super) pattern: &'a str,
    pub(super) replacement: &'a str,
}

impl<'a> KeyBuilder<'a> {
    /// `namespace` separates keys that have different purposes but equal fields.
    pub(crate) fn new(namespace: &'static str) -> Self {
        Self::with_substitutions(namespace, &[])
    }

    /// Applies `substitutions`, in order, to each string and path that is added.
    pub(super) fn with_substitutions(
        namespace: &'static str,
        substitutions: &'a [Substitution<'a>],
    ) -> Self {
        let mut key = Self { encoded: Vec::new(), substitutions };
        key.add_tag(namespace);
        key
    }

    pub(crate) fn add_field(&mut self, field: &(impl KeyField + ?Sized)) -> &mut Self {
        field.add_to_key(self);
        self
    }

    /// Adds the name of an enum variant, before its fields.
    pub(crate) fn add_tag(&mut self, tag: &'static str) -> &mut Self {
        self.add_bytes(tag.as_bytes());
        self
    }

    pub(crate) fn to_digest(&self) -> Digest {
        Digest::from_bytes(&self.encoded)
    }

    fn add_text(&mut self, text: &[u8]) {
        let mut text = Cow::Borrowed(text);
        for substitution in self.substitutions {
            if byte_search::find_first(&text, substitution.pattern).is_some() {
                text = Cow::Owned(substitution.replace_all(&text));
            }
        }
        self.add_bytes(&text);
    }

    fn add_bytes(&mut self, bytes: &[u8]) {
        self.add_integer(bytes.len() as u64);
        self.encoded.extend_from_slice(bytes);
    }

    fn add_integer(&mut self, value: u64) {
        self.encoded.extend_from_slice(&value.to_le_bytes());
    }
}

impl Substitution<'_> {
    fn replace_all(&self, mut text: &[u8]) -> Vec<u8> {
        let mut replaced = Vec::new();
        while let Some(index) = byte_search::find_first(text, self.pattern) {
            replaced.extend_from_slice(&text[..index]);
            replaced.extend_from_slice(self.replacement.as_bytes());
            text = &text[index + self.pattern.len()..];
        }
        replaced.extend_from_slice(text);
        replaced
    }
}

impl KeyField for u64 {
    fn add_to_key(&self, key: &mut KeyBuilder<'_>) {
        key.add_integer(*self);
    }
}

impl KeyField for bool {
    fn add_to_key(&self, key: &mut KeyBuilder<'_>) {
        key.add_integer(u64::from(*self));
    }
}

impl KeyField for str {
    fn add_to_key(&self, key: &mut KeyBuilder<'_>) {
        key.add_text(self.as_bytes());
    }
}

impl KeyField for String {
    fn add_to_key(&self, key: &mut KeyBuilder<'_>) {
        key.add_text(self.as_bytes());
    }
}

impl KeyField for Path {
    fn add_to_key(&self, key: &mut KeyBuilder<'_>) {
        key.add_text(self.as_os_str().as_encoded_bytes());
    }
}

impl KeyField for PathBuf {
    fn add_to_key(&self, key: &mut KeyBuilder<'_>) {
        key.add_field(self.as_path());
    }
}

impl KeyField for Digest {
    fn add_to_key(&self, key: &mut KeyBuilder<'_>) {
        key.add_bytes(self.as_str().as_bytes());
    }
}

impl KeyField for Kind {
    fn add_to_key(&self, key: &mut KeyBuilder<'_>) {
        key.add_bytes(self.as_str().as_bytes());
    }
}

/// An arch's name identifies it: `Arch::parse` is the inverse of `Display`.
impl KeyField for Arch {
    fn add_to_key(&self, key: &mut KeyBuilder<'_>) {
        key.add_bytes(self.to_string().as_bytes());
    }
}

impl<T: KeyField + ?Sized> KeyField for &T {
    fn add_to_key(&self, key: &mut KeyBuilder<'_>) {
        T::add_to_key(self, key);
    }
}

impl<T: KeyField> KeyField for [T] {
    fn add_to_key(&self, key: &mut KeyBuilder<'_>) {
        key.add_integer(self.len() as u64);
        for element in self {
            element.add_to_key(key);
        }
    }
}

impl<T: KeyField> KeyField for Vec<T> {
    fn add_to_key(&self, key: &mut KeyBuilder<'_>) {
        key.add_field(self.as_slice());
    }
}

impl<T: KeyField> KeyField for Option<T> {
    fn add_to_key(&self, key: &mut KeyBuilder<'_>) {
        key.add_field(self.as_slice());
    }
}

impl<A: KeyField, B: KeyField> KeyField for (A, B) {
    fn add_to_key(&self, key: &mut KeyBuilder<'_>) {
        key.add_field(&self.0).add_field(&self.1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compute_key(field: impl KeyField) -> Digest {
        KeyBuilder::new("test").add_field(&field).to_digest()
    }

    #[test]
    fn field_and_list_boundaries_affect_the_key() {
        assert_ne!(compute_key(("ab", "c")), compute_key(("a", "bc")));
        assert_ne!(
            compute_key((vec!["a", "b"], vec!["c"])),
            compute_key((vec!["a"], vec!["b", "c"]))
        );
        assert_ne!(compute_key((Some("a"), None::<&str>)), compute_key((None::<&str>, Some("a"))));
    }

    #[test]
    fn substituted_text_does_not_affect_the_key() {
        let compute_relocated_key = |directory: &str, name: &str| {
            let substitutions = [Substitution { pattern: directory, replacement: "\0" }];
            KeyBuilder::with_substitutions("test", &substitutions)
                .add_field(&format!("-I{directory}/{name},{directory}"))
                .add_field(&Path::new(directory).join(name))
                .to_digest()
        };
        assert_eq!(compute_relocated_key("/out", "a"), compute_relocated_key("/longer/out", "a"));
        assert_ne!(compute_relocated_key("/out", "a"), compute_relocated_key("/out", "b"));
    }
}
