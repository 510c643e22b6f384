//! Typed launches through cubecl-hip-sys, on `fixtures/hip_runtime.c`.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use xtask::setup::ROCM;
use xtask::tools;

use crate::support::*;

const SOURCE: &str = r#"
struct Job { const float* input; short count; };
__constant__ float table[2];
extern "C" __global__ void saxpy(size_t n, float a, const float* x, float* y) { *y = table[n]; }
__global__ void run_job(Job job, float4* vectors) {}"#;

const MAIN_SOURCE: &str = r#"//! Launches kernels with HIP.
#![deny(warnings, missing_docs, missing_debug_implementations, clippy::pedantic)]
/// The bindings.
pub mod kernels { gpu_build_macros::include_kernels!("kernels", runtime = cubecl_hip_sys); }
use kernels::k::{Job, KernelId};
use kernels::typed::{self, Context, LaunchConfig, LaunchOptions};

fn main() -> Result<(), typed::Error> {
    let context = Context::new(0)?;
    let module = kernels::k::load(&context)?;
    let stream = context.new_stream()?;
    let config = LaunchConfig { grid_dim: (1, 2, 3), block_dim: (4, 5, 6), shared_mem_bytes: 65000 };
    let x = stream.clone_htod(&[1.0_f32, 2.0, 3.0])?;
    let mut y = unsafe { stream.alloc::<f32>(8)? };
    stream.memcpy_htod(&[4.0], &mut y.slice_mut(1..))?;
    unsafe { stream.memcpy_htod(&[5.0, 6.0], &mut module.table(&stream)?.view_mut())? };
    println!("{:?} {:?}", stream.clone_dtoh(&x.slice(1..))?, stream.clone_dtoh(&y.slice(..=1))?);
    let table = module.table(&stream)?;
    println!("{:?}", stream.clone_dtoh(&unsafe { table.view() })?);
    unsafe {
        module.saxpy(&stream, config, 3, 2.0, &x.slice(1..), &mut y)?;
        let data = typed::InOut::new(&mut y);
        let options = LaunchOptions::new(config).with_cooperative_launch();
        module.saxpy(&context.default_stream(), options, 0, 0.0, &data, &data)?;
        let function = module.function::<(usize, f32, *const f32, *mut f32)>("saxpy")?;
        function.launch(&stream, config, (0, 0.0, typed::Null, 0xAB00))?;

        let (input, _guard) = typed::acquire_pointer(&stream, &x)?;
        let job = Job { input, count: -2 };
        typed::capture_graph(&stream, || module.run_job(&stream, config, job, &mut y))?.launch()?;

        let too_many_threads = LaunchConfig { block_dim: (129, 1, 1), ..config };
        let too_much_memory = LaunchConfig { shared_mem_bytes: 65001, ..config };
        println!("{}", module.run_job(&stream, too_many_threads, job, &mut y).unwrap_err());
        println!("{}", module.run_job(&stream, too_much_memory, job, &mut y).unwrap_err());
        println!("{}", module.run_job(&stream, config, job, &mut y.slice_mut(2..)).unwrap_err());
    }
    let kernel = module.get_kernel(KernelId::saxpy)?;
    println!("{}", kernel.compute_max_cooperative_blocks(64, 16)?);
    println!("{:?}", kernel.suggest_block_size(32)?);
    println!("{}", Context::new(1).unwrap_err());
    Ok(())
}"#;

const EXPECTED_LOG: &str = "\
load __CLANG_OFFLOAD_BUNDLE__
global table
[2.0, 3.0] [0.0, 4.0]
global table
[5.0, 6.0]
resolve saxpy
launch saxpy (1,2,3) (4,5,6) 65000 on 7 0300000000000000 00000040 0410000000000000 0020000000000000
cooperative launch saxpy (1,2,3) (4,5,6) 65000 on 0 0000000000000000 00000000 0020000000000000 0020000000000000
launch saxpy (1,2,3) (4,5,6) 65000 on 7 0000000000000000 00000000 0000000000000000 00ab000000000000
begin capture on 7 in mode 1
resolve RUN_JOB
launch RUN_JOB (1,2,3) (4,5,6) 65000 on 7 0010000000000000feff 0020000000000000
end capture on 7
destroy graph 20
launch graph 21 on 7
destroy graph 21
`block_dim` (129, 1, 1) exceeds the launch bound of kernel `run_job`: its `__launch_bounds__` and register usage allow at most 128 threads per block
`shared_mem_bytes` is 65001, but kernel `run_job` can use at most 65000 bytes of dynamic shared memory on this GPU
parameter `vectors` of kernel `run_job` must be aligned to 16 bytes, but has the address 0x2008
occupancy for 64 threads, 16 bytes
320
block size for 32 bytes, at most 128
BlockSizeSuggestion { block_size: 64, min_grid_size: 30 }
HIP returned error 101 (hipErrorInvalidDevice)
free 0x2000
free 0x1000
destroy stream 7
unload
";

const RUN_JOB_SYMBOL: &str = "_Z7run_job3JobP15HIP_vector_typeIfLj4EE";

/// Replaces the start of the `unsafe` block in `main`.
const INVALID_LAUNCHES: &str = "unsafe {
    module.saxpy(&stream, config, 3, 2.0, [1.0_f32].as_ptr(), &mut y)?;
    module.saxpy(&stream, config, 3, 2.0, &x, &mut x.slice(..))?;
    module.function::<(*mut f32,)>(\"\")?.launch(&stream, config, ([1.0_f32].as_mut_ptr(),))?;
    LaunchOptions::new(config).with_cluster_dim((2, 1, 1));";

/// Functions with which safe code could obtain a dangling reference or an invalid value.
const UNSOUND_FUNCTIONS: &str = "
fn shorten_lifetime<'a>(view: typed::ViewMut<'a, &'static str>) -> typed::ViewMut<'a, &'a str> { view }
fn create_views(mut variable: typed::Global<'_, bool>) { let _ = variable.view(); let _ = variable.view_mut(); }";

#[test]
fn typed_launches_reach_hip_runtime() -> Result<()> {
    let package = create_embed_package("hip-runtime", SOURCE, r#".arch("gfx90a")"#)?;
    package.append_to_manifest("cubecl-hip-sys = '7.14'")?;
    package.write_file("src/main.rs", MAIN_SOURCE)?;
    package.fetch_dependencies()?;
    // Selects the bindings for ROCm 6.4, regardless of the machine's `hipconfig`.
    let prepare_cargo =
        |args| package.prepare_cargo(args).env("CUBECL_HIP_SYS_HIP_VERSION_OVERRIDE", "43484");
    let executable = prepare_cargo("build").expect_success()?.executable;

    let mut command = Command::new(executable);
    command.env("ROCM_PATH", build_mock_installation(&package)?);
    command.env("SIZES_saxpy", "8 4 8 8").env("SIZES_table", "8");
    command.env(format!("SIZES_{RUN_JOB_SYMBOL}"), "10 8");
    let log = tools::capture_stdout(command.env("TARGET_ID", "gfx90a:sramecc+:xnack-"))?;
    assert_eq!(log, EXPECTED_LOG.replace("RUN_JOB", RUN_JOB_SYMBOL));

    let error = tools::run_command(command.env("MISSING_KERNEL", "saxpy")).unwrap_err();
    assert_contains(&error.to_string(), "`saxpy` has no code for this GPU, which is gfx90a:");
    let error = tools::run_command(command.env("TARGET_ID", "gfx942:xnack-")).unwrap_err();
    assert_contains(
        &error.to_string(),
        "`k` has no code for this GPU, which is gfx942: it was built for gfx90a. If its source \
         supports the GPU, build with GPU_BUILD_ARCHS=gfx942",
    );

    let page = include_str!("../../../../docs/hip-runtime.md");
    let sample = page.split("```").find_map(|block| block.strip_prefix("rust\n")).unwrap();
    package.write_file("src/main.rs", sample.replace("kernels::saxpy::", "kernels::k::"))?;
    prepare_cargo("build").expect_success()?;
    let log =
        tools::capture_stdout(command.env("TARGET_ID", "gfx90a").env_remove("MISSING_KERNEL"))?;
    assert_contains(&log, "launch saxpy (1,1,1) (128,1,1) 0 on 0 0300000000000000 00000040");

    package.write_file("src/main.rs", MAIN_SOURCE.replace("    unsafe {\n", INVALID_LAUNCHES))?;
    let stderr = prepare_cargo("build").expect_failure()?;
    for expected in [
        "kernel parameter `x` has type `*const f32`, and cannot take `*const f32`",
        "kernel parameter `y` has type `*mut f32`, and cannot take `&mut DeviceSlice<f32, Shared<'_>>`",
        "`*mut f32` cannot be sent between threads safely",
        "no method named `with_cluster_dim`",
    ] {
        assert_contains(&stderr, expected);
    }

    package.write_file("src/main.rs", format!("{MAIN_SOURCE}{UNSOUND_FUNCTIONS}"))?;
    let stderr = prepare_cargo("build").expect_failure()?;
    for expected in
        ["lifetime may not live long enough", "::view` is unsafe", "::view_mut` is unsafe"]
    {
        assert_contains(&stderr, expected);
    }
    Ok(())
}

/// Returns a directory for `ROCM_PATH` with the two libraries that cubecl-hip-sys loads.
fn build_mock_installation(package: &Package) -> Result<PathBuf> {
    let source = include_str!("../fixtures/hip_runtime.c");
    let source_path = package.write_file("rocm/lib/hip_runtime.c", source)?;
    let library_path = source_path.with_file_name("libamdhip64.so");
    let mut compiler = Command::new("cc");
    compiler.args(["-shared", "-fPIC", "-Wall", "-Werror", "-isystem"]);
    compiler.arg(ROCM.get_directory().join("include")).arg("-o").arg(&library_path);
    tools::run_command(compiler.arg(&source_path))?;
    fs::copy(&library_path, library_path.with_file_name("libhiprtc.so"))?;
    Ok(package.root.join("rocm"))
}
