//! Errors and warnings are reported in full and without duplicates.

use crate::support::*;

const TWO_ERRORS: &str =
    "__global__ void k() {\n first_undefined_function();\n second_undefined_function();\n}";

#[test]
fn compile_failure_shows_full_output_once_without_panic() -> Result<()> {
    for (name, archs, expected_error) in [
        ("cuda-error", "sm_80, sm_90", "is undefined"),
        ("hip-error", "gfx906, gfx90a", "use of undeclared identifier"),
    ] {
        let package = create_embed_package(name, TWO_ERRORS, &format!(".arch({archs:?})"))?;
        let stderr =
            package.prepare_cargo("build -j2").env("RUST_BACKTRACE", "1").expect_failure()?;
        assert_contains_once(&stderr, "error: k.cu failed to compile for ");
        assert_contains_once(&stderr, &format!("(of {archs})"));
        assert_eq!(stderr.matches(expected_error).count(), 2, "{stderr}");
        assert_contains_once(&stderr, "second_undefined_function();");
        assert!(!stderr.contains("panicked"), "{stderr}");
        assert!(!stderr.contains("stack backtrace"), "{stderr}");
    }
    Ok(())
}

#[test]
fn invalid_inline_assembly_fails_in_ptx_only_build() -> Result<()> {
    let source = r#"__global__ void k() { asm volatile("no_such_instruction;"); }"#;
    let stderr = create_embed_package("bad-ptx", source, r#".arch("compute_90")"#)?
        .prepare_cargo("build")
        .expect_failure()?;
    assert_contains(&stderr, "k.cu failed to compile for sm_90: ptxas failed with");
    Ok(())
}

#[test]
fn each_warning_is_reported_once() -> Result<()> {
    let package = Package::new("warnings")?;
    package.write_file("shared.h", "#warning from_the_header\n")?;
    for name in ["a", "b"] {
        let body = format!("__global__ void k() {{ int unused_in_{name}; }}\n");
        let arch_specific_warning = "#if __CUDA_ARCH__ == 900\n#warning on_hopper\n#endif\n";
        package.write_file(
            &format!("{name}.cu"),
            format!("#include \"shared.h\"\n{arch_specific_warning}{body}"),
        )?;
    }
    let builder_calls = r#".files(["a.cu", "b.cu"]).arch("sm_80 sm_90 gfx906 gfx90a")"#;
    write_embed_build(&package, &format!(r#"{builder_calls}.hip(|hip| hip.flag("-Wall"))"#))?;
    let stderr = package.prepare_cargo("build").expect_success()?.stderr;
    for warning in [
        "warning: #warning from_the_header",
        "warning: from_the_header [-W#warnings]",
        "a.cu:3:2: warning: #warning on_hopper",
        "variable \"unused_in_a\" was declared",
        "variable \"unused_in_b\" was declared",
        "unused variable 'unused_in_a'",
    ] {
        assert_contains_once(&stderr, warning);
    }
    Ok(())
}

#[test]
fn invalid_configuration_is_rejected_with_its_cause() -> Result<()> {
    let package = create_embed_package("refusals", &format_kernel_source("k"), "")?;
    package.write_file("src/main.rs", "fn main() {}")?;
    package.write_file("archs", "-gencode=arch=compute_90,code=sm_90")?;
    package.write_file("amd-archs", "--offload-arch=gfx906")?;
    let cases = [
        (r#"file("gone.cu").try_embed("a")"#, "refusals/gone.cu: No such file"),
        (r#"try_embed("a b")"#, "\"a b\" is not a valid build name"),
        (r#"try_embed("done")"#, "two builds are named `done`"),
        (
            r#"arch("sm_35").try_embed("a")"#,
            "cannot build sm_35, which `archs` in build.rs requests",
        ),
        (r#"arch("gfx999").try_embed("a")"#, "the HIP toolchain cannot build gfx999"),
        (r#"flag("--no-such-flag").try_embed("a")"#, "Unknown option '--no-such-flag'"),
        (
            r#"flag("-optf=archs").try_embed("a")"#,
            "instead of sm_80, compute_80; specify archs with",
        ),
        (r#"flag("-ptx").try_embed("a")"#, "`-ptx` from `flag` in build.rs selects the"),
        (r#"arch("gfx90a gfx90a:xnack+").try_embed("a")"#, "which are ambiguous at load time"),
        (
            r#"arch("gfx90a").hip(|hip| hip.flag("@amd-archs")).try_embed("a")"#,
            "would build gfx906, gfx90a instead of gfx90a",
        ),
    ];
    let mut script = r#"let create_build = || Build::new().file("k.cu").arch("sm_80").clone();
        create_build().embed("done");"#
        .to_owned();
    for (builder_calls, expected_error) in cases {
        script += &format!(
            "let error = create_build().{builder_calls}.unwrap_err().to_string();
            assert!(error.contains({expected_error:?}), \"{{error}}\");"
        );
    }
    package.write_build_script(&script)?;
    assert!(package.prepare_cargo("build").expect_success()?.has_run_build_script());
    Ok(())
}
