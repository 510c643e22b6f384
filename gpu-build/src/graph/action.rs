//! The nodes of the action graph.

use std::{fmt, slice};

use crate::configure::{Language, Module, Pass, Source, VariantId};
use crate::target::Kind;
use crate::target::arch::Arch;

/// An index into an `ActionGraph`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ActionId(pub(crate) usize);

/// One phase of compilation, applied to the outputs of other actions.
#[derive(Clone, Debug)]
pub(crate) struct Action<'a> {
    pub(crate) phase: Phase,
    pub(crate) inputs: Vec<ActionId>,
    pub(crate) output: FileType,
    pub(crate) side: Side,
    /// `None` if the action combines several units.
    pub(crate) unit: Option<Unit<'a>>,
}

/// A translation unit: one source, compiled as one language.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Unit<'a> {
    pub(crate) module: &'a Module,
    pub(crate) source: &'a Source,
    pub(crate) language: Language,
    pub(crate) variant: VariantId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Phase {
    Input,
    Preprocess,
    Compile,
    Backend,
    Assemble,
    /// Links a code object or an executable, or combines the code of several archs in a fatbin.
    Link,
    /// Runs no tool. Forwards its inputs, each bound to a toolchain, arch and kind. If there is a
    /// host input, it is the first.
    Offload,
    /// Combines intermediate host and device files in an offload bundle.
    Bundle,
    /// Combines the unlinked code of all OpenMP devices, to be embedded in the host object.
    Package,
    /// Links the device code that is embedded in host objects, and adds the code that registers it.
    LinkerWrapper,
    /// Embeds the images of a module in a wrapper object.
    Wrap,
    Archive,
}

/// Whether an action processes host code or device code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    /// Host code with its active offload kinds. The list is empty for ordinary C and C++.
    Host(Vec<Kind>),
    /// Device code. The arch is `None` for an image that contains several archs.
    Device(Kind, Option<Arch>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FileType {
    Source(Language),
    Preprocessed(Language),
    /// The output of the front end. With nvcc, this is C++ without device code on the host side,
    /// and LTO IR on the device side.
    Ir,
    /// Assembly text. For a CUDA device, PTX.
    Assembly,
    /// An object file. For a CUDA device, a cubin.
    Object,
    /// Linked device code, an OpenMP package, or an executable.
    Image,
    Fatbin(Kind),
    Archive,
    /// The output of an offload action that only groups final outputs.
    Nothing,
}

impl fmt::Display for ActionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Action<'_> {
    /// Returns `None` if the action combines the outputs of several passes.
    pub(crate) fn get_pass(&self) -> Option<Pass> {
        match &self.side {
            Side::Host(_) if self.phase == Phase::Bundle => None,
            Side::Host(_) => Some(Pass::Host),
            Side::Device(_, arch) => arch.clone().map(Pass::Device),
        }
    }
}

impl Side {
    pub(crate) fn get_kinds(&self) -> &[Kind] {
        match self {
            Self::Host(kinds) => kinds,
            Self::Device(kind, _) => slice::from_ref(kind),
        }
    }

    pub(crate) fn get_arch(&self) -> Option<&Arch> {
        match self {
            Self::Host(_) => None,
            Self::Device(_, arch) => arch.as_ref(),
        }
    }
}
