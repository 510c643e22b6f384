//! Converts C++ names to Rust identifiers. `docs/typed-kernels.md` specifies the rules, and any
//! change to them breaks users' code.

use std::collections::HashSet;

use super::types::Scalar;
use crate::util::digest::compute_short_digest;

/// Rust's keywords in any edition, names that a parameter cannot shadow, and generated names.
const RESERVED_NAMES: &str = "_ abstract as async await become box break const continue crate do \
    dyn else enum extern false final fn for gen if impl in let loop macro match mod move mut \
    override priv pub ref return self Self static struct super trait true try type typeof unsafe \
    unsized use virtual where while yield None Some Ok Err MODULE PTX";

/// The names that are reserved only for types, besides those of the scalars. They include a
/// module's functions, because importing a type also imports the function with its name.
const RESERVED_TYPE_NAMES: &str = "arguments c_void families get_cuda_image get_hip_image KernelId \
    load Loaded str typed Wrapper __Void";

/// rustdoc uses each identifier as a file name.
const MAX_LENGTH: usize = 100;

const HASH_LENGTH: usize = 8;

/// Converts `ns::scale<float*, -1>` to `ns_scale_float_ptr_neg_1`.
pub(super) fn to_identifier(cpp_name: &str) -> String {
    let expanded = cpp_name.replace('*', " ptr ").replace('-', " neg ");
    let segments: Vec<_> = expanded
        .split(|character: char| !character.is_ascii_alphanumeric() && character != '_')
        .filter(|segment| !segment.is_empty())
        .collect();
    let mut identifier = segments.join("_");
    if identifier.is_empty() || identifier.starts_with(|first: char| first.is_ascii_digit()) {
        identifier.insert(0, '_');
    }
    if identifier.len() > MAX_LENGTH {
        identifier = append_hash(&identifier[..MAX_LENGTH - HASH_LENGTH - 1], [cpp_name]);
    }
    if RESERVED_NAMES.split(' ').any(|reserved| reserved == identifier) {
        identifier.push('_');
    }
    identifier
}

pub(super) fn to_type_identifier(cpp_name: &str) -> String {
    let identifier = match cpp_name {
        "__half" => "Half",
        "__half2" => "Half2",
        "__nv_bfloat16" => "BFloat16",
        "__nv_bfloat162" => "BFloat162",
        "__nv_fp8_e4m3" => "Fp8E4M3",
        "__nv_fp8_e5m2" => "Fp8E5M2",
        _ => &to_identifier(cpp_name),
    };
    let is_reserved = RESERVED_TYPE_NAMES.split(' ').any(|reserved| reserved == identifier);
    if is_reserved || Scalar::from_rust_name(identifier).is_some() {
        format!("{identifier}_")
    } else {
        identifier.to_owned()
    }
}

/// Converts the names of parameters, fields or enumerators. An empty or duplicate name gets its
/// index as a suffix.
pub(super) fn to_unique_identifiers<'a>(
    cpp_names: impl Iterator<Item = &'a String>,
) -> Vec<String> {
    let mut identifiers = Vec::new();
    let mut used = HashSet::new();
    let mut duplicates = HashSet::new();
    for cpp_name in cpp_names {
        let identifier = if cpp_name.is_empty() { String::new() } else { to_identifier(cpp_name) };
        if !used.insert(identifier.clone()) {
            duplicates.insert(identifier.clone());
        }
        identifiers.push(identifier);
    }
    for (index, identifier) in identifiers.iter_mut().enumerate() {
        if identifier.is_empty() {
            *identifier = format!("arg{index}");
        } else if duplicates.contains(identifier) {
            *identifier += &index.to_string();
        } else {
            continue;
        }
        while !used.insert(identifier.clone()) {
            identifier.push('_');
        }
    }
    identifiers
}

/// Appends `_` and a hash of `hash_inputs` to `identifier`.
pub(super) fn append_hash(
    identifier: &str,
    hash_inputs: impl IntoIterator<Item = impl AsRef<[u8]>>,
) -> String {
    format!("{identifier}_{}", &compute_short_digest(hash_inputs)[..HASH_LENGTH])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn punctuation_is_replaced_and_underscores_are_kept() {
        assert_eq!(to_identifier("ns::scale<float*, -1>"), "ns_scale_float_ptr_neg_1");
        assert_eq!(to_identifier("__keeps__its_form_"), "__keeps__its_form_");
    }

    #[test]
    fn reserved_names_get_a_trailing_underscore() {
        let identifiers = ["type", "gen", "self", "é"].map(to_identifier);
        assert_eq!(identifiers, ["type_", "gen_", "self_", "__"]);
        let type_identifiers = ["u8", "Loaded", "ns::Loaded"].map(to_type_identifier);
        assert_eq!(type_identifiers, ["u8_", "Loaded_", "ns_Loaded"]);
    }

    #[test]
    fn long_names_are_truncated_and_stay_distinct() {
        let [first, second] = ["a", "b"].map(|suffix| to_identifier(&("x".repeat(200) + suffix)));
        assert_eq!(first.len(), MAX_LENGTH);
        assert_ne!(first, second);
    }

    #[test]
    fn empty_and_duplicate_names_get_their_index() {
        let names = ["", "rest", "rest", "arg0", "in"].map(String::from);
        assert_eq!(to_unique_identifiers(names.iter()), ["arg0_", "rest1", "rest2", "arg0", "in_"]);
    }
}
