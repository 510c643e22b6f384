//! Lists the kernels that the build script embedded. If an NVIDIA GPU is present, also runs them
//! and compares their results with the CPU's.

mod checks;
#[cfg(has_launcher)]
mod launcher;

use std::error::Error;

use cudarc::driver::{CudaContext, sys};

mod kernels {
    gpu_build_macros::include_kernels!("kernels", runtime = cudarc);
}

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    for module in kernels::MODULES {
        print_module(module);
    }
    println!();

    let has_gpu = has_nvidia_gpu();
    #[cfg(has_launcher)]
    match launcher::check_squares() {
        Ok(()) => println!("The host launcher returned the expected result."),
        Err(error) if has_gpu => return Err(format!("the host launcher failed: {error}").into()),
        Err(error) => println!("The host launcher returned an error: {error}."),
    }
    if !has_gpu {
        println!("No NVIDIA GPU was found, so no kernel ran.");
        return Ok(());
    }

    let context = CudaContext::new(0)?;
    checks::check_saxpy(&context)?;
    checks::check_sum(&context)?;
    checks::check_matmul(&context)?;
    println!(
        "saxpy, sum and matmul ran on {}, and their results match the CPU's.",
        context.name()?
    );
    Ok(())
}

fn print_module(module: &kernels::Module) {
    println!("module {}", module.name());
    print_image_size("CUDA fatbin", module.cuda_image());
    print_image_size("HIP bundle", module.hip_image());
    for kernel in module.kernels() {
        println!("  {}", kernel.declaration());
        println!("    on {}", kernel.archs().join(" "));
    }
}

fn print_image_size(label: &str, image: Option<&[u8]>) {
    match image {
        Some(image) => println!("  {label}: {} bytes", image.len()),
        None => println!("  {label}: not built"),
    }
}

fn has_nvidia_gpu() -> bool {
    // SAFETY: This only tries to load the driver's library, which has no preconditions.
    let has_driver = unsafe { sys::is_culib_present() };
    has_driver && CudaContext::device_count().is_ok_and(|count| count > 0)
}
