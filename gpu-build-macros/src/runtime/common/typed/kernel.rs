//! A kernel of a loaded module: its limits, its occupancy and its launch.

use ::core::ffi::c_void;
use ::std::format;
use ::std::sync::atomic::{AtomicU32, Ordering};
use ::std::sync::{Arc, Mutex, PoisonError};

use super::__signature::Signature;
use super::Symbol;
use super::arg_pointer::{ArgPointer, Misalignment};
use super::backend::{self, Context, LaunchConfig, RawFunction, Stream};
use super::error::{Error, LaunchResult};
use super::launch_options::LaunchSpec;

/// Serializes changes of the driver's shared memory limits, so that no thread lowers one.
static SHARED_MEMORY_LOCK: Mutex<()> = Mutex::new(());

/// A kernel of a loaded module.
#[derive(Debug)]
pub struct Kernel {
    symbol: &'static Symbol,
    signature: &'static Signature,
    context: Arc<Context>,
    function: RawFunction,
    max_block_size: u32,
    /// The size of dynamic shared memory that the driver is known to accept.
    enabled_shared_bytes: AtomicU32,
}

/// The block size with the highest occupancy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BlockSizeSuggestion {
    /// The number of threads per block.
    pub block_size: u32,
    /// The smallest number of such blocks that fully occupies the GPU.
    pub min_grid_size: u32,
}

impl Kernel {
    pub(super) fn new(
        symbol: &'static Symbol,
        signature: &'static Signature,
        context: Arc<Context>,
        function: RawFunction,
    ) -> Result<Self, Error> {
        let max_block_size = backend::get_max_block_size(&function)?;
        let enabled_shared_bytes = AtomicU32::new(0);
        Ok(Self { symbol, signature, context, function, max_block_size, enabled_shared_bytes })
    }

    /// Returns the runtime's handle for the kernel.
    #[must_use]
    pub fn as_raw(&self) -> &RawFunction {
        &self.function
    }

    /// Returns the maximum number of threads per block: the kernel's `__launch_bounds__`, or the
    /// GPU's limit for its register usage if that is lower.
    #[must_use]
    pub fn get_max_block_size(&self) -> u32 {
        self.max_block_size
    }

    /// Returns how many blocks of `block_size` threads one multiprocessor can run at a time.
    ///
    /// # Errors
    /// If the kernel cannot be launched with these sizes, or the driver returns an error.
    pub fn compute_max_active_blocks(
        &self,
        block_size: u32,
        shared_mem_bytes: u32,
    ) -> Result<u32, Error> {
        let block_dim = (block_size, 1, 1);
        self.prepare_config(&LaunchConfig { grid_dim: (1, 1, 1), block_dim, shared_mem_bytes })?;
        Ok(backend::compute_max_active_blocks(&self.function, block_size, shared_mem_bytes)?)
    }

    /// Returns how many blocks of `block_size` threads the whole GPU can run at a time, which is
    /// the largest grid of a cooperative launch.
    ///
    /// # Errors
    /// If the kernel cannot be launched with these sizes, or the driver returns an error.
    pub fn compute_max_cooperative_blocks(
        &self,
        block_size: u32,
        shared_mem_bytes: u32,
    ) -> Result<u32, Error> {
        let block_count = self.compute_max_active_blocks(block_size, shared_mem_bytes)?;
        Ok(block_count * backend::get_multiprocessor_count(&self.context)?)
    }

    /// Returns the block size with the highest occupancy.
    ///
    /// # Errors
    /// If `shared_mem_bytes` exceeds the GPU's limit, or the driver returns an error.
    pub fn suggest_block_size(&self, shared_mem_bytes: u32) -> Result<BlockSizeSuggestion, Error> {
        self.context.bind_to_thread()?;
        self.enable_shared_memory(shared_mem_bytes)?;
        Ok(backend::suggest_block_size(&self.function, self.max_block_size, shared_mem_bytes)?)
    }

    /// Returns the pointer that the driver takes for `arg`, which is the argument at `index`.
    #[inline]
    pub(super) fn check_arg(
        &self,
        index: usize,
        arg: &ArgPointer<'_>,
    ) -> Result<*mut c_void, Error> {
        match arg.misalignment {
            None => Ok(arg.raw),
            Some(misalignment) => Err(self.create_misalignment_error(index, misalignment)),
        }
    }

    /// Launches the kernel without checking the types of `args`.
    ///
    /// # Safety
    /// `args` must point to values of the kernel's parameter types, and the requirements of
    /// `Function::launch` apply.
    pub(super) unsafe fn launch(
        &self,
        stream: &Stream,
        config: &dyn LaunchSpec,
        args: &mut [*mut c_void],
    ) -> LaunchResult {
        let (config, attributes) = config.as_parts();
        self.prepare_config(config)?;
        // SAFETY: The caller upholds the requirements.
        Ok(unsafe { backend::launch(&self.function, stream, config, attributes, args) }?)
    }

    /// Checks `config` against the kernel's limits, and prepares the driver for using it.
    pub(super) fn prepare_config(&self, config: &LaunchConfig) -> Result<(), Error> {
        let block_dim @ (x, y, z) = config.block_dim;
        let max_block_size = self.max_block_size;
        if x.saturating_mul(y).saturating_mul(z) > max_block_size {
            return Err(Error::BlockTooLarge { name: self.symbol.name, block_dim, max_block_size });
        }
        self.context.bind_to_thread()?;
        self.enable_shared_memory(config.shared_mem_bytes)
    }

    fn enable_shared_memory(&self, requested_bytes: u32) -> Result<(), Error> {
        if requested_bytes == 0
            || requested_bytes <= self.enabled_shared_bytes.load(Ordering::Acquire)
        {
            return Ok(());
        }
        let available_bytes = backend::get_available_shared_bytes(&self.function, &self.context)?;
        if requested_bytes > available_bytes {
            let name = self.symbol.name;
            return Err(Error::SharedMemoryTooLarge { name, requested_bytes, available_bytes });
        }
        let _lock = SHARED_MEMORY_LOCK.lock().unwrap_or_else(PoisonError::into_inner);
        let enabled_bytes = backend::enable_shared_memory(&self.function, requested_bytes)?;
        self.enabled_shared_bytes.fetch_max(enabled_bytes, Ordering::Release);
        Ok(())
    }

    #[cold]
    fn create_misalignment_error(&self, index: usize, misalignment: &Misalignment) -> Error {
        let &Misalignment { address, alignment } = misalignment;
        let parameter_name = self.signature.get_parameter_name(index).unwrap_or_default();
        let pointer = format!("parameter `{parameter_name}` of kernel `{}`", self.symbol.name);
        Error::MisalignedPointer { pointer, address, alignment }
    }
}
