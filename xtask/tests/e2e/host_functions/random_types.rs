//! Generates random types and values, each in C and in Rust.

use std::rc::Rc;

use crate::support::*;

/// A C type, its Rust type, and the number of bits that a value can have without a sign.
const INTEGERS: [(&str, &str, u32); 14] = [
    ("signed char", "i8", 7),
    ("unsigned char", "u8", 8),
    ("char", "core::ffi::c_char", 7),
    ("short", "i16", 15),
    ("uint16_t", "u16", 16),
    ("int", "i32", 31),
    ("unsigned", "u32", 32),
    ("long", "core::ffi::c_long", 63),
    ("unsigned long", "core::ffi::c_ulong", 64),
    ("long long", "i64", 63),
    ("int64_t", "i64", 63),
    ("uint64_t", "u64", 64),
    ("size_t", "usize", 64),
    ("ptrdiff_t", "isize", 63),
];

const ENUMERATOR_VALUES: [i64; 5] = [0, 3, -2, 70_000, 1 << 40];

/// Limits the number of scalars in a record.
const MAX_RECORD_DEPTH: u32 = 2;

pub(super) enum Type {
    Bool,
    Integer {
        index: usize,
    },
    Float {
        is_double: bool,
    },
    Enum {
        name: String,
        enumerator_count: usize,
    },
    /// Its values are addresses that are never dereferenced.
    Pointer {
        pointee: Rc<Type>,
        is_const: bool,
    },
    Array {
        element: Rc<Type>,
        length: usize,
    },
    Record {
        name: String,
        is_union: bool,
        fields: Vec<Rc<Type>>,
    },
}

pub(super) struct Value {
    pub(super) rust_expression: String,
    scalars: Vec<Scalar>,
}

/// One scalar inside a value.
struct Scalar {
    /// For example, `.f0[1]`.
    path: String,
    c_literal: String,
    rust_literal: String,
}

pub(super) struct TypeGenerator {
    pub(super) rng: SeededRng,
    /// The C definitions of all enums and records.
    pub(super) definitions: String,
    name_count: usize,
}

impl TypeGenerator {
    pub(super) fn new(seed: u64) -> Self {
        Self { rng: SeededRng(seed), definitions: String::new(), name_count: 0 }
    }

    /// Generates a type that a function can take and return.
    pub(super) fn generate_type(&mut self) -> Rc<Type> {
        self.generate_nested_type(MAX_RECORD_DEPTH)
    }

    pub(super) fn generate_value(&mut self, ty: &Type) -> Value {
        let rust_type = ty.to_rust_name();
        let (c_literal, rust_literal) = match ty {
            Type::Array { element, length } => {
                let elements = (0..*length).map(|index| (format!("[{index}]"), &**element));
                let (expressions, scalars) = self.generate_parts(elements);
                return Value { rust_expression: format!("[{}]", expressions.join(", ")), scalars };
            }
            Type::Record { is_union, fields, .. } => {
                let mut indices = 0..fields.len();
                if *is_union {
                    let active_index = self.rng.generate_below(fields.len());
                    indices = active_index..active_index + 1;
                }
                let parts = indices.clone().map(|index| (format!(".f{index}"), &*fields[index]));
                let (expressions, scalars) = self.generate_parts(parts);
                let initializers: Vec<_> = indices
                    .zip(expressions)
                    .map(|(index, value)| format!("f{index}: {value}"))
                    .collect();
                let rust_expression = format!("{rust_type} {{ {} }}", initializers.join(", "));
                return Value { rust_expression, scalars };
            }
            Type::Bool => {
                let literal = (self.rng.generate_below(2) == 1).to_string();
                (literal.clone(), literal)
            }
            Type::Integer { index } => {
                let (c_type, _, bit_count) = INTEGERS[*index];
                let bits =
                    (0..4).fold(0, |bits, _| bits << 16 | self.rng.generate_below(1 << 16) as u64);
                let magnitude = bits >> (64 - bit_count);
                let is_signed = bit_count % 8 != 0 && c_type != "char";
                let sign = if is_signed && bits % 2 == 1 { "-" } else { "" };
                (
                    format!("({c_type}){sign}{magnitude}ull"),
                    format!("({sign}{magnitude} as {rust_type})"),
                )
            }
            Type::Float { .. } => {
                let literal = format!("{}.25", self.rng.generate_below(1000));
                (literal.clone(), format!("{literal}_{rust_type}"))
            }
            Type::Enum { name, enumerator_count } => {
                let enumerator = format!("{name}_{}", self.rng.generate_below(*enumerator_count));
                (enumerator.clone(), format!("{rust_type}::{enumerator}"))
            }
            Type::Pointer { .. } => {
                let address = 64 * self.rng.generate_below(1 << 30);
                (
                    format!("({}){address}ull", ty.to_c_name()),
                    format!("({address}_usize as {rust_type})"),
                )
            }
        };
        let scalar = Scalar { path: String::new(), c_literal, rust_literal: rust_literal.clone() };
        Value { rust_expression: rust_literal, scalars: vec![scalar] }
    }

    /// Returns the Rust expression of each part, and the scalars of all parts.
    fn generate_parts<'t>(
        &mut self,
        parts: impl Iterator<Item = (String, &'t Type)>,
    ) -> (Vec<String>, Vec<Scalar>) {
        let mut expressions = Vec::new();
        let mut scalars = Vec::new();
        for (path, ty) in parts {
            let value = self.generate_value(ty);
            expressions.push(value.rust_expression);
            for scalar in value.scalars {
                scalars.push(Scalar { path: format!("{path}{}", scalar.path), ..scalar });
            }
        }
        (expressions, scalars)
    }

    fn generate_nested_type(&mut self, record_depth: u32) -> Rc<Type> {
        Rc::new(match self.rng.generate_below(if record_depth == 0 { 9 } else { 13 }) {
            0 => Type::Bool,
            1..=3 => Type::Integer { index: self.rng.generate_below(INTEGERS.len()) },
            4..=6 => Type::Float { is_double: self.rng.generate_below(2) == 1 },
            7 => self.generate_enum(),
            8 => Type::Pointer {
                pointee: self.generate_nested_type(record_depth.saturating_sub(1)),
                is_const: self.rng.generate_below(2) == 1,
            },
            _ => self.generate_record(record_depth - 1),
        })
    }

    fn generate_enum(&mut self) -> Type {
        let name = self.generate_name();
        let enumerator_count = 1 + self.rng.generate_below(3);
        let first_index = self.rng.generate_below(ENUMERATOR_VALUES.len() - enumerator_count + 1);
        let values = ENUMERATOR_VALUES[first_index..].iter().take(enumerator_count).enumerate();
        let enumerators: Vec<_> =
            values.map(|(index, value)| format!("{name}_{index} = {value}")).collect();
        self.definitions += &format!("typedef enum {{ {} }} {name};\n", enumerators.join(", "));
        Type::Enum { name, enumerator_count }
    }

    fn generate_record(&mut self, field_depth: u32) -> Type {
        let is_union = self.rng.generate_below(5) == 0;
        let attribute = *self.rng.choose_element(&["", "", "", "", "packed", "aligned(16)"]);
        // A packed record that contains another record is opaque.
        let field_depth = if attribute == "packed" { 0 } else { field_depth };
        let mut fields = Vec::new();
        let mut body = String::new();
        for index in 0..=self.rng.generate_below(4) {
            let mut ty = self.generate_nested_type(field_depth);
            body += &format!("{} f{index}", ty.to_c_name());
            if self.rng.generate_below(5) == 0 {
                let length = 1 + self.rng.generate_below(3);
                body += &format!("[{length}]");
                ty = Rc::new(Type::Array { element: ty, length });
            }
            body += "; ";
            fields.push(ty);
        }
        let name = self.generate_name();
        let keyword = if is_union { "union" } else { "struct" };
        let tag = *self.rng.choose_element(&["", &name]);
        self.definitions +=
            &format!("typedef {keyword} __attribute__(({attribute})) {tag} {{ {body}}} {name};\n");
        Type::Record { name, is_union, fields }
    }

    fn generate_name(&mut self) -> String {
        self.name_count += 1;
        format!("T{}", self.name_count)
    }
}

impl Type {
    /// For an array, returns the name of the element type.
    pub(super) fn to_c_name(&self) -> String {
        match self {
            Self::Bool => "bool".to_owned(),
            Self::Integer { index } => INTEGERS[*index].0.to_owned(),
            Self::Float { is_double } => if *is_double { "double" } else { "float" }.to_owned(),
            Self::Enum { name, .. } | Self::Record { name, .. } => name.clone(),
            Self::Pointer { pointee, is_const: true } => format!("{} const*", pointee.to_c_name()),
            Self::Pointer { pointee, is_const: false } => format!("{}*", pointee.to_c_name()),
            Self::Array { element, .. } => element.to_c_name(),
        }
    }

    pub(super) fn to_rust_name(&self) -> String {
        match self {
            Self::Bool => "bool".to_owned(),
            Self::Integer { index } => INTEGERS[*index].1.to_owned(),
            Self::Float { is_double } => if *is_double { "f64" } else { "f32" }.to_owned(),
            Self::Enum { name, .. } | Self::Record { name, .. } => format!("ffi::{name}"),
            Self::Pointer { pointee, is_const: true } => {
                format!("*const {}", pointee.to_rust_name())
            }
            Self::Pointer { pointee, is_const: false } => {
                format!("*mut {}", pointee.to_rust_name())
            }
            Self::Array { element, length } => format!("[{}; {length}]", element.to_rust_name()),
        }
    }
}

impl Value {
    /// Returns C statements that store this value in `variable`.
    pub(super) fn format_c_assignments(&self, variable: &str) -> String {
        let format_scalar =
            |Scalar { path, c_literal, .. }: &_| format!("{variable}{path} = {c_literal};\n");
        self.scalars.iter().map(format_scalar).collect()
    }

    /// Returns C statements that check that `variable` has this value.
    pub(super) fn format_c_checks(&self, variable: &str) -> String {
        let format_scalar = |Scalar { path, c_literal, .. }: &_| {
            format!("CHECK({variable}{path} == {c_literal});\n")
        };
        self.scalars.iter().map(format_scalar).collect()
    }

    /// Returns Rust statements that check that `variable` has this value.
    pub(super) fn format_rust_checks(&self, variable: &str) -> String {
        let format_scalar = |Scalar { path, rust_literal, .. }: &_| {
            format!("assert!({{ {variable}{path} }} == {rust_literal});\n")
        };
        self.scalars.iter().map(format_scalar).collect()
    }
}
