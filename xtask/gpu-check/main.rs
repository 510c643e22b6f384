//! The checks that require an NVIDIA GPU. `cargo xtask gpu-check` builds this executable.

#![deny(warnings)]

mod builds;
mod launch_forms;
mod launch_time;
mod parameters;
mod support;

use std::sync::Arc;
use std::time::Instant;

use cudarc::driver::{CudaContext, sys};
use cudarc::nvrtc::Ptx;

use builds::{compressed, jit, linked, selection, uncompressed, variables};
use support::{CheckResult, ONE_THREAD, check_equal};

const LOAD_COUNT: usize = 21;
const MISSING_IMAGE_ERROR: &str = "the module has no CUDA image";

fn main() -> CheckResult {
    let context = create_context().ok_or("there is no NVIDIA GPU here, so nothing was checked")?;
    println!("{}, compute capability {:?}", context.name()?, context.compute_capability()?);

    parameters::check_all_builds(&context)?;
    check_host_launchers()?;
    check_linked_module(&context)?;
    check_shared_variable(&context)?;
    check_image_selection(&context)?;
    check_jit_register_limit(&context)?;
    compare_load_times(&context)?;
    launch_time::compare_launch_times(&context)?;
    // This creates a second stream, after which cudarc records events for every launch.
    launch_forms::check_all_forms(&context)?;
    println!("All checks passed.");
    Ok(())
}

/// Returns `None` if there is no driver or no GPU.
fn create_context() -> Option<Arc<CudaContext>> {
    // SAFETY: Loading the driver library has no preconditions.
    let has_driver = unsafe { sys::is_culib_present() };
    if !has_driver {
        return None;
    }
    CudaContext::new(0).ok()
}

fn check_host_launchers() -> CheckResult {
    check_equal("nvcc host launcher", &[builds::launch_square(12)], &[144])?;
    check_equal("clang host launcher", &[builds::launch_square_with_clang(12)], &[144])?;
    check_equal("rdc", &[builds::launch_triple_rdc(5)], &[15])?;
    check_equal("LTO", &[builds::launch_triple_lto(6)], &[18])?;
    check_equal("nested launch", &[builds::launch_triple_nested(7)], &[21])
}

fn check_linked_module(context: &Arc<CudaContext>) -> CheckResult {
    let stream = context.default_stream();
    let mut output = stream.alloc_zeros::<i32>(1)?;
    // SAFETY: One thread writes the only element of `output`.
    unsafe {
        linked::caller::load(context)?.compute_triple_rdc(&stream, ONE_THREAD, 4, &mut output)?;
    }
    check_equal("linked module", &stream.clone_dtoh(&output)?, &[12])
}

/// Accesses one variable through two linked modules, and drops each module handle after one use.
fn check_shared_variable(context: &Arc<CudaContext>) -> CheckResult {
    use variables::{adder, counter, typed};

    let stream = context.default_stream();
    let read_total = || -> Result<Vec<i32>, typed::Error> {
        Ok(stream.clone_dtoh(&counter::load(context)?.total(&stream)?.view())?)
    };
    stream.memcpy_htod(&[40], &mut counter::load(context)?.total(&stream)?.view_mut())?;
    // A second handle to the same primary context must use the same loaded image.
    let second_context = CudaContext::new(context.ordinal())?;
    // SAFETY: One thread adds to a variable that nothing else accesses.
    unsafe { adder::load(&second_context)?.add_to_total(&stream, ONE_THREAD, 2)? };
    check_equal("variable shared by two linked modules", &read_total()?, &[42])?;

    check_equal("unloading the linked image", &[typed::unload_linked_image(context)], &[true])?;
    check_equal("initial value of the variable after unloading", &read_total()?, &[1])
}

/// Compares `runs_on_cuda` with the kernels that the driver finds in each module.
fn check_image_selection(context: &Arc<CudaContext>) -> CheckResult {
    let capability = context.compute_capability()?;
    for module in selection::MODULES {
        let image = module.cuda_image().ok_or(MISSING_IMAGE_ERROR)?;
        let loaded_module = context.load_module(Ptx::from_binary(image.to_vec()))?;
        let mut actual = Vec::new();
        let mut expected = Vec::new();
        for kernel in module.kernels() {
            if loaded_module.load_function(kernel.name()).is_ok() {
                actual.push(kernel.name());
            }
            if kernel.runs_on_cuda(capability) {
                expected.push(kernel.name());
            }
        }
        check_equal(&format!("image selection, {}", module.name()), &actual, &expected)?;
    }
    Ok(())
}

/// The driver JIT-compiles both modules from PTX, and only one has a limit of 32 registers.
fn check_jit_register_limit(context: &Arc<CudaContext>) -> CheckResult {
    let limited = jit::limited::load(context)?.raw_function("reverse_values")?.num_regs()?;
    let unlimited = jit::unlimited::load(context)?.raw_function("reverse_values")?.num_regs()?;
    let label = format!("PTX register limit: {limited} registers with it, {unlimited} without");
    check_equal(&label, &[limited <= 32, unlimited > 32], &[true, true])
}

fn compare_load_times(context: &Arc<CudaContext>) -> CheckResult {
    let kernels = compressed::many::MODULE.kernels();
    let symbols: Vec<&str> = kernels.iter().filter_map(compressed::Symbol::cuda_symbol).collect();
    let compressed_image = compressed::many::MODULE.cuda_image().ok_or(MISSING_IMAGE_ERROR)?;
    let uncompressed_image = uncompressed::many::MODULE.cuda_image().ok_or(MISSING_IMAGE_ERROR)?;
    print_load_time("compressed", compressed_image, &symbols, context)?;
    print_load_time("uncompressed", uncompressed_image, &symbols, context)
}

fn print_load_time(
    label: &str,
    image: &[u8],
    symbols: &[&str],
    context: &Arc<CudaContext>,
) -> CheckResult {
    let mut durations = Vec::new();
    for _ in 0..LOAD_COUNT {
        let start_time = Instant::now();
        let module = context.load_module(Ptx::from_binary(image.to_vec()))?;
        // With lazy loading, the driver loads a kernel at its first lookup.
        for symbol in symbols {
            module.load_function(symbol)?;
        }
        durations.push(start_time.elapsed());
    }
    durations.sort();
    let median = durations[LOAD_COUNT / 2];
    println!(
        "loading {} kernels from {} bytes, {label}: {median:?} (median of {LOAD_COUNT})",
        symbols.len(),
        image.len()
    );
    Ok(())
}
