//! The driver's types and operations, in terms of cudarc.

use ::core::ffi::c_void;
use ::std::format;
use ::std::string::String;
use ::std::sync::Arc;

pub(super) use super::attributes::LaunchAttribute;
pub use super::cudarc::driver::{
    CudaContext as Context, CudaStream as Stream, DeviceRepr, LaunchConfig,
};
pub(super) use super::cudarc::driver::{
    CudaFunction as RawFunction, CudaGraph as Graph, CudaModule as RawModule, DevicePtr,
    DevicePtrMut, DriverError, SyncOnDrop,
};
pub(super) use super::global::Global;
pub(super) use super::graph::Capture;

use super::args::Slice;
use super::attributes::launch_with_attributes;
use super::cudarc::driver::sys::{self, CUdevice_attribute, CUfunction_attribute, CUresult};
use super::cudarc::driver::{
    CudaSlice, CudaView, CudaViewMut, UnifiedSlice, UnifiedView, UnifiedViewMut, result,
};
use super::cudarc::nvrtc::Ptx;
use super::kernel::BlockSizeSuggestion;
use super::{Module, Symbol};

/// A compute capability.
pub(super) type GpuArch = (i32, i32);

pub(super) const NO_BINARY_ERROR: DriverError = DriverError(CUresult::CUDA_ERROR_NO_BINARY_FOR_GPU);
pub(super) const NOT_FOUND_ERROR: DriverError = DriverError(CUresult::CUDA_ERROR_NOT_FOUND);

macro_rules! impl_slice {
    (is_unified = $is_unified:literal, $($slice:ty),*) => {
        $(impl<E> Slice for $slice {
            type Element = E;
            const IS_UNIFIED: bool = $is_unified;
        })*
    };
}
impl_slice!(is_unified = false, CudaSlice<E>, CudaView<'_, E>, CudaViewMut<'_, E>);
impl_slice!(is_unified = true, UnifiedSlice<E>, UnifiedView<'_, E>, UnifiedViewMut<'_, E>);

/// Records the event for which `UnifiedSlice::as_slice` waits. Dropping `sync_on_drop` would record
/// it only if the context synchronizes several streams.
pub(super) fn record_unified_access(mut sync_on_drop: Option<SyncOnDrop<'_>>) {
    let Some(SyncOnDrop::Record(target)) = &mut sync_on_drop else { return };
    if let Some((event, stream)) = target.take() {
        stream.context().record_err(event.record(stream));
    }
}

pub(super) fn get_gpu_arch(context: &Context) -> Result<GpuArch, DriverError> {
    context.compute_capability()
}

pub(super) fn format_gpu_arch((major, minor): &GpuArch) -> String {
    format!("sm_{major}{minor}")
}

/// Returns the image of `module`, unless `gpu` is known to be unable to load it.
pub(super) fn find_image(module: &Module, &gpu: &GpuArch) -> Option<&'static [u8]> {
    // Since CUDA 13.2, drivers also run desktop cubins on Jetson Orin. On that GPU, only loading
    // the module shows whether it is compatible.
    const ORIN: GpuArch = (8, 7);
    const DESKTOP_AMPERE: GpuArch = (8, 6);
    let may_run = module.runs_on_cuda(gpu) || (gpu == ORIN && module.runs_on_cuda(DESKTOP_AMPERE));
    module.cuda_image().filter(|_| may_run)
}

pub(super) fn get_symbol_name(symbol: &Symbol) -> Option<&'static str> {
    symbol.cuda_symbol()
}

pub(super) fn load_module(
    image: &'static [u8],
    context: &Arc<Context>,
) -> Result<Arc<RawModule>, DriverError> {
    context.load_module(Ptx::from_binary(image.to_vec()))
}

pub(super) fn is_primary_context(context: &Context) -> bool {
    context.is_primary()
}

pub(super) fn get_multiprocessor_count(context: &Context) -> Result<u32, DriverError> {
    let attribute = CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT;
    Ok(context.attribute(attribute)?.cast_unsigned())
}

pub(super) fn get_max_block_size(function: &RawFunction) -> Result<u32, DriverError> {
    Ok(function.max_threads_per_block()?.cast_unsigned())
}

/// Returns the largest size of dynamic shared memory that can be enabled for `function`.
pub(super) fn get_available_shared_bytes(
    function: &RawFunction,
    context: &Context,
) -> Result<u32, DriverError> {
    let attribute = CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN;
    Ok((context.attribute(attribute)? - function.shared_size_bytes()?).cast_unsigned())
}

/// Raises the limit of `function` for dynamic shared memory to at least `bytes`, and returns it.
/// By default, static and dynamic shared memory together are limited to 48 KiB.
pub(super) fn enable_shared_memory(function: &RawFunction, bytes: u32) -> Result<u32, DriverError> {
    let attribute = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    let limit = function.get_attribute(attribute)?.cast_unsigned();
    if limit < bytes {
        function.set_attribute(attribute, bytes.cast_signed())?;
    }
    Ok(limit.max(bytes))
}

pub(super) fn compute_max_active_blocks(
    function: &RawFunction,
    block_size: u32,
    shared_bytes: u32,
) -> Result<u32, DriverError> {
    function.occupancy_max_active_blocks_per_multiprocessor(block_size, shared_bytes as usize, None)
}

pub(super) fn suggest_block_size(
    function: &RawFunction,
    max_block_size: u32,
    shared_bytes: u32,
) -> Result<BlockSizeSuggestion, DriverError> {
    let mut min_grid_size = 0;
    let mut block_size = 0;
    // cudarc's wrapper requires a callback, for which the driver would ignore `shared_bytes`.
    // SAFETY: `function` is loaded, and both pointers are valid for writes.
    unsafe {
        sys::cuOccupancyMaxPotentialBlockSize(
            &raw mut min_grid_size,
            &raw mut block_size,
            function.cu_function(),
            None,
            shared_bytes as usize,
            max_block_size.cast_signed(),
        )
    }
    .result()?;
    Ok(BlockSizeSuggestion {
        block_size: block_size.cast_unsigned(),
        min_grid_size: min_grid_size.cast_unsigned(),
    })
}

/// # Safety
/// The context of `function` must be current, and the requirements of `Kernel::launch` apply.
#[inline]
pub(super) unsafe fn launch(
    function: &RawFunction,
    stream: &Stream,
    config: &LaunchConfig,
    attributes: &[LaunchAttribute],
    args: &mut [*mut c_void],
) -> Result<(), DriverError> {
    if !attributes.is_empty() {
        // SAFETY: The caller upholds the requirements.
        return unsafe { launch_with_attributes(function, stream, config, attributes, args) };
    }
    let &LaunchConfig { grid_dim, block_dim, shared_mem_bytes } = config;
    let function = function.cu_function();
    // SAFETY: The caller upholds the requirements.
    unsafe {
        result::launch_kernel(
            function,
            grid_dim,
            block_dim,
            shared_mem_bytes,
            stream.cu_stream(),
            args,
        )
    }
}
