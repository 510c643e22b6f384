//! Variants: the distinct combinations of language, archs and options in a build.

use std::mem;
use std::ops::Index;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::flags::{FlagChecker, FlagList, FlagOrigin};
use super::{ArchSelection, Language, Package};
use crate::options::{Options, Scope, Settings};
use crate::target::arch::{Arch, CodeKind};

/// Sources with the same language, archs and options share one variant, and so their dry runs.
#[derive(Debug)]
pub(crate) struct Variant {
    /// The language that the sources are compiled as.
    pub(crate) language: Language,
    /// `None` if the language has no device code.
    pub(crate) archs: Option<ArchSelection>,
    /// Describes a flag that requires single-command mode, if there is one.
    pub(crate) driver_flag: Option<String>,
    /// The flattened option scopes. A later element overrides an earlier one.
    scoped_settings: Vec<ScopedSettings>,
}

/// An index into `Config::variants`, and into any list that has one element per variant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct VariantId(pub(crate) usize);

/// One compilation of a source. A GPU source has one host pass, and one device pass per arch.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Pass {
    Host,
    Device(Arch),
}

/// Settings that apply to the passes that match all `filters`.
#[derive(Debug)]
struct ScopedSettings {
    filters: Vec<PassFilter>,
    origin: FlagOrigin,
    settings: Settings,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum PassFilter {
    Host,
    Device,
    Arch(Arch),
}

impl Variant {
    /// Merges the settings of all scopes that apply to `pass`.
    pub(crate) fn resolve_settings(&self, pass: &Pass) -> Settings {
        let mut settings = Settings::default();
        for scoped in &self.scoped_settings {
            if scoped.filters.iter().all(|filter| filter.matches_pass(pass)) {
                settings.merge_from(&scoped.settings);
            }
        }
        settings
    }

    /// Iterates over the include directories of all scopes.
    pub(crate) fn iter_include_dirs(&self) -> impl Iterator<Item = &PathBuf> {
        self.iter_settings().flat_map(|settings| &settings.includes)
    }

    /// Iterates over the flags of all scopes, including those for the host compiler.
    pub(crate) fn iter_flags(&self) -> impl Iterator<Item = &String> {
        self.iter_settings().flat_map(|settings| settings.flags.iter().chain(&settings.host_flags))
    }

    /// Returns the arch that nvcc's front end compiles for, to generate the code of `arch`.
    pub(crate) fn get_virtual_arch(&self, arch: &Arch) -> Arch {
        let mut cross_assemblies = self.archs.iter().flat_map(|archs| &archs.cross_assemblies);
        match cross_assemblies.find(|assembly| assembly.binary == *arch) {
            Some(assembly) => assembly.ptx.clone(),
            None => arch.with_code_kind(CodeKind::Ptx),
        }
    }

    pub(crate) fn is_cross_assembled(&self, arch: &Arch) -> bool {
        self.get_virtual_arch(arch).to_binary() != arch.to_binary()
    }

    /// Returns the flags of each scope, whichever compiler they are for.
    pub(super) fn list_flags(&self) -> Vec<FlagList> {
        self.scoped_settings.iter().map(ScopedSettings::to_flag_list).collect()
    }

    pub(super) fn check_flags(&self, checker: &mut FlagChecker<'_>) -> Result<()> {
        for scoped in &self.scoped_settings {
            if scoped.filters.contains(&PassFilter::Host) {
                checker.check_host_flags(&scoped.to_flag_list())?;
            } else if self.language.get_kind().is_some() {
                checker.check_gpu_flags(&scoped.to_flag_list())?;
            }
        }
        Ok(())
    }

    /// `shared_options` are the options of the build and of the kind, in increasing precedence.
    pub(super) fn new(
        language: Language,
        archs: Option<ArchSelection>,
        shared_options: &[(&Options, FlagOrigin)],
        (file_options, file_origin): (&Options, FlagOrigin),
        package: &Package,
    ) -> Result<Self> {
        let mut variant = Self { language, archs, driver_flag: None, scoped_settings: Vec::new() };
        for (options, origin) in shared_options {
            variant.add_options(options, origin, &[], package)?;
        }
        // The flags of a C or C++ file can only be for the host compiler.
        let file_filters: &[PassFilter] =
            if language.get_kind().is_none() { &[PassFilter::Host] } else { &[] };
        variant.add_options(file_options, &file_origin, file_filters, package)?;
        Ok(variant)
    }

    /// Adds `options` and, recursively, its nested scopes. `filters` are those of the enclosing
    /// scopes.
    fn add_options(
        &mut self,
        options: &Options,
        origin: &FlagOrigin,
        filters: &[PassFilter],
        package: &Package,
    ) -> Result<()> {
        let mut settings = options.settings.clone();
        for directory in &mut settings.includes {
            *directory = package.to_compiler_path(directory)?;
        }
        for define in &settings.defines {
            validate_define(define)?;
        }
        if filters.contains(&PassFilter::Host) {
            settings.host_flags = mem::take(&mut settings.flags);
        }
        if self.language.without_openmp() == Language::C {
            settings.standard = settings.c_standard.take();
        }
        self.scoped_settings.push(ScopedSettings {
            filters: filters.to_vec(),
            origin: origin.clone(),
            settings,
        });

        for (scope, nested_options) in &options.scopes {
            let mut nested_filters = filters.to_vec();
            match scope {
                Scope::Kind(kind) if self.language.get_kind() != Some(*kind) => continue,
                Scope::Kind(_) => {}
                Scope::Host => nested_filters.push(PassFilter::Host),
                Scope::Device => nested_filters.push(PassFilter::Device),
                Scope::Arch(name) => {
                    let arch = Arch::parse(name).context("in `for_arch`")?;
                    nested_filters.push(PassFilter::Arch(arch));
                }
            }
            self.add_options(nested_options, &origin.enter_scope(scope), &nested_filters, package)?;
        }
        Ok(())
    }

    fn iter_settings(&self) -> impl Iterator<Item = &Settings> {
        self.scoped_settings.iter().map(|scoped| &scoped.settings)
    }
}

impl ScopedSettings {
    fn to_flag_list(&self) -> FlagList {
        let tokens = [&self.settings.flags[..], &self.settings.host_flags].concat();
        FlagList { origin: self.origin.clone(), tokens }
    }
}

impl<T> Index<VariantId> for [T] {
    type Output = T;

    fn index(&self, id: VariantId) -> &T {
        &self[id.0]
    }
}

impl<T> Index<VariantId> for Vec<T> {
    type Output = T;

    fn index(&self, id: VariantId) -> &T {
        &self[id.0]
    }
}

impl Pass {
    pub(crate) fn get_arch(&self) -> Option<&Arch> {
        match self {
            Self::Host => None,
            Self::Device(arch) => Some(arch),
        }
    }
}

impl PassFilter {
    fn matches_pass(&self, pass: &Pass) -> bool {
        match (self, pass) {
            (Self::Host, Pass::Host) | (Self::Device, Pass::Device(_)) => true,
            (Self::Arch(filter_arch), Pass::Device(arch)) => {
                // A filter without a suffix matches every suffix of its processor.
                let expected = filter_arch.to_binary();
                arch.to_binary() == expected || arch.to_processor() == expected
            }
            _ => false,
        }
    }
}

fn validate_define(define: &str) -> Result<()> {
    // Compilers silently truncate a definition at its first line break.
    ensure!(
        !define.contains(['\n', '\r']),
        "the define {define:?} contains a line break; expected a single line"
    );
    ensure!(
        !define.is_empty() && !define.starts_with('='),
        "the define {define:?} has no name; pass a macro name as the first argument of `define`"
    );
    Ok(())
}
