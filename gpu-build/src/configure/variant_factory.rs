//! Determines which variants a build needs, and creates them.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use anyhow::{Result, ensure};

use super::flags::{FlagChecker, FlagOrigin, NvccVariables};
use super::languages::{Compilation, LanguageSelector};
use super::{ArchSelection, BuildMode, Env, Language, Module, Package, Source, Variant, VariantId};
use crate::options::{BuildSpec, FileOptions, Options};
use crate::target::Kind;

/// The inputs that all variants of a build share.
pub(super) struct VariantFactory<'a> {
    pub(super) spec: &'a BuildSpec,
    pub(super) mode: BuildMode,
    pub(super) package: &'a Package,
    pub(super) env: &'a Env,
}

impl VariantFactory<'_> {
    /// Creates one variant per distinct combination of language and file options, and stores its id
    /// in each source that uses it.
    pub(super) fn assign_source_variants(
        &self,
        modules: &mut [Module],
        selector: &LanguageSelector,
    ) -> Result<Vec<Variant>> {
        let mut variants = Vec::new();
        let mut variant_ids = HashMap::new();
        let mut sources = modules.iter().flat_map(|module| &module.sources);
        let has_host_sources = sources.any(|source| !matches!(source.language, Language::Gpu(_)));
        for module in modules {
            for Compilation { source_index, language } in selector.list_compilations(module)? {
                let source = &mut module.sources[source_index];
                let id = match variant_ids.entry((language, source.options.clone())) {
                    Entry::Occupied(entry) => *entry.get(),
                    Entry::Vacant(entry) => {
                        let id = VariantId(variants.len());
                        let variant = self.create_source_variant(language, source)?;
                        variants.push(self.check_flags(variant, has_host_sources)?);
                        *entry.insert(id)
                    }
                };
                source.variants.push(id);
            }
        }
        Ok(variants)
    }

    /// If the build has C or C++ files, adds a variant for each requested kind that has no source.
    /// Those files then get the headers and the runtime library of that kind's toolkit.
    pub(super) fn add_toolkit_variants(
        &self,
        variants: &mut Vec<Variant>,
        selector: &LanguageSelector,
    ) -> Result<()> {
        let has_host_sources = variants.iter().any(|variant| variant.archs.is_none());
        if !has_host_sources {
            return Ok(());
        }
        for kind in selector.iter_enabled_gpu_kinds() {
            let language = Language::Gpu(kind);
            if !variants.iter().any(|variant| variant.language == language) {
                let variant = self.create_default_variant(language)?;
                variants.push(self.check_flags(variant, has_host_sources)?);
            }
        }
        Ok(())
    }

    /// Creates a variant without file options for each kind in `variants` that has a device link.
    pub(super) fn create_link_variants(&self, variants: &[Variant]) -> Result<Vec<Variant>> {
        let mut link_variants = Vec::new();
        for kind in Kind::ALL {
            if !self.mode.has_device_link(kind) {
                continue;
            }
            let mut languages = variants.iter().map(|variant| variant.language);
            if let Some(language) = languages.find(|language| language.get_kind() == Some(kind)) {
                link_variants.push(self.create_default_variant(language)?);
            }
        }
        Ok(link_variants)
    }

    /// Creates a variant without file options.
    pub(super) fn create_default_variant(&self, language: Language) -> Result<Variant> {
        self.create_variant(language, &FileOptions::default(), FlagOrigin::BUILD)
    }

    fn create_source_variant(&self, language: Language, source: &Source) -> Result<Variant> {
        let file = &source.options;
        ensure!(
            language.get_kind().is_some() || file.archs.is_empty() && file.min_archs.is_empty(),
            "{} is a C or C++ file, and so has no archs; remove its `arch` and `min_arch` options, \
             or compile it as CUDA or HIP with `kind`",
            source.path.display()
        );
        self.create_variant(language, file, FlagOrigin::from_file(&source.path))
    }

    fn create_variant(
        &self,
        language: Language,
        file: &FileOptions,
        file_origin: FlagOrigin,
    ) -> Result<Variant> {
        let kind = language.get_kind();
        let select_archs = |kind| ArchSelection::new(kind, self.mode, self.spec, file, self.env);
        let archs = kind.map(select_archs).transpose()?;
        let (kind_options, method) = match kind {
            Some(Kind::Cuda) => (&self.spec.cuda.options, "cuda"),
            Some(Kind::Hip) => (&self.spec.hip.options, "hip"),
            Some(Kind::OpenMp) => (&self.spec.openmp.options, "openmp_options"),
            None => (&self.derive_host_options(), "host"),
        };
        let shared_options = [
            (&self.spec.options, FlagOrigin::BUILD),
            (kind_options, FlagOrigin::BUILD.enter_method(method)),
        ];
        Variant::new(language, archs, &shared_options, (&file.options, file_origin), self.package)
    }

    /// Returns `variant` unless it has a flag that this build cannot honor.
    fn check_flags(&self, mut variant: Variant, has_host_sources: bool) -> Result<Variant> {
        let cuda = &self.spec.cuda;
        let uses_nvcc = variant.language == Language::Gpu(Kind::Cuda) && cuda.get_clang().is_none();
        let mut checker = FlagChecker::new(self.mode, &self.package.root, uses_nvcc);
        checker.redundant_kind = variant.language.get_kind().filter(|_| !has_host_sources);
        variant.check_flags(&mut checker)?;
        if uses_nvcc {
            for list in NvccVariables::from_env(cuda, self.env).iter_lists() {
                checker.check_gpu_flags(list)?;
            }
        }
        variant.driver_flag = checker.driver_flag;
        Ok(variant)
    }

    /// Returns the CUDA and HIP options that C and C++ files inherit. These files must use the same
    /// default stream as the GPU sources that they call.
    fn derive_host_options(&self) -> Options {
        let cuda = &self.spec.cuda.options.settings;
        let hip = &self.spec.hip.options.settings;
        let mut options = Options::default();
        options.settings.per_thread_default_stream =
            cuda.per_thread_default_stream.or(hip.per_thread_default_stream);
        options
    }
}
