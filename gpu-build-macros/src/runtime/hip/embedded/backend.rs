//! The driver's types and operations, in terms of HIP's module API.

use ::core::ffi::c_void;
use ::core::ptr;
use ::std::borrow::ToOwned as _;
use ::std::string::String;
use ::std::sync::Arc;

pub(super) use super::buffer::{DevicePtr, DevicePtrMut, DeviceRepr, SyncOnDrop};
pub(super) use super::context::{Context, Stream};
pub(super) use super::driver_error::DriverError;
pub(super) use super::graph::{Capture, Graph};
pub(super) use super::module::{Global, RawFunction, RawModule};

use super::cubecl_hip_sys as sys;
use super::driver_error::{check_status, read_output};
use super::kernel::BlockSizeSuggestion;
use super::{Module, Symbol};

/// A target ID.
pub(super) type GpuArch = String;

pub(super) const NO_BINARY_ERROR: DriverError = DriverError(sys::hipError_t_hipErrorNoBinaryForGpu);
pub(super) const NOT_FOUND_ERROR: DriverError = DriverError(sys::hipError_t_hipErrorNotFound);

/// The dimensions and dynamic shared memory of a launch.
#[derive(Clone, Copy, Debug)]
pub struct LaunchConfig {
    /// The number of blocks in x, y and z.
    pub grid_dim: (u32, u32, u32),
    /// The number of threads per block in x, y and z.
    pub block_dim: (u32, u32, u32),
    /// The dynamic shared memory per block.
    pub shared_mem_bytes: u32,
}

#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LaunchAttribute {
    Cooperative,
}

impl LaunchConfig {
    /// Returns a configuration with at least `element_count` threads, in blocks of 1024.
    #[must_use]
    pub fn for_num_elems(element_count: u32) -> Self {
        const BLOCK_SIZE: u32 = 1024;
        let grid_dim = (element_count.div_ceil(BLOCK_SIZE), 1, 1);
        Self { grid_dim, block_dim: (BLOCK_SIZE, 1, 1), shared_mem_bytes: 0 }
    }
}

impl LaunchAttribute {
    pub(super) fn create_cooperative() -> Self {
        Self::Cooperative
    }

    pub(super) fn is_same_kind(&self, other: &Self) -> bool {
        self == other
    }
}

/// Does nothing, because this runtime does not track accesses.
pub(super) fn record_unified_access(_sync_on_drop: Option<SyncOnDrop<'_>>) {}

pub(super) fn get_gpu_arch(context: &Context) -> Result<GpuArch, DriverError> {
    context.get_target_id()
}

/// Omits the features, because code for the plain processor runs with any of them.
pub(super) fn format_gpu_arch(target_id: &str) -> String {
    target_id.split(':').next().unwrap_or(target_id).to_owned()
}

/// Returns the image of `module` if the GPU can load it. HIP's error code for an incompatible image
/// differs between releases.
pub(super) fn find_image(module: &Module, target_id: &str) -> Option<&'static [u8]> {
    module.hip_image().filter(|_| module.runs_on_hip(target_id))
}

pub(super) fn get_symbol_name(symbol: &Symbol) -> Option<&'static str> {
    symbol.hip_symbol()
}

pub(super) fn load_module(
    image: &'static [u8],
    context: &Arc<Context>,
) -> Result<Arc<RawModule>, DriverError> {
    RawModule::load(image, context).map(Arc::new)
}

/// HIP has only primary contexts.
pub(super) fn is_primary_context(_context: &Context) -> bool {
    true
}

pub(super) fn get_multiprocessor_count(context: &Context) -> Result<u32, DriverError> {
    context.get_attribute(sys::hipDeviceAttribute_t_hipDeviceAttributeMultiprocessorCount)
}

pub(super) fn get_max_block_size(function: &RawFunction) -> Result<u32, DriverError> {
    function.get_attribute(sys::hipFunction_attribute_HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)
}

/// Returns the largest size of dynamic shared memory that `function` can use.
pub(super) fn get_available_shared_bytes(
    function: &RawFunction,
    context: &Context,
) -> Result<u32, DriverError> {
    let total_bytes = context
        .get_attribute(sys::hipDeviceAttribute_t_hipDeviceAttributeMaxSharedMemoryPerBlock)?;
    let static_bytes =
        function.get_attribute(sys::hipFunction_attribute_HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?;
    Ok(total_bytes.saturating_sub(static_bytes))
}

/// On AMD GPUs, a kernel can always use all shared memory.
pub(super) fn enable_shared_memory(
    _function: &RawFunction,
    bytes: u32,
) -> Result<u32, DriverError> {
    Ok(bytes)
}

pub(super) fn compute_max_active_blocks(
    function: &RawFunction,
    block_size: u32,
    shared_bytes: u32,
) -> Result<u32, DriverError> {
    // SAFETY: `function` is loaded, and the output is an integer.
    let block_count = unsafe {
        read_output(|out| {
            sys::hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(
                out,
                function.hip_function(),
                block_size.cast_signed(),
                shared_bytes as usize,
            )
        })
    }?;
    Ok(block_count.cast_unsigned())
}

pub(super) fn suggest_block_size(
    function: &RawFunction,
    max_block_size: u32,
    shared_bytes: u32,
) -> Result<BlockSizeSuggestion, DriverError> {
    let mut min_grid_size = 0;
    let mut block_size = 0;
    // SAFETY: `function` is loaded, and both pointers are valid for writes.
    check_status(unsafe {
        sys::hipModuleOccupancyMaxPotentialBlockSize(
            &raw mut min_grid_size,
            &raw mut block_size,
            function.hip_function(),
            shared_bytes as usize,
            max_block_size.cast_signed(),
        )
    })?;
    Ok(BlockSizeSuggestion {
        block_size: block_size.cast_unsigned(),
        min_grid_size: min_grid_size.cast_unsigned(),
    })
}

/// # Safety
/// The GPU of `function` must be current, and the requirements of `Kernel::launch` apply.
pub(super) unsafe fn launch(
    function: &RawFunction,
    stream: &Stream,
    config: &LaunchConfig,
    attributes: &[LaunchAttribute],
    args: &mut [*mut c_void],
) -> Result<(), DriverError> {
    let &LaunchConfig { grid_dim: grid, block_dim: block, shared_mem_bytes } = config;
    let function = function.hip_function();
    let stream = stream.as_raw();
    let args = args.as_mut_ptr();
    // SAFETY: The caller upholds the requirements.
    check_status(unsafe {
        if attributes.contains(&LaunchAttribute::Cooperative) {
            sys::hipModuleLaunchCooperativeKernel(
                function,
                grid.0,
                grid.1,
                grid.2,
                block.0,
                block.1,
                block.2,
                shared_mem_bytes,
                stream,
                args,
            )
        } else {
            sys::hipModuleLaunchKernel(
                function,
                grid.0,
                grid.1,
                grid.2,
                block.0,
                block.1,
                block.2,
                shared_mem_bytes,
                stream,
                args,
                ptr::null_mut(),
            )
        }
    })
}
