//! The bytes and the synchronization that each accepted form of an argument produces.

use xtask::tools;

use crate::launches::{get_operation, normalize_driver_log, write_launch_main};
use crate::mock_driver::build_with_mock_driver;
use crate::support::*;

const SOURCE: &str = r#"
#include <cuda.h>
#include <cuda_fp16.h>
struct Job { const float* input; float4* outputs[2]; };
extern "C" __global__ void copy(const float* in, float* out) {}
extern "C" __global__ void vectors(const float4* in, __half2* pairs, float (*rows)[2]) {}
extern "C" __global__ void run_job(Job job) { job.outputs[0]->x = *job.input; }
extern "C" __global__ void load_tile(char tag, const __grid_constant__ CUtensorMap map) {}
extern "C" __global__ void collide(int stream, int config, const int* index, int* arg0, int loaded) {}"#;

const BODY: &str = r#"
    use cudarc::driver::{DevicePtr, PushKernelArg, sys};
    use kernels::{DevicePointer, DevicePointerMut, k::{CUtensorMap_st, Half, Job}};
    let mut halves = unsafe { stream.alloc::<Half>(8)? };
    let mut unified = unsafe { context.alloc_unified::<f32>(8, true)? };
    unsafe {
        match &*std::env::var("CASE")? {
            "addresses" => {
                let address: sys::CUdeviceptr = x.device_ptr(&stream).0;
                module.copy(&stream, config, address, typed::Null)?;
                module.copy(&stream, config, DevicePointer::new(0x10), DevicePointerMut::new(0x20))?;
                module.copy(&stream, config, DevicePointerMut::new(0x30), Some(0x40))?;
                module.collide(&stream, config, 1, 2, 4, 8, 5)?;
                let mut arguments = kernels::k::arguments::copy(DevicePointer::new(0x50), DevicePointerMut::NULL);
                println!("{:x?}", arguments.pointers().map(|pointer| *pointer.cast::<u64>()));
            }
            "unified" => {
                module.copy(&stream, config, &unified.slice(1..), &mut y)?;
                module.copy(&stream, config, &x, &mut unified.slice_mut(2..))?;
                let data = typed::InOut::new(&mut unified);
                module.copy(&stream, config, &data, &data)?;
            }
            "vectors" => {
                module.vectors(&stream, config, &x.slice(4..), &mut halves, &mut y)?;
                println!("{}", module.vectors(&stream, config, &x.slice(1..), &mut halves, &mut y).unwrap_err());
                let function = module.function::<(*const f32, *mut f32)>("copy")?;
                println!("{}", function.launch(&stream, config, (&x, 0x1002)).unwrap_err());
            }
            "fields" => {
                let (input, _read) = typed::acquire_pointer(&stream, &x)?;
                let (output, write) = typed::acquire_pointer_mut(&stream, &mut y)?;
                module.run_job(&stream, config, Job { input, outputs: [output, DevicePointerMut::NULL] })?;
                drop(write);
                let mut view = y.slice_mut(2..);
                println!("{}", typed::acquire_pointer_mut::<kernels::k::float4>(&stream, &mut view).unwrap_err().to_string().replace("argument_forms::", ""));
            }
            "tensor-map" => {
                let map = sys::CUtensorMap { opaque: std::array::from_fn(|index| index as u64) };
                module.load_tile(&stream, config, 1, map)?;
                println!("{} {}", size_of::<CUtensorMap_st>(), align_of::<CUtensorMap_st>());
            }
            _ => {
                let stream = context.new_stream()?;
                let function = module.raw_function("copy")?;
                println!("--");
                stream.launch_builder(function).arg(&0x2000_u64).arg(&mut y).launch(config)?;
                let data = typed::InOut::new(&mut y);
                for _ in 0..2 {
                    println!("--");
                    module.copy(&stream, config, &data, &data)?;
                }
                println!("--");
                stream.launch_builder(function).arg(&0x2000_u64).arg(&y).launch(config)?;
                println!("--");
                module.copy(&stream, config, 0x2000, typed::AssumeMut(&y))?;
                println!("--");
            }
        }
    }"#;

#[test]
fn each_argument_form_reaches_driver() -> Result<()> {
    let package = create_embed_package("argument-forms", SOURCE, r#".arch("sm_80")"#)?;
    package.add_cudarc()?;
    write_launch_main(&package, "", BODY)?;
    let mut command = build_with_mock_driver(&package)?.command;
    // Logs only the low bytes of pointer parameters.
    command.env("SIZES_copy", "2 2").env("SIZES_vectors", "2 2 2").env("SIZES_run_job", "24");
    command.env("SIZES_collide", "1 1 1 1 1").env("SIZES_load_tile", "1 128");
    let mut run_case = |case: &str| tools::capture_stdout(command.env("CASE", case));

    assert_eq!(
        run_case("addresses")?,
        "resolve copy\n\
         launch copy <<<2, 32, 8>>> 0010 0000\n\
         launch copy <<<2, 32, 8>>> 1000 2000\n\
         launch copy <<<2, 32, 8>>> 3000 4000\n\
         resolve collide\n\
         launch collide <<<2, 32, 8>>> 01 02 04 08 05\n\
         [50, 0]\n"
    );
    assert_eq!(
        run_case("unified")?,
        "resolve copy\n\
         launch copy <<<2, 32, 8>>> 0450 0020\n\
         launch copy <<<2, 32, 8>>> 0010 0850\n\
         launch copy <<<2, 32, 8>>> 0050 0050\n"
    );
    assert_eq!(
        run_case("vectors")?,
        "resolve vectors\n\
         launch vectors <<<2, 32, 8>>> 1010 0040 0020\n\
         parameter `in_` of kernel `vectors` must be aligned to 16 bytes, but has the address 0x1004\n\
         resolve copy\n\
         parameter `out` of kernel `copy` must be aligned to 4 bytes, but has the address 0x1002\n"
    );
    assert_eq!(
        run_case("fields")?,
        "resolve run_job\n\
         launch run_job <<<2, 32, 8>>> 001000000000000000200000000000000000000000000000\n\
         a `*mut kernels::k::float4` must be aligned to 16 bytes, but has the address 0x2008\n"
    );
    let map_bytes: String = (0..16).map(|index| format!("{index:02x}00000000000000")).collect();
    assert_eq!(
        run_case("tensor-map")?,
        format!("resolve load_tile\nlaunch load_tile <<<2, 32, 8>>> 01 {map_bytes}\n128 128\n")
    );

    check_stream_tracking(&tools::capture_stdout(command.env("CASE", "").env("LOG_EVENTS", "1"))?);

    // The host waits for a unified slice's event, so a launch on the default stream must record it.
    let log = tools::capture_stdout(command.env("CASE", "unified"))?;
    let mut operations: Vec<_> = log.lines().map(get_operation).collect();
    operations.retain(|operation| ["launch", "record"].contains(operation));
    assert_eq!(operations, ["launch", "record"].repeat(3));
    Ok(())
}

/// `InOut` must synchronize like cudarc's `&mut slice` in each launch, and `AssumeMut` like `&slice`.
fn check_stream_tracking(stdout: &str) {
    let logs: Vec<_> = stdout.split("--\n").map(normalize_driver_log).collect();
    let [_setup, write, in_out, second_in_out, read, assume_mut, _teardown] = &logs[..] else {
        panic!("expected 6 separators in:\n{stdout}");
    };
    let operations: Vec<_> = write.iter().map(|line| get_operation(line)).collect();
    assert_eq!(operations, ["wait", "wait", "launch", "record"]);
    assert_eq!(in_out, write);
    assert_eq!(second_in_out, write);
    assert_eq!(assume_mut, read);
    assert_ne!(read, write);
}
