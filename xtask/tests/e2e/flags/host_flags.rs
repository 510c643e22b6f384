//! The `CXXFLAGS` that distributions set work with CUDA and HIP libraries.

use crate::support::*;

/// Arch Linux's defaults, and two flags that only gcc accepts for host code.
const CXXFLAGS: &str = "-O2 -pipe -fno-plt -fexceptions -Wp,-D_FORTIFY_SOURCE=3 -Wformat \
    -Werror=format-security -fstack-clash-protection -Wp,-D_GLIBCXX_ASSERTIONS -flto=auto \
    -fipa-pta -Wpedantic";

const MAIN_SOURCE: &str = r#"
    unsafe extern "C" { safe fn first() -> i32; safe fn second() -> i32; safe fn plain() -> i32; }
    fn main() { print!("{} {}", first() == second(), plain()); }"#;

#[test]
fn distribution_cxxflags_build_and_link_without_warnings() -> Result<()> {
    for arch in ["sm_80", "gfx90a"] {
        let package = Package::new(&format!("cxxflags-{arch}"))?;
        package.write_file("first.cu", format_launcher_source("first"))?;
        package.write_file("second.cu", format_launcher_source("second"))?;
        let plain_source = r#"extern "C" int plain() { return _FORTIFY_SOURCE; }"#;
        package.write_file("plain.cpp", plain_source)?;
        package.write_build_script(&format!(
            r#"Build::new().arch({arch:?}).files(["first.cu", "second.cu", "plain.cpp"])
                .compile("kernels");"#
        ))?;
        package.write_file("src/main.rs", MAIN_SOURCE)?;

        let cargo = package.prepare_cargo("run").env("CXXFLAGS", CXXFLAGS);
        let build = hide_gpus(&package, cargo)?.expect_success()?;
        assert_eq!(build.stdout, "true 3", "{arch}");
        assert!(!build.stderr.contains("warning"), "{}", build.stderr);
    }
    Ok(())
}

#[test]
fn flag_that_clang_does_not_know_is_reported_with_its_variable() -> Result<()> {
    let package = create_launcher_package("cxxflags-unknown", r#".arch("gfx90a")"#)?;
    let stderr = package.prepare_cargo("build").env("CXXFLAGS", "-ftree-pre").expect_failure()?;
    assert_contains(&stderr, "note: the flag `-ftree-pre` comes from CXXFLAGS");
    Ok(())
}
