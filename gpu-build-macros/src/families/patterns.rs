//! Matches kernel names with patterns such as `cast_*_*`, in which each `*` is a type's suffix or
//! an integer.

use super::Member;
use crate::manifest::{Field, Module, Struct, TemplateArgument, Type, TypeDefinition, TypeKind};

const WILDCARD: char = '*';

/// The suffixes for each Rust type. `docs/templates.md` lists them.
const TYPE_SUFFIXES: [(&str, &[&str]); 15] = [
    ("bool", &["bool"]),
    ("i8", &["i8", "int8"]),
    ("u8", &["u8", "uint8"]),
    ("i16", &["i16", "int16"]),
    ("u16", &["u16", "uint16"]),
    ("i32", &["i32", "int32", "int"]),
    ("u32", &["u32", "uint32"]),
    ("i64", &["i64", "int64"]),
    ("u64", &["u64", "uint64"]),
    ("f32", &["f32", "fp32", "float32", "float"]),
    ("f64", &["f64", "fp64", "float64", "double"]),
    ("Half", &["f16", "fp16", "float16", "half"]),
    ("BFloat16", &["bf16", "bfloat16"]),
    ("Fp8E4M3", &["f8_e4m3", "f8e4m3", "fp8_e4m3"]),
    ("Fp8E5M2", &["f8_e5m2", "f8e5m2", "fp8_e5m2"]),
];

/// The types in [`TYPE_SUFFIXES`] that Rust lacks.
const FLOAT_FORMATS: [FloatFormat; 4] = [
    FloatFormat { rust_name: "Half", cpp_name: "__half", size: 2 },
    FloatFormat { rust_name: "BFloat16", cpp_name: "__nv_bfloat16", size: 2 },
    FloatFormat { rust_name: "Fp8E4M3", cpp_name: "__nv_fp8_e4m3", size: 1 },
    FloatFormat { rust_name: "Fp8E5M2", cpp_name: "__nv_fp8_e5m2", size: 1 },
];

pub(super) struct Pattern(String);

struct FloatFormat {
    rust_name: &'static str,
    cpp_name: &'static str,
    size: usize,
}

impl Pattern {
    /// The error completes a sentence that starts with the pattern.
    pub(super) fn parse(text: String) -> Result<Self, String> {
        let is_valid = |character: char| {
            character.is_ascii_alphanumeric() || character == '_' || character == WILDCARD
        };
        if text.chars().all(is_valid)
            && text.contains(WILDCARD)
            && text.contains(|character: char| character.is_ascii_alphabetic())
        {
            return Ok(Self(text));
        }
        Err("is not a pattern; expected a kernel's name with a `*` for each type or integer, such \
             as \"affine_*\""
            .to_owned())
    }

    /// Returns `copy_strided` for `copy_*_strided`.
    pub(super) fn to_name(&self) -> String {
        let words = self.0.split([WILDCARD, '_']).filter(|word| !word.is_empty());
        words.collect::<Vec<_>>().join("_")
    }

    /// Returns the typed kernels that match. Also adds the types of their suffixes to `module`,
    /// because a kernel can take its `f16` data as `void*`.
    pub(super) fn find_members(&self, module: &mut Module) -> Vec<Member> {
        let mut members = Vec::new();
        for (kernel_index, kernel) in module.kernels.iter().enumerate() {
            if kernel.parameters.is_ok()
                && let Some(arguments) = match_name(&self.0, &kernel.symbol.name)
            {
                members.push(Member { kernel_index, arguments });
            }
        }
        for format in &FLOAT_FORMATS {
            let argument = create_type_argument(format.rust_name);
            if members.iter().any(|member| member.arguments.contains(&argument)) {
                let entry = module.types.entry(format.rust_name.to_owned());
                entry.or_insert_with(|| format.to_definition());
            }
        }
        members
    }
}

/// Completes a sentence that starts with a pattern.
pub(super) fn format_no_match_cause() -> String {
    let suffixes = TYPE_SUFFIXES.map(|(_, suffixes)| suffixes[0]).join(", ");
    format!("matches no typed kernel; a `*` matches an integer, or a type such as {suffixes}")
}

impl FloatFormat {
    fn to_definition(&self) -> TypeDefinition {
        let ty = Type::Named(format!("u{}", self.size * 8));
        let fields = Some(vec![Field { name: "bits".to_owned(), ty, offset: 0 }]);
        let layout = Struct { size: self.size, alignment: self.size, is_packed: false, fields };
        TypeDefinition { cpp_name: self.cpp_name.to_owned(), kind: TypeKind::Struct(layout) }
    }
}

/// Returns one argument per wildcard in `pattern`.
fn match_name(pattern: &str, name: &str) -> Option<Vec<TemplateArgument>> {
    let Some((prefix, remaining_pattern)) = pattern.split_once(WILDCARD) else {
        return (pattern == name).then(Vec::new);
    };
    let name = name.strip_prefix(prefix)?;
    (1..=name.len()).find_map(|length| {
        let (suffix, remaining_name) = name.split_at(length);
        let argument = parse_suffix(suffix)?;
        let mut arguments = match_name(remaining_pattern, remaining_name)?;
        arguments.insert(0, argument);
        Some(arguments)
    })
}

fn parse_suffix(suffix: &str) -> Option<TemplateArgument> {
    if let Ok(value) = suffix.parse::<usize>() {
        let ty = "usize".to_owned();
        return Some(TemplateArgument::Constant { literal: value.to_string(), ty });
    }
    let (rust_name, _) = TYPE_SUFFIXES.iter().find(|(_, suffixes)| suffixes.contains(&suffix))?;
    Some(create_type_argument(rust_name))
}

fn create_type_argument(rust_name: &str) -> TemplateArgument {
    TemplateArgument::Type(rust_name.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wildcards_match_types_with_underscores_and_integers() {
        let constant = TemplateArgument::Constant { literal: "64".into(), ty: "usize".into() };
        let expected = vec![create_type_argument("Fp8E4M3"), create_type_argument("i32"), constant];
        assert_eq!(match_name("cast_*_*_x*", "cast_f8_e4m3_int32_x64"), Some(expected));
    }

    #[test]
    fn wildcard_matches_nothing_else() {
        for name in ["affine_", "affine_q4", "affine_f32_fast", "my_affine_f32"] {
            assert_eq!(match_name("affine_*", name), None, "{name}");
        }
    }

    #[test]
    fn pattern_needs_a_name_and_a_wildcard() {
        for text in ["affine", "*_*", "affine_{T}", "ns::a_*"] {
            assert!(Pattern::parse(text.to_owned()).is_err(), "{text}");
        }
        assert_eq!(Pattern::parse("copy_*_strided".to_owned()).unwrap().to_name(), "copy_strided");
    }
}
