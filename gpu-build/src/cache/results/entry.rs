//! The format of a stored result. A record has one entry per line, newest first.

use std::fmt;

use crate::util::digest::Digest;

/// Written in place of an absent digest.
const NO_DIGEST: &str = "-";

/// One result of a job. Its own digests and each `exact` name blobs.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct ResultEntry {
    /// `None` if the job includes no headers.
    pub(super) include_manifest: Option<Digest>,
    /// `None` if the job printed nothing.
    pub(super) diagnostics: Option<Digest>,
    pub(super) outputs: Vec<ContentDigests>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct ContentDigests {
    pub(super) exact: Digest,
    /// For preprocessed source, a digest that omits line numbers. Otherwise equal to `exact`.
    pub(super) tokens: Digest,
    /// For a precompiled header, the digest of what it was compiled from. Keys contain it instead
    /// of the others, since the file itself contains the paths of its headers.
    pub(super) provenance: Option<Digest>,
}

impl ResultEntry {
    pub(super) fn parse(line: &str) -> Option<Self> {
        let mut fields = line.split(' ');
        let include_manifest = Digest::parse(fields.next()?);
        let diagnostics = Digest::parse(fields.next()?);
        let outputs = fields.map(ContentDigests::parse).collect::<Option<_>>()?;
        Some(Self { include_manifest, diagnostics, outputs })
    }
}

impl fmt::Display for ResultEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let include_manifest = self.include_manifest.as_ref().map_or(NO_DIGEST, Digest::as_str);
        let diagnostics = self.diagnostics.as_ref().map_or(NO_DIGEST, Digest::as_str);
        write!(f, "{include_manifest} {diagnostics}")?;
        for ContentDigests { exact, tokens, provenance } in &self.outputs {
            let provenance = provenance.as_ref().map_or(NO_DIGEST, Digest::as_str);
            write!(f, " {exact}/{tokens}/{provenance}")?;
        }
        Ok(())
    }
}

impl ContentDigests {
    pub(super) fn from_exact(exact: Digest) -> Self {
        Self { tokens: exact.clone(), exact, provenance: None }
    }

    fn parse(field: &str) -> Option<Self> {
        let mut digests = field.split('/').map(Digest::parse);
        Some(Self {
            exact: digests.next()??,
            tokens: digests.next()??,
            provenance: digests.next()?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entry_round_trips_through_text() {
        let [manifest, exact, tokens, provenance] = ["a", "b", "c", "d"].map(Digest::from_bytes);
        let entry = ResultEntry {
            include_manifest: Some(manifest),
            diagnostics: None,
            outputs: vec![
                ContentDigests::from_exact(exact.clone()),
                ContentDigests { exact, tokens, provenance: Some(provenance) },
            ],
        };
        assert_eq!(ResultEntry::parse(&entry.to_string()), Some(entry));
    }
}
