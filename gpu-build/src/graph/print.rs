//! Formats actions in the syntax of `clang -ccc-print-phases`.

use std::fmt;

use super::{ActionGraph, ActionId, FileType, Phase, Side};
use crate::configure::Language;
use crate::target::Kind;
use crate::target::arch::Arch;

impl ActionGraph<'_> {
    /// Returns the line that clang prints for action `id`, without the tree prefix.
    pub(crate) fn format_action(&self, id: ActionId) -> String {
        let action = &self[id];
        let operands = self.format_operands(id);
        let line = format!("{id}: {}, {operands}, {}", action.phase, action.output);
        if action.phase == Phase::Offload || action.side.get_kinds().is_empty() {
            return line;
        }
        match self.format_bound_arch(id) {
            Some(arch) => format!("{line}, ({}, {arch})", action.side),
            None => format!("{line}, ({})", action.side),
        }
    }

    fn format_operands(&self, id: ActionId) -> String {
        let action = &self[id];
        match (action.phase, action.unit) {
            (Phase::Input, Some(unit)) => format!("\"{}\"", unit.source.path.display()),
            (Phase::Offload, _) => {
                let dependences: Vec<_> =
                    action.inputs.iter().map(|&input| self.format_dependence(input)).collect();
                dependences.join(", ")
            }
            _ => {
                let input_ids: Vec<_> = action.inputs.iter().map(ActionId::to_string).collect();
                format!("{{{}}}", input_ids.join(", "))
            }
        }
    }

    /// Formats an input of an offload action: `"device-hip (amdgcn-amd-amdhsa:gfx90a)" {8}`.
    fn format_dependence(&self, id: ActionId) -> String {
        let side = &self[id].side;
        let host_triple = self.config.package.target.as_str();
        let triple = match side {
            Side::Host(_) => host_triple,
            Side::Device(kind, arch) => kind.get_device_triple(arch.as_ref(), host_triple),
        };
        match self.format_bound_arch(id) {
            Some(arch) => format!("\"{side} ({triple}:{arch})\" {{{id}}}"),
            None => format!("\"{side} ({triple})\" {{{id}}}"),
        }
    }

    /// Returns the name of the arch to which clang binds action `id`, if there is one.
    fn format_bound_arch(&self, id: ActionId) -> Option<String> {
        let action = &self[id];
        let is_device_only = !self.config.mode.has_host_side;
        match &action.side {
            Side::Device(_, Some(Arch::Host)) => None,
            Side::Device(_, Some(arch)) => Some(arch.to_string()),
            // In a device-only build, clang binds the HIP bundle of a unit to an empty arch name.
            Side::Device(Kind::Hip, None) if is_device_only && action.unit.is_some() => {
                Some(String::new())
            }
            // In a device-only build, clang binds OpenMP's host IR to the unit's last device arch.
            Side::Host(kinds) if is_device_only && *kinds == [Kind::OpenMp] => {
                let final_offload =
                    self.actions[id.0..].iter().find(|later| later.output == FileType::Nothing)?;
                self.format_bound_arch(*final_offload.inputs.last()?)
            }
            _ => None,
        }
    }
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Host(_) => "host",
            Self::Device(..) => "device",
        })?;
        for kind in self.get_kinds() {
            write!(f, "-{}", kind.as_str())?;
        }
        Ok(())
    }
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Input => "input",
            Self::Preprocess => "preprocessor",
            Self::Compile => "compiler",
            Self::Backend => "backend",
            Self::Assemble => "assembler",
            Self::Link => "linker",
            Self::Offload => "offload",
            Self::Bundle => "clang-offload-bundler",
            Self::Package => "clang-offload-packager",
            Self::LinkerWrapper => "clang-linker-wrapper",
            Self::Wrap => "wrapper",
            Self::Archive => "archiver",
        })
    }
}

impl fmt::Display for FileType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Source(Language::Gpu(kind)) => f.write_str(kind.as_str()),
            Self::Source(Language::C | Language::OpenMpC) => f.write_str("c"),
            Self::Source(Language::Cpp | Language::OpenMpCpp) => f.write_str("c++"),
            Self::Preprocessed(Language::C | Language::OpenMpC) => f.write_str("cpp-output"),
            Self::Preprocessed(language) => write!(f, "{}-cpp-output", Self::Source(*language)),
            Self::Ir => f.write_str("ir"),
            Self::Assembly => f.write_str("assembler"),
            Self::Object | Self::Source(Language::Library) => f.write_str("object"),
            Self::Image => f.write_str("image"),
            Self::Fatbin(kind) => write!(f, "{}-fatbin", kind.as_str()),
            Self::Archive => f.write_str("archive"),
            Self::Nothing => f.write_str("none"),
        }
    }
}
