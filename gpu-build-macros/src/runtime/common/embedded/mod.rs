// The public types at the root of every expansion. Paths are absolute, because the user's items
// share this scope and can shadow the prelude.

pub use self::__device_pointer::{DevicePointer, DevicePointerMut};

/// The device code that was compiled from one source file, for all archs.
#[derive(Clone, Copy)]
pub struct Module {
    pub(crate) name: &'static str,
    pub(crate) archs: &'static [&'static str],
    pub(crate) kernels: &'static [Symbol],
    pub(crate) variables: &'static [Symbol],
    /// The distinct signatures of `kernels`.
    pub(crate) signatures: &'static [__signature::Signature],
    /// For each of `kernels`, an index in `signatures`.
    pub(crate) signature_indices: &'static [usize],
    /// Whether the build compiled nothing.
    pub(crate) is_skipped: bool,
    /// Whether all modules of the build share the images of one device link.
    pub(crate) is_linked: bool,
    pub(crate) get_cuda_image: fn() -> ::core::option::Option<&'static [u8]>,
    pub(crate) get_hip_image: fn() -> ::core::option::Option<&'static [u8]>,
}

/// A kernel, or a `__device__` or `__constant__` variable, in a [`Module`].
#[derive(Clone, Copy, Debug)]
pub struct Symbol {
    pub(crate) name: &'static str,
    pub(crate) declaration: &'static str,
    pub(crate) archs: __image_selection::SymbolArchs,
    // These are empty if absent, because rustc checks a literal faster than `Some(literal)`.
    pub(crate) cuda_symbol: &'static str,
    pub(crate) hip_symbol: &'static str,
}

/// The `N` arguments of one kernel launch. `P` is the tuple of their types.
#[derive(Clone, Copy)]
#[must_use]
pub struct Arguments<P, const N: usize> {
    pub(crate) values: P,
    pub(crate) get_pointers: fn(&mut P) -> [*mut ::core::ffi::c_void; N],
}

/// The pointee type of a `void*`.
#[derive(Debug)]
pub enum Void {}

impl Module {
    /// Returns the name of the generated Rust module.
    #[must_use]
    pub const fn name(&self) -> &'static str {
        self.name
    }

    /// Returns the archs in the module's images, such as `sm_80`, `compute_80` and `gfx90a`. The
    /// slice is empty if the build excluded the source file.
    #[must_use]
    pub const fn archs(&self) -> &'static [&'static str] {
        self.archs
    }

    /// Returns the fatbin for `cuModuleLoadData`, or `None` if the source file was not built for
    /// NVIDIA GPUs.
    ///
    /// # Panics
    /// If the build [was skipped](IS_SKIPPED), so that it cannot be mistaken for a build that
    /// targets no NVIDIA GPU.
    #[must_use]
    pub fn cuda_image(&self) -> ::core::option::Option<&'static [u8]> {
        (self.get_cuda_image)()
    }

    /// Returns the offload bundle for `hipModuleLoadData`, or `None` if the source file was not
    /// built for AMD GPUs.
    ///
    /// # Panics
    /// If the build [was skipped](IS_SKIPPED).
    #[must_use]
    pub fn hip_image(&self) -> ::core::option::Option<&'static [u8]> {
        (self.get_hip_image)()
    }

    /// Returns the kernels, sorted by name.
    #[must_use]
    pub const fn kernels(&self) -> &'static [Symbol] {
        self.kernels
    }

    /// Returns the `__device__` and `__constant__` variables, sorted by name.
    #[must_use]
    pub const fn variables(&self) -> &'static [Symbol] {
        self.variables
    }

    /// Finds the kernel whose [Rust name](Symbol::name), CUDA symbol or HIP symbol is `name`.
    #[must_use]
    pub fn kernel(&self, name: &str) -> ::core::option::Option<&'static Symbol> {
        let index = __kernel_lookup::find_kernel_index(self, name)?;
        self.kernels.get(index)
    }

    /// Returns whether an NVIDIA GPU with the compute capability `capability`, such as `(8, 6)`,
    /// can load the module.
    #[must_use]
    pub fn runs_on_cuda(&self, capability: (i32, i32)) -> bool {
        __image_selection::select_cuda_arch(self.archs, capability.into()).is_some()
    }

    /// Returns whether the AMD GPU `target_id`, such as `gfx90a:sramecc+:xnack-`, can load the
    /// module.
    #[must_use]
    pub fn runs_on_hip(&self, target_id: &str) -> bool {
        __image_selection::select_hip_arch(self.archs, target_id).is_some()
    }
}

impl ::core::fmt::Debug for Module {
    fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
        f.debug_struct("Module")
            .field("name", &self.name)
            .field("archs", &self.archs)
            .finish_non_exhaustive()
    }
}

impl Symbol {
    /// Returns the Rust name, which is unique within the module.
    #[must_use]
    pub const fn name(&self) -> &'static str {
        self.name
    }

    /// Returns the C++ declaration, with typedefs resolved.
    #[must_use]
    pub const fn declaration(&self) -> &'static str {
        self.declaration
    }

    /// Returns the archs whose images contain the symbol. A preprocessor condition on
    /// `__CUDA_ARCH__` can exclude it from the module's other archs.
    #[must_use]
    pub const fn archs(&self) -> &'static [&'static str] {
        self.archs.symbol
    }

    /// Returns the symbol name in the fatbin, or `None` if the symbol was not built for CUDA.
    #[must_use]
    pub const fn cuda_symbol(&self) -> ::core::option::Option<&'static str> {
        __kernel_lookup::filter_non_empty(self.cuda_symbol)
    }

    /// Returns the symbol name in the offload bundle, or `None` if the symbol was not built for
    /// HIP.
    #[must_use]
    pub const fn hip_symbol(&self) -> ::core::option::Option<&'static str> {
        __kernel_lookup::filter_non_empty(self.hip_symbol)
    }

    /// Returns whether the symbol is in the image that the driver loads on an NVIDIA GPU with the
    /// compute capability `capability`, such as `(8, 6)`. That image is the module's newest
    /// compatible cubin, or else its newest compatible PTX.
    #[must_use]
    pub fn runs_on_cuda(&self, capability: (i32, i32)) -> bool {
        __image_selection::select_cuda_arch(self.archs.module, capability.into())
            .is_some_and(|arch| self.archs.symbol.contains(&arch))
    }

    /// Returns whether the symbol is in the code object that HIP loads on the AMD GPU `target_id`,
    /// such as `gfx90a:xnack-`. That is the code object for the processor, or else a generic one.
    #[must_use]
    pub fn runs_on_hip(&self, target_id: &str) -> bool {
        __image_selection::select_hip_arch(self.archs.module, target_id)
            .is_some_and(|arch| self.archs.symbol.contains(&arch))
    }
}

impl<P, const N: usize> Arguments<P, N> {
    /// Returns the array for `kernelParams`. It points into `self`, which must not move before the
    /// launch.
    pub fn pointers(&mut self) -> [*mut ::core::ffi::c_void; N] {
        (self.get_pointers)(&mut self.values)
    }
}

impl<P, const N: usize> ::core::fmt::Debug for Arguments<P, N> {
    fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
        f.debug_struct("Arguments").finish_non_exhaustive()
    }
}

// In an expansion, the generator declares the remaining items.

#[cfg(test)]
pub const IS_SKIPPED: bool = false;

#[cfg(test)]
#[path = "image_selection.rs"]
pub mod __image_selection;

#[cfg(test)]
#[path = "kernel_lookup.rs"]
pub mod __kernel_lookup;

#[cfg(test)]
#[path = "signature.rs"]
pub mod __signature;

#[cfg(test)]
#[path = "device_pointer.rs"]
pub mod __device_pointer;

#[cfg(test)]
mod tests;
