//! C++ doc comments in the kernels' rustdoc.

use std::fs;

use serde_json::{Value, json};
use xtask::{scratch, vendor};

use crate::support::*;

const SOURCE: &str = r#"#include "é.cuh"
/// First.
extern "C" __global__ void first(int* x) {}
extern "C" __global__ void plain(int* x) {}

/** Overload for int. */
__global__ void overload(int* x) {}
/** Overload for float. */
__global__ void __launch_bounds__(64)
overload(float* x) {}

/// Generated.
DEFINE_KERNEL(generated)
DEFINE_KERNEL(generated_plain)
"#;

const HEADER: &str = r#"#define DEFINE_KERNEL(name) extern "C" __global__ void name(int* x) {}
/// In a header.
extern "C" __global__ void included(int* x) {}
"#;

/// Each part would be a failing doctest or a rustdoc warning if it were Markdown.
const MARKDOWN_SOURCE: &str = r#"
/// Scales x[i] by <factor>, as in https://example.com/a_b and `y[i]`. "]
///
/// ```
/// fenced<<<1, 1>>>(x);
/// ```
///
///     indented<<<1, 1>>>(x);
///
/// @code
/// ```
/// nested<<<1, 1>>>(x);
/// @endcode
/// - item
///
///       listed<<<1, 1>>>(x);
/// > ~~~
/// > quoted<<<1, 1>>>(x);
///
/// ~~~rust
/// unterminated<<<1, 1>>>(x);
template <class T> __global__ void scale(T* x) {}
template __global__ void scale(float*);
"#;

fn read_comments(build: &BuildResult) -> Result<Value> {
    Ok(build.read_manifest()?["modules"][0]["comments"].take())
}

#[test]
fn comments_follow_edits_with_every_compiler() -> Result<()> {
    let package = create_embed_package("doc-comments", SOURCE, "")?;
    let clang_calls = format!(r#".arch("sm_80"){}"#, vendor::format_clang_cuda_call());
    for builder_calls in [r#".arch("sm_80 sm_86")"#, &clang_calls, r#".arch("gfx90a")"#] {
        write_embed_build(&package, &format!(r#".file("k.cu"){builder_calls}"#))?;
        package.write_file("k.cu", SOURCE)?;
        package.write_file("é.cuh", HEADER)?;
        let mut expected = json!({
            "first": "First.",
            "generated": "Generated.",
            "included": "In a header.",
            "_Z8overloadPf": "Overload for float.",
            "_Z8overloadPi": "Overload for int.",
        });
        assert_eq!(read_comments(&package.prepare_cargo("check").expect_success()?)?, expected);

        // The edit moves every kernel, and `first` moves to the former line of `plain`.
        let source = SOURCE.replace("/// First.", "/// Edited,\n/// twice.");
        package.write_file("k.cu", source.replace("/// Generated.", &"//\n".repeat(20)))?;
        package.write_file("é.cuh", format!("\n\n{}", HEADER.replace("In a", "Edited")))?;
        expected["first"] = "Edited,\ntwice.".into();
        expected["included"] = "Edited header.".into();
        expected.as_object_mut().unwrap().remove("generated");
        let build = package.prepare_cargo("check").expect_success()?;
        assert_eq!(read_comments(&build)?, expected, "{builder_calls}");
        assert_eq!(count_tool_runs("cicc", &build)? + count_tool_runs("ptxas", &build)?, 0);
    }
    Ok(())
}

#[test]
fn signatures_file_locates_the_comments_of_a_skipped_build() -> Result<()> {
    let builder_calls = r#".arch("sm_80").signatures("signatures.json")"#;
    let package = create_embed_package("doc-anchors", SOURCE, builder_calls)?;
    package.write_file("é.cuh", HEADER)?;
    let cargo = package.prepare_cargo("check").env("GPU_BUILD_WRITE_SIGNATURES", "doc-anchors");
    cargo.expect_success()?;
    let read_skipped_comments =
        || read_comments(&package.prepare_cargo("check").env("DOCS_RS", "1").expect_success()?);
    let mut expected = json!({
        "first": "First.",
        "generated": "Generated.",
        "included": "In a header.",
        "overload_mut_f32": "Overload for float.",
        "overload_mut_i32": "Overload for int.",
    });
    assert_eq!(read_skipped_comments()?, expected);

    package.write_file("é.cuh", format!("\n\n{}", HEADER.replace("In a", "Edited")))?;
    expected["included"] = "Edited header.".into();
    assert_eq!(read_skipped_comments()?, expected);

    // A line that is no longer unique identifies no kernel.
    let duplicate = "#if 0\n/// Other.\nDEFINE_KERNEL(generated)\n#endif\n";
    package.write_file("k.cu", format!("{duplicate}{SOURCE}"))?;
    expected.as_object_mut().unwrap().remove("generated");
    assert_eq!(read_skipped_comments()?, expected);
    Ok(())
}

#[test]
fn comment_is_text_in_rustdoc() -> Result<()> {
    let package = Package::new("doc-markdown")?;
    package.add_cudarc()?;
    package.write_file("k.cu", MARKDOWN_SOURCE)?;
    package.write_build_script(r#"Build::new().file("k.cu").arch("sm_80").embed("kernels");"#)?;
    let library = r#"#![deny(warnings)]
        gpu_build_macros::include_kernels!("kernels", runtime = cudarc);"#;
    package.write_file("src/lib.rs", library)?;
    let stdout = package.prepare_cargo("test --doc").forward_arg("--list").expect_success()?.stdout;
    assert!(!stdout.contains("scale"), "{stdout}");
    assert_contains(&stdout, " tests, 0 benchmarks");

    package.prepare_cargo("doc --no-deps").expect_success()?;
    let directory = scratch::get_target_directory().join("doc/doc_markdown/k");
    let html = fs::read_to_string(directory.join("struct.Loaded.html"))?;
    // Once for the instance's method, and once for the generic method.
    for expected in [
        "Scales x[i] by &lt;factor&gt;, as in https://example.com/a_b and <code>y[i]</code>.",
        "<code>fenced&lt;&lt;&lt;1, 1&gt;&gt;&gt;(x);",
        "<code>indented&lt;",
        "<code>unterminated&lt;",
        ">Safety</h",
    ] {
        assert!(html.matches(expected).count() >= 2, "expected {expected:?} twice in:\n{html}");
    }
    Ok(())
}
