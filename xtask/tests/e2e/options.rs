//! Builder options are translated for each compiler and apply only to the passes in their scope.

use std::fs;

use xtask::{tools, vendor};

use crate::support::*;

#[test]
fn scoped_options_apply_only_to_their_passes() -> Result<()> {
    let source = r#"
        #if __CUDA_ARCH__ == 900 || __gfx90a__
        static_assert(SIDE == 2 && ARCH_ONLY, "");
        #elif __CUDA_ARCH__ || __HIP_DEVICE_COMPILE__
        static_assert(SIDE == 2, "");
        // Causes a redefinition warning if the macro is defined for this pass.
        #define ARCH_ONLY 0
        #else
        static_assert(SIDE == 1 && HOST_ONLY, "");
        #define ARCH_ONLY 0
        #endif
        #if defined HOST_ONLY != (SIDE == 1)
        #error HOST_ONLY is defined in a device pass
        #endif
        extern "C" int launch() { return FILE_ONLY; }"#;
    let other_source = "#ifdef FILE_ONLY\n#error FILE_ONLY is defined in other.cu\n#endif\n";
    for (name, archs) in [("scopes-cuda", "sm_80 sm_90"), ("scopes-hip", "gfx906 gfx90a")] {
        let builder_calls = format!(
            r#".arch({archs:?}).warnings_into_errors(true).file("other.cu")
            .file_with("k.cu", |file| file.define("FILE_ONLY", "7"))
            .host(|host| host.define("SIDE", "1").flag("-DHOST_ONLY"))
            .device(|device| device.define("SIDE", "2"))
            .for_arch("sm_90", |arch| arch.flag("-DARCH_ONLY=1").flag("--expt-extended-lambda"))
            .for_arch("gfx90a", |arch| arch.define("ARCH_ONLY", "1"))"#
        );
        let package = create_launcher_package(name, &builder_calls)?;
        package.write_file("k.cu", source)?;
        package.write_file("other.cu", other_source)?;
        assert_eq!(package.prepare_cargo("run").expect_success()?.stdout, "7", "{name}");
    }
    Ok(())
}

#[test]
fn codegen_options_change_cuda_and_hip_assembly() -> Result<()> {
    let package = create_embed_package("typed-options", HIGH_REGISTER_KERNEL, "")?;
    package.write_build_script(
        r#"let create_build = || Build::new().file("k.cu").arch("sm_80 gfx906").device_only(true).clone();
        let emit_assembly = |name, build: &mut Build| build.emit(name, gpu_build::Stop::Assembly);
        emit_assembly("default", &mut create_build());
        emit_assembly("fast_math", create_build().fast_math(true));
        emit_assembly("line_info", create_build().line_info(true));
        emit_assembly("device_debug", create_build().device_debug(true));
        emit_assembly("max_registers", create_build().max_registers(32));"#,
    )?;
    package.write_file("src/main.rs", "fn main() {}")?;
    let build = package.prepare_cargo("check").expect_success()?;
    let read_assembly = |build_name: &str| -> Result<String> {
        let directory = build.out_dir.join("gpu-build").join(build_name);
        let ptx = fs::read_to_string(directory.join("k-cuda-nvptx64-nvidia-cuda-sm_80.ptx"))?;
        let amd_assembly = fs::read_to_string(directory.join("k-hip-amdgcn-amd-amdhsa-gfx906.s"))?;
        Ok(ptx + &amd_assembly)
    };

    let default_assembly = read_assembly("default")?;
    for (build_name, expected) in [
        ("fast_math", "div.approx"),
        ("line_info", ".file\t1 \"/proc/self/cwd/k.cu\""),
        ("line_info", ".section\t.debug_line"),
        ("device_debug", ".target sm_80, debug"),
        ("device_debug", "DW_TAG_variable"),
        ("max_registers", ".vgpr_count:     32"),
    ] {
        let assembly = read_assembly(build_name)?;
        assert!(assembly.contains(expected), "expected {expected:?} with {build_name}");
        assert!(!default_assembly.contains(expected), "found {expected:?} without {build_name}");
    }
    assert!(default_assembly.contains("v_div_fixup"));
    assert!(!read_assembly("fast_math")?.contains("v_div_fixup"));
    Ok(())
}

#[test]
fn per_arch_register_limit_does_not_apply_to_other_archs() -> Result<()> {
    let builder_calls = r#".arch("sm_80 gfx906").device_only(true)
        .for_arch("sm_80", |o| o.max_registers(32)).arch("sm_90 compute_90")"#;
    let package = create_embed_package("per-arch-registers", HIGH_REGISTER_KERNEL, builder_calls)?;
    let build = package.prepare_cargo("build").expect_success()?;

    let ptx = dump_ptx(&build.executable)?;
    assert_contains(&ptx, ".target sm_90");
    assert!(!ptx.contains("maxrregcount"), "the limit for sm_80 was applied to compute_90");

    let mut cuobjdump = tools::create_command("cuobjdump")?;
    let usage = tools::capture_stdout(cuobjdump.arg("-res-usage").arg(&build.executable))?;
    let register_counts: Vec<u32> = usage
        .split_whitespace()
        .filter_map(|token| token.strip_prefix("REG:")?.parse().ok())
        .collect();
    assert!(matches!(register_counts[..], [32, (33..)]), "{usage}");
    Ok(())
}

#[test]
fn per_thread_default_stream_applies_to_cuda_and_hip() -> Result<()> {
    let source = "#if !CUDA_API_PER_THREAD_DEFAULT_STREAM && !HIP_API_PER_THREAD_DEFAULT_STREAM\n\
                  #warning legacy stream\n#endif\n";
    let package = Package::new("per-thread-stream-option")?;
    package.write_file("stream.cu", source)?;
    package.write_build_script(
        r#"for arch in ["sm_80", "gfx906"] {
            let mut build = Build::new();
            build.file("stream.cu").arch(arch).warnings_into_errors(true);
            let error = build.try_compile(arch).unwrap_err().to_string();
            assert!(error.contains("legacy stream"), "{error}");
            build.per_thread_default_stream(true).compile(arch);
        }"#,
    )?;
    package.write_file("src/main.rs", "fn main() {}")?;
    package.prepare_cargo("build").expect_success()?;
    Ok(())
}

#[test]
fn common_nvcc_flags_work_without_fallback_or_warnings() -> Result<()> {
    // Flags in the forms that existing build scripts pass to `cc` and `bindgen_cuda`.
    let flags = [
        "-gencode",
        "arch=compute_80,code=sm_80",
        "-gencode=arch=compute_90a,code=sm_90a",
        "-O3",
        "--compiler-options",
        "-DFIRST=1",
        "-DORDER=1",
        "-UORDER",
        "-DLAST=1",
        "--verbose",
        "--expt-relaxed-constexpr",
        "--ptxas-options=-O2",
        "-Xcompiler",
        "-fPIC",
        "-Xcompiler",
        "-fPIC",
    ];
    let builder_calls = flags.map(|flag| format!(".flag({flag:?})")).concat();
    let package = create_launcher_package("raw-flags", &builder_calls)?;
    let macro_check = "#if !FIRST || !LAST\n#error FIRST or LAST is undefined\n#endif\n";
    package.write_file("k.cu", format_launcher_source("launch") + macro_check)?;
    let build = package.prepare_cargo("build").expect_success()?;
    assert!(!build.stderr.contains("warning"), "{}", build.stderr);

    let kernels = vendor::disassemble_sass(&[&build.executable])?;
    let archs: Vec<_> = kernels.iter().map(|kernel| &kernel.arch).collect();
    assert_eq!(archs, ["sm_80", "sm_90a"]);
    let jobs = build.read_jobs()?;
    let ptxas_jobs = jobs.iter().filter(|job| job["tool"] == "ptxas");
    assert_eq!(ptxas_jobs.filter(|job| job["command"].to_string().contains("\"-O2\"")).count(), 2);
    Ok(())
}

#[test]
fn glob_adds_existing_and_new_matching_sources() -> Result<()> {
    let package = Package::new("globs")?;
    for stem in ["k/b", "k/a", "k/deep/c", "k/deep/d_test", "k/old/x/e", "k/.hidden", "k/f_hopper"]
    {
        package.write_file(&format!("{stem}.cu"), format_kernel_source("k"))?;
    }
    let builder_calls = r#".glob("k/**/*.cu").arch("compute_80")
        .exclude("*_test.cu").exclude(concat!(env!("CARGO_MANIFEST_DIR"), "/k/old/"))
        .glob_with("k/*_hopper.cu", |file| file.arch("sm_90a"))"#;
    write_embed_build(&package, builder_calls)?;
    let expected = "a::k compute_80\nb::k compute_80\nc::k compute_80\nf_hopper::k sm_90a\n";
    assert_eq!(package.prepare_cargo("run").expect_success()?.stdout, expected);
    assert!(!package.prepare_cargo("run").expect_success()?.has_run_build_script());

    package.write_file("k/deep/new.cu", format_kernel_source("k"))?;
    assert_contains(&package.prepare_cargo("run").expect_success()?.stdout, "new::k");
    Ok(())
}
