//! Compares the time of a typed launch with that of cudarc's `launch_builder`.

use std::error::Error;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cudarc::driver::{CudaContext, CudaStream, PushKernelArg};

use crate::builds::launch_time::launch_time;
use crate::support::{CheckResult, ONE_THREAD, check_equal};

/// A batch fits into the driver's queue, so a launch does not wait for the GPU.
const BATCH_SIZE: u32 = 200;
const ROUND_COUNT: usize = 500;

/// The relative measurement error. With a real driver, nearly all the time is the driver's.
const TOLERANCE: f64 = 0.02;

/// Fails if the fastest batch of typed launches is slower than that of cudarc's launches.
pub fn compare_launch_times(context: &Arc<CudaContext>) -> CheckResult {
    let module = launch_time::load(context)?;
    let function = module.raw_function("do_nothing")?;
    let stream = context.default_stream();
    // SAFETY: The kernel accesses no memory.
    let (x, mut y) = unsafe { (stream.alloc::<f32>(1)?, stream.alloc::<f32>(1)?) };

    let mut typed_time = Duration::MAX;
    let mut builder_time = Duration::MAX;
    for _ in 0..ROUND_COUNT {
        typed_time = typed_time.min(time_batch(&stream, || {
            // SAFETY: The kernel accesses no memory.
            Ok(unsafe { module.do_nothing(&stream, ONE_THREAD, 1, 2.0, &x, &mut y) }?)
        })?);
        builder_time = builder_time.min(time_batch(&stream, || {
            let mut builder = stream.launch_builder(function);
            builder.arg(&1_usize).arg(&2.0_f32).arg(&x).arg(&mut y);
            // SAFETY: The arguments have the parameters' types, and the kernel accesses no memory.
            Ok(unsafe { builder.launch(ONE_THREAD) }.map(drop)?)
        })?);
    }
    let label = format!(
        "launch time: {:?} typed, {:?} with launch_builder",
        typed_time / BATCH_SIZE,
        builder_time / BATCH_SIZE
    );
    check_equal(&label, &[typed_time <= builder_time.mul_f64(1.0 + TOLERANCE)], &[true])
}

fn time_batch(
    stream: &CudaStream,
    mut launch_kernel: impl FnMut() -> CheckResult,
) -> Result<Duration, Box<dyn Error>> {
    stream.synchronize()?;
    let start_time = Instant::now();
    for _ in 0..BATCH_SIZE {
        launch_kernel()?;
    }
    Ok(start_time.elapsed())
}
