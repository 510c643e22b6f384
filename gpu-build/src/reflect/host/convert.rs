//! Converts the functions and types of the debug information to a [`HostInterface`].

use std::collections::{HashMap, VecDeque};

use super::dwarf::{Entry, NORMAL_CALLING_CONVENTION, attribute, tag};
use super::exports::Subprogram;
use super::layouts::{self, Layouts};
use super::model::{
    Definition, Enum, Field, Function, HostInterface, Parameter, Record, Signature, Type, TypeKind,
    VOID,
};
use super::{cpp_names, primitives};
use crate::reflect::identifiers::{to_type_identifier, to_unique_identifiers};
use crate::reflect::types::{self, Scalar};

/// The struct that each runtime's stream handle points to, and the handle's name.
const STREAM_TYPES: [(&str, &str); 2] =
    [("CUstream_st", "cudaStream_t"), ("ihipStream_t", "hipStream_t")];

/// The module of constants in `ffi`, which shares its namespace with the types.
const RESERVED_TYPE_NAME: &str = "is_built";

pub(super) struct Converter<'a> {
    layouts: Layouts,
    interface: HostInterface,
    /// The Rust name of each entry that has a definition.
    names_by_index: HashMap<usize, String>,
    /// The named types that are not defined yet. The queue breaks cycles and bounds the recursion.
    pending_types: VecDeque<(String, Entry<'a>)>,
}

impl<'a> Converter<'a> {
    pub(super) fn new(layouts: Layouts) -> Self {
        Self {
            layouts,
            interface: HostInterface::default(),
            names_by_index: HashMap::new(),
            pending_types: VecDeque::new(),
        }
    }

    /// `subprogram` is `None` if the debug information does not describe `symbol`.
    pub(super) fn add_function(
        &mut self,
        symbol: &str,
        subprogram: Option<Subprogram<'a>>,
        source: &str,
    ) {
        match self.convert_function(subprogram, source) {
            Ok(function) => {
                self.interface.functions.insert(symbol.to_owned(), function);
            }
            Err(reason) => {
                self.interface.omitted.insert(symbol.to_owned(), reason);
            }
        }
    }

    pub(super) fn into_interface(mut self) -> HostInterface {
        while let Some((name, ty)) = self.pending_types.pop_front() {
            let kind = self.convert_definition(ty).unwrap_or(TypeKind::Incomplete);
            self.interface.types.entry(name).and_modify(|definition| definition.kind = kind);
        }
        self.interface
    }

    /// The error is the reason why Rust cannot call the function.
    fn convert_function(
        &mut self,
        subprogram: Option<Subprogram<'a>>,
        source: &str,
    ) -> Result<Function, String> {
        let subprogram = subprogram.ok_or("the compiler does not report its type")?;
        let result = subprogram.get_result_type();
        let definition = subprogram.definition;
        self.check_signature(result, definition)?;
        Ok(Function {
            declaration: cpp_names::format_function(result, subprogram.get_name(), definition),
            source: source.to_owned(),
            signature: self.convert_signature(result, definition),
            unbuilt_reason: None,
        })
    }

    /// `function` is a definition or a function type.
    fn check_signature(
        &self,
        result: Option<Entry<'a>>,
        function: Entry<'a>,
    ) -> Result<(), String> {
        let convention = function.get_unsigned(attribute::CALLING_CONVENTION);
        if convention.is_some_and(|convention| convention != NORMAL_CALLING_CONVENTION) {
            return Err("it does not use the C calling convention".to_owned());
        }
        let parameters: Vec<_> = function.iter_children_with(tag::FORMAL_PARAMETER).collect();
        let lacks_prototype = function.is_in_c_unit()
            && !function.has_attribute(attribute::PROTOTYPED)
            && !parameters.is_empty();
        if lacks_prototype || is_variadic(function) && parameters.is_empty() {
            return Err("it has no prototype".to_owned());
        }
        let result = result.filter(|result| result.strip_aliases().is_some());
        let mut types = parameters.into_iter().filter_map(Entry::get_type).chain(result);
        match types.find(|ty| !self.layouts.is_passable(*ty)) {
            Some(ty) => Err(format!(
                "Rust cannot pass `{}` by value as the compiler does; use a pointer",
                cpp_names::format_declaration(Some(ty), "")
            )),
            None => Ok(()),
        }
    }

    fn convert_signature(&mut self, result: Option<Entry<'a>>, function: Entry<'a>) -> Signature {
        let entries: Vec<_> = function.iter_children_with(tag::FORMAL_PARAMETER).collect();
        let mut parameters = Vec::new();
        for (name, entry) in convert_names(entries.iter().copied()).into_iter().zip(entries) {
            parameters.push(Parameter { name, ty: self.convert_type(entry.get_type()) });
        }
        let result = Some(self.convert_type(result)).filter(|ty| *ty != Type::new_named(VOID));
        Signature { parameters, result, is_variadic: is_variadic(function) }
    }

    /// A type that Rust cannot represent becomes incomplete.
    fn convert_type(&mut self, ty: Option<Entry<'a>>) -> Type {
        let Some((ty, base)) = ty.and_then(|ty| Some((ty, ty.strip_aliases()?))) else {
            return Type::new_named(VOID);
        };
        if let Some(name) = primitives::find_rust_name(ty) {
            return Type::new_named(name);
        }
        if base.is_pointer() {
            return self.convert_pointer(ty, base);
        }
        if base.tag == tag::ARRAY && self.layouts.find_layout(ty).is_some() {
            let element = self.convert_type(base.get_type());
            return cpp_names::list_array_lengths(base).into_iter().rfold(element, Type::new_array);
        }
        let cpp_name = cpp_names::format_type_name(ty);
        match self.convert_builtin_type(ty) {
            Some(record) => self.define_type(&cpp_name, TypeKind::Record(record)),
            None => self.declare_type(cpp_names::find_named_entry(ty).unwrap_or(base), cpp_name),
        }
    }

    /// `pointer` is `ty` without qualifiers and typedefs.
    fn convert_pointer(&mut self, ty: Entry<'a>, pointer: Entry<'a>) -> Type {
        let pointee = pointer.get_type();
        let is_const = pointee.is_some_and(is_const_type);
        let Some(base) = pointee.and_then(Entry::strip_aliases) else {
            return Type::new_pointer(Type::new_named(VOID), is_const);
        };
        if let Some((_, name)) = STREAM_TYPES.iter().find(|(name, _)| base.get_name() == Some(name))
        {
            return self.define_type(name, TypeKind::Stream);
        }
        if base.tag == tag::SUBROUTINE && self.check_signature(base.get_type(), base).is_ok() {
            return match cpp_names::find_named_entry(ty) {
                Some(typedef) => self.declare_type(typedef, cpp_names::qualify_name(typedef)),
                None => {
                    self.declare_type(pointer, cpp_names::format_declaration(Some(pointer), ""))
                }
            };
        }
        // The alignment of an anonymous record is confirmed only inside another record.
        let is_anonymous =
            base.is_record() && pointee.and_then(cpp_names::find_named_entry).is_none();
        if base.tag == tag::SUBROUTINE || is_anonymous {
            return Type::new_pointer(Type::new_named(VOID), is_const);
        }
        Type::new_pointer(self.convert_type(pointee), is_const)
    }

    /// Returns `None` if `ty` is incomplete.
    fn convert_definition(&mut self, ty: Entry<'a>) -> Option<TypeKind> {
        let base = ty.strip_aliases()?;
        if base.is_pointer() {
            let function = base.get_type()?.strip_aliases()?;
            return Some(TypeKind::Callback(self.convert_signature(function.get_type(), function)));
        }
        if base.tag == tag::ENUMERATION {
            return convert_enum(base).map(TypeKind::Enum);
        }
        let layout = self.layouts.find_layout(ty)?;
        let mut record = Record::new_opaque(layout.size, layout.align);
        if let Some(transparent) = self.layouts.find_transparent_record(ty) {
            record.is_union = base.tag == tag::UNION;
            record.is_packed = transparent.is_packed;
            let members = transparent.members;
            let names = convert_names(members.iter().map(|member| member.entry));
            for (name, member) in names.into_iter().zip(members) {
                let ty = self.convert_type(Some(member.ty));
                record.fields.push(Field { name, ty, offset: member.offset });
            }
        }
        Some(TypeKind::Record(record))
    }

    fn convert_builtin_type(&mut self, ty: Entry<'a>) -> Option<Record> {
        let layout = self.layouts.find_layout(ty)?;
        let fields = self.convert_builtin_fields(&layouts::find_builtin_fields(ty)?)?;
        Some(Record { fields, ..Record::new_opaque(layout.size, layout.align) })
    }

    fn convert_builtin_fields(&mut self, fields: &[types::Field]) -> Option<Vec<Field>> {
        let convert_field = |field: &types::Field| {
            let ty = match &field.ty {
                types::Type::Scalar(scalar) => Type::new_named(scalar.rust_name),
                types::Type::Record(element) => {
                    let fields = self.convert_builtin_fields(element.get_known_fields()?)?;
                    let record =
                        Record { fields, ..Record::new_opaque(element.size, element.align) };
                    self.define_type(&element.name, TypeKind::Record(record))
                }
                _ => return None,
            };
            Some(Field { name: field.name.clone(), ty, offset: field.offset })
        };
        fields.iter().map(convert_field).collect()
    }

    /// Assigns a Rust name to `ty`, and queues its definition.
    fn declare_type(&mut self, ty: Entry<'a>, cpp_name: String) -> Type {
        if let Some(name) = self.names_by_index.get(&ty.index) {
            return Type::new_named(name);
        }
        let name = self.add_definition(Definition { cpp_name, kind: TypeKind::Incomplete });
        self.names_by_index.insert(ty.index, name.clone());
        self.pending_types.push_back((name.clone(), ty));
        Type::Named(name)
    }

    /// Adds a type that several entries can stand for, unless it has been added already.
    fn define_type(&mut self, cpp_name: &str, kind: TypeKind) -> Type {
        let definition = Definition { cpp_name: cpp_name.to_owned(), kind };
        let name = to_type_identifier(cpp_name);
        if self.interface.types.get(&name) == Some(&definition) {
            return Type::Named(name);
        }
        Type::Named(self.add_definition(definition))
    }

    /// Returns the unused Rust name under which `definition` was added.
    fn add_definition(&mut self, definition: Definition) -> String {
        let mut name = to_type_identifier(&definition.cpp_name);
        while name == RESERVED_TYPE_NAME
            || primitives::is_primitive(&name)
            || self.interface.types.contains_key(&name)
        {
            name.push('_');
        }
        self.interface.types.insert(name.clone(), definition);
        name
    }
}

fn convert_enum(enumeration: Entry<'_>) -> Option<Enum> {
    let integer = primitives::find_enum_integer(enumeration)?;
    let entries: Vec<_> = enumeration.iter_children_with(tag::ENUMERATOR).collect();
    let mut enumerators = Vec::new();
    for (name, entry) in convert_names(entries.iter().copied()).into_iter().zip(entries) {
        // A 128-bit value is a block, which is not decoded.
        if let Some(value) = entry.get_integer(attribute::CONST_VALUE) {
            enumerators.push((name, wrap_value(value, integer)));
        }
    }
    Some(Enum { integer: Type::new_named(integer.rust_name), enumerators })
}

/// The encoding of an enumerator does not always have the signedness of its `integer`.
fn wrap_value(value: i128, integer: Scalar) -> i128 {
    let unused_bit_count = u64::from(i128::BITS) - 8 * integer.size;
    let high_bits = value << unused_bit_count;
    match Scalar::find_signed(integer.size) == Some(integer) {
        true => high_bits >> unused_bit_count,
        false => (high_bits.cast_unsigned() >> unused_bit_count).cast_signed(),
    }
}

/// Returns a unique Rust name for each parameter, member or enumerator.
fn convert_names<'a>(entries: impl Iterator<Item = Entry<'a>>) -> Vec<String> {
    let get_name = |(index, entry): (usize, Entry<'_>)| match entry.get_name() {
        Some(name) => name.to_owned(),
        None if entry.tag == tag::MEMBER => format!("anonymous{index}"),
        None => String::new(),
    };
    let cpp_names: Vec<_> = entries.enumerate().map(get_name).collect();
    to_unique_identifiers(cpp_names.iter())
}

fn is_variadic(function: Entry<'_>) -> bool {
    function.iter_children_with(tag::UNSPECIFIED_PARAMETERS).next().is_some()
}

/// An array is `const` if its elements are.
fn is_const_type(ty: Entry<'_>) -> bool {
    ty.walk_aliases().any(|alias| match alias.tag {
        tag::ARRAY => alias.get_type().is_some_and(is_const_type),
        other => other == tag::CONST,
    })
}
