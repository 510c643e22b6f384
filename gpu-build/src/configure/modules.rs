//! Groups sources into modules and assigns the module names.

use std::collections::HashMap;
use std::mem;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::inputs::ExpandedInput;
use super::instances::Instantiation;
use super::{BuildMode, Language, OutputKind, Package, VariantId};
use crate::options::FileOptions;
use crate::target::Kind;
use crate::util::digest::compute_short_digest;

/// The names that a generated module cannot have. The first five cannot be raw identifiers, and the
/// macro defines the others.
const RESERVED_NAMES: [&str; 12] = [
    "_",
    "crate",
    "self",
    "Self",
    "super",
    "Arguments",
    "DevicePointer",
    "DevicePointerMut",
    "Module",
    "Symbol",
    "Void",
    "typed",
];

/// The number of hexadecimal digits that make the name of a private module unique.
const PRIVATE_SUFFIX_LENGTH: usize = 8;

/// One source, or a `.cu` and a `.hip` source with the same module name.
#[derive(Debug)]
pub(crate) struct Module {
    /// An identifier that is unique in the build. It can be a Rust keyword.
    pub(crate) name: String,
    /// Whether the macro generates items for the module. If not, `name` is used only for
    /// intermediate files.
    pub(crate) is_public: bool,
    pub(crate) sources: Vec<Source>,
}

#[derive(Debug)]
pub(crate) struct Source {
    /// Relative to the package root if the file is in the package.
    pub(crate) path: PathBuf,
    /// The language that the file extension implies.
    pub(crate) language: Language,
    /// One variant for each language that the source is compiled as.
    pub(crate) variants: Vec<VariantId>,
    /// `None` if build.rs instantiates no template of the source.
    pub(crate) instantiation: Option<Instantiation>,
    /// The module name, if the same file is also a source of another module.
    pub(crate) disambiguator: Option<String>,
    /// Excludes the module name and the instances, so that different modules can share a variant.
    pub(super) options: FileOptions,
}

/// Groups `inputs` by module name, in order of first occurrence.
pub(super) fn group_into_modules(
    inputs: Vec<ExpandedInput>,
    mode: BuildMode,
    package: &Package,
) -> Result<Vec<Module>> {
    let mut named_sources = Vec::new();
    let mut paths_by_key: HashMap<NameKey, Vec<PathBuf>> = HashMap::new();
    for input in inputs {
        let named = NamedSource::new(input, mode, package)?;
        paths_by_key.entry(named.to_key()).or_default().push(named.source.path.clone());
        named_sources.push(named);
    }

    let mut modules = Vec::new();
    let mut indices_by_name = HashMap::new();
    for named in named_sources {
        let is_public = match named.validate_name(&paths_by_key[&named.to_key()]) {
            Ok(()) => named.source.language.get_kind().is_some(),
            // Embedded code is accessible only through its module. Other output kinds can use a
            // private module instead of an unusable default name.
            Err(error) if named.has_explicit_name || mode.output_kind == OutputKind::Modules => {
                return Err(error);
            }
            Err(_) => false,
        };
        let name = if is_public { named.name } else { named.create_private_name(package) };
        let index = *indices_by_name.entry(name.clone()).or_insert_with(|| {
            modules.push(Module { name, is_public, sources: Vec::new() });
            modules.len() - 1
        });
        modules[index].sources.push(named.source);
    }
    Ok(modules)
}

/// Returns the part of an error message that explains how to set the module name of `path`.
pub(super) fn format_rename_hint(path: &Path) -> String {
    format!("set a module name with `.file_with({path:?}, |file| file.module(\"another_name\"))`")
}

/// A source with its requested module name, which is not yet validated.
struct NamedSource {
    name: String,
    /// Whether `name` is from `FileOptions::module`, and not from the file stem.
    has_explicit_name: bool,
    source: Source,
}

/// Two sources conflict if their keys are equal.
#[derive(PartialEq, Eq, Hash)]
struct NameKey {
    name: String,
    language: Language,
}

impl NamedSource {
    fn new(input: ExpandedInput, mode: BuildMode, package: &Package) -> Result<Self> {
        let ExpandedInput { path, is_library, has_several_modules, mut options } = input;
        let language = match Language::from_explicit_kinds(&path, &options)? {
            _ if is_library => Language::Library,
            Some(language) => language,
            None => detect_language(&path, mode)?,
        };
        let has_explicit_name = options.module.is_some();
        let name = match options.module.take() {
            Some(name) => name,
            None => to_identifier(&path.file_stem().unwrap_or_default().to_string_lossy()),
        };
        let disambiguator = has_several_modules.then(|| name.clone());
        let instances = mem::take(&mut options.instances);
        let instantiation = Instantiation::new(instances, &path, language, mode, package)?;
        let source =
            Source { path, language, variants: Vec::new(), instantiation, disambiguator, options };
        Ok(Self { name, has_explicit_name, source })
    }

    fn to_key(&self) -> NameKey {
        NameKey { name: self.name.clone(), language: self.source.language }
    }

    /// `paths_with_same_key` includes the path of this source.
    fn validate_name(&self, paths_with_same_key: &[PathBuf]) -> Result<()> {
        let name = &self.name;
        let path = &self.source.path;
        ensure!(
            *name == to_identifier(name) && !RESERVED_NAMES.contains(&name.as_str()),
            "{name:?} is not a valid module name for {}: expected an ASCII identifier other than \
             {}; {}",
            path.display(),
            RESERVED_NAMES.map(|reserved| format!("`{reserved}`")).join(", "),
            format_rename_hint(path),
        );
        if let [first, second, ..] = paths_with_same_key {
            bail!(
                "{} and {} have the same module name `{name}`; {}",
                first.display(),
                second.display(),
                format_rename_hint(second)
            );
        }
        Ok(())
    }

    /// Appends a hash of the path to the name.
    fn create_private_name(&self, package: &Package) -> String {
        let digest = compute_short_digest([package.to_portable_path(&self.source.path)]);
        format!("{}_{}", self.name, &digest[..PRIVATE_SUFFIX_LENGTH])
    }
}

fn detect_language(path: &Path, mode: BuildMode) -> Result<Language> {
    let accepts_host_sources = mode.output_kind != OutputKind::Modules;
    let extension = path.extension().unwrap_or_default().to_string_lossy();
    match &*extension {
        _ if extension.eq_ignore_ascii_case("cu") => Ok(Language::Gpu(Kind::Cuda)),
        _ if extension.eq_ignore_ascii_case("hip") => Ok(Language::Gpu(Kind::Hip)),
        "c" if accepts_host_sources => Ok(Language::C),
        // The host compiler selects the language itself, and knows only these spellings.
        "cc" | "cpp" | "cxx" | "c++" | "C" | "CPP" if accepts_host_sources => Ok(Language::Cpp),
        _ => {
            let expected = if accepts_host_sources {
                ".cu, .hip, .c, .cc, .cpp or .cxx"
            } else {
                ".cu or .hip"
            };
            bail!(
                "{} has an unsupported file extension; expected {expected} (headers do not have to \
                 be listed), or `kind` in `file_with`",
                path.display()
            )
        }
    }
}

/// Converts `text` to an ASCII identifier: `2d-conv` becomes `_2d_conv`.
fn to_identifier(text: &str) -> String {
    let mut identifier = text.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    if identifier.is_empty() || identifier.starts_with(|c: char| c.is_ascii_digit()) {
        identifier.insert(0, '_');
    }
    identifier
}
