//! A manifest can come from a published crate, so none of its text may become Rust code.

use std::{env, fs, panic, process};

use proc_macro2::{TokenStream, TokenTree};
use syn::parse_quote;

use crate::expand::expand_manifest;
use crate::manifest::read_manifest;

const MANIFEST: &str = r#"{
    "version": 2,
    "libraries": [{ "kind": "static", "name": "library" }],
    "modules": [{
        "name": "k",
        "sources": ["k.cu"],
        "images": { "cuda": { "size": 8, "symbol": "image" } },
        "comments": { "_Z4fill": "A comment." },
        "interface": {
            "archs": ["sm_80"],
            "types": {
                "Mode": { "cpp_name": "Mode", "integer": "u8", "values": ["Off = 0"] },
                "Job": {
                    "cpp_name": "Job", "size": 8, "align": 8, "packed": false,
                    "fields": ["rows: *const [f32; 2] @ 0"]
                }
            },
            "kernels": {
                "fill_float_4": {
                    "declaration": "void fill<float, 4>(Job job, float *out)",
                    "instance": { "template": "fill", "arguments": ["f32", "4: i32"] },
                    "parameters": ["job: Job", "out: *mut f32"],
                    "symbols": { "cuda": "_Z4fill", "hip": "_Z4fill" },
                    "archs": [["sm_80", null, 4, 0, 0]]
                },
                "other": { "declaration": "void other()", "untyped": "a reason", "archs": [] }
            },
            "variables": { "mode": { "declaration": "Mode mode", "type": "Mode", "archs": [] } }
        }
    }]
}"#;

const MARKER: &str = "injected";

/// Returns `None` if the macro rejects `json`, with an error or a panic.
fn expand_json(json: &str) -> Option<TokenStream> {
    let path = env::temp_dir().join(format!("gpu-build-macros-{}.json", process::id()));
    fs::write(&path, json).unwrap();
    let manifest = read_manifest(&path);
    fs::remove_file(path).unwrap();
    let manifest = manifest.ok()?;
    let expand =
        || expand_manifest(&parse_quote!("k", runtime = cudarc), &manifest, "MANIFEST").ok();
    panic::catch_unwind(expand).ok()?
}

fn contains_marker_ident(tokens: TokenStream) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(ident) => ident == MARKER,
        TokenTree::Group(group) => contains_marker_ident(group.stream()),
        TokenTree::Punct(_) | TokenTree::Literal(_) => false,
    })
}

#[test]
fn manifest_text_never_becomes_code() {
    assert!(expand_json(MANIFEST).is_some());
    let closing_quotes = MANIFEST.match_indices('"').skip(1).step_by(2);
    let mut accepted_count = 0;
    // Appends code to each string, and to each part of one.
    for (offset, _) in closing_quotes.chain(MANIFEST.match_indices([':', '@', '='])) {
        let (prefix, suffix) = MANIFEST.split_at(offset);
        for code in [format!("; {MARKER}"), format!(r#"\"; {MARKER}; \""#)] {
            let json = format!("{prefix}{code}{suffix}");
            if let Some(expansion) = expand_json(&json) {
                assert!(!contains_marker_ident(expansion), "`{MARKER}` is code for {json}");
                accepted_count += 1;
            }
        }
    }
    // Declarations, symbols and archs are accepted as string literals.
    assert!(accepted_count > 0);
}
