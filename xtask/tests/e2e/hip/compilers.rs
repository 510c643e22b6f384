//! clang 21 with HIP 6.4. `cargo xtask verify` runs the shared checks with the other versions.

use xtask::setup::HipToolchain;
use xtask::vendor;
use xtask::verify::hip::{self, NEW_DRIVER, OLD_DRIVER};

use crate::support::*;

const TOOLCHAIN: HipToolchain = HipToolchain::CURRENT;

#[test]
fn example_kernels_match_clang_for_current_gpus() -> Result<()> {
    hip::check_example_kernels(&TOOLCHAIN, &["gfx942", "gfx950", "gfx1100", "gfx1201"])
}

#[test]
fn libraries_match_clang_with_old_offload_driver() -> Result<()> {
    hip::check_libraries(&TOOLCHAIN, OLD_DRIVER)
}

#[test]
fn libraries_match_clang_with_new_offload_driver() -> Result<()> {
    hip::check_libraries(&TOOLCHAIN, NEW_DRIVER)
}

#[test]
fn edited_header_changes_image_with_and_without_sccache() -> Result<()> {
    hip::check_header_tracking(&TOOLCHAIN)
}

#[test]
fn emitting_rdc_objects_for_new_offload_driver_is_rejected() -> Result<()> {
    let package = Package::new("new-driver-objects")?;
    package.write_file("k.cu", format_kernel_source("k"))?;
    package.write_file("src/main.rs", "fn main() {}")?;
    package.write_build_script(&format!(
        r#"Build::new().file("k.cu").arch("gfx942").rdc(true).flag({NEW_DRIVER:?})
            .emit("kernels", gpu_build::Stop::Object);"#
    ))?;
    let stderr = hip::prepare_cargo(&package, "check", &TOOLCHAIN).expect_failure()?;
    assert_contains(&stderr, "add the flag `--no-offload-new-driver`");
    Ok(())
}

#[test]
fn percent_sign_in_out_dir_does_not_change_image() -> Result<()> {
    let package = Package::new("percent-out-dir")?;
    package.write_file("k.cu", format_launcher_source("launch"))?;
    package.write_file("src/main.rs", "fn main() {}")?;
    // The build script redirects `OUT_DIR`, since a new target directory would rebuild gpu-build.
    package.write_build_script(
        r#"let mut build = Build::new();
        build.file("k.cu").arch("gfx942");
        build.embed("kernels");

        let directory = std::env::var("OUT_DIR").unwrap() + "/feature%2Fbranch";
        std::fs::create_dir_all(&directory).unwrap();
        unsafe { std::env::set_var("OUT_DIR", directory) };
        build.embed("modules");
        build.compile("library");
        build.clone().rdc(true).embed("linked");
        build.clone().keep_intermediates(true).embed("intermediates");"#,
    )?;
    let build = hip::prepare_cargo(&package, "check", &TOOLCHAIN).expect_success()?;

    let reference = hip::get_bundle_path(&build, "k");
    let directory = build.out_dir.join("feature%2Fbranch/gpu-build/modules");
    let bundle = directory.join(reference.file_name().unwrap());
    vendor::ensure_same_amd_code(&bundle, &reference, &["gfx942"])?;
    Ok(())
}
