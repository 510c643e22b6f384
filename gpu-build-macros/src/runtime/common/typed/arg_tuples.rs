//! Launches a kernel with a tuple of arguments.

use ::core::ffi::c_void;
use ::core::ptr;

use super::args::KernelArg;
use super::backend::Stream;
use super::error::LaunchResult;
use super::kernel::Kernel;
use super::launch_options::LaunchSpec;

const MAX_TUPLE_LENGTH: usize = 32;

/// A tuple with one [`KernelArg`] for each parameter type in the tuple `P`.
#[diagnostic::on_unimplemented(message = "a kernel's parameters `{P}` cannot take `{Self}`")]
pub trait KernelArgs<P> {
    /// Appends the elements to `launch`, and launches it.
    #[doc(hidden)]
    fn complete_launch(self, launch: &mut TupleLaunch<'_>) -> LaunchResult;
}

/// A launch whose arguments are being collected.
#[doc(hidden)]
pub struct TupleLaunch<'a> {
    kernel: &'a Kernel,
    stream: &'a Stream,
    config: &'a dyn LaunchSpec,
    pointers: [*mut c_void; MAX_TUPLE_LENGTH],
    arg_count: usize,
}

impl<'a> TupleLaunch<'a> {
    /// # Safety
    /// The launch must be completed once, with arguments that are valid for `Kernel::launch`.
    #[inline]
    pub(super) unsafe fn new(
        kernel: &'a Kernel,
        stream: &'a Stream,
        config: &'a dyn LaunchSpec,
    ) -> Self {
        Self { kernel, stream, config, pointers: [ptr::null_mut(); MAX_TUPLE_LENGTH], arg_count: 0 }
    }

    /// The recursion keeps the guard of `first` alive until the kernel has been launched.
    fn append_args<First, Rest>(
        &mut self,
        first: impl KernelArg<First>,
        rest: impl KernelArgs<Rest>,
    ) -> LaunchResult {
        let guard = first.acquire_guard(self.stream);
        self.pointers[self.arg_count] =
            self.kernel.check_arg(self.arg_count, &guard.as_pointer())?;
        self.arg_count += 1;
        rest.complete_launch(self)
    }
}

impl KernelArgs<()> for () {
    #[inline]
    fn complete_launch(self, launch: &mut TupleLaunch<'_>) -> LaunchResult {
        let args = &mut launch.pointers[..launch.arg_count];
        // SAFETY: The caller of `TupleLaunch::new` upholds the requirements.
        unsafe { launch.kernel.launch(launch.stream, launch.config, args) }
    }
}

/// Implements `KernelArgs` for each tuple whose elements after the first are a prefix of a list. An
/// element is an index, an argument type and a parameter type. The brackets contain the prefix.
macro_rules! impl_kernel_args {
    (@tuple $($index:tt $arg:ident $parameter:ident)*) => {
        impl<P0, A0: KernelArg<P0>, $($parameter, $arg: KernelArg<$parameter>),*>
            KernelArgs<(P0, $($parameter,)*)> for (A0, $($arg,)*)
        {
            fn complete_launch(self, launch: &mut TupleLaunch<'_>) -> LaunchResult {
                launch.append_args::<P0, ($($parameter,)*)>(self.0, ($(self.$index,)*))
            }
        }
    };
    ([$($prefix:tt)*]) => { impl_kernel_args!(@tuple $($prefix)*); };
    ([$($prefix:tt)*] $index:tt $arg:ident $parameter:ident $($remaining:tt)*) => {
        impl_kernel_args!(@tuple $($prefix)*);
        impl_kernel_args!([$($prefix)* $index $arg $parameter] $($remaining)*);
    };
}
impl_kernel_args!([]
    1 A1 P1 2 A2 P2 3 A3 P3 4 A4 P4 5 A5 P5 6 A6 P6 7 A7 P7
    8 A8 P8 9 A9 P9 10 A10 P10 11 A11 P11 12 A12 P12 13 A13 P13 14 A14 P14 15 A15 P15
    16 A16 P16 17 A17 P17 18 A18 P18 19 A19 P19 20 A20 P20 21 A21 P21 22 A22 P22 23 A23 P23
    24 A24 P24 25 A25 P25 26 A26 P26 27 A27 P27 28 A28 P28 29 A29 P29 30 A30 P30 31 A31 P31
);
