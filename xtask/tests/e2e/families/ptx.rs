//! The constant `PTX`.

use xtask::vendor;

use crate::support::*;

const MAIN_BODY: &str = r#"
    const PTX: &str = kernels::k::PTX;
    assert_eq!(kernels::excluded::PTX, "");
    print!("{PTX}");"#;

fn write_build_script(package: &Package, builder_calls: &str) -> Result<()> {
    package.write_build_script(&format!(
        r#"Build::new()
            .file_with("k.cu", |file| file.module("k"))
            .file_with("k.cu", |file| file.module("excluded").min_arch("sm_100").min_arch("gfx942"))
            .embed_ptx(true){builder_calls}
            .embed("kernels");"#
    ))
}

#[test]
fn ptx_is_for_the_lowest_arch() -> Result<()> {
    let package = create_embed_package("ptx-constant", &format_kernel_source("fill"), "")?;
    package.write_main(MAIN_BODY)?;
    // The fatbin has PTX only for the highest arch.
    let archs = r#".archs(["sm_89", "sm_86"])"#;
    let clang_calls = format!("{archs}{}", vendor::format_clang_cuda_call());
    for (builder_calls, is_plain) in [(archs, "0"), (archs, "1"), (&clang_calls, "0")] {
        write_build_script(&package, builder_calls)?;
        let cargo = package.prepare_cargo("run").env("GPU_BUILD_PLAIN", is_plain);
        let ptx = cargo.expect_success()?.stdout;
        assert_contains_once(&ptx, "\n.target sm_86\n");
        assert_contains_once(&ptx, ".entry fill(");
        assert!(!ptx.contains('\0'), "a C string cannot contain the PTX");
    }

    package.write_file("k.cu", format_kernel_source("edited"))?;
    assert_contains(&package.prepare_cargo("run").expect_success()?.stdout, ".entry edited(");
    let skipped_build = package.prepare_cargo("run").env("GPU_BUILD_SKIP", "1").expect_success()?;
    assert_eq!(skipped_build.stdout, "");
    write_build_script(&package, r#".arch("gfx90a")"#)?;
    assert_eq!(package.prepare_cargo("run").expect_success()?.stdout, "");

    write_build_script(&package, &format!("{archs}.rdc(true)"))?;
    let stderr = package.prepare_cargo("check").expect_failure()?;
    assert_contains(&stderr, "`embed_ptx(true)` cannot be combined with relocatable device code");
    Ok(())
}
