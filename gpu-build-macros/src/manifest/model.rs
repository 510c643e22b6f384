//! The contents of a manifest.

use std::collections::BTreeMap;

use crate::families::Family;

#[derive(Default)]
pub(crate) struct Manifest {
    /// Whether the build compiled nothing, so that the crate can only be checked and documented.
    pub(crate) is_skipped: bool,
    /// Whether all modules share the images of one device link.
    pub(crate) is_linked: bool,
    /// Whether each module has the constant `PTX`.
    pub(crate) embeds_ptx: bool,
    pub(crate) libraries: Vec<Library>,
    pub(crate) modules: Vec<Module>,
    /// `None` unless the build generates bindings for its host functions.
    pub(crate) host_functions: Option<crate::ffi::HostInterface>,
}

/// A native library that the expansion links.
pub(crate) struct Library {
    pub(crate) name: String,
    /// `static` or `dylib`.
    pub(crate) kind: String,
}

#[derive(Default)]
pub(crate) struct Module {
    pub(crate) name: String,
    pub(crate) source_paths: Vec<String>,
    /// Empty if the build excluded the module.
    pub(crate) archs: Vec<String>,
    pub(crate) cuda_image: Option<Image>,
    pub(crate) hip_image: Option<Image>,
    /// Whether the build wrote `<name>.ptx` next to the manifest.
    pub(crate) has_ptx: bool,
    /// The structs and enums that the kernels and variables use, by Rust name.
    pub(crate) types: BTreeMap<String, TypeDefinition>,
    /// Sorted by name.
    pub(crate) kernels: Vec<Kernel>,
    /// Sorted by name.
    pub(crate) variables: Vec<Variable>,
    /// Not in the file: `families::add_families` derives these from `kernels`.
    pub(crate) families: Vec<Family>,
    /// Each template that has no family, and the reason.
    pub(crate) family_errors: Vec<(String, String)>,
}

/// A fatbin or an offload bundle.
pub(crate) struct Image {
    /// The link name of the vendor's wrapper struct, which points to the image.
    pub(crate) wrapper_symbol: String,
    pub(crate) size: usize,
}

pub(crate) struct Kernel {
    pub(crate) symbol: Symbol,
    pub(crate) parameters: Result<Vec<Parameter>, UntypedReason>,
    /// `None` unless the kernel is a typed instance of a template.
    pub(crate) instance: Option<TemplateInstance>,
}

pub(crate) struct TemplateInstance {
    /// The template's name as an identifier.
    pub(crate) template: String,
    pub(crate) arguments: Vec<TemplateArgument>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum TemplateArgument {
    /// The name in a [`Type::Named`].
    Type(String),
    Constant {
        literal: String,
        ty: String,
    },
}

/// A `__device__` or `__constant__` variable.
pub(crate) struct Variable {
    pub(crate) symbol: Symbol,
    pub(crate) ty: Result<Type, UntypedReason>,
}

/// Explains why a kernel or variable has no Rust types.
pub(crate) struct UntypedReason(pub(crate) String);

/// The properties that kernels and variables have in common.
#[derive(Default)]
pub(crate) struct Symbol {
    pub(crate) name: String,
    pub(crate) declaration: String,
    /// The text of the C++ doc comment.
    pub(crate) comment: Option<String>,
    pub(crate) cuda_symbol: Option<String>,
    pub(crate) hip_symbol: Option<String>,
    /// One entry for each arch whose image contains the symbol.
    pub(crate) archs: Vec<ArchResources>,
}

/// A kernel's resource usage on one arch. A value is `None` if the compiler did not report it.
pub(crate) struct ArchResources {
    pub(crate) arch: String,
    pub(crate) launch_bound: Option<u64>,
    pub(crate) register_count: Option<u64>,
    pub(crate) shared_bytes: Option<u64>,
    pub(crate) spilled_bytes: Option<u64>,
}

pub(crate) struct Parameter {
    pub(crate) name: String,
    pub(crate) ty: Type,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Type {
    Pointer {
        pointee: Box<Type>,
        is_const: bool,
    },
    Array {
        element: Box<Type>,
        length: usize,
    },
    /// A primitive, `c_char`, `c_void`, or a key of [`Module::types`].
    Named(String),
    /// A generic parameter or an associated type in Rust syntax. Occurs only in a family.
    Generic(String),
}

#[derive(PartialEq, Eq, Hash)]
pub(crate) struct TypeDefinition {
    pub(crate) cpp_name: String,
    pub(crate) kind: TypeKind,
}

#[derive(PartialEq, Eq, Hash)]
pub(crate) enum TypeKind {
    Struct(Struct),
    Enum(Enum),
    /// A type with an unknown layout, which occurs only as a pointee.
    Incomplete,
}

#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Struct {
    pub(crate) size: usize,
    pub(crate) alignment: usize,
    pub(crate) is_packed: bool,
    /// `None` if the struct is opaque.
    pub(crate) fields: Option<Vec<Field>>,
}

#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Field {
    pub(crate) name: String,
    pub(crate) ty: Type,
    pub(crate) offset: usize,
}

#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Enum {
    pub(crate) underlying_type: Type,
    pub(crate) enumerators: Vec<Enumerator>,
}

#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Enumerator {
    pub(crate) name: String,
    pub(crate) value: i128,
}

impl Module {
    /// Returns the definition of `ty`, or of its innermost element type if `ty` is an array.
    /// Returns `None` for pointers and primitives.
    pub(crate) fn find_definition(&self, ty: &Type) -> Option<&TypeDefinition> {
        match ty.strip_arrays() {
            Type::Named(name) => self.types.get(name),
            _ => None,
        }
    }
}

impl Type {
    /// Returns the innermost element type of an array, or `self` for any other type.
    pub(crate) fn strip_arrays(&self) -> &Self {
        match self {
            Self::Array { element, .. } => element.strip_arrays(),
            _ => self,
        }
    }
}

impl TypeDefinition {
    /// Returns the fields of a struct that is not opaque, and an empty slice for any other type.
    pub(crate) fn get_fields(&self) -> &[Field] {
        match &self.kind {
            TypeKind::Struct(Struct { fields: Some(fields), .. }) => fields,
            _ => &[],
        }
    }
}
