//! Build optimizations: one `cicc` run for several archs, and precompiled headers. Both must
//! produce the same code as the vendor's driver. Also covers fast mode, which does not.

use std::fs;
use std::process::Command;

use xtask::{tools, vendor};

use crate::support::*;

const AMPERE: &[&str] = &["80", "86", "87", "89"];
const BLACKWELL: &[&str] = &["100", "120"];

/// Builds `source` as PTX for each arch in `arch_group`, checks that it equals nvcc's PTX, and
/// returns the number of `cicc` jobs.
fn count_cicc_runs(name: &str, arch_group: &[&str], source: &str) -> Result<usize> {
    let package = Package::new(name)?;
    package.write_file("k.cu", source)?;
    let archs: Vec<_> = arch_group.iter().map(|arch| format!("compute_{arch}")).collect();
    package.write_build_script(&format!(
        r#"Build::new().file("k.cu").archs({archs:?}).device_only(true)
            .emit("kernels", gpu_build::Stop::Assembly);"#
    ))?;
    package.write_file("src/main.rs", "fn main() {}")?;
    let build = package.prepare_cargo("build").expect_success()?;
    for arch in arch_group {
        let mut nvcc = Command::new(find_nvcc()?);
        nvcc.current_dir(&package.root);
        nvcc.args(["-ptx", &format!("-arch=compute_{arch}"), "k.cu", "-o", "-"]);
        let expected = tools::capture_stdout(&mut nvcc)?;
        let file_name = format!("k-cuda-nvptx64-nvidia-cuda-sm_{arch}.ptx");
        let actual = fs::read_to_string(build.get_kernels_directory().join(file_name))?;
        assert!(actual.contains(".entry"), "{name}: the PTX for sm_{arch} has no kernel");
        assert!(
            normalize_ptx(&actual) == normalize_ptx(&expected),
            "{name}: the PTX for sm_{arch} differs from nvcc's"
        );
    }
    count_tool_runs("cicc", &build)
}

/// Removes CCCL's empty objects. Their names contain the module ID, which nvcc computes
/// differently.
fn normalize_ptx(ptx: &str) -> String {
    ptx.lines().filter(|line| !line.starts_with(".global .align 1 .b8 _ZN")).collect()
}

/// A kernel that calls one libdevice function.
struct LibdeviceKernel {
    function_name: String,
    source: String,
}

/// Returns one kernel for each function in libdevice.
fn generate_libdevice_kernels() -> Result<Vec<LibdeviceKernel>> {
    let mut nvcc = Command::new(find_nvcc()?);
    let dry_run = tools::capture_output(nvcc.args(["--dryrun", "-ptx", "k.cu"]))?;
    let dry_run = String::from_utf8(dry_run.stderr)?;
    let library_directory =
        dry_run.lines().find_map(|line| line.strip_prefix("#$ NVVMIR_LIBRARY_DIR=")).unwrap();
    let mut disassembler = tools::create_command("llvm-dis-19")?;
    disassembler.arg(format!("{library_directory}/libdevice.10.bc")).args(["-o", "-"]);
    let llvm_ir = tools::capture_stdout(&mut disassembler)?;
    let definitions = llvm_ir.lines().filter(|line| line.starts_with("define"));
    Ok(definitions.filter_map(generate_libdevice_kernel).collect())
}

/// Returns `None` unless the LLVM IR line `definition` defines a function named `__nv_*`.
fn generate_libdevice_kernel(definition: &str) -> Option<LibdeviceKernel> {
    let (prefix, signature) = definition.split_once(" @__nv_")?;
    let return_type = convert_llvm_type(prefix.rsplit(' ').next()?);
    let (name, suffix) = signature.split_once('(')?;
    let (parameters, _attributes) = suffix.split_once(')')?;

    let mut parameter_types = Vec::new();
    let mut args = Vec::new();
    for (index, parameter) in parameters.split_terminator(", ").enumerate() {
        let parameter_type = convert_llvm_type(parameter.split(' ').next()?);
        parameter_types.push(parameter_type);
        args.push(format!("(({parameter_type}*)x)[{index}]"));
    }
    let parameter_types = parameter_types.join(", ");
    let args = args.join(", ");
    let assignment =
        if return_type == "void" { String::new() } else { format!("*({return_type}*)x =") };
    let source = format!(
        "extern \"C\" __device__ {return_type} __nv_{name}({parameter_types});\n\
         extern \"C\" __global__ void k_{name}(void* x) {{ {assignment} __nv_{name}({args}); }}\n"
    );
    Some(LibdeviceKernel { function_name: name.to_owned(), source })
}

/// Returns the C++ type for `llvm_type`.
fn convert_llvm_type(llvm_type: &str) -> &str {
    match llvm_type {
        "i16" => "short",
        "i32" => "int",
        "i64" => "long long",
        "ptr" => "void*",
        "float" | "double" | "void" => llvm_type,
        _ => panic!("unsupported LLVM type `{llvm_type}` in libdevice"),
    }
}

/// Returns the expected number of `cicc` jobs for [`BLACKWELL`], which depends on the toolkit
/// version.
fn get_blackwell_cicc_count() -> Result<usize> {
    let version = tools::capture_stdout(Command::new(find_nvcc()?).arg("--version"))?;
    let supports_sharing = version.contains("V12.9.") || version.contains("V13.0.");
    Ok(if supports_sharing { 1 } else { 2 })
}

#[test]
fn shared_cicc_run_matches_nvcc_for_every_libdevice_function() -> Result<()> {
    let kernels = generate_libdevice_kernels()?;
    assert!(kernels.len() > 300, "expected over 300 functions, found {}", kernels.len());
    let mut arch_independent_source = String::new();
    let mut arch_dependent_source = String::new();
    for LibdeviceKernel { function_name, source } in &kernels {
        if ["sinpi", "cospi", "tgamma"].iter().any(|name| function_name.contains(name)) {
            arch_dependent_source.push_str(source);
        } else {
            arch_independent_source.push_str(source);
        }
    }
    assert_eq!(count_cicc_runs("libdevice-plain", AMPERE, &arch_independent_source)?, 1);
    assert_eq!(count_cicc_runs("libdevice-thresholds", AMPERE, &arch_dependent_source)?, 2);
    let full_source = arch_independent_source + &arch_dependent_source;
    assert_eq!(
        count_cicc_runs("libdevice-blackwell", BLACKWELL, &full_source)?,
        get_blackwell_cicc_count()?
    );
    Ok(())
}

#[test]
fn shared_cicc_run_matches_nvcc_for_varied_kernels() -> Result<()> {
    let source = include_str!("fixtures/broad.cu");
    // The included headers preprocess differently for sm_89.
    assert_eq!(count_cicc_runs("broad-ampere", &AMPERE[..3], source)?, 1);
    assert_eq!(count_cicc_runs("broad-blackwell", BLACKWELL, source)?, get_blackwell_cicc_count()?);
    assert_eq!(count_cicc_runs("broad-unshared", &["100", "100a", "103"], source)?, 3);
    Ok(())
}

#[test]
fn archs_with_different_kernel_attributes_do_not_share_cicc_run() -> Result<()> {
    // These attributes change the PTX, but are absent from `cicc`'s C listing of the reachable
    // code.
    for (name, attribute, kernel) in [
        ("registers", "__maxnreg__(32)", "__global__ void ATTRIBUTE k() {}"),
        (
            "constant",
            "__grid_constant__",
            "__global__ void k(ATTRIBUTE const int n, const int** out) { *out = &n; }",
        ),
    ] {
        let source = format!(
            "#if __CUDA_ARCH__ >= 860\n#define ATTRIBUTE {attribute}\n#else\n#define ATTRIBUTE\n#endif\n{kernel}"
        );
        assert_eq!(count_cicc_runs(&format!("reachable-{name}"), &AMPERE[..2], &source)?, 2);
    }
    Ok(())
}

#[test]
fn archs_share_cicc_run_only_if_code_is_arch_independent() -> Result<()> {
    let format_source = |preamble: &str, value: &str| {
        format!("{preamble}\nextern \"C\" __global__ void k(float* x) {{ *x = {value}; }}")
    };
    let unused_call =
        format_source("inline __device__ float unused(float x) { return sinpif(x); }", "1");
    assert_eq!(count_cicc_runs("share-unused", AMPERE, &unused_call)?, 1);
    assert_eq!(count_cicc_runs("share-sinpi", AMPERE, &format_source("", "sinpif(*x)"))?, 2);
    let arch_branch = format_source("", "\n#if __CUDA_ARCH__ >= 890\n1 +\n#endif\n2");
    assert_eq!(count_cicc_runs("share-branch", AMPERE, &arch_branch)?, 2);
    let reflect_call = format_source(
        "extern \"C\" __device__ int __nvvm_reflect(const char*);",
        "__nvvm_reflect(\"__CUDA_ARCH\")",
    );
    assert_eq!(count_cicc_runs("share-reflect", AMPERE, &reflect_call)?, 4);
    assert_eq!(count_cicc_runs("share-reflect-blackwell", BLACKWELL, &reflect_call)?, 2);
    Ok(())
}

/// Returns the artifacts of the builds named `kernels` and `library`.
fn read_module_and_library(build: &BuildResult) -> Result<[Artifacts; 2]> {
    let module_directory = build.get_kernels_directory();
    let library_directory = module_directory.with_file_name("library");
    Ok([read_artifacts(&module_directory)?, read_artifacts(&library_directory)?])
}

#[derive(Default)]
struct PchCase {
    name: &'static str,
    /// The text before the first `#include`.
    preamble: &'static str,
    builder_calls: &'static str,
    /// The expected number of jobs that precompile a header.
    pch_count: usize,
}

#[test]
fn precompiled_header_is_used_only_if_artifacts_are_identical() -> Result<()> {
    // The vector operators are templates that `hip_runtime.h` instantiates.
    let body = "#include <hip/hip_runtime.h>\nstatic __device__ int n;\n\
                __global__ void k(float* x, float4* v, int2* w) {\n\
                assert(x); *x = sinf(*x) + n++ + VALUE + __COUNTER__ + __shfl_xor(*x, 1);\n\
                v[0] = v[1] * make_float4(*x, 1, 2, std::pow(*x, n)); w[threadIdx.x] += w[1]; }\n";
    let default_case = PchCase::default();
    let cases = [
        PchCase { name: "plain", preamble: "// License.\n", pch_count: 1, ..default_case },
        PchCase { name: "define", preamble: "#define NDEBUG\n", ..default_case },
        PchCase { name: "debug", builder_calls: ".line_info(true)", ..default_case },
        PchCase {
            name: "unoptimized",
            builder_calls: r#".hip(|hip| hip.flag("-O0"))"#,
            ..default_case
        },
        PchCase {
            name: "host-define",
            builder_calls: r#".host(|host| host.define("NDEBUG", None))"#,
            pch_count: 1,
            ..default_case
        },
    ];
    for PchCase { name, preamble, builder_calls, pch_count } in cases {
        let package = Package::new(&format!("precompiled-{name}"))?;
        package.write_file("a.hip", [preamble, body].concat())?;
        package.write_file("b.hip", [preamble, body].concat().replace("void k", "void other"))?;
        package.write_build_script(&format!(
            r#"let mut build = Build::new();
            build.files(["a.hip", "b.hip"]).arch("gfx90a").define("VALUE", "2"){builder_calls};
            build.embed("kernels");
            build.compile("library");"#
        ))?;
        package.write_main("")?;
        let build = package.prepare_cargo("check").expect_success()?;
        let jobs = build.read_jobs()?;
        let pch_jobs = jobs.iter().filter(|job| job["outputs"].to_string().contains(".pch"));
        assert_eq!(pch_jobs.count(), pch_count, "{name}");
        let actual = read_module_and_library(&build)?;

        // A launcher disables precompiled headers.
        let cargo = package.prepare_cargo("check").env("GPU_BUILD_LAUNCHER", "env");
        let expected = read_module_and_library(&cargo.expect_success()?)?;
        assert!(actual == expected, "{name}");
    }
    Ok(())
}

struct ToolkitHeaderCase<'a> {
    extension: &'a str,
    builder_calls: &'a str,
    includes: &'a str,
    /// The expected suffix of the precompiled header's path.
    pch_name: &'a str,
}

#[test]
fn common_leading_toolkit_headers_are_precompiled() -> Result<()> {
    let cuda_calls = format!(r#".arch("sm_80"){}"#, vendor::format_clang_cuda_call());
    let cases = [
        ToolkitHeaderCase {
            extension: "cu",
            builder_calls: &cuda_calls,
            includes: "#include \"cuda_fp16.h\"\n#include <cuda_bf16.h>",
            pch_name: "cuda_fp16.h.cuda_bf16.h.pch",
        },
        ToolkitHeaderCase {
            extension: "hip",
            builder_calls: r#".arch("gfx90a")"#,
            includes: "#include <hip/hip_runtime.h>\n#include <hip/hip_fp16.h>",
            pch_name: "hip_hip_fp16.h.pch",
        },
    ];
    for ToolkitHeaderCase { extension, builder_calls, includes, pch_name } in cases {
        let package = Package::new(&format!("precompiled-{extension}-extras"))?;
        package.write_file(
            "common.h",
            format!("#pragma once\n{includes}\nstruct Pair {{ __half a; __half2 b; }};\n"),
        )?;
        let body = "(Pair p, __half* x) { *x = hexp(*x * p.a) + __low2half(__hmul2(p.b, p.b)); }\n";
        for name in ["a", "b"] {
            package.write_file(
                &format!("{name}.{extension}"),
                format!("#include \"common.h\"\n__global__ void {name}{body}"),
            )?;
        }
        // This `operator*` would conflict with the toolkit's if the header were parsed before the
        // macros.
        package.write_file(
            &format!("c.{extension}"),
            "#define __CUDA_NO_HALF_OPERATORS__\n#define __HIP_NO_HALF_OPERATORS__\n#include \"common.h\"\n\
             __device__ __half operator*(const __half& a, const __half&) { return a; }\n\
             __global__ void c(__half* x) { *x = *x * x[1]; }\n",
        )?;
        let run_build = |extra_calls: &str| {
            package.write_build_script(&format!(
                r#"let mut build = Build::new();
                build.files(["a.{extension}", "b.{extension}", "c.{extension}"]){builder_calls}{extra_calls};
                build.embed("kernels");
                build.compile("library");"#
            ))?;
            package.write_main("")?;
            package.prepare_cargo("check").expect_success()
        };
        let count_pch_consumers = |build: &BuildResult| {
            let mut jobs = build.read_jobs()?;
            jobs.retain(|job| !job.to_string().contains("query-types"));
            jobs.retain(|job| job["inputs"].to_string().contains(pch_name));
            anyhow::Ok(jobs.len())
        };
        let build = run_build("")?;
        assert_eq!(count_pch_consumers(&build)?, 4, "{extension}");
        let actual = read_module_and_library(&build)?;

        // A forced include disables precompiled headers.
        let reference_build = run_build(r#".flag("-include/dev/null")"#)?;
        assert_eq!(count_pch_consumers(&reference_build)?, 0, "{extension}");
        assert!(actual == read_module_and_library(&reference_build)?, "{extension}");
    }
    Ok(())
}

#[test]
fn fast_mode_is_opt_in_and_warns() -> Result<()> {
    let package = create_embed_package("fast-mode", HIGH_REGISTER_KERNEL, r#".arch("sm_80")"#)?;
    let disassemble_default_build = || {
        let build = package.prepare_cargo("build").expect_success()?;
        vendor::disassemble_sass(&[build.executable])
    };
    let default_sass = disassemble_default_build()?;
    let fast_build = package.prepare_cargo("build").env("GPU_BUILD_FAST", "1").expect_success()?;
    assert_contains(&fast_build.stderr, "device code is compiled quickly, and runs slower");
    let jobs = fast_build.read_jobs()?;
    assert!(jobs.iter().any(|job| job["command"].to_string().contains("Ofast-compile")));
    assert_eq!(disassemble_default_build()?, default_sass);
    Ok(())
}
