//! Explains how a handwritten declaration differs from the generated one.

use anyhow::{Result, bail};

use super::Declaration;

const STREAM_TYPE: &str = "cudaStream_t";

/// The names that stand for the same type on a 64-bit Linux target.
const SYNONYMS: [(&str, &str); 7] = [
    ("c_int", "i32"),
    ("c_long", "i64"),
    ("c_ulong", "u64"),
    ("CUstream", STREAM_TYPE),
    ("Half", "f16"),
    ("BFloat16", "bf16"),
    ("Fp8E4M3", "F8E4M3"),
];

/// Ordered by severity.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Cause {
    ParameterCount,
    IntegerWidth,
    MissingMut,
    Signedness,
    PointeeType,
    UntypedStream,
    UntypedPointee,
    MissingConst,
    Undeclared,
}

impl Cause {
    pub(super) fn get_explanation(self) -> &'static str {
        match self {
            Self::ParameterCount => "the parameter counts differ, so arguments are misplaced",
            Self::IntegerWidth => {
                "an integer has another width, so C++ reads other bits than Rust wrote"
            }
            Self::MissingMut => "Rust has `*const` for a pointer through which C++ may write",
            Self::Signedness => {
                "an integer has the other signedness, which changes only large values"
            }
            Self::PointeeType => {
                "a pointer has another pointee type, so C++ reinterprets the memory"
            }
            Self::UntypedStream => "one side declares a stream as an integer or a `void` pointer",
            Self::UntypedPointee => "one side has a `void` pointer where the other names the type",
            Self::MissingConst => "Rust has `*mut` for a `const` pointer, which is harmless",
            Self::Undeclared => "C++ defines a function that Rust does not declare",
        }
    }
}

/// Removes paths and whitespace from `ty`, and replaces synonyms.
pub(super) fn normalize_type(ty: &str) -> String {
    let tokens = ty.split_whitespace().map(|token| {
        let name = token.rsplit("::").next().unwrap_or(token);
        SYNONYMS.iter().find(|(synonym, _)| *synonym == name).map_or(name, |(_, name)| name)
    });
    tokens.collect::<Vec<_>>().join(" ")
}

/// Returns the cause and description of each difference, or an error if a cause is unknown.
pub(super) fn list_differences(
    handwritten: Option<&Declaration>,
    generated: &Declaration,
) -> Result<Vec<(Cause, String)>> {
    let Some(handwritten) = handwritten else {
        return Ok(vec![(Cause::Undeclared, "only in C++".to_owned())]);
    };
    let [rust_count, cpp_count] = [handwritten, generated].map(|side| side.parameters.len());
    if rust_count != cpp_count {
        return Ok(vec![(
            Cause::ParameterCount,
            format!("{rust_count} in Rust, {cpp_count} in C++"),
        )]);
    }
    let parameters = handwritten.parameters.iter().zip(&generated.parameters);
    let mut differences = Vec::new();
    for (name, rust_type, cpp_type) in parameters
        .map(|((_, rust_type), (name, cpp_type))| (name.as_str(), rust_type, cpp_type))
        .chain([("return", &handwritten.result, &generated.result)])
    {
        for cause in list_causes(rust_type, cpp_type)? {
            differences
                .push((cause, format!("`{name}` is `{rust_type}` in Rust, `{cpp_type}` in C++")));
        }
    }
    Ok(differences)
}

fn list_causes(rust_type: &str, cpp_type: &str) -> Result<Vec<Cause>> {
    let types = [rust_type, cpp_type];
    if rust_type == cpp_type {
        return Ok(Vec::new());
    }
    if types.contains(&STREAM_TYPE) && types.iter().any(|ty| ["i64", "*mut c_void"].contains(ty)) {
        return Ok(vec![Cause::UntypedStream]);
    }
    if let [Some(rust_width), Some(cpp_width)] = types.map(get_integer_width) {
        return Ok(vec![if rust_width == cpp_width {
            Cause::Signedness
        } else {
            Cause::IntegerWidth
        }]);
    }
    let [Some((rust_kind, rust_pointee)), Some((cpp_kind, cpp_pointee))] =
        types.map(|ty| ty.split_once(' '))
    else {
        bail!("no known cause explains `{rust_type}` in Rust and `{cpp_type}` in C++");
    };
    let mut causes = Vec::new();
    if rust_kind != cpp_kind {
        causes.push(if cpp_kind == "*mut" { Cause::MissingMut } else { Cause::MissingConst });
    }
    if rust_pointee != cpp_pointee {
        let is_untyped = [rust_pointee, cpp_pointee].contains(&"c_void");
        causes.push(if is_untyped { Cause::UntypedPointee } else { Cause::PointeeType });
    }
    Ok(causes)
}

fn get_integer_width(ty: &str) -> Option<u32> {
    ty.strip_prefix(['i', 'u'])?.replace("size", "64").parse().ok()
}
