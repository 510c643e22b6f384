//! The modules of an `rdc` build share one loaded image per context. Uses the mock driver.

use xtask::tools;

use crate::mock_driver::build_with_mock_driver;
use crate::support::*;

/// Runs a program with the modules `a` and `b` whose `main` contains `body`. Returns its stdout,
/// which includes the driver's log.
fn run_with_modules(name: &str, rdc: bool, body: &str) -> Result<String> {
    let package = Package::new(name)?;
    package.add_cudarc()?;
    package.write_file("a.cu", "__device__ int total;\n__global__ void reset() { total = 0; }")?;
    let storage_class = if rdc { "extern" } else { "" };
    let source = "__device__ int total;\n__global__ void add() { total++; }";
    package.write_file("b.cu", format!("{storage_class} {source}"))?;
    package.write_build_script(&format!(
        r#"Build::new().files(["a.cu", "b.cu"]).arch("sm_80").rdc({rdc}).embed("kernels");"#
    ))?;
    let main_source = format!(
        r#"#![deny(warnings)]
        mod kernels {{ gpu_build_macros::include_kernels!("kernels", runtime = cudarc); }}
        use cudarc::driver::CudaContext;
        use kernels::{{a, b}};
        fn main() -> Result<(), Box<dyn std::error::Error>> {{ {body} Ok(()) }}"#
    );
    package.write_file("src/main.rs", main_source)?;
    let mut command = build_with_mock_driver(&package)?.command;
    tools::capture_stdout(command.env("LOG_LIFETIMES", "1").env("SIZES_total", "4"))
}

#[test]
fn linked_image_stays_loaded_after_all_handles_are_dropped() -> Result<()> {
    // Each `CudaContext::new(0)` returns a new wrapper for the same primary context.
    let body = r#"
        let context = CudaContext::new(0)?;
        let stream = context.default_stream();
        {
            let module = a::load(&CudaContext::new(0)?)?;
            stream.memcpy_htod(&[1], &mut module.total(&stream)?.view_mut())?;
        }
        println!("second device");
        b::load(&CudaContext::new(1)?)?;
        println!("first device");
        b::load(&context)?;
        stream.memcpy_htod(&[2], &mut a::load(&context)?.total(&stream)?.view_mut())?;"#;
    assert_eq!(
        run_with_modules("linked-image-shared", true, body)?,
        "load module 1\nglobal total\ncopy to c000 01000000\n\
         second device\nload module 2\n\
         first device\nglobal total\ncopy to c000 02000000\n"
    );
    Ok(())
}

#[test]
fn unload_linked_image_releases_context() -> Result<()> {
    let body = r#"
        let context = CudaContext::new(0)?;
        let modules = (a::load(&context)?, b::load(&context)?);
        println!("{}", kernels::typed::unload_linked_image(&context));
        drop(modules);
        println!("{}", kernels::typed::unload_linked_image(&context));"#;
    assert_eq!(
        run_with_modules("linked-image-unloaded", true, body)?,
        "load module 1\nfalse\nunload module 1\ntrue\ndestroy context 1\n"
    );
    Ok(())
}

#[test]
fn next_load_releases_dropped_non_primary_context() -> Result<()> {
    let body = r#"
        let primary = CudaContext::new(0)?;
        let context = CudaContext::new_non_primary(0, 0)?;
        a::load(&context)?;
        b::load(&context)?;
        drop(context);
        println!("dropped");
        a::load(&primary)?;"#;
    assert_eq!(
        run_with_modules("linked-image-non-primary", true, body)?,
        "load module 1\ndropped\nunload module 1\ndestroy context 101\nload module 2\n"
    );
    Ok(())
}

#[test]
fn each_load_creates_new_module_without_rdc() -> Result<()> {
    let body = "
        let context = CudaContext::new(0)?;
        let _modules = [a::load(&context)?, a::load(&context)?];
        b::load(&context)?;";
    assert_eq!(
        run_with_modules("unlinked-images", false, body)?,
        "load module 1\nload module 2\nload module 3\n\
         unload module 3\nunload module 1\nunload module 2\ndestroy context 1\n"
    );
    Ok(())
}
