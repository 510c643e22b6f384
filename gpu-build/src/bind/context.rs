//! The inputs from which a driver or linker is created.

use std::path::Path;

use anyhow::{Result, ensure};

use super::host_functions;
use crate::args::{Arg, ArgClass, Dialect};
use crate::configure::{Config, Pass, Source, Variant, VariantId};
use crate::discover::{Machine, Toolchains};
use crate::options::Settings;
use crate::target::arch::{self, Arch};

/// One variant, or one device link, with its resolved archs.
#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    pub(super) config: &'a Config,
    pub(super) toolchains: &'a Toolchains<'a>,
    pub(super) variant: &'a Variant,
    /// `None` for a device link.
    pub(super) variant_id: Option<VariantId>,
    pub(super) archs: &'a [Arch],
}

impl<'a> Context<'a> {
    pub(super) fn from_variant(
        id: VariantId,
        config: &'a Config,
        toolchains: &'a Toolchains<'a>,
    ) -> Self {
        let variant = &config.variants[id];
        Self { config, toolchains, variant, variant_id: Some(id), archs: &toolchains.archs[id] }
    }

    pub(super) fn get_machine(self) -> &'a dyn Machine {
        &*self.toolchains.machine
    }

    /// The working directory of the compilers.
    pub(super) fn get_package_root(self) -> &'a Path {
        &self.config.package.root
    }

    pub(super) fn iter_sources(self) -> impl Iterator<Item = &'a Source> {
        let sources = self.config.iter_sources();
        sources
            .filter(move |source| self.variant_id.is_some_and(|id| source.variants.contains(&id)))
    }

    /// Returns the device passes, followed by the host pass if there is one.
    pub(super) fn list_passes(self) -> Vec<Pass> {
        let mut passes: Vec<_> =
            arch::list_binary_archs(self.archs).into_iter().map(Pass::Device).collect();
        if self.config.mode.has_host_side {
            passes.push(Pass::Host);
        }
        passes
    }

    /// The pass whose settings apply to the steps that serve all archs.
    pub(super) fn get_first_pass(self) -> Pass {
        self.list_passes().swap_remove(0)
    }

    pub(super) fn resolve_settings(self, pass: &Pass) -> Settings {
        let mut settings = self.variant.resolve_settings(pass);
        if *pass == Pass::Host {
            settings.host_flags.extend(host_functions::list_debug_flags(self, &settings));
        }
        settings
    }

    /// Parses flags for gcc or clang, and expands their response files.
    pub(super) fn parse_gcc_args(self, flags: &[String]) -> Vec<Arg> {
        Dialect::Gcc.parse_expanded_args(flags, |path| {
            let bytes = self.get_machine().read_file(&self.get_package_root().join(path))?;
            String::from_utf8(bytes).ok()
        })
    }

    /// Returns the expanded `flags` whose class satisfies `is_selected`.
    pub(super) fn select_gcc_flags(
        self,
        flags: &[String],
        is_selected: impl Fn(ArgClass) -> bool,
    ) -> Vec<String> {
        let args = self.parse_gcc_args(flags).into_iter();
        args.filter(|arg| is_selected(arg.class)).flat_map(|arg| arg.tokens).collect()
    }

    /// Rejects a dry run whose archs differ from those of the action graph.
    pub(super) fn ensure_archs_match(self, planned_archs: &[Arch]) -> Result<()> {
        ensure!(
            arch::sort_unique(planned_archs.to_vec()) == arch::sort_unique(self.archs.to_vec()),
            "the compiler would build {} instead of {}; specify archs with `archs` or \
             GPU_BUILD_ARCHS, not in the compiler's own variables or in response files",
            arch::format_list(planned_archs),
            arch::format_list(self.archs)
        );
        Ok(())
    }
}
