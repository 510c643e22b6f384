//! The error for a flag names the flag and its origin, whether gpu-build or a compiler rejects it.

use super::get_newest_nvcc;
use crate::support::*;

#[test]
fn errors_name_the_flag_and_its_builder_call() -> Result<()> {
    let package = create_launcher_package("flag-origins", "")?;
    package.write_file("outer.txt", "-w --options-file inner.txt")?;
    package.write_file("inner.txt", "-rdc=true -optf outer.txt")?;
    package.write_file("plain.cpp", "")?;
    let cases = [
        (
            r#"flag("--enable-tile").try_embed("a")"#,
            "`--enable-tile` from `flag` in build.rs enables Tile kernels",
        ),
        (
            r#"flag("-optf=outer.txt").try_embed("a")"#,
            "`-rdc=true` from the response file inner.txt (from the response file outer.txt",
        ),
        (
            r#"cuda(|cuda| cuda.flag("--no-such=1")).try_embed("a")"#,
            "note: the flag `--no-such=1` comes from `flag` in `cuda` in build.rs",
        ),
        (
            r#"device(|device| device.flag("-Xptxas=--no-such")).try_embed("a")"#,
            "note: the flag `-Xptxas=--no-such` comes from `flag` in `device` in build.rs",
        ),
        (
            r#"arch("gfx90a").hip(|hip| hip.flag("-fno-such")).try_embed("a")"#,
            "note: the flag `-fno-such` comes from `flag` in `hip` in build.rs",
        ),
        (
            r#"file_with("plain.cpp", |file| file.flag("-fno-such")).try_compile("a")"#,
            r#"note: the flag `-fno-such` comes from `flag` in `file_with("plain.cpp")`"#,
        ),
    ];
    let mut script = String::new();
    for (builder_calls, expected) in cases {
        script += &format!(
            r#"let error = Build::new().file("k.cu").arch("sm_80").{builder_calls}.unwrap_err();
            assert!(error.to_string().contains({expected:?}), "{{error}}");"#
        );
    }
    package.write_build_script(&script)?;
    package.write_file("src/main.rs", "fn main() {}")?;
    let cargo = package.prepare_cargo("build").env("NVCC", get_newest_nvcc());
    assert!(cargo.expect_success()?.has_run_build_script());
    Ok(())
}

#[test]
fn flag_that_nvcc_does_not_know_is_reported_with_its_variable() -> Result<()> {
    let package = create_launcher_package("variable-origin", r#".arch("sm_80")"#)?;
    let cargo = package.prepare_cargo("build").env("NVCC_PREPEND_FLAGS", "-w --no-such");
    let expected = "note: the flag `--no-such` comes from NVCC_PREPEND_FLAGS";
    assert_contains(&cargo.expect_failure()?, expected);
    Ok(())
}
