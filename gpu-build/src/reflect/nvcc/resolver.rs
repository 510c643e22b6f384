//! Converts declarations in lowered C to declared types, by resolving their tags and typedefs.

use std::collections::HashMap;
use std::iter;
use std::rc::Rc;

use super::items::Item;
use super::lexer::{parse_integer_literal, split_list, split_tokens};
use super::parser::{Declaration, Derivation, TypeSpecifier};
use crate::reflect::builtin_types;
use crate::reflect::declared::{
    ANONYMOUS_NAME, DeclaredMember, DeclaredRecord, DeclaredType, DepthLimit, MAX_DEPTH,
    RecordCache,
};
use crate::reflect::demangle::demangle_name;
use crate::reflect::types::{Enum, Enumerator, Scalar, Type};

/// The front end adds members with these prefixes as padding.
const PADDING_PREFIXES: [&str; 2] = ["__nv_no_debug_dummy", "__dummy_empty"];

#[derive(Default)]
pub(super) struct TypeResolver<'a> {
    /// The definition of each struct, union and enum, by its tag, which is a mangled name.
    definitions: HashMap<&'a str, Item<'a>>,
    typedefs: HashMap<&'a str, Declaration<'a>>,
    records: RecordCache<'a>,
    depth_limit: DepthLimit,
}

/// What a member of a lowered struct is in C++.
struct MemberOrigin<'n, 'a> {
    /// `None` if it is a whole base class.
    cpp_name: Option<&'n str>,
    /// The base classes through which it is inherited.
    bases: Vec<Item<'a>>,
}

impl<'a> TypeResolver<'a> {
    pub(super) fn add_tag(&mut self, tag: &'a str, definition: Item<'a>) {
        self.definitions.insert(tag, definition);
    }

    /// `tokens` are those after the keyword `typedef`.
    pub(super) fn add_typedef(&mut self, tokens: &[&'a str]) {
        let declaration = self.parse_declaration(tokens);
        self.typedefs.insert(declaration.name, declaration);
    }

    /// Parses `tokens` with the typedefs that have been added so far.
    pub(super) fn parse_declaration(&self, tokens: &[&'a str]) -> Declaration<'a> {
        Declaration::parse(tokens, |name| {
            self.typedefs.contains_key(name) || Scalar::from_typedef_name(name).is_some()
        })
    }

    /// Returns [`DeclaredType::Unknown`] if the type is unsupported or nested too deeply.
    pub(super) fn resolve_type(&self, declaration: &Declaration<'a>) -> DeclaredType {
        self.depth_limit.run_nested(|| self.try_resolve_type(declaration)).unwrap_or_default()
    }

    /// Replaces the integer in `ty` with the enum that `cpp_tokens` name, if any. The lowered C
    /// uses a plain integer for an enum whose size differs from that of `int`.
    pub(super) fn restore_enum(&self, ty: DeclaredType, cpp_tokens: &[&'a str]) -> DeclaredType {
        let is_function = cpp_tokens.contains(&"(");
        if !is_function
            && let Some(tag) = cpp_tokens.iter().find(|token| self.is_enum_tag(token))
            && let DeclaredType::Lowered(Type::Enum(enumeration)) = self.resolve_tag(tag)
        {
            return replace_integer(ty, &enumeration);
        }
        ty
    }

    fn try_resolve_type(&self, declaration: &Declaration<'a>) -> Option<DeclaredType> {
        let chain = self.list_typedef_chain(declaration);
        let derivation_count: usize = chain.iter().map(|entry| entry.derivations.len()).sum();
        if derivation_count >= MAX_DEPTH {
            return None;
        }
        let specifier = &chain.last()?.specifier;
        let base_type = if chain.iter().any(|entry| entry.has_pointer()) {
            self.records.resolve_pointee(|| self.resolve_specifier(specifier).unwrap_or_default())
        } else {
            self.resolve_specifier(specifier)?
        };
        Some(apply_derivations(base_type, &chain))
    }

    /// Returns `declaration`, followed by each typedef that its type is defined through.
    fn list_typedef_chain<'s>(
        &'s self,
        declaration: &'s Declaration<'a>,
    ) -> Vec<&'s Declaration<'a>> {
        let find_typedef = |declaration: &&Declaration<'a>| match declaration.specifier {
            TypeSpecifier::Typedef(name) if Scalar::from_typedef_name(name).is_none() => {
                self.typedefs.get(name)
            }
            _ => None,
        };
        // A longer chain would be a cycle.
        let max_length = self.typedefs.len() + 1;
        iter::successors(Some(declaration), find_typedef).take(max_length).collect()
    }

    fn resolve_specifier(&self, specifier: &TypeSpecifier<'a>) -> Option<DeclaredType> {
        let ty = match specifier {
            TypeSpecifier::Unknown => DeclaredType::Unknown,
            TypeSpecifier::Keywords(keywords) => convert_keywords(keywords),
            TypeSpecifier::Typedef(name) => {
                DeclaredType::Lowered(Type::Scalar(Scalar::from_typedef_name(name)?))
            }
            TypeSpecifier::Tag(tag) => self.resolve_tag(tag),
            TypeSpecifier::AnonymousRecord(tokens) => {
                self.parse_record(ANONYMOUS_NAME.to_owned(), tokens, false)
            }
        };
        Some(ty)
    }

    fn resolve_tag(&self, tag: &'a str) -> DeclaredType {
        self.records.get_or_parse(tag, || {
            let name = builtin_types::canonicalize_name(demangle_name(tag));
            let Some(definition) = self.definitions.get(tag) else {
                return DeclaredType::Record(Rc::new(DeclaredRecord {
                    name,
                    ..Default::default()
                }));
            };
            let tokens = split_tokens(definition.text);
            if tokens[0] != "enum" {
                return self.parse_record(name, &tokens, definition.is_packed());
            }
            match parse_enum(name, &tokens) {
                Some(enumeration) => DeclaredType::Lowered(Type::new_enum(enumeration)),
                None => DeclaredType::Unknown,
            }
        })
    }

    /// `tokens` are the whole definition of a struct or union.
    fn parse_record(&self, name: String, tokens: &[&'a str], is_packed: bool) -> DeclaredType {
        let Some(brace_index) = tokens.iter().position(|token| *token == "{") else {
            return DeclaredType::Unknown;
        };
        let mut record = DeclaredRecord {
            name,
            is_union: tokens[0] == "union",
            members: Some(Vec::new()),
            ..DeclaredRecord::default()
        };
        for member_tokens in split_list(&tokens[brace_index + 1..], ";") {
            let member = self.parse_declaration(member_tokens);
            if PADDING_PREFIXES.iter().any(|prefix| member.name.starts_with(prefix)) {
                continue;
            }
            record.has_hidden_data |= member.is_bit_field || member.name.starts_with("__vptr");
            let ty = self.resolve_type(&member);
            let MemberOrigin { cpp_name, bases } = self.find_member_origin(member.name);
            // If packing is combined with inheritance, nvcc's code can contradict its `sizeof`.
            record.is_unconfirmable |= bases.iter().any(|base| is_packed || base.is_packed());
            match cpp_name {
                Some(name) => {
                    let typedefs = &self.list_typedef_chain(&member)[1..];
                    let typedef_align = typedefs.iter().filter_map(|typedef| typedef.align).min();
                    record.add_member(DeclaredMember {
                        name: name.to_owned(),
                        offset: None,
                        typedef_align,
                        ty,
                    });
                }
                None => record.add_base(&ty, None),
            }
        }
        DeclaredType::Record(Rc::new(record))
    }

    /// A base class is the member `__b_4Base`. If the derived class reuses the base's padding, each
    /// of its fields is a member `__b_4Base_field` instead.
    fn find_member_origin<'n>(&self, lowered_name: &'n str) -> MemberOrigin<'n, 'a> {
        let Some(suffix) = lowered_name.strip_prefix("__b_") else {
            return MemberOrigin { cpp_name: Some(lowered_name), bases: Vec::new() };
        };
        if let Some(base) = self.find_base(suffix) {
            return MemberOrigin { cpp_name: None, bases: vec![base] };
        }
        for (index, _) in suffix.rmatch_indices('_') {
            if let Some(base) = self.find_base(&suffix[..index]) {
                let mut origin = self.find_member_origin(&suffix[index + 1..]);
                origin.bases.push(base);
                return origin;
            }
        }
        MemberOrigin { cpp_name: None, bases: Vec::new() }
    }

    /// Finds the record with the mangled name `encoding`, such as `4Base`.
    fn find_base(&self, encoding: &str) -> Option<Item<'a>> {
        let plain_name = encoding.trim_start_matches(|character: char| character.is_ascii_digit());
        let tags = [plain_name, &format!("_Z{encoding}"), &format!("__SO__{encoding}")];
        tags.into_iter().find_map(|tag| self.definitions.get(tag).copied())
    }

    fn is_enum_tag(&self, tag: &str) -> bool {
        self.definitions.get(tag).is_some_and(|definition| definition.text.starts_with("enum"))
    }
}

/// Applies the declarators of a typedef `chain` to `base_type`, starting with the last typedef. A
/// function pointer becomes an integer.
fn apply_derivations(base_type: DeclaredType, chain: &[&Declaration<'_>]) -> DeclaredType {
    // The type so far, and its properties that `DeclaredType` does not represent.
    let mut ty = base_type;
    let mut is_const = false;
    let mut is_function = false;
    for declaration in chain.iter().rev() {
        is_const |= declaration.is_const;
        if declaration.has_unsupported_attribute {
            ty = DeclaredType::Unknown;
        }
        for derivation in &declaration.derivations {
            match *derivation {
                Derivation::Pointer { .. } if is_function => {
                    ty = DeclaredType::Lowered(Type::Scalar(Scalar::U64));
                }
                Derivation::Pointer { is_const: is_pointer_const } => {
                    ty = DeclaredType::new_pointer(ty, is_const);
                    is_const = is_pointer_const;
                }
                Derivation::Array { length } => ty = DeclaredType::new_array(ty, length),
                Derivation::Function => ty = DeclaredType::Unknown,
            }
            is_function = matches!(derivation, Derivation::Function);
        }
    }
    ty
}

/// Replaces the scalar that `ty` is or points to with an `enumeration` of that underlying type.
fn replace_integer(ty: DeclaredType, enumeration: &Enum) -> DeclaredType {
    match ty {
        DeclaredType::Lowered(Type::Scalar(integer)) => {
            DeclaredType::Lowered(Type::new_enum(enumeration.with_integer(integer)))
        }
        DeclaredType::Pointer { pointee, is_const } => {
            DeclaredType::new_pointer(replace_integer(*pointee, enumeration), is_const)
        }
        _ => ty,
    }
}

fn convert_keywords(keywords: &[&str]) -> DeclaredType {
    let has_keyword = |keyword| keywords.contains(&keyword);
    let select_integer = |signed, unsigned| if has_keyword("unsigned") { unsigned } else { signed };
    let scalar = match keywords {
        ["void"] => return DeclaredType::Exact(Type::Void),
        ["char"] => Scalar::CHAR,
        ["float"] => Scalar::F32,
        ["double"] => Scalar::F64,
        _ if has_keyword("double") => return DeclaredType::Unconfirmable,
        _ if has_keyword("char") => select_integer(Scalar::I8, Scalar::U8),
        _ if has_keyword("short") => select_integer(Scalar::I16, Scalar::U16),
        _ if has_keyword("long") => select_integer(Scalar::I64, Scalar::U64),
        _ => select_integer(Scalar::I32, Scalar::U32),
    };
    DeclaredType::Lowered(Type::Scalar(scalar))
}

/// Parses a definition such as `enum Tag { A, B = (-2) }`.
fn parse_enum(name: String, tokens: &[&str]) -> Option<Enum> {
    let [_keyword, _tag, _opening_brace, body @ ..] = tokens else { return None };
    let mut enumerators: Vec<Enumerator> = Vec::new();
    for entry in split_list(body, ",") {
        let value = match entry {
            [_name] => enumerators.last().map_or(0, |previous| previous.value + 1),
            _ => evaluate_enumerator(entry),
        };
        let name = demangle_name(entry[0]).rsplit("::").next()?.to_owned();
        enumerators.push(Enumerator { name, value });
    }
    Enum::with_default_integer(name, enumerators, tokens.contains(&"__packed__"))
}

/// Sums the signed literals after the name, because a minimum is written as `A = (-2147483647-1)`.
fn evaluate_enumerator(tokens: &[&str]) -> i128 {
    let mut value = 0;
    for pair in tokens.windows(2) {
        if let Some(literal) = parse_integer_literal(pair[1]) {
            value += if pair[0] == "-" { -literal } else { literal };
        }
    }
    value
}
