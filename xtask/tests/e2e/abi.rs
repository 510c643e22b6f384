//! Host code, device code and C++ files are compiled with the same ABI, or the build fails.

use xtask::vendor;

use crate::support::*;

/// `Params` has size 64 with AVX and 48 without. `launch` returns its size in host code.
const AVX_SOURCE: &str = r#"
    #ifdef __AVX__
    #define ALIGNMENT 32
    #else
    #define ALIGNMENT 16
    #endif
    struct Params { char tag; alignas(ALIGNMENT) double values[4]; };
    static_assert(sizeof(Params) == 64, "AVX is disabled in this pass");
    #if defined(__CUDACC__) || defined(__HIP__)
    __global__ void k(Params params, double* out) { *out = params.values[0]; }
    #endif
    extern "C" int launch() { return sizeof(Params); }"#;

/// Compiles only with `-fshort-enums`.
const SHORT_ENUM_SOURCE: &str = r#"
    enum E { A };
    static_assert(sizeof(E) == 1, "");
    __global__ void k(E) {}
    extern "C" int launch() { return sizeof(E); }"#;

/// Returns the name of each GPU compiler, and the builder calls that select it.
fn list_compilers() -> Vec<(&'static str, String)> {
    vec![
        ("nvcc", r#".arch("sm_80")"#.to_owned()),
        ("hip", r#".arch("gfx90a")"#.to_owned()),
        ("clang", format!(r#".arch("sm_80"){}"#, vendor::format_clang_cuda_call())),
    ]
}

#[test]
fn cpu_features_apply_to_every_pass() -> Result<()> {
    #[derive(Debug, Default)]
    struct AvxSetting {
        cxxflags: &'static str,
        statement: &'static str,
        builder_calls: &'static str,
    }
    // In cargo's own environment, this variable would rebuild every dependency.
    let set_rustflags =
        r#"unsafe { std::env::set_var("CARGO_ENCODED_RUSTFLAGS", "-Ctarget-feature=+avx2") };"#;
    let settings = [
        AvxSetting { cxxflags: "-mavx", ..Default::default() },
        AvxSetting { statement: set_rustflags, ..Default::default() },
        AvxSetting { builder_calls: r#".host(|host| host.flag("-mavx"))"#, ..Default::default() },
    ];
    let mut compilers = list_compilers();
    compilers.push(("openmp", r#".arch("sm_80 gfx90a").openmp(true)"#.to_owned()));

    for (name, compiler_calls) in compilers {
        let package = create_launcher_package(&format!("avx-{name}"), "")?;
        let file_name = if name == "openmp" { "k.cpp" } else { "k.cu" };
        package.write_file(file_name, AVX_SOURCE)?;
        for setting in &settings {
            let AvxSetting { cxxflags, statement, builder_calls } = setting;
            package.write_build_script(&format!(
                r#"{statement}
                Build::new().file("{file_name}"){compiler_calls}{builder_calls}.compile("kernels");"#
            ))?;
            let build = package.prepare_cargo("run").env("CXXFLAGS", cxxflags).expect_success()?;
            assert_eq!(build.stdout, "64", "{name}: {setting:?}");
        }
    }
    Ok(())
}

#[test]
fn c_and_cpp_files_inherit_gpu_compiler_flags() -> Result<()> {
    let nvcc_calls = r#".arch("sm_80").flag("-default-stream=per-thread")
        .cuda(|cuda| cuda.flag("-Xcompiler=-mavx"))"#;
    let hip_calls = r#".arch("gfx90a").flag("-fgpu-default-stream=per-thread")
        .hip(|hip| hip.flag("-mavx").flag("-mwavefrontsize64"))"#;
    let flag_checks = "#if !defined(CUDA_API_PER_THREAD_DEFAULT_STREAM) || !defined(__AVX__)\n\
                       #error a flag is missing\n#endif\n";
    let c_source = "int get_n(void) { return N; }";
    let cpp_source = r#"extern "C" { int get_n(); int launch() { return 10 * N + get_n(); } }"#;

    for (name, builder_calls) in [("nvcc", nvcc_calls), ("hip", hip_calls)] {
        let package = create_launcher_package(&format!("inherited-{name}"), "")?;
        package.write_file("k.cu", "static_assert(N == 4, \"\");")?;
        package.write_file("b.c", format!("{flag_checks}{c_source}"))?;
        package.write_file("a.cpp", format!("{flag_checks}{cpp_source}"))?;
        package.write_build_script(&format!(
            r#"Build::new().files(["k.cu", "a.cpp", "b.c"]).flag("-DN=4").flag("-std=c++17")
                {builder_calls}.warnings_into_errors(true).compile("kernels");"#
        ))?;
        assert_eq!(package.prepare_cargo("run").expect_success()?.stdout, "44", "{name}");
    }
    Ok(())
}

#[test]
fn layout_flag_applies_to_host_and_device_code() -> Result<()> {
    let package = create_launcher_package("short-enums", r#".arch("gfx90a")"#)?;
    package.write_file("k.cu", SHORT_ENUM_SOURCE)?;
    package.write_file("flags", "-O2 -fshort-enums")?;
    let build = package.prepare_cargo("run").env("CXXFLAGS", "@flags").expect_success()?;
    assert_eq!(build.stdout, "1");
    Ok(())
}

#[test]
fn layout_flag_for_only_host_or_device_code_is_rejected() -> Result<()> {
    let package = create_launcher_package("short-enums-rejected", "")?;
    package.write_file("k.cu", SHORT_ENUM_SOURCE)?;
    package.write_file("flags", "-O2 -fshort-enums")?;
    let capture_error = |builder_calls: &str, cxxflags: &str| {
        package.write_build_script(&format!(
            r#"Build::new().file("k.cu"){builder_calls}.compile("kernels");"#
        ))?;
        package.prepare_cargo("check").env("CXXFLAGS", cxxflags).expect_failure()
    };

    let expected = "nvcc cannot apply the flag -fshort-enums from `CXX`, `CXXFLAGS` or `RUSTFLAGS`";
    assert_contains(&capture_error(r#".arch("sm_80")"#, "-fshort-enums")?, expected);
    assert_contains(&capture_error(r#".arch("sm_80").flag("-MD")"#, "@flags")?, expected);
    for (builder_calls, expected) in [
        (r#".arch("sm_80").flag("-Xcompiler=-fpack-struct")"#, "-fpack-struct from `-Xcompiler`"),
        (r#".arch("sm_80").device(|o| o.flag("-Xcompiler=-mavx"))"#, "the flag -mavx can change"),
        (r#".arch("gfx90a").device(|o| o.flag("-fshort-enums"))"#, "move it out of `device`"),
        (r#".arch("gfx90a").flag("-Xarch_host").flag("-fshort-enums")"#, "both need it"),
    ] {
        assert_contains(&capture_error(builder_calls, "")?, expected);
    }
    Ok(())
}

#[test]
fn parameter_size_mismatch_between_host_and_device_is_rejected() -> Result<()> {
    let mut compilers = list_compilers();
    compilers.push(("nvcc-rdc", r#".arch("sm_80").rdc(true)"#.to_owned()));
    compilers.push(("hip-rdc", r#".arch("gfx90a").rdc(true)"#.to_owned()));
    let definitions = r#".define("LENGTH", "2").device(|device| device.define("EXTRA", "+ 1"))"#;
    let preamble =
        "#ifndef EXTRA\n#define EXTRA\n#endif\nstruct Params { int values[LENGTH EXTRA]; };\n";
    let kernels = [
        "extern \"C\" __global__ void k(int& first, Params params) {}",
        "template <class T> __global__ void k(T&, Params) {}\n\
         template __global__ void k(int&, Params);",
    ];

    for (index, (name, compiler_calls)) in compilers.into_iter().enumerate() {
        let builder_calls = format!("{compiler_calls}{definitions}");
        let package = create_launcher_package(&format!("differing-size-{name}"), &builder_calls)?;
        let kernel = kernels[index % kernels.len()];
        package.write_file("k.cu", format!("{preamble}{kernel}"))?;
        let stderr = package.prepare_cargo("check").expect_failure()?;
        assert_contains(&stderr, "parameter 2 of `k");
        assert_contains(&stderr, "` has size 12 for ");
    }
    Ok(())
}

#[test]
fn lowest_register_limit_applies_to_all_ptx_in_fatbin() -> Result<()> {
    let limit_calls = r#".arch("compute_80 compute_90")
        .for_arch("sm_80", |o| o.max_registers(40)).for_arch("sm_90", |o| o.max_registers(32))"#;
    let clang_call = vendor::format_clang_cuda_call();
    for (name, compiler_call) in [("nvcc", ""), ("clang", &clang_call)] {
        let package_name = format!("jit-limit-{name}");
        let builder_calls = format!("{limit_calls}{compiler_call}");
        let package = create_embed_package(&package_name, HIGH_REGISTER_KERNEL, &builder_calls)?;
        let build = package.prepare_cargo("build").expect_success()?;
        let ptx = dump_ptx(&build.executable)?;
        assert_eq!(ptx.matches("ptxasOptions = -maxrregcount=32").count(), 2, "{ptx}");
    }
    Ok(())
}

#[test]
fn conflicting_ptxas_options_for_ptx_in_one_fatbin_are_rejected() -> Result<()> {
    let builder_calls =
        r#".arch("compute_80 compute_90").for_arch("sm_90", |o| o.flag("-Xptxas=-O1"))"#;
    let package = create_embed_package("jit-options", &format_kernel_source("k"), builder_calls)?;
    let stderr = package.prepare_cargo("check").expect_failure()?;
    assert_contains(&stderr, "compute_80 has `` and compute_90 has `-O1`");
    Ok(())
}
