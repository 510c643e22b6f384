//! Converts the type nodes of debug information to declared types.

use std::rc::Rc;

use super::metadata::{Metadata, Node};
use crate::reflect::builtin_types;
use crate::reflect::declared::{
    ANONYMOUS_NAME, DeclaredMember, DeclaredRecord, DeclaredType, DepthLimit, MAX_DEPTH,
    RecordCache,
};
use crate::reflect::demangle::demangle_name;
use crate::reflect::types::{Enum, Enumerator, Scalar, Type};

/// These mark a bit-field, a vtable pointer and a virtual base.
const HIDDEN_DATA_FLAGS: [&str; 3] = ["DIFlagBitField", "DIFlagArtificial", "DIFlagVirtual"];

pub(super) struct TypeResolver<'a> {
    pub(super) metadata: Metadata<'a>,
    records: RecordCache<'a>,
    depth_limit: DepthLimit,
}

impl<'a> TypeResolver<'a> {
    pub(super) fn new(metadata: Metadata<'a>) -> Self {
        Self { metadata, records: RecordCache::default(), depth_limit: DepthLimit::default() }
    }

    /// Returns [`DeclaredType::Unknown`] if `node` is unsupported or nested too deeply.
    pub(super) fn resolve_type(&self, node: Node<'a>) -> DeclaredType {
        self.depth_limit.run_nested(|| self.try_resolve_type(node)).unwrap_or_default()
    }

    /// Resolves the type that the field `key` of `node` references.
    pub(super) fn resolve_field_type(&self, node: Node<'a>, key: &str) -> DeclaredType {
        let type_node = self.metadata.get_node(node, key);
        type_node.map(|type_node| self.resolve_type(type_node)).unwrap_or_default()
    }

    fn try_resolve_type(&self, node: Node<'a>) -> Option<DeclaredType> {
        if node.is_kind("!DIBasicType(") {
            return convert_basic_type(node).map(DeclaredType::Exact);
        }
        match node.get_tag() {
            "typedef" => self.resolve_typedef(node),
            "const_type" | "volatile_type" | "restrict_type" => Some(self.resolve_base_type(node)),
            "pointer_type" | "reference_type" | "rvalue_reference_type" => {
                self.resolve_pointer(node)
            }
            "array_type" if !node.has_flag("DIFlagVector") => self.resolve_array(node),
            "enumeration_type" => {
                Some(DeclaredType::Exact(Type::new_enum(self.resolve_enum(node)?)))
            }
            _ if node.is_record() => Some(self.resolve_record(node, node)),
            _ => convert_to_opaque(node).map(DeclaredType::Exact),
        }
    }

    /// A missing `baseType` means `void`.
    fn resolve_base_type(&self, node: Node<'a>) -> DeclaredType {
        match self.metadata.get_node(node, "baseType") {
            Some(base) => self.resolve_type(base),
            None => DeclaredType::Exact(Type::Void),
        }
    }

    fn resolve_typedef(&self, node: Node<'a>) -> Option<DeclaredType> {
        let name = node.get_field("name")?;
        let unqualified_base = self
            .metadata
            .walk_base_types(node)
            .find(|base| !matches!(base.get_tag(), "const_type" | "volatile_type"));
        // In `typedef struct { … } Name`, the typedef is the struct's only name.
        if let Some(base) = unqualified_base
            && base.is_record()
            && base.get_field("name").is_none()
        {
            return Some(self.resolve_record(base, node));
        }
        let base_type = self.resolve_base_type(node);
        if let DeclaredType::Exact(Type::Scalar(underlying)) = base_type
            && let Some(scalar) = Scalar::from_typedef_name(name)
            && scalar.size == underlying.size
        {
            return Some(DeclaredType::Exact(Type::Scalar(scalar)));
        }
        Some(base_type)
    }

    /// A function pointer becomes an integer, and so does a 32-bit pointer to AMD's shared memory.
    fn resolve_pointer(&self, node: Node<'a>) -> Option<DeclaredType> {
        let is_function = |base: Node<'_>| base.is_kind("!DISubroutineType(");
        if node.get_byte_count("size") == 4 || self.metadata.walk_base_types(node).any(is_function)
        {
            let address = Scalar::find_unsigned(node.get_byte_count("size"))?;
            return Some(DeclaredType::Exact(Type::Scalar(address)));
        }
        let is_const =
            self.metadata.walk_base_types(node).any(|base| base.get_tag() == "const_type");
        let pointee = self.records.resolve_pointee(|| self.resolve_base_type(node));
        Some(DeclaredType::new_pointer(pointee, is_const))
    }

    fn resolve_array(&self, node: Node<'a>) -> Option<DeclaredType> {
        let dimensions = self.metadata.list_nodes(node, "elements");
        if dimensions.len() >= MAX_DEPTH {
            return None;
        }
        let mut ty = self.resolve_type(self.metadata.get_node(node, "baseType")?);
        for dimension in dimensions.into_iter().rev() {
            // The count of a flexible array member is -1.
            let length = dimension.get_field("count")?.parse().unwrap_or(0);
            ty = DeclaredType::new_array(ty, length);
        }
        Some(ty)
    }

    fn resolve_enum(&self, node: Node<'a>) -> Option<Enum> {
        let mut enumerators = Vec::new();
        for element in self.metadata.list_nodes(node, "elements") {
            let name = element.get_field("name")?.to_owned();
            let value = element.get_field("value")?.parse().ok()?;
            enumerators.push(Enumerator { name, value });
        }
        let enumeration = Enum::with_default_integer(get_type_name(node), enumerators, false)?;
        let DeclaredType::Exact(underlying) = self.resolve_field_type(node, "baseType") else {
            return None;
        };
        // nvcc reports the signedness only for an `enum class`, and both compilers must agree.
        if underlying.get_size() == enumeration.integer.size && !node.has_flag("DIFlagEnumClass") {
            return Some(enumeration);
        }
        match underlying {
            Type::Scalar(Scalar::BOOL) => Some(Enum { integer: Scalar::CHAR, ..enumeration }),
            Type::Scalar(integer) => Some(Enum { integer, ..enumeration }),
            _ => None,
        }
    }

    /// `name_node` is `node` itself, or the typedef through which C++ code can name it.
    fn resolve_record(&self, node: Node<'a>, name_node: Node<'a>) -> DeclaredType {
        self.records.get_or_parse(node.text, || {
            let name = builtin_types::canonicalize_name(get_type_name(node));
            if node.has_flag("DIFlagFwdDecl") {
                return DeclaredType::Exact(Type::Incomplete(name));
            }
            let mut record = DeclaredRecord {
                name,
                spelling: self.format_record_spelling(name_node),
                size: Some(node.get_byte_count("size")),
                members: Some(Vec::new()),
                is_union: node.get_tag() == "union_type",
                ..DeclaredRecord::default()
            };
            for element in self.metadata.list_nodes(node, "elements") {
                self.add_element(&mut record, element);
            }
            DeclaredType::Record(Rc::new(record))
        })
    }

    fn format_record_spelling(&self, name_node: Node<'a>) -> Option<String> {
        // With the keyword, a function or variable of the same name does not hide the type.
        let keyword = match name_node.get_tag() {
            "typedef" => "",
            "union_type" => "union ",
            _ => "struct ",
        };
        Some(format!("{keyword}{}", self.metadata.qualify_name(name_node)?))
    }

    /// Adds `element` to `record` if it is a base class or a non-static data member.
    fn add_element(&self, record: &mut DeclaredRecord, element: Node<'a>) {
        let tag = element.get_tag();
        if !matches!(tag, "inheritance" | "member") || element.has_flag("DIFlagStaticMember") {
            return;
        }
        record.has_hidden_data |= HIDDEN_DATA_FLAGS.iter().any(|flag| element.has_flag(flag));
        let ty = self.resolve_field_type(element, "baseType");
        let offset = Some(element.get_byte_count("offset"));
        if tag == "inheritance" {
            record.add_base(&ty, offset);
        } else {
            let name = element.get_field("name").unwrap_or_default().to_owned();
            record.add_member(DeclaredMember { typedef_align: None, name, offset, ty });
        }
    }
}

/// Returns the qualified name of a record or enum. It is demangled, so that it matches nvcc's.
fn get_type_name(node: Node<'_>) -> String {
    match node.get_field("identifier").and_then(|identifier| identifier.strip_prefix("_ZTS")) {
        Some(encoding) => demangle_name(&format!("_Z{encoding}")),
        None => node.get_field("name").unwrap_or(ANONYMOUS_NAME).to_owned(),
    }
}

fn convert_basic_type(node: Node<'_>) -> Option<Type> {
    let name = node.get_field("name")?;
    let size = node.get_byte_count("size");
    let encoding = node.get_field("encoding").unwrap_or_default().trim_start_matches("DW_ATE_");
    let scalar = match encoding {
        _ if name == "char" => Some(Scalar::CHAR),
        "boolean" => Some(Scalar::BOOL),
        "signed" | "signed_char" => Scalar::find_signed(size),
        "unsigned" | "unsigned_char" | "UTF" => Scalar::find_unsigned(size),
        "float" if size == 4 => Some(Scalar::F32),
        "float" if size == 8 => Some(Scalar::F64),
        _ => None,
    };
    if let Some(scalar) = scalar {
        return Some(Type::Scalar(scalar));
    }
    let canonical_name = builtin_types::canonicalize_name(name.to_owned());
    builtin_types::find_float_format(&canonical_name, size).or_else(|| convert_to_opaque(node))
}

/// For types such as vectors and member pointers, whose size is an upper bound of their alignment.
fn convert_to_opaque(node: Node<'_>) -> Option<Type> {
    let size = node.get_byte_count("size");
    size.is_power_of_two().then(|| Type::new_unnamed(size, size))
}
