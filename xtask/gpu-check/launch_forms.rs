//! Checks launch attributes, shared memory, occupancy queries, graphs and argument forms.

use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaStream, DevicePtr, LaunchConfig, sys};

use crate::builds::launch_forms::launch_forms::{KernelId, Loaded, load};
use crate::builds::launch_forms::typed::{self, InOut, LaunchOptions};
use crate::support::{CheckResult, ONE_THREAD, check_equal};

pub fn check_all_forms(context: &Arc<CudaContext>) -> CheckResult {
    let module = load(context)?;
    let stream = context.new_stream()?;
    check_cooperative_launch(&module, &stream)?;
    check_large_shared_memory(&module, &stream)?;
    check_launch_bound(&module, &stream)?;
    check_graph(&module, &stream)?;
    check_unified_vector(&module, &stream)?;
    if context.compute_capability()? < (9, 0) {
        println!("not checked, because they need sm_90: clusters, dependent launch, tensor map");
        return Ok(());
    }
    check_clusters(&module, &stream)?;
    check_dependent_launch(&module, &stream)?;
    check_tensor_map(&module, &stream)
}

/// Uses the largest grid that the occupancy queries allow, and checks that it is the largest.
fn check_cooperative_launch(module: &Loaded, stream: &Arc<CudaStream>) -> CheckResult {
    let kernel = module.get_kernel(KernelId::count_blocks)?;
    let block_size = kernel.suggest_block_size(0)?.block_size;
    let block_count = kernel.compute_max_cooperative_blocks(block_size, 0)?;
    let mut count = stream.alloc_zeros::<u32>(1)?;
    let mut output = stream.alloc_zeros::<u32>(block_count as usize + 1)?;
    let mut launch_blocks = |block_count| {
        let config = LaunchConfig {
            grid_dim: (block_count, 1, 1),
            block_dim: (block_size, 1, 1),
            shared_mem_bytes: 0,
        };
        let options = LaunchOptions::new(config).with_cooperative_launch();
        // SAFETY: `output` has an element for each block.
        unsafe { module.count_blocks(stream, options, &mut count, &mut output) }
    };
    launch_blocks(block_count)?;
    check_equal("cooperative grid limit", &[launch_blocks(block_count + 1).is_err()], &[true])?;
    let counts = stream.clone_dtoh(&output.slice(..block_count as usize))?;
    check_equal("cooperative launch", &counts, &vec![block_count; counts.len()])
}

fn check_large_shared_memory(module: &Loaded, stream: &Arc<CudaStream>) -> CheckResult {
    const WORD_COUNT: u32 = 64 * 1024 / 4;
    let config = LaunchConfig { shared_mem_bytes: 4 * WORD_COUNT, ..ONE_THREAD };
    let mut output = stream.alloc_zeros::<u32>(1)?;
    // SAFETY: One thread accesses the last word of shared memory and the only element of `output`.
    unsafe { module.use_last_shared_word(stream, config, WORD_COUNT, &mut output) }?;
    check_equal("64 KiB of dynamic shared memory", &stream.clone_dtoh(&output)?, &[WORD_COUNT])
}

fn check_launch_bound(module: &Loaded, stream: &Arc<CudaStream>) -> CheckResult {
    let config = LaunchConfig { block_dim: (65, 1, 1), ..ONE_THREAD };
    let mut values = stream.alloc_zeros::<f32>(65)?;
    let values = InOut::new(&mut values);
    // SAFETY: Each thread accesses its own element.
    let result = unsafe { module.increment(stream, config, &values, &values) };
    let is_expected = matches!(result, Err(typed::Error::BlockTooLarge { max_block_size: 64, .. }));
    check_equal(&format!("launch bound: {result:?}"), &[is_expected], &[true])
}

/// Captures two in-place increments, one of them with a priority, and launches the graph twice.
fn check_graph(module: &Loaded, stream: &Arc<CudaStream>) -> CheckResult {
    let mut value = stream.clone_htod(&[10.0_f32])?;
    let in_out = InOut::new(&mut value);
    let high_priority = LaunchOptions::new(ONE_THREAD).with_priority(-1);
    // SAFETY: One thread accesses the only element, `value` and `module` outlive the graph, and the
    // program has one thread.
    let graph = unsafe {
        typed::capture_graph(stream, || {
            module.increment(stream, ONE_THREAD, &in_out, &in_out)?;
            module.increment(stream, high_priority, &in_out, &in_out)
        })
    }?;
    graph.launch()?;
    graph.launch()?;
    check_equal("graph with a priority and InOut", &stream.clone_dtoh(&value)?, &[14.0])
}

fn check_unified_vector(module: &Loaded, stream: &Arc<CudaStream>) -> CheckResult {
    // SAFETY: Every element is written before it is read.
    let mut input = unsafe { stream.context().alloc_unified::<f32>(8, true) }?;
    input.as_mut_slice()?.copy_from_slice(&[0.0, 0.0, 0.0, 0.0, 1.0, 2.0, 3.0, 4.0]);
    let mut output = stream.alloc_zeros::<f32>(1)?;
    // SAFETY: One thread reads the four elements of the view, and writes the only one of `output`.
    unsafe { module.sum_vector(stream, ONE_THREAD, &input.slice(4..), &mut output) }?;
    check_equal("unified view as float4", &stream.clone_dtoh(&output)?, &[10.0])
}

fn check_clusters(module: &Loaded, stream: &Arc<CudaStream>) -> CheckResult {
    let config = LaunchConfig { grid_dim: (4, 2, 1), ..ONE_THREAD };
    let options = LaunchOptions::new(config).with_cluster_dim((2, 2, 1));
    let kernel = module.get_kernel(KernelId::read_cluster_size)?;
    let cluster_count = kernel.compute_max_active_clusters(stream, &options)?;
    check_equal(&format!("{cluster_count} active clusters"), &[cluster_count > 0], &[true])?;
    let mut output = stream.alloc_zeros::<u32>(1)?;
    // SAFETY: All threads write the same value to the only element.
    unsafe { module.read_cluster_size(stream, &options, &mut output) }?;
    check_equal("clusters", &stream.clone_dtoh(&output)?, &[4])
}

fn check_dependent_launch(module: &Loaded, stream: &Arc<CudaStream>) -> CheckResult {
    let mut value = stream.alloc_zeros::<f32>(1)?;
    // One guard for both launches keeps cudarc from recording an event between them.
    let (pointer, guard) = typed::acquire_pointer_mut::<f32>(stream, &mut value)?;
    let options = LaunchOptions::new(ONE_THREAD).with_programmatic_dependent_launch();
    // SAFETY: One thread accesses the only element, and `consume` waits for `produce_late`.
    unsafe {
        module.produce_late(stream, ONE_THREAD, pointer)?;
        module.consume(stream, options, pointer, pointer)?;
    }
    drop(guard);
    check_equal("programmatic dependent launch", &stream.clone_dtoh(&value)?, &[21.0])
}

fn check_tensor_map(module: &Loaded, stream: &Arc<CudaStream>) -> CheckResult {
    let values: [f32; 32] = std::array::from_fn(|index| index as f32);
    let input = stream.clone_htod(&values)?;
    let (address, _guard) = input.device_ptr(stream);
    let mut output = stream.alloc_zeros::<f32>(16)?;
    let mut map = sys::CUtensorMap { opaque: [0; 16] };
    // SAFETY: The map describes `input`, and the kernel copies 16 of its elements to `output`.
    unsafe {
        sys::cuTensorMapEncodeTiled(
            &raw mut map,
            sys::CUtensorMapDataType::CU_TENSOR_MAP_DATA_TYPE_FLOAT32,
            1,
            address as _,
            [32].as_ptr(),
            [0].as_ptr(),
            [16].as_ptr(),
            [1].as_ptr(),
            sys::CUtensorMapInterleave::CU_TENSOR_MAP_INTERLEAVE_NONE,
            sys::CUtensorMapSwizzle::CU_TENSOR_MAP_SWIZZLE_NONE,
            sys::CUtensorMapL2promotion::CU_TENSOR_MAP_L2_PROMOTION_NONE,
            sys::CUtensorMapFloatOOBfill::CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
        )
        .result()?;
        module.load_tile(stream, ONE_THREAD, 0, map, &mut output)?;
    }
    check_equal("tensor map", &stream.clone_dtoh(&output)?, &values[16..])
}
