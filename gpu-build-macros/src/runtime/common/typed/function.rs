//! Handles of kernels that are selected at run time, and launched with a tuple of arguments.

use ::core::fmt;
use ::core::marker::PhantomData;
use ::core::ops::Deref;
use ::std::sync::Arc;

use super::arg_tuples::{KernelArgs, TupleLaunch};
use super::backend::Stream;
use super::error::LaunchResult;
use super::kernel::Kernel;
use super::launch_options::LaunchSpec;

/// A kernel whose parameter types have been checked against the tuple `P`.
pub struct Function<P> {
    kernel: Arc<Kernel>,
    parameter_types: PhantomData<fn(P)>,
}

impl<P> Function<P> {
    /// `P` must be the tuple of the parameter types of `kernel`.
    pub(super) fn new(kernel: Arc<Kernel>) -> Self {
        Self { kernel, parameter_types: PhantomData }
    }

    /// Launches the kernel on `stream` with the tuple `args`.
    ///
    /// # Errors
    /// If `config` exceeds the kernel's limits, a pointer is misaligned, or the driver rejects the
    /// launch.
    ///
    /// # Safety
    /// With `config` and `args`, the kernel must access no buffer out of bounds and have no data
    /// race. Device addresses must be valid until the kernel completes.
    pub unsafe fn launch(
        &self,
        stream: &Stream,
        config: impl LaunchSpec,
        args: impl KernelArgs<P>,
    ) -> LaunchResult {
        // SAFETY: `P` lists the kernel's parameter types, and the caller upholds the rest.
        args.complete_launch(&mut unsafe { TupleLaunch::new(&self.kernel, stream, &config) })
    }
}

impl<P> Deref for Function<P> {
    type Target = Kernel;

    fn deref(&self) -> &Kernel {
        &self.kernel
    }
}

impl<P> Clone for Function<P> {
    fn clone(&self) -> Self {
        Self::new(Arc::clone(&self.kernel))
    }
}

impl<P> fmt::Debug for Function<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.kernel, f)
    }
}
