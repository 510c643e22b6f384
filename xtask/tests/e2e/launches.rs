//! Typed launches through cudarc: compile errors, run-time errors and the resulting driver calls.

use std::fs;
use std::path::Path;
use std::process::Command;

use xtask::{candle, gpu_check, tools};

use crate::mock_driver::{MockDriverBuild, build_with_mock_driver};
use crate::support::*;

const KERNELS_SOURCE: &str = r#"
#include <cuda_fp16.h>
struct Params { short a, b; __half h, i; };
extern "C" __global__ void saxpy(size_t n, float a, const float* x, float* y) {}
extern "C" __global__ void void_pointers(const void* in, void* out, Params params) {}
__global__ void mangled(__half h) {}
__constant__ float table[2];
#if __CUDA_ARCH__ >= 800
extern "C" __global__ void on_ampere() {}
#endif"#;

/// Statements that define a context, a stream, a launch configuration and three buffers.
const MAIN_PRELUDE: &str = r#"
    use cudarc::driver::{CudaContext, LaunchConfig};
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let config = LaunchConfig { grid_dim: (2, 1, 1), block_dim: (32, 1, 1), shared_mem_bytes: 8 };
    let x = unsafe { stream.alloc::<f32>(8)? };
    let mut y = unsafe { stream.alloc::<f32>(8)? };
    let mut bytes = unsafe { stream.alloc::<u8>(8)? };"#;

/// Writes a `src/main.rs` with `items`, and a `main` that runs [`MAIN_PRELUDE`] and then `body`.
fn write_cudarc_main(package: &Package, items: &str, body: &str) -> Result<()> {
    let source = format!(
        "#![allow(unused)]\n{items}\n\
         fn main() -> Result<(), Box<dyn std::error::Error>> {{ {MAIN_PRELUDE}\n{body}\nOk(()) }}"
    );
    package.write_file("src/main.rs", source)?;
    Ok(())
}

/// Writes a `main` that loads `k` as `module` before `body`. `macro_options` are additional options
/// for `include_kernels!`.
pub(crate) fn write_launch_main(package: &Package, macro_options: &str, body: &str) -> Result<()> {
    let items = format!(
        r#"mod kernels {{ gpu_build_macros::include_kernels!("kernels", runtime = cudarc, {macro_options}); }}"#
    );
    let body = format!("use kernels::typed; let module = kernels::k::load(&context)?;\n{body}");
    write_cudarc_main(package, &items, &body)
}

/// Creates a package that embeds [`KERNELS_SOURCE`] for sm_75 and sm_80, without PTX. See
/// [`write_launch_main`] for `body`.
fn create_cudarc_package(name: &str, body: &str) -> Result<Package> {
    let builder_calls = r#".arch("sm_75 sm_80").cuda(|cuda| cuda.ptx_fallback(false))"#;
    let package = create_embed_package(name, KERNELS_SOURCE, builder_calls)?;
    package.add_cudarc()?;
    write_launch_main(&package, "", body)?;
    Ok(package)
}

/// Returns the first token of a line in the mock driver's log.
pub(crate) fn get_operation(line: &str) -> &str {
    line.split(' ').next().unwrap()
}

/// Returns the lines of `log`, with each sequence of equal operations sorted. The order among the
/// waits before a launch, and among the records after it, is unspecified.
pub(crate) fn normalize_driver_log(log: &str) -> Vec<&str> {
    let mut lines: Vec<_> = log.lines().collect();
    for sequence in lines.chunk_by_mut(|left, right| get_operation(left) == get_operation(right)) {
        sequence.sort_unstable();
    }
    lines
}

#[test]
fn driver_receives_exact_image_symbol_and_argument_bytes() -> Result<()> {
    let body = r#"use kernels::k::{Half, Params};
        unsafe {
            module.saxpy(&stream, config, 8, 2.0, &x, &mut y)?;
            module.saxpy(&stream, config, 4, -1.0, &x.slice(4..), &mut y.slice_mut(1..))?;
            module.saxpy(&stream, config, 0, 0.0, typed::Null, 0xAB00)?;
            module.saxpy(&stream, config, 0, 0.0, None::<&cudarc::driver::CudaSlice<f32>>, Some(typed::AssumeMut(&x)))?;
            let params = Params { a: 1, b: -2, h: Half { bits: 0x3C00 }, ..Default::default() };
            module.void_pointers(&stream, config, &mut y, &mut bytes, params)?;
            module.mangled(&stream, config, Half { bits: 0x3C00 })?;
        }
        stream.memcpy_htod(&[1.0, 2.0], &mut module.table(&stream)?.view_mut())?;"#;
    let package = create_cudarc_package("recorded", body)?;
    let MockDriverBuild { result: build, mut command } = build_with_mock_driver(&package)?;
    assert_eq!(
        tools::capture_stdout(command.env("SIZES__Z7mangled6__half", "2"))?,
        "resolve saxpy\n\
         launch saxpy <<<2, 32, 8>>> 0800000000000000 00000040 0010000000000000 0020000000000000\n\
         launch saxpy <<<2, 32, 8>>> 0400000000000000 000080bf 1010000000000000 0420000000000000\n\
         launch saxpy <<<2, 32, 8>>> 0000000000000000 00000000 0000000000000000 00ab000000000000\n\
         launch saxpy <<<2, 32, 8>>> 0000000000000000 00000000 0000000000000000 0010000000000000\n\
         resolve void_pointers\n\
         launch void_pointers <<<2, 32, 8>>> 0020000000000000 0030000000000000 0100feff003c0000\n\
         resolve _Z7mangled6__half\n\
         launch _Z7mangled6__half <<<2, 32, 8>>> 003c\n\
         global table\n\
         copy to c000 0000803f00000040\n"
    );
    let image = fs::read(build.get_kernels_directory().join("k-cuda-nvptx64-nvidia-cuda.fatbin"))?;
    let loaded_image = fs::read(package.root.join("loaded.fatbin"))?;
    assert!(loaded_image == image, "the driver received a different image");
    Ok(())
}

#[test]
fn typed_launch_synchronizes_streams_like_cudarc() -> Result<()> {
    let body = r#"use cudarc::driver::PushKernelArg;
        let other_stream = context.new_stream()?;
        let function = module.function::<(usize, f32, *const f32, *mut f32)>("saxpy")?;
        println!("--");
        unsafe { other_stream.launch_builder(function.as_raw()).arg(&8_usize).arg(&2.0_f32).arg(&x).arg(&mut y).launch(config) }?;
        println!("--");
        unsafe { module.saxpy(&other_stream, config, 8, 2.0, &x, &mut y) }?;
        println!("--");
        unsafe { function.clone().launch(&other_stream, config, (8, 2.0, &x, &mut y)) }?;
        println!("--");"#;
    let package = create_cudarc_package("tracking", body)?;
    let mut command = build_with_mock_driver(&package)?.command;
    let stdout = tools::capture_stdout(command.env("LOG_EVENTS", "1"))?;

    let logs: Vec<_> = stdout.split("--\n").map(normalize_driver_log).collect();
    let [_setup_log, cudarc_log, method_log, function_log, _teardown_log] = &logs[..] else {
        panic!("expected 4 separators in:\n{stdout}");
    };
    let operations: Vec<_> = cudarc_log.iter().map(|line| get_operation(line)).collect();
    assert_eq!(operations, ["wait", "wait", "wait", "launch", "record", "record"]);
    assert_eq!(method_log, cudarc_log);
    assert_eq!(function_log, cudarc_log);
    Ok(())
}

#[test]
fn run_time_errors_state_cause_and_fix() -> Result<()> {
    let body = r#"println!("{}", module.function::<()>("saxpi").unwrap_err());
        println!("{}", module.function::<(usize, f64, *const f32, *mut f32)>("saxpy").unwrap_err());
        println!("{}", unsafe { module.on_ampere(&stream, config) }.unwrap_err());"#;
    let package = create_cudarc_package("run-time-errors", body)?;
    let mut command = build_with_mock_driver(&package)?.command;
    command.env("COMPUTE_CAPABILITY", "75").env("MISSING_KERNEL", "on_ampere");
    assert_eq!(
        tools::capture_stdout(&mut command)?,
        "unknown kernel `saxpi`; did you mean `saxpy`?\n\
         mismatched parameter types for kernel `saxpy`: expected (usize, f32, *const f32, *mut f32), found (usize, f64, *const f32, *mut f32)\n\
         resolve on_ampere\n\
         `on_ampere` has no code for this GPU, which is sm_75: it was built for sm_80. \
         If its source supports the GPU, build with GPU_BUILD_ARCHS=sm_75\n"
    );

    let error = tools::run_command(command.env("COMPUTE_CAPABILITY", "90")).unwrap_err();
    let expected = "`k` has no code for this GPU, which is sm_90: it was built for sm_75, sm_80.";
    assert_contains(&error.to_string(), expected);
    Ok(())
}

#[test]
fn kernel_in_signatures_file_has_method_even_if_not_built() -> Result<()> {
    let package = create_cudarc_package("listed-only", "")?;
    package.write_build_script(
        r#"Build::new().file("k.cu").arch("sm_80").signatures("api.json").embed("kernels");"#,
    )?;
    let cargo = package.prepare_cargo("check").env("GPU_BUILD_WRITE_SIGNATURES", "listed-only");
    cargo.expect_success()?;

    package.write_build_script(
        r#"Build::new().file("k.cu").arch("sm_75").signatures("api.json").embed("kernels");"#,
    )?;
    let body = r#"print!("{}", unsafe { module.on_ampere(&stream, config) }.unwrap_err());"#;
    write_launch_main(&package, "", body)?;
    let mut command = build_with_mock_driver(&package)?.command;
    let stdout = tools::capture_stdout(command.env("COMPUTE_CAPABILITY", "75"))?;
    assert!(stdout.starts_with("`on_ampere` has no code for this GPU, which is sm_75"), "{stdout}");
    Ok(())
}

#[test]
fn invalid_macro_option_does_not_compile() -> Result<()> {
    let package = create_cudarc_package("invalid-macro-options", "")?;
    for (macro_options, expected) in [
        (
            r#"types = { "Params" => [u8; 8] }"#,
            "the Rust type for `Params` must have size 8 and alignment 2",
        ),
        (
            r#"types = { "Parms" => u64 }"#,
            r#""Parms", which no kernel or variable uses; remove the entry, or use one of ["Params", "__half"]"#,
        ),
        ("types = { halve }", "expected `half`, `float8` or"),
        ("runtime = cust", "duplicate option `runtime`"),
    ] {
        write_launch_main(&package, macro_options, "")?;
        assert_contains(&package.prepare_cargo("check").expect_failure()?, expected);
    }
    Ok(())
}

#[test]
fn dependent_crate_launches_candle_kernel_with_generic_element_type() -> Result<()> {
    let library = Package::new("affine-kernels")?;
    library.append_to_manifest(
        "half = '2'\nfloat8 = '0.7'\n\
         cudarc = { version = '0.19', optional = true, default-features = false, features = \
         ['std', 'driver', 'nvrtc', 'dynamic-loading', 'cuda-13000', 'f16', 'f8'] }",
    )?;
    let sources = candle::fetch_sources(&["affine"])?;
    let build_expression = candle::format_build_expression(&sources, &["sm_89"]);
    library.write_build_script(&format!(r#"{build_expression}.embed("kernels");"#))?;
    library.write_file(
        "src/lib.rs",
        r#"#![deny(warnings)]
        pub use {float8, half};
        pub mod backend { #[cfg(feature = "cudarc")] pub use cudarc; }
        gpu_build_macros::include_kernels!(
            "kernels", #[cfg(feature = "cudarc")] runtime = backend::cudarc, types = { half, float8 },
        );"#,
    )?;
    library.fetch_dependencies()?;
    library.prepare_cargo("check").expect_success()?;

    let application = Package::new("affine-user")?;
    application.append_to_manifest(
        "affine-kernels = { path = '../affine-kernels', features = ['cudarc'] }",
    )?;
    let items = r#"use affine_kernels::{affine, backend::cudarc, float8::F8E4M3, half::bf16, typed};
        use cudarc::driver::{CudaSlice, CudaStream, DeviceRepr, LaunchConfig};
        fn launch_affine<T: DeviceRepr + Copy + 'static>(
            module: &affine::Loaded, stream: &std::sync::Arc<CudaStream>, suffix: &str, value: T,
        ) -> Result<(), typed::Error> {
            let kernel = module.function::<(usize, usize, *const usize, *const T, *mut T, T, T)>(&format!("affine_{suffix}"))?;
            let x = unsafe { stream.alloc::<T>(4)? };
            let mut y = unsafe { stream.alloc::<T>(4)? };
            unsafe { kernel.launch(stream, LaunchConfig::for_num_elems(4), (4, 1, typed::Null, &x, &mut y, value, value)) }
        }"#;
    let body = r#"let module = affine::load(&context)?;
        launch_affine(&module, &stream, "f32", 2.0_f32)?;
        launch_affine(&module, &stream, "bf16", bf16::ONE)?;
        launch_affine(&module, &stream, "f8_e4m3", F8E4M3::ONE)?;
        print!("{}", launch_affine(&module, &stream, "f16", bf16::ONE).unwrap_err());"#;
    write_cudarc_main(&application, items, body)?;
    let mut command = build_with_mock_driver(&application)?.command;
    for (suffix, size) in [("f32", 4), ("bf16", 2), ("f8_e4m3", 1)] {
        // Logs only the low bytes of the first five arguments.
        command.env(format!("SIZES_affine_{suffix}"), format!("1 1 1 2 2 {size} {size}"));
    }
    let stdout = tools::capture_stdout(command.env("COMPUTE_CAPABILITY", "89"))?;
    for expected in [
        "launch affine_f32 <<<1, 1024, 0>>> 04 01 00 0040 0050 00000040 00000040\n",
        "launch affine_bf16 <<<1, 1024, 0>>> 04 01 00 0060 0070 803f 803f\n",
        "launch affine_f8_e4m3 <<<1, 1024, 0>>> 04 01 00 0080 0090 38 38\n",
        "`affine_f16`: expected (usize, usize, *const usize, *const half::binary16::f16,",
    ] {
        assert_contains(&stdout, expected);
    }
    Ok(())
}

#[test]
fn gpu_check_succeeds_only_with_a_gpu() -> Result<()> {
    let package = gpu_check::create_package()?;
    package.prepare_cargo("clippy").expect_success()?;
    let mut command = Command::new(package.prepare_cargo("build").expect_success()?.executable);

    let output = tools::capture_output(command.env_clear())?;
    let has_gpu = Path::new("/dev/nvidia0").exists();
    assert_eq!(output.status.success(), has_gpu, "{output:?}");

    // An invalid index hides all devices, so this case also runs on a machine with a GPU.
    let error = tools::run_command(command.env("CUDA_VISIBLE_DEVICES", "-1")).unwrap_err();
    assert_contains(&error.to_string(), "there is no NVIDIA GPU here, so nothing was checked");
    Ok(())
}
