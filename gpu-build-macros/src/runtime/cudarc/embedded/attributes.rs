//! CUDA's launch attributes, and the driver calls that take them.

use ::core::ffi::c_void;
use ::core::{fmt, mem, ptr};

use super::cudarc::driver::sys::{
    self, CUfunction_attribute, CUlaunchAttributeID, CUlaunchAttributeValue,
};
use super::cudarc::driver::{CudaFunction, CudaStream, DriverError, LaunchConfig};
use super::error::Error;
use super::kernel::Kernel;
use super::launch_options::{LaunchOptions, LaunchSpec};

/// The number of blocks per cluster that every GPU with clusters supports.
const MAX_PORTABLE_CLUSTER_SIZE: u32 = 8;

#[doc(hidden)]
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct LaunchAttribute(sys::CUlaunchAttribute);

impl LaunchOptions {
    /// Groups the blocks into clusters of `x * y * z`, which needs sm_90 or later. Each dimension
    /// must divide that of the grid. A cluster of more than 8 blocks needs no separate call.
    pub fn with_cluster_dim(self, (x, y, z): (u32, u32, u32)) -> Self {
        let id = CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
        self.with_attribute(LaunchAttribute::new(id, |value| {
            value.clusterDim.x = x;
            value.clusterDim.y = y;
            value.clusterDim.z = z;
        }))
    }

    /// Lets the kernel start before the previous kernel in its stream completes, on sm_90 or later.
    /// It must call `cudaGridDependencySynchronize` before it uses that kernel's results.
    pub fn with_programmatic_dependent_launch(self) -> Self {
        let id = CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
        self.with_attribute(LaunchAttribute::new(id, |value| {
            value.programmaticStreamSerializationAllowed = 1;
        }))
    }

    /// Overrides the stream's priority. A lower number is a higher priority.
    pub fn with_priority(self, priority: i32) -> Self {
        let id = CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PRIORITY;
        self.with_attribute(LaunchAttribute::new(id, |value| value.priority = priority))
    }

    /// Adds any attribute of `cuLaunchKernelEx`. `set_value` receives a zeroed value, and sets the
    /// member for `id`. Handles and addresses in it must be valid at each launch.
    pub fn with_raw_attribute(
        self,
        id: CUlaunchAttributeID,
        set_value: impl FnOnce(&mut CUlaunchAttributeValue),
    ) -> Self {
        self.with_attribute(LaunchAttribute::new(id, set_value))
    }
}

impl Kernel {
    /// Returns how many clusters the GPU can run at a time. The cluster size comes from `config` or
    /// from the kernel's `__cluster_dims__`.
    ///
    /// # Errors
    /// If the kernel cannot be launched with `config`, or the driver returns an error.
    pub fn compute_max_active_clusters(
        &self,
        stream: &CudaStream,
        config: impl LaunchSpec,
    ) -> Result<u32, Error> {
        let (config, attributes) = config.as_parts();
        self.prepare_config(config)?;
        let function = self.as_raw();
        let raw_config = prepare_raw_config(function, stream, config, attributes)?;
        let mut count = 0;
        // SAFETY: `function` is loaded, and `attributes` outlives the call.
        unsafe {
            sys::cuOccupancyMaxActiveClusters(
                &raw mut count,
                function.cu_function(),
                &raw const raw_config,
            )
        }
        .result()?;
        Ok(count.cast_unsigned())
    }
}

impl LaunchAttribute {
    fn new(id: CUlaunchAttributeID, set_value: impl FnOnce(&mut CUlaunchAttributeValue)) -> Self {
        // SAFETY: All bytes of a union may be zero, and zero is the ID `IGNORE`.
        let mut attribute: sys::CUlaunchAttribute = unsafe { mem::zeroed() };
        attribute.id = id;
        set_value(&mut attribute.value);
        Self(attribute)
    }

    pub(super) fn create_cooperative() -> Self {
        Self::new(CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_COOPERATIVE, |value| {
            value.cooperative = 1
        })
    }

    pub(super) fn is_same_kind(&self, other: &Self) -> bool {
        self.0.id == other.0.id
    }

    fn is_non_portable_cluster(&self) -> bool {
        if self.0.id != CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION {
            return false;
        }
        // SAFETY: `id` selects this member, which consists of integers.
        let dim = unsafe { self.0.value.clusterDim };
        dim.x.saturating_mul(dim.y).saturating_mul(dim.z) > MAX_PORTABLE_CLUSTER_SIZE
    }
}

impl fmt::Debug for LaunchAttribute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.0.id, f)
    }
}

// SAFETY: The pointers in an attribute are driver handles and device addresses, which only the
// driver uses.
unsafe impl Send for LaunchAttribute {}
// SAFETY: See `Send`.
unsafe impl Sync for LaunchAttribute {}

/// # Safety
/// The requirements of `backend::launch` apply.
pub(super) unsafe fn launch_with_attributes(
    function: &CudaFunction,
    stream: &CudaStream,
    config: &LaunchConfig,
    attributes: &[LaunchAttribute],
    args: &mut [*mut c_void],
) -> Result<(), DriverError> {
    let raw_config = prepare_raw_config(function, stream, config, attributes)?;
    let function = function.cu_function();
    // SAFETY: `attributes` outlives the call, and the caller upholds the rest.
    unsafe {
        sys::cuLaunchKernelEx(&raw const raw_config, function, args.as_mut_ptr(), ptr::null_mut())
    }
    .result()
}

/// Returns a configuration that points to `attributes`, and lets `function` use its cluster size.
fn prepare_raw_config(
    function: &CudaFunction,
    stream: &CudaStream,
    config: &LaunchConfig,
    attributes: &[LaunchAttribute],
) -> Result<sys::CUlaunchConfig, DriverError> {
    if attributes.iter().any(LaunchAttribute::is_non_portable_cluster) {
        let attribute = CUfunction_attribute::CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED;
        function.set_attribute(attribute, 1)?;
    }
    let &LaunchConfig { grid_dim, block_dim, shared_mem_bytes } = config;
    Ok(sys::CUlaunchConfig {
        gridDimX: grid_dim.0,
        gridDimY: grid_dim.1,
        gridDimZ: grid_dim.2,
        blockDimX: block_dim.0,
        blockDimY: block_dim.1,
        blockDimZ: block_dim.2,
        sharedMemBytes: shared_mem_bytes,
        hStream: stream.cu_stream(),
        attrs: attributes.as_ptr().cast_mut().cast(),
        // `LaunchOptions` has at most one attribute per ID.
        numAttrs: attributes.len() as u32,
    })
}
