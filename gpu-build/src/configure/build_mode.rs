//! The build mode: the kind of output, and the sides and phases that produce it.

use anyhow::{Result, bail, ensure};

use crate::options::BuildSpec;
use crate::target::Kind;

/// The compilation phase after which [`Build::emit`](crate::Build::emit) stops.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Stop {
    /// Emits preprocessed source, like `-E`.
    Preprocessed,
    /// Emits PTX, AMD assembly or host assembly, like `-S`.
    Assembly,
    /// Emits host objects, like `-c`. A device-only build emits cubins and HIP bundles.
    Object,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OutputKind {
    /// An archive of wrapper objects that contain device images, from `embed`.
    Modules,
    /// An archive of host objects, from `compile`.
    Library,
    /// Individual files, from `emit`.
    Files(Stop),
    /// An executable, which is clang's default output. Its plan is printed but never run.
    Program,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct BuildMode {
    pub(crate) output_kind: OutputKind,
    pub(crate) has_host_side: bool,
    pub(crate) has_device_side: bool,
    pub(crate) keeps_intermediates: bool,
    /// Whether CUDA and HIP device code is relocatable.
    pub(crate) is_relocatable: bool,
    /// Whether CUDA device code remains IR until the device link.
    pub(crate) has_lto: bool,
    /// Whether the caller requested `OutputKind::Files`. This is false for a device-only `Program`,
    /// whose `output_kind` is also `Files`.
    stops_before_link: bool,
}

impl BuildMode {
    pub(crate) fn get_stop(self) -> Stop {
        match self.output_kind {
            OutputKind::Files(stop) => stop,
            OutputKind::Modules | OutputKind::Library | OutputKind::Program => Stop::Object,
        }
    }

    /// Whether the device image of each source is embedded in its host object.
    pub(crate) fn embeds_images(self) -> bool {
        self.has_host_side && self.has_device_side && self.get_stop() == Stop::Object
    }

    /// Whether the device code of all sources of `kind` is linked together before the host link.
    pub(crate) fn has_device_link(self, kind: Kind) -> bool {
        match kind {
            // clang has no device link for CUDA, so only `embed` and `compile` add one.
            Kind::Cuda => self.is_relocatable && self.is_linked_into_crate(),
            Kind::Hip => self.is_relocatable && !self.stops_before_link && self.has_device_side,
            Kind::OpenMp => self.output_kind == OutputKind::Library,
        }
    }

    /// Whether the output is linked into the crate and has a manifest for the macro.
    pub(crate) fn is_linked_into_crate(self) -> bool {
        matches!(self.output_kind, OutputKind::Modules | OutputKind::Library)
    }

    pub(super) fn new(spec: &BuildSpec, requested_output: OutputKind) -> Result<Self> {
        validate_lto(spec)?;
        validate_sides(spec, requested_output)?;
        let output_kind = match requested_output {
            // An executable cannot be linked without host code.
            OutputKind::Program if spec.device_only => OutputKind::Files(Stop::Object),
            _ => requested_output,
        };
        Ok(Self {
            output_kind,
            has_host_side: output_kind != OutputKind::Modules && !spec.device_only,
            has_device_side: !spec.host_only,
            keeps_intermediates: spec.keep_intermediates,
            is_relocatable: spec.rdc,
            has_lto: spec.cuda.vendor.lto,
            stops_before_link: matches!(requested_output, OutputKind::Files(_)),
        })
    }
}

fn validate_lto(spec: &BuildSpec) -> Result<()> {
    if !spec.cuda.vendor.lto {
        return Ok(());
    }
    ensure!(spec.rdc, "`lto` requires a device link; call `rdc(true)`, or disable `lto`");
    if let Some(clang) = spec.cuda.get_clang() {
        bail!(
            "`lto` requires nvcc, but the CUDA `compiler` is {}; use nvcc, or disable `lto`",
            clang.display()
        );
    }
    Ok(())
}

/// Checks that `host_only` and `device_only` are compatible with each other and with `output_kind`.
fn validate_sides(spec: &BuildSpec, output_kind: OutputKind) -> Result<()> {
    ensure!(
        !(spec.host_only && spec.device_only),
        "a build cannot be both host-only and device-only; disable `host_only` or `device_only`"
    );
    match output_kind {
        OutputKind::Modules if spec.host_only => bail!(
            "`embed` compiles device code, but `host_only` is enabled; use `emit` for host code \
             only"
        ),
        OutputKind::Library if spec.host_only || spec.device_only => {
            let setting = if spec.host_only { "host_only" } else { "device_only" };
            bail!(
                "`compile` requires both host and device code, but `{setting}` is enabled; use \
                 `embed` for device code only, or `emit` for the files of either side"
            )
        }
        _ => Ok(()),
    }
}
