//! The error type of loading, lookup and launching.

use ::std::fmt;
use ::std::string::{String, ToString as _};

use super::backend::{self, DriverError, GpuArch};

/// The result of a kernel launch.
pub type LaunchResult = Result<(), Error>;

/// An error from loading a module, looking up a kernel or variable, or launching a kernel.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// A module, kernel or variable was not built for any arch that the GPU can run.
    #[non_exhaustive]
    NotBuilt {
        /// The name of the module, kernel or variable.
        name: &'static str,
        /// The compute capability of an NVIDIA GPU, or the target ID of an AMD GPU.
        gpu: GpuArch,
        /// The archs that it was built for.
        archs: &'static [&'static str],
    },
    /// The crate was built with `GPU_BUILD_SKIP` or `DOCS_RS` set.
    Skipped,
    /// The module has no kernel with the requested name.
    #[non_exhaustive]
    UnknownKernel {
        /// The requested name.
        name: String,
        /// The most similar kernel name in the module.
        suggestion: Option<&'static str>,
    },
    /// The requested parameter types differ from the kernel's.
    #[non_exhaustive]
    ParameterMismatch {
        /// The kernel's name.
        name: &'static str,
        /// The tuple of the kernel's parameter types.
        expected: &'static str,
        /// The requested tuple.
        actual: &'static str,
    },
    /// The kernel has no Rust parameter types to check the requested ones against.
    #[non_exhaustive]
    UntypedKernel {
        /// The kernel's name.
        name: &'static str,
        /// The reason that the kernel is untyped.
        reason: &'static str,
    },
    /// A block has more threads than the kernel supports.
    #[non_exhaustive]
    BlockTooLarge {
        /// The kernel's name.
        name: &'static str,
        /// The requested dimensions of a block.
        block_dim: (u32, u32, u32),
        /// The kernel's `__launch_bounds__`, or the GPU's limit for the kernel if that is lower.
        max_block_size: u32,
    },
    /// A block requests more dynamic shared memory than the GPU has.
    #[non_exhaustive]
    SharedMemoryTooLarge {
        /// The kernel's name.
        name: &'static str,
        /// The requested size.
        requested_bytes: u32,
        /// The GPU's shared memory per block, less the kernel's static shared memory.
        available_bytes: u32,
    },
    /// A pointer is not aligned for its pointee type.
    #[non_exhaustive]
    MisalignedPointer {
        /// A description of the pointer, which names the kernel and the parameter if they are known.
        pointer: String,
        /// The pointer's value.
        address: u64,
        /// The alignment of the pointee type, in bytes.
        alignment: usize,
    },
    /// The driver returned an error.
    Driver(DriverError),
}

impl From<DriverError> for Error {
    fn from(error: DriverError) -> Self {
        Self::Driver(error)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotBuilt { name, gpu, archs } => {
                let gpu = backend::format_gpu_arch(gpu);
                let built_archs =
                    if archs.is_empty() { "no arch".to_string() } else { archs.join(", ") };
                write!(
                    f,
                    "`{name}` has no code for this GPU, which is {gpu}: it was built for \
                     {built_archs}. If its source supports the GPU, build with \
                     GPU_BUILD_ARCHS={gpu}"
                )
            }
            Self::Skipped => f.write_str(
                "this program has no kernels: it was built with GPU_BUILD_SKIP or DOCS_RS set; \
                 unset both and rebuild",
            ),
            Self::UnknownKernel { name, suggestion: Some(suggestion) } => {
                write!(f, "unknown kernel `{name}`; did you mean `{suggestion}`?")
            }
            Self::UnknownKernel { name, suggestion: None } => {
                write!(f, "unknown kernel `{name}`; the module has no kernels")
            }
            Self::ParameterMismatch { name, expected, actual } => write!(
                f,
                "mismatched parameter types for kernel `{name}`: expected {expected}, found {actual}"
            ),
            Self::UntypedKernel { name, reason } => write!(
                f,
                "kernel `{name}` has no typed launch: {reason}; use `raw_function` to launch it \
                 without type checks"
            ),
            Self::BlockTooLarge { name, block_dim, max_block_size } => write!(
                f,
                "`block_dim` {block_dim:?} exceeds the launch bound of kernel `{name}`: its \
                 `__launch_bounds__` and register usage allow at most {max_block_size} threads per \
                 block"
            ),
            Self::SharedMemoryTooLarge { name, requested_bytes, available_bytes } => write!(
                f,
                "`shared_mem_bytes` is {requested_bytes}, but kernel `{name}` can use at most \
                 {available_bytes} bytes of dynamic shared memory on this GPU"
            ),
            Self::MisalignedPointer { pointer, address, alignment } => write!(
                f,
                "{pointer} must be aligned to {alignment} bytes, but has the address {address:#x}"
            ),
            Self::Driver(error) => fmt::Display::fmt(error, f),
        }
    }
}

// `unwrap` and a `main` that returns the error print the `Debug` form, so it must be readable too.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl ::core::error::Error for Error {}
