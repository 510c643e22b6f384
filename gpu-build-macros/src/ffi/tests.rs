//! A manifest can come from a published crate, so none of its text may become code.

use proc_macro2::TokenTree;
use serde_json::{Value, json};

use super::*;
use crate::expand::expand_manifest;
use crate::manifest::Manifest;

const CODE: &str = "x() {} fn injected";
const DOCTEST: &str = "\n\n```\ninjected();\n```\n";

fn create_json() -> Value {
    json!({
        "functions": { "f": {
            "declaration": DOCTEST, "source": DOCTEST, "unbuilt": DOCTEST, "symbol": DOCTEST,
            "parameters": ["a: *const [S; 2]"], "result": "E",
        } },
        "types": {
            "E": { "kind": "enum", "cpp_name": DOCTEST, "integer": "u8", "values": ["A = 1"] },
            "S": {
                "kind": "struct", "cpp_name": DOCTEST, "size": 1, "align": 1, "packed": false,
                "fields": ["field: u8 @ 0"],
            },
        },
        "omitted": { DOCTEST: DOCTEST },
    })
}

#[test]
fn names_types_and_numbers_with_other_tokens_are_rejected() {
    let text = create_json().to_string();
    for valid in
        ["functions\":{\"f", "[\"a", "*const", "[S", "; 2", "\"u8", "\"A", "= 1", "[\"field", "@ 0"]
    {
        let corrupt = text.replacen(valid, &format!("{valid}{CODE}"), 1);
        assert!(parse_interface(&serde_json::from_str(&corrupt).unwrap()).is_none(), "{corrupt}");
    }
}

#[test]
fn other_text_stays_in_literals_and_starts_no_doctest() {
    let interface = parse_interface(&create_json()).unwrap();
    let module_docs = document_module(&interface);
    let functions = functions::generate_functions(&interface.functions);
    let mut tokens = Vec::from_iter(quote!(#[doc = #module_docs] #functions));
    let mut docs = Vec::new();
    while let Some(token) = tokens.pop() {
        match token {
            TokenTree::Group(group) => {
                docs.extend(group.stream().to_string().strip_prefix("doc =").map(str::to_owned));
                tokens.extend(group.stream());
            }
            TokenTree::Ident(ident) => assert_ne!(ident, "injected"),
            _ => {}
        }
    }
    docs.retain(|text| text.contains("injected"));
    assert_eq!(docs.len(), 2);
    assert!(!docs.concat().contains(r"\ninjected"), "{docs:?}");
}

#[test]
fn user_type_does_not_replace_small_record_that_is_passed_by_value() {
    let create_record = |name: &str, size: usize, field_type: &str| {
        json!({
            "kind": "struct", "cpp_name": name, "size": size, "align": 4, "packed": false,
            "fields": [format!("value: {field_type} @ 0")],
        })
    };
    let input = syn::parse_quote!("kernels", types = { "Scale" => Bits });
    for (parameter, result, callback_parameter, expected_is_mapped) in [
        ("Scale", "u8", "u8", false),
        ("u8", "Scale", "u8", false),
        ("u8", "u8", "Scale", false),
        ("Small", "u8", "u8", false),
        ("Large", "u8", "u8", true),
        ("*mut Scale", "u8", "u8", true),
    ] {
        let json = json!({
            "functions": { "f": {
                "declaration": "", "source": "",
                "parameters": [format!("a: {parameter}")], "result": result,
            } },
            "types": {
                "Callback": {
                    "kind": "callback", "cpp_name": "Callback",
                    "parameters": [format!("a: {callback_parameter}")],
                },
                "Scale": create_record("Scale", 4, "f32"),
                "Small": create_record("Small", 64, "[Scale; 16]"),
                "Large": create_record("Large", 68, "[Scale; 17]"),
            },
        });
        let manifest = Manifest { host_functions: parse_interface(&json), ..Manifest::default() };
        let expansion = expand_manifest(&input, &manifest, "MANIFEST").unwrap().to_string();
        assert_eq!(expansion.contains("pub type Scale ="), expected_is_mapped, "{json}");
        assert_eq!(expansion.contains("pub struct Scale "), !expected_is_mapped, "{json}");
    }
}
