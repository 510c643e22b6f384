//! Early cutoff: a rebuild ends after preprocessing only if the edit cannot change the result.

use std::process::Command;
use std::{env, fs};

use xtask::tools;

use crate::support::*;

/// Checks that the artifacts and warnings of `build` equal those of a build with an empty cache.
fn assert_matches_clean_build(
    package: &Package,
    build: &BuildResult,
    case_name: &str,
) -> Result<()> {
    let collect_warnings = |build: &BuildResult| -> String {
        build.stderr.lines().filter(|line| line.starts_with("warning:")).collect()
    };
    let actual_artifacts = read_artifacts(&build.get_kernels_directory())?;
    package.clear_cache()?;
    touch_build_script(package)?;
    let clean_build = package.prepare_cargo("check").expect_success()?;
    let expected_artifacts = read_artifacts(&clean_build.get_kernels_directory())?;
    assert!(actual_artifacts == expected_artifacts, "{case_name}");
    assert_eq!(collect_warnings(build), collect_warnings(&clean_build), "{case_name}");
    Ok(())
}

/// A file that a test edits by inserting lines at its start.
struct EditCase {
    name: &'static str,
    contents: String,
    builder_calls: &'static str,
    /// The expected number of `cicc` jobs after the edit.
    cicc_count: usize,
}

impl EditCase {
    fn new(name: &'static str, contents: String, cicc_count: usize) -> Self {
        Self { name, contents, builder_calls: "", cicc_count }
    }

    fn with_calls(self, builder_calls: &'static str) -> Self {
        Self { builder_calls, ..self }
    }
}

#[test]
fn edit_with_same_tokens_skips_compile_unless_source_locations_are_used() -> Result<()> {
    let format_source = |value: &str| {
        format!("extern \"C\" __global__ void k(long* x) {{ *x = (long){value}; }}\n")
    };
    let location_source = "#include <source_location>\n".to_owned()
        + &format_source("std::source_location::current().line()");
    let cases = [
        EditCase::new("plain", format_source("1"), 0),
        EditCase::new("macro", format_source("__LINE__"), 1),
        EditCase::new("builtin", format_source("__builtin_LINE()"), 1),
        EditCase::new("location", location_source, 1)
            .with_calls(r#".std("c++20").flag("--expt-relaxed-constexpr")"#),
        EditCase::new("file", format_source("__builtin_FILE()[0]"), 1),
        EditCase::new("lines", format_source("1"), 1).with_calls(".line_info(true)"),
        EditCase::new("debug", format_source("1"), 1).with_calls(".device_debug(true)"),
        EditCase::new("source-in-ptx", format_source("1"), 1)
            .with_calls(r#".line_info(true).flag("--source-in-ptx")"#),
        EditCase::new("warning", format_source("1; int unused"), 1),
    ];
    for EditCase { name, contents, builder_calls, cicc_count } in cases {
        let builder_calls = format!(r#".arch("sm_80"){builder_calls}"#);
        let package = create_embed_package(&format!("cutoff-{name}"), &contents, &builder_calls)?;
        package.prepare_cargo("check").expect_success()?;
        let inserted_lines = "// moved\n#if __CUDA_ARCH__ < 700\nint other;\n#endif\n";
        package.write_file("k.cu", format!("{inserted_lines}{contents}"))?;
        let build = package.prepare_cargo("check").expect_success()?;
        assert_eq!(count_tool_runs("cicc", &build)?, cicc_count, "{name}");
        assert_eq!(count_tool_runs("c++", &build)?, 1, "{name}");
        if cicc_count == 0 {
            let tools = Vec::from_iter(build.read_jobs()?.iter().map(|job| job["tool"].clone()));
            assert_eq!(tools, ["c++", "locate"], "{name}");
        }
        assert_eq!(build.stderr.contains("k.cu(5): warning"), name == "warning");
    }
    Ok(())
}

#[test]
fn raw_string_contents_count_as_tokens() -> Result<()> {
    let package = create_embed_package("raw-string", "", r#".arch("compute_80")"#)?;
    for (line_number, expected_bytes) in [("1", "35, 32, 49,"), ("2", "35, 32, 50,")] {
        let source = format!("__device__ char text[] = R\"(\n# {line_number} \"a\"\n)\";");
        package.write_file("k.cu", source)?;
        let build = package.prepare_cargo("build").expect_success()?;
        assert_contains(&dump_ptx(&build.executable)?, expected_bytes);
    }
    Ok(())
}

#[test]
fn system_header_pragma_counts_as_token() -> Result<()> {
    let package = create_embed_package(
        "system-pragma",
        "#include \"h.h\"",
        r#".arch("sm_80").warnings_into_errors(true)"#,
    )?;
    let header = "__global__ void k() { int unused; }\n";
    package.write_file("h.h", format!("#pragma GCC system_header\n{header}"))?;
    package.prepare_cargo("check").expect_success()?;
    package.write_file("h.h", format!("\n{header}"))?;
    assert_contains(
        &package.prepare_cargo("check").expect_failure()?,
        "was declared but never referenced",
    );
    Ok(())
}

#[test]
fn moved_header_lines_recompile_only_if_line_numbers_are_used() -> Result<()> {
    let source = "#include <assert.h>\n#define CAT(a, b) a##b\n#define LINE_NUMBER __LINE__\n\
                  #include \"h.h\"\n__global__ void k(int* x) { assert(x); *x = f() + SOURCE_LINE; }\n";
    let format_header = |value: &str| {
        format!("#define SOURCE_LINE __LINE__\n__device__ int f() {{ return {value}; }}\n")
    };
    let conditional_header =
        format!("#if LINE_NUMBER > 1\n{}#else\n{}#endif\n", format_header("1"), format_header("2"));
    let cases = [
        EditCase::new("plain", format_header("1"), 0),
        EditCase::new("macro", format_header("LINE_NUMBER"), 1),
        EditCase::new("pasted", format_header("CAT(LINE_, NUMBER)"), 1),
        EditCase::new("flag", format_header("FROM_FLAG"), 1)
            .with_calls(r#".define("FROM_FLAG", "LINE_NUMBER")"#),
        EditCase::new("condition", conditional_header, 1),
        EditCase::new("builtin", format_header("__builtin_LINE()"), 1),
        EditCase::new("lines", format_header("1"), 2).with_calls(".line_info(true)"),
        EditCase::new("warning", format_header("1; int unused"), 1),
    ];
    for EditCase { name, contents, builder_calls, cicc_count } in cases {
        let builder_calls = format!(r#".arch("sm_80 sm_86"){builder_calls}"#);
        let package = create_embed_package(&format!("moved-{name}"), source, &builder_calls)?;
        package.write_file("h.h", &contents)?;
        package.prepare_cargo("check").expect_success()?;
        package.write_file("h.h", format!("// One.\n\n/* Two\n   lines. */ {contents}"))?;
        let build = package.prepare_cargo("check").expect_success()?;
        assert_eq!(count_tool_runs("c++", &build)?, 2, "{name}");
        assert_eq!(count_tool_runs("cicc", &build)?, cicc_count, "{name}");
        assert_matches_clean_build(&package, &build, name)?;
    }
    Ok(())
}

#[test]
fn error_has_current_line_number() -> Result<()> {
    let source = "__global__ void k() { missing(); }\n";
    let package = create_embed_package("moved-error", source, r#".arch("sm_80")"#)?;
    assert_contains(&package.prepare_cargo("check").expect_failure()?, "k.cu(1): error");
    package.write_file("k.cu", format!("// One.\n{source}"))?;
    assert_contains(&package.prepare_cargo("check").expect_failure()?, "k.cu(2): error");
    Ok(())
}

#[test]
fn preprocessed_output_has_current_line_markers() -> Result<()> {
    let package = Package::new("moved-line-markers")?;
    // Both builds run the same preprocessor command, but only the first can ignore line markers.
    package.write_build_script(
        r#"Build::new().file("k.cu").arch("sm_80 sm_90").embed("modules");
        Build::new().file("k.cu").arch("sm_80 sm_90").device_only(true)
            .emit("kernels", gpu_build::Stop::Preprocessed);"#,
    )?;
    package.write_file("src/main.rs", "fn main() {}")?;
    package.write_file("k.cu", format_kernel_source("k"))?;
    package.prepare_cargo("check").expect_success()?;
    package.write_file("k.cu", format!("// One.\n{}", format_kernel_source("k")))?;
    let build = package.prepare_cargo("check").expect_success()?;
    assert_matches_clean_build(&package, &build, "preprocessed")
}

#[test]
fn line_macro_from_compiler_config_has_current_value() -> Result<()> {
    let source = "__global__ void k(int* x) { *x = LINE_NUMBER; }\n";
    for (name, builder_calls, compiler) in [
        ("specs", r#".flag("-Xcompiler=-specs=line.specs")"#, "c++"),
        ("config", r#".flag("-Xcompiler=--config=./line.cfg")"#, tools::CLANG),
        ("default", "", "bin/clang++"),
    ] {
        let builder_calls = format!(r#".arch("compute_80"){builder_calls}"#);
        let package =
            create_embed_package(&format!("hidden-macro-{name}"), source, &builder_calls)?;
        package.write_file("line.specs", "*cpp:\n+ -DLINE_NUMBER=__LINE__\n")?;
        package.write_file("line.cfg", "-DLINE_NUMBER=__LINE__")?;
        let clang = which::which(tools::CLANG)?;
        let resource_directory =
            tools::capture_stdout(Command::new(&clang).arg("-print-resource-dir"))?;
        package.write_file(
            "bin/clang++.cfg",
            format!("-DLINE_NUMBER=__LINE__ -resource-dir={resource_directory}"),
        )?;
        fs::copy(clang, package.root.join("bin/clang++"))?;
        let compiler = which::which_in(compiler, env::var_os("PATH"), &package.root)?;
        for (line_number, prefix) in [(1, ""), (2, "// One.\n")] {
            package.write_file("k.cu", format!("{prefix}{source}"))?;
            let build = package.prepare_cargo("build").env("CXX", &compiler).expect_success()?;
            assert_contains(&dump_ptx(&build.executable)?, &format!(", {line_number};"));
        }
    }
    Ok(())
}

#[test]
fn comment_or_whitespace_edit_reports_new_preprocessor_warning() -> Result<()> {
    let format_source = |code: &str| format!("{code}\n{}", format_kernel_source("k"));
    let package =
        create_embed_package("warned-comment", &format_source("#define A \\\n1"), BOTH_VENDORS)?;
    package.prepare_cargo("check").expect_success()?;
    for (code, expected_warning) in [
        ("#define A \\ \n1", "separated by space"),
        ("#define A \\\n1 /* /* */", "within block comment"),
        ("#define A \\\n1 // \u{202e}", "bidirectional"),
    ] {
        package.write_file("k.cu", format_source(code))?;
        assert_contains(&package.prepare_cargo("check").expect_success()?.stderr, expected_warning);
    }
    Ok(())
}

#[test]
fn launch_stub_warning_has_current_line_number() -> Result<()> {
    let package = create_launcher_package(
        "stub-warning",
        r#".arch("sm_80").flag("-Xcompiler=-Wstack-usage=0")"#,
    )?;
    for (prefix, expected_location) in [("", "k.cu:1:"), ("// One.\n", "k.cu:2:")] {
        package.write_file("k.cu", format!("{prefix}{}", format_kernel_source("k")))?;
        assert_contains(
            &package.prepare_cargo("check").expect_success()?.stderr,
            expected_location,
        );
    }
    Ok(())
}

#[test]
fn host_compiler_warning_quotes_current_comment() -> Result<()> {
    let package = create_launcher_package("quoted-comment", r#".arch("sm_80")"#)?;
    for comment in ["// old", "// new"] {
        package
            .write_file("k.cu", format!("char f() {{ char c = 1000.0; return c; }} {comment}\n"))?;
        assert_contains(&package.prepare_cargo("check").expect_success()?.stderr, comment);
    }
    Ok(())
}
