//! Reads compiler outputs from disk and passes them to `reflect`, which does no I/O.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};

use crate::job::{ArchCode, DeclarationFiles, KernelImages};
use crate::reflect::host_parameters::ParameterTable;
use crate::reflect::{Declarations, DeviceCode, SourceTypes, Symbol, find_overlapping_members};
use crate::target::arch::Arch;
use crate::util::files;
use crate::util::sync::lock_mutex;

/// The state that the reflection jobs of one build share.
#[derive(Default)]
pub(crate) struct Reflector {
    /// A linked image contains every module, so parsing it once per module would be quadratic.
    linked_images: Mutex<HashMap<PathBuf, Arc<DeviceCode>>>,
}

/// The contents of [`DeclarationFiles`], which [`Declarations`] borrow.
enum SideFileContents {
    Nvcc { device: String, stubs: String },
    Llvm(String),
}

impl Reflector {
    /// Returns the kernels and variables of one module for each arch.
    pub(super) fn list_symbols_by_arch(
        &self,
        codes: &[ArchCode],
    ) -> Result<Vec<(Arch, Vec<Symbol>)>> {
        let mut symbols_by_arch = Vec::new();
        // `sm_80` and `compute_80` come from one run of the front end, so they share their types.
        for group in codes.chunk_by(|left, right| left.arch.to_binary() == right.arch.to_binary()) {
            let resource_report =
                match group.iter().find_map(|code| code.resource_report.as_deref()) {
                    Some(path) => files::read_text(path)?,
                    None => String::new(),
                };
            let ArchCode { declaration_files, query_results, .. } = &group[0];
            let contents =
                declaration_files.as_ref().map(SideFileContents::read_files).transpose()?;
            let mut types = None;
            if let Some(contents) = &contents {
                let query_results = files::read_text(query_results)?;
                types = Some(contents.parse_declarations().confirm_types(&query_results));
            }
            for code in group {
                let resource_report = if code.arch.is_ptx() { "" } else { &resource_report };
                let symbols = self.list_symbols(code, types.as_ref(), resource_report)?;
                symbols_by_arch.push((code.arch.clone(), symbols));
            }
        }
        Ok(symbols_by_arch)
    }

    /// Calls `use_tables` with the parameter tables of one source's kernels, one table per arch.
    pub(super) fn with_parameter_tables<T>(
        &self,
        images: &KernelImages,
        use_tables: impl FnOnce(&[ParameterTable<'_>]) -> Result<T>,
    ) -> Result<T> {
        let host_object = images.host_object.as_deref().map(files::read_text).transpose()?;
        let mut codes = Vec::new();
        for (arch, path) in &images.files {
            let code = match host_object {
                Some(_) => self.read_linked_code(arch, path)?,
                None => Arc::new(read_code(arch, path)?),
            };
            codes.push((arch, code));
        }
        let mut tables = Vec::new();
        for (arch, code) in &codes {
            tables.push(match &host_object {
                // The object contains the symbol of each kernel that it registers, as a C string.
                Some(object) => ParameterTable::with_symbols(arch, code, object.split('\0')),
                None => ParameterTable::new(arch, code),
            });
        }
        use_tables(&tables)
    }

    fn list_symbols(
        &self,
        arch_code: &ArchCode,
        types: Option<&SourceTypes<'_>>,
        resource_report: &str,
    ) -> Result<Vec<Symbol>> {
        let ArchCode { arch, code: Some(path), is_linked, .. } = arch_code else {
            return Ok(Vec::new());
        };
        if !is_linked {
            return Ok(read_code(arch, path)?.list_symbols(types, resource_report));
        }
        // Only the declarations identify this module's symbols in a linked image.
        let Some(types) = types else { return Ok(Vec::new()) };
        Ok(self.read_linked_code(arch, path)?.list_linked_symbols(types, resource_report))
    }

    fn read_linked_code(&self, arch: &Arch, path: &Path) -> Result<Arc<DeviceCode>> {
        let mut linked_images = lock_mutex(&self.linked_images);
        if let Some(code) = linked_images.get(path) {
            return Ok(Arc::clone(code));
        }
        let code = Arc::new(read_code(arch, path)?);
        linked_images.insert(path.to_owned(), Arc::clone(&code));
        Ok(code)
    }
}

/// Returns source code that makes a front end print the layout of each type in `declaration_files`.
pub(super) fn generate_type_queries(declaration_files: &DeclarationFiles) -> Result<String> {
    let overlapping_members = match declaration_files {
        DeclarationFiles::Nvcc { preprocessed, .. } => {
            find_overlapping_members(&files::read_file(preprocessed)?)
        }
        DeclarationFiles::Llvm(_) => BTreeSet::new(),
    };
    let contents = SideFileContents::read_files(declaration_files)?;
    Ok(contents.parse_declarations().format_queries(overlapping_members))
}

impl SideFileContents {
    fn read_files(declaration_files: &DeclarationFiles) -> Result<Self> {
        Ok(match declaration_files {
            DeclarationFiles::Nvcc { device, stubs, .. } => {
                Self::Nvcc { device: files::read_text(device)?, stubs: files::read_text(stubs)? }
            }
            DeclarationFiles::Llvm(ir) => Self::Llvm(files::read_text(ir)?),
        })
    }

    fn parse_declarations(&self) -> Declarations<'_> {
        match self {
            Self::Nvcc { device, stubs } => Declarations::from_nvcc(device, stubs),
            Self::Llvm(ir) => Declarations::from_llvm(ir),
        }
    }
}

fn read_code(arch: &Arch, path: &Path) -> Result<DeviceCode> {
    DeviceCode::parse(arch, &files::read_file(path)?)
        .with_context(|| format!("cannot parse {} as code for {arch}", path.display()))
}
