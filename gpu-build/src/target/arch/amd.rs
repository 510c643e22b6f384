//! AMD architectures.

use std::fmt;

use super::{Arch, ProcessorVersion};

/// The target features, in the order of a canonical target id.
const FEATURE_NAMES: [&str; 2] = ["sramecc", "xnack"];

const GENERIC_SUFFIX: &str = "-generic";

/// A target id, such as `gfx90a:xnack+`: a processor and its feature settings.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct AmdArch {
    pub(super) version: ProcessorVersion,
    processor: String,
    /// Whether each feature of `FEATURE_NAMES` is enabled. With `None`, the code runs in both
    /// modes.
    features: [Option<bool>; FEATURE_NAMES.len()],
}

impl Arch {
    /// Whether this is an AMD target for a family of processors, such as `gfx11-generic`.
    pub(crate) fn is_generic(&self) -> bool {
        matches!(self, Self::Amd(arch) if arch.processor.ends_with(GENERIC_SUFFIX))
    }
}

impl AmdArch {
    /// Parses a lowercase target id. Its features can be in any order.
    pub(super) fn parse(target_id: &str) -> Option<Self> {
        let mut parts = target_id.split(':');
        let processor = parts.next()?;
        let version = parse_version(processor.strip_prefix("gfx")?)?;

        let mut features = [None; FEATURE_NAMES.len()];
        for setting in parts {
            let name = setting.strip_suffix(['+', '-'])?;
            let index = FEATURE_NAMES.iter().position(|known_name| *known_name == name)?;
            if features[index].is_some() {
                return None;
            }
            features[index] = Some(setting.ends_with('+'));
        }
        Some(Self { version, processor: processor.to_owned(), features })
    }

    /// Whether both target ids have the same processor but specify different sets of features.
    pub(super) fn conflicts_with(&self, other: &Self) -> bool {
        let get_specified_features = |arch: &Self| arch.features.map(|feature| feature.is_some());
        self.processor == other.processor
            && get_specified_features(self) != get_specified_features(other)
    }

    pub(super) fn without_features(&self) -> Self {
        Self { features: Default::default(), ..self.clone() }
    }
}

impl fmt::Display for AmdArch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.processor)?;
        for (name, setting) in FEATURE_NAMES.iter().zip(self.features) {
            match setting {
                Some(true) => write!(f, ":{name}+")?,
                Some(false) => write!(f, ":{name}-")?,
                None => {}
            }
        }
        Ok(())
    }
}

/// Parses a processor name without `gfx`, such as `90a`, `1030`, `11-generic` or `10-3-generic`.
fn parse_version(model: &str) -> Option<ProcessorVersion> {
    if let Some(family) = model.strip_suffix(GENERIC_SUFFIX) {
        let (major, minor) = family.split_once('-').unwrap_or((family, "0"));
        let major = major.parse().ok()?;
        let minor = minor.parse().ok()?;
        return Some(ProcessorVersion { major, minor, stepping: 0 });
    }
    let mut digits = model.chars();
    let stepping = digits.next_back()?.to_digit(16)?;
    let minor = digits.next_back()?.to_digit(16)?;
    let major = digits.as_str().parse().ok()?;
    Some(ProcessorVersion { major, minor, stepping })
}
