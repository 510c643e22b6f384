//! Launches each kernel and compares its result with the CPU's. The inputs are small integers, so
//! no rounding occurs and the results must be equal.

use std::sync::Arc;

use cudarc::driver::{CudaContext, LaunchConfig};

use crate::{Result, kernels};

/// `kBlockSize` in `kernels/include/grid.cuh`.
const BLOCK_SIZE: u32 = 256;
/// `kTile` in `kernels/include/grid.cuh`.
const TILE_SIZE: u32 = 16;

/// For kernels with a grid-stride loop, which accept any grid size.
const GRID_STRIDE_CONFIG: LaunchConfig =
    LaunchConfig { grid_dim: (32, 1, 1), block_dim: (BLOCK_SIZE, 1, 1), shared_mem_bytes: 0 };

pub(crate) fn check_saxpy(context: &Arc<CudaContext>) -> Result<()> {
    let x = generate_input(10_000, 100);
    let y = generate_input(10_000, 7);
    let expected: Vec<_> = x.iter().zip(&y).map(|(x, y)| 2.0 * x + y).collect();

    let module = kernels::saxpy::load(context)?;
    let stream = context.default_stream();
    let device_x = stream.clone_htod(&x)?;
    let mut device_y = stream.clone_htod(&y)?;
    // SAFETY: Both buffers have `x.len()` elements.
    unsafe { module.saxpy(&stream, GRID_STRIDE_CONFIG, x.len(), 2.0, &device_x, &mut device_y) }?;
    compare_results("saxpy", &stream.clone_dtoh(&device_y)?, &expected)
}

pub(crate) fn check_sum(context: &Arc<CudaContext>) -> Result<()> {
    let x = generate_input(10_000, 100);
    let expected = [x.iter().sum()];

    let module = kernels::reduce::load(context)?;
    let stream = context.default_stream();
    let device_x = stream.clone_htod(&x)?;
    let mut device_total = stream.alloc_zeros(1)?;
    // SAFETY: Each block has `BLOCK_SIZE` threads, and `device_x` has `x.len()` elements.
    unsafe { module.sum_f32(&stream, GRID_STRIDE_CONFIG, x.len(), &device_x, &mut device_total) }?;
    compare_results("sum_f32", &stream.clone_dtoh(&device_total)?, &expected)
}

pub(crate) fn check_matmul(context: &Arc<CudaContext>) -> Result<()> {
    let (m, n, k) = (37, 50, 21);
    let a = generate_input(m * k, 5);
    let b = generate_input(k * n, 11);
    let mut expected = Vec::new();
    for row in 0..m {
        for column in 0..n {
            expected.push((0..k).map(|i| a[row * k + i] * b[i * n + column]).sum());
        }
    }

    let module = kernels::matmul::load(context)?;
    let stream = context.default_stream();
    let device_a = stream.clone_htod(&a)?;
    let device_b = stream.clone_htod(&b)?;
    let mut device_c = stream.alloc_zeros(m * n)?;
    let count_tiles = |length: usize| (length as u32).div_ceil(TILE_SIZE);
    let config = LaunchConfig {
        grid_dim: (count_tiles(n), count_tiles(m), 1),
        block_dim: (TILE_SIZE, TILE_SIZE, 1),
        shared_mem_bytes: 0,
    };
    // SAFETY: Each block is one tile, and the matrices are `m` x `k`, `k` x `n` and `m` x `n`.
    unsafe { module.matmul(&stream, config, m, n, k, &device_a, &device_b, &mut device_c) }?;
    compare_results("matmul", &stream.clone_dtoh(&device_c)?, &expected)
}

/// Returns `length` values, where the value at `index` is `index % period`.
fn generate_input(length: usize, period: u8) -> Vec<f32> {
    (0..period).cycle().take(length).map(f32::from).collect()
}

fn compare_results(kernel_name: &str, actual: &[f32], expected: &[f32]) -> Result<()> {
    assert_eq!(actual.len(), expected.len(), "output length of `{kernel_name}`");
    for (index, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        if actual != expected {
            let message =
                format!("`{kernel_name}`: expected {expected} at index {index}, found {actual}");
            return Err(message.into());
        }
    }
    Ok(())
}
