//! The AMD archs that a build selects, and the code object that AMD's runtime would load.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use xtask::setup::HipToolchain;
use xtask::verify::hip;
use xtask::{tools, vendor};

use crate::support::*;

/// Returns the archs that `toolchain` selects after `builder_calls`, without compiling a source.
fn select_archs(name: &str, builder_calls: &str, toolchain: &HipToolchain) -> Result<Vec<String>> {
    let package = Package::new(name)?;
    package.write_file("src/main.rs", r#"fn main() { print!(env!("ARCHS")); }"#)?;
    package.write_build_script(&format!(
        r#"let toolkit = Build::new(){builder_calls}.toolkit(gpu_build::Kind::Hip);
        println!("cargo::rustc-env=ARCHS={{}}", toolkit.archs().join(" "));"#
    ))?;
    let build = hip::prepare_cargo(&package, "run", toolchain).expect_success()?;
    Ok(build.stdout.split(' ').map(str::to_owned).collect())
}

#[test]
fn all_excludes_generic_targets_and_processors_unknown_to_clang() -> Result<()> {
    let toolchain = HipToolchain::CLANG_19;
    let archs = select_archs("all-amd-archs", r#".arch("all")"#, &toolchain)?;
    // The device libraries have all of these.
    for (arch, is_expected) in [("gfx942", true), ("gfx950", false), ("gfx11-generic", false)] {
        assert_eq!(archs.iter().any(|name| name == arch), is_expected, "{arch} in {archs:?}");
    }
    let mut clang = toolchain.create_command();
    clang.args(archs.iter().map(|arch| format!("--offload-arch={arch}")));
    tools::run_command(clang.args(["-###", "--cuda-device-only", "-S", "-x", "hip", "/dev/null"]))
}

/// Compiles `lookup.c`, which calls the function with which AMD's runtime selects a code object.
fn compile_lookup_program(package: &Package, toolchain: &HipToolchain) -> Result<PathBuf> {
    let source = package.write_file("lookup.c", include_str!("lookup.c"))?;
    let program = source.with_extension("");
    let root = toolchain.get_rocm_root();
    let mut compiler = tools::create_command("cc")?;
    compiler.arg(source).arg("-I").arg(root.join("include")).arg("-o").arg(&program);
    compiler.arg(root.join("lib/libamd_comgr.so"));
    compiler.args(["-Xlinker", "-rpath", "-Xlinker"]).arg(root.join("lib"));
    tools::run_command(&mut compiler)?;
    Ok(program)
}

#[test]
fn comgr_selects_expected_code_object() -> Result<()> {
    // The default code object version of this clang has no generic targets.
    let toolchain = HipToolchain::CLANG_19;
    let archs = r#".arch("gfx90a:xnack+ gfx90a:xnack- gfx942 gfx11-generic")"#;
    let package = create_embed_package("comgr-lookup", &format_kernel_source("k"), archs)?;
    let build = hip::prepare_cargo(&package, "build", &toolchain).expect_success()?;
    let bundle = package.root.join("k.hipfb");
    vendor::extract_bundle(&build.executable, &bundle)?;
    let program = compile_lookup_program(&package, &toolchain)?;

    for (gpu, expected_arch) in [
        ("gfx942", Some("gfx942")),
        ("gfx942:sramecc+:xnack-", Some("gfx942")),
        ("gfx90a:sramecc+:xnack+", Some("gfx90a:xnack+")),
        ("gfx90a:sramecc-:xnack-", Some("gfx90a:xnack-")),
        ("gfx11-generic", Some("gfx11-generic")),
        ("gfx908:sramecc+:xnack-", None),
    ] {
        let mut lookup = Command::new(&program);
        let output = tools::capture_output(lookup.arg(&bundle).arg(gpu))?;
        assert!(output.status.success(), "{gpu}: {output:?}");
        let Some(arch) = expected_arch else {
            assert!(output.stdout.is_empty(), "expected no code object for {gpu}");
            continue;
        };
        let expected = fs::read(vendor::unbundle_code_object(&bundle, arch)?)?;
        assert!(output.stdout == expected, "expected the code object {arch} for {gpu}");
        // The code object's own metadata shows that the bundle's entry has the right label.
        let target = format!("amdgcn-amd-amdhsa--{arch}");
        assert_contains(&String::from_utf8_lossy(&output.stdout), &target);
    }
    Ok(())
}

#[test]
fn generic_target_is_rejected_for_runtime_without_code_object_v6() -> Result<()> {
    let toolchain = HipToolchain::CLANG_19;
    let source = format_kernel_source("k");
    let package = create_embed_package("generic-old-hip", &source, r#".arch("gfx11-generic")"#)?;
    let device_libraries = toolchain.get_rocm_root().join("lib/amdgcn/bitcode");
    // The system's HIP is 5.2.
    let cargo = package.prepare_cargo("check").env("HIP_DEVICE_LIB_PATH", device_libraries);
    assert_contains(&cargo.expect_failure()?, "gfx11-generic needs code object version 6");
    Ok(())
}
