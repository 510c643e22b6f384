//! A loaded module, and the lookup of its kernels and variables.

use ::core::ptr;
use ::std::borrow::ToOwned as _;
use ::std::boxed::Box;
use ::std::sync::{Arc, OnceLock};

use super::__kernel_lookup::find_kernel_index;
use super::__signature::{Signature, TypeInfo};
use super::arg_pointer::ArgPointer;
use super::backend::{self, Context, DriverError, Global, GpuArch, RawFunction, RawModule, Stream};
use super::error::{Error, LaunchResult};
use super::function::Function;
use super::kernel::Kernel;
use super::launch_options::LaunchSpec;
use super::linked_images::load_linked_image;
use super::suggest::suggest_name;
use super::{Module, Symbol};

/// A module that is loaded into a context. Clones share the loaded image.
#[derive(Clone, Debug)]
pub struct Loaded {
    inner: Arc<LoadedInner>,
}

#[derive(Debug)]
struct LoadedInner {
    module: Module,
    gpu: GpuArch,
    context: Arc<Context>,
    raw_module: Arc<RawModule>,
    /// Caches each kernel, by its index in `module.kernels`.
    kernel_cache: Box<[OnceLock<Arc<Kernel>>]>,
}

impl Loaded {
    /// Loads `module` into `context`. With `rdc`, all modules in one context share one image, and
    /// so one copy of each variable; see [`unload_linked_image`](super::unload_linked_image).
    ///
    /// # Errors
    /// If no image is compatible with the GPU, or the driver returns an error.
    pub fn new(module: &Module, context: &Arc<Context>) -> Result<Self, Error> {
        if module.is_skipped {
            return Err(Error::Skipped);
        }
        let gpu = backend::get_gpu_arch(context)?;
        let Some(image) = backend::find_image(module, &gpu) else {
            return Err(Error::NotBuilt { name: module.name, gpu, archs: module.archs });
        };
        let load_image = if module.is_linked { load_linked_image } else { backend::load_module };
        let raw_module = match load_image(image, context) {
            Err(error) if error == backend::NO_BINARY_ERROR => {
                return Err(Error::NotBuilt { name: module.name, gpu, archs: module.archs });
            }
            result => result?,
        };
        let inner = LoadedInner {
            module: *module,
            gpu,
            context: Arc::clone(context),
            raw_module,
            kernel_cache: module.kernels.iter().map(|_| OnceLock::new()).collect(),
        };
        Ok(Self { inner: Arc::new(inner) })
    }

    /// Looks up the kernel `name` and checks that the tuple `P` lists its parameter types. A
    /// pointer is `*const T` or `*mut T`, and `void` is `Void`.
    ///
    /// # Errors
    /// If the kernel is unknown, was not built for the GPU, or has other parameter types than `P`.
    pub fn function<P: 'static>(&self, name: &str) -> Result<Function<P>, Error> {
        let index = self.get_kernel_index(name)?;
        self.check_parameter_types(index, &TypeInfo::new::<P>())?;
        Ok(Function::new(Arc::clone(self.resolve_shared_kernel(index)?)))
    }

    /// Returns the runtime's handle for the kernel `name`, to set its attributes or to launch it
    /// without type checks.
    ///
    /// # Errors
    /// If the kernel is unknown or was not built for the GPU.
    pub fn raw_function(&self, name: &str) -> Result<&RawFunction, Error> {
        let index = self.get_kernel_index(name)?;
        Ok(self.resolve_kernel(index)?.as_raw())
    }

    /// Returns the kernel at `index` in `Module::kernels`.
    pub(crate) fn resolve_kernel(&self, index: usize) -> Result<&Kernel, Error> {
        Ok(self.resolve_shared_kernel(index)?)
    }

    /// Launches the kernel at `index` in `Module::kernels`.
    ///
    /// # Safety
    /// The requirements of `Kernel::launch` apply.
    pub(crate) unsafe fn launch_kernel<const N: usize>(
        &self,
        index: usize,
        stream: &Stream,
        config: &dyn LaunchSpec,
        args: &[ArgPointer<'_>; N],
    ) -> LaunchResult {
        let kernel = self.resolve_shared_kernel(index)?;
        let mut pointers = [ptr::null_mut(); N];
        for arg_index in 0..N {
            pointers[arg_index] = kernel.check_arg(arg_index, &args[arg_index])?;
        }
        // SAFETY: The caller upholds the requirements.
        unsafe { kernel.launch(stream, config, &mut pointers) }
    }

    /// Returns the variable at `index` in `Module::variables`. `T` must be its element type.
    pub(crate) fn get_global<'a, T>(
        &'a self,
        index: usize,
        stream: &'a Arc<Stream>,
    ) -> Result<Global<'a, T>, Error> {
        let variable = &self.inner.module.variables[index];
        self.resolve_symbol(variable, |name| Global::resolve(&self.inner.raw_module, name, stream))
    }

    fn get_kernel_index(&self, name: &str) -> Result<usize, Error> {
        let module = &self.inner.module;
        find_kernel_index(module, name).ok_or_else(|| {
            let suggestion = suggest_name(name, module.kernels.iter().map(Symbol::name));
            Error::UnknownKernel { name: name.to_owned(), suggestion }
        })
    }

    fn get_signature(&self, index: usize) -> &'static Signature {
        let module = &self.inner.module;
        &module.signatures[module.signature_indices[index]]
    }

    fn check_parameter_types(&self, index: usize, actual: &TypeInfo) -> Result<(), Error> {
        let name = self.inner.module.kernels[index].name;
        let expected = match *self.get_signature(index) {
            Signature::Typed { get_types, .. } => get_types(),
            Signature::Untyped { reason } => return Err(Error::UntypedKernel { name, reason }),
        };
        if actual.id == expected.id {
            return Ok(());
        }
        Err(Error::ParameterMismatch { name, expected: expected.name, actual: actual.name })
    }

    fn resolve_shared_kernel(&self, index: usize) -> Result<&Arc<Kernel>, Error> {
        let LoadedInner { module, context, raw_module, kernel_cache, .. } = &*self.inner;
        if let Some(kernel) = kernel_cache[index].get() {
            return Ok(kernel);
        }
        let symbol = &module.kernels[index];
        let function = self.resolve_symbol(symbol, |name| raw_module.load_function(name))?;
        let kernel = Kernel::new(symbol, self.get_signature(index), Arc::clone(context), function)?;
        Ok(kernel_cache[index].get_or_init(|| Arc::new(kernel)))
    }

    /// Calls `query_driver` with the name of `symbol` in the image. The driver selected the image,
    /// so its result, not `symbol.archs()`, determines whether the symbol exists.
    fn resolve_symbol<T>(
        &self,
        symbol: &Symbol,
        query_driver: impl FnOnce(&str) -> Result<T, DriverError>,
    ) -> Result<T, Error> {
        self.inner.context.bind_to_thread()?;
        let result = match backend::get_symbol_name(symbol) {
            Some(name) => query_driver(name),
            None => Err(backend::NOT_FOUND_ERROR),
        };
        match result {
            Err(error) if error == backend::NOT_FOUND_ERROR => Err(Error::NotBuilt {
                name: symbol.name,
                gpu: self.inner.gpu.to_owned(),
                archs: symbol.archs(),
            }),
            result => Ok(result?),
        }
    }
}
