//! The builder. Its setters only record values, which the configure stage validates.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Mutex;

use anyhow::anyhow;

use super::{Output, Toolkit};
use crate::cargo::{self, ErrorHandling};
use crate::configure::{OutputKind, Stop};
use crate::options::{
    BuildSpec, CudaOptions, FileOptions, HipOptions, Input, OpenMpOptions, Options, Scope,
    option_setters,
};
use crate::pipeline;
use crate::target::Kind;
use crate::util::Error;
use crate::util::sync::lock_mutex;

/// The names of the builds that this script has finished. The lock also serializes builds on
/// different threads, which is required: the script has only one implicit jobserver token.
static FINISHED_BUILDS: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// A set of GPU sources and how to compile them.
///
/// Options set here, [`flag`](Self::flag) included, apply to every GPU compiler. Set those
/// for one vendor through [`cuda`](Self::cuda) and [`hip`](Self::hip).
///
/// ```no_run
/// gpu_build::Build::new()
///     .files(["kernels/saxpy.cu", "kernels/reduce.cu"])
///     .std("c++17")
///     .define("BLOCK_SIZE", "256")
///     .cuda(|cuda| cuda.flag("--expt-relaxed-constexpr"))
///     .archs(["sm_80", "sm_90", "gfx90a"])
///     .embed("kernels");
/// ```
#[derive(Clone, Debug, Default)]
pub struct Build {
    pub(crate) spec: BuildSpec,
}

impl Build {
    /// Starts a build with no sources.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a `.cu` or `.hip` source, or for [`compile`](Self::compile) also C or C++. A relative
    /// path is resolved against the package root.
    pub fn file(&mut self, path: impl AsRef<Path>) -> &mut Self {
        self.file_with(path, |file| file)
    }

    /// Adds several sources.
    pub fn files(&mut self, paths: impl IntoIterator<Item: AsRef<Path>>) -> &mut Self {
        paths.into_iter().fold(self, Self::file)
    }

    /// Adds a source with options of its own. If it has been added already, the options are merged.
    ///
    /// ```
    /// gpu_build::Build::new()
    ///     .file_with("dense/gemm.cu", |file| file.module("dense_gemm"))
    ///     .file_with("sparse/gemm.cu", |file| file.module("sparse_gemm"));
    /// ```
    ///
    /// Each distinct [`module`](FileOptions::module) name of one file is a separate module with its
    /// own options. Calls without a name apply to all of that file's modules.
    ///
    /// ```
    /// gpu_build::Build::new()
    ///     .file_with("gemm.cu", |file| file.fast_math(true))
    ///     .file_with("gemm.cu", |file| file.module("gemm_f32").define("ELEMENT", "float"))
    ///     .file_with("gemm.cu", |file| file.module("gemm_f64").define("ELEMENT", "double"));
    /// ```
    pub fn file_with(
        &mut self,
        path: impl AsRef<Path>,
        configure: impl FnOnce(&mut FileOptions) -> &mut FileOptions,
    ) -> &mut Self {
        self.add_input(Input::File(path.as_ref().to_owned()), configure)
    }

    /// Adds the sources that match a pattern such as `kernels/**/*.cu`, in alphabetical order.
    ///
    /// To detect new files, cargo reruns the script after any change in the pattern's directory.
    pub fn glob(&mut self, pattern: &str) -> &mut Self {
        self.glob_with(pattern, |file| file)
    }

    /// Adds the sources that match a pattern, with options of their own.
    ///
    /// ```
    /// gpu_build::Build::new()
    ///     .glob("kernels/*.cu")
    ///     .glob_with("kernels/*_hopper.cu", |file| file.arch("sm_90a"));
    /// ```
    pub fn glob_with(
        &mut self,
        pattern: &str,
        configure: impl FnOnce(&mut FileOptions) -> &mut FileOptions,
    ) -> &mut Self {
        self.add_input(Input::Glob(pattern.to_owned()), configure)
    }

    /// Excludes the files and directories that match `pattern`, such as `*_test.cu` or
    /// `experimental`, from every [`glob`](Self::glob).
    pub fn exclude(&mut self, pattern: &str) -> &mut Self {
        self.spec.excludes.push(pattern.to_owned());
        self
    }

    option_setters!();

    /// Adds an arch: `sm_80` for NVIDIA machine code, `compute_80` for PTX, `gfx90a` for AMD.
    ///
    /// The vendors named here decide how `.cu` files are built: as CUDA, as HIP, or both ways.
    /// A user who builds the crate can replace a vendor's archs through `GPU_BUILD_ARCHS`. A vendor
    /// for which neither names an arch gets those of the local GPUs, or else a portable set.
    pub fn arch(&mut self, arch: impl AsRef<str>) -> &mut Self {
        self.spec.archs.push(arch.as_ref().to_owned());
        self
    }

    /// Adds several archs; see [`arch`](Self::arch).
    pub fn archs(&mut self, archs: impl IntoIterator<Item: AsRef<str>>) -> &mut Self {
        archs.into_iter().fold(self, Self::arch)
    }

    /// Removes every older arch of the same vendor, wherever the list of archs came from. If that
    /// leaves a kind without an arch, the build fails; see
    /// [`allow_no_archs`](Self::allow_no_archs).
    pub fn min_arch(&mut self, arch: impl AsRef<str>) -> &mut Self {
        self.spec.min_archs.push(arch.as_ref().to_owned());
        self
    }

    /// Lets the build succeed when a kind has no GPU arch: [`min_arch`](Self::min_arch) removes
    /// them all, or for OpenMP none is named and no GPU is found. CUDA and HIP sources are then
    /// [left out](Output::left_out), and OpenMP offloads to the arch `host`.
    ///
    /// ```no_run
    /// // Offloads to the local GPUs, or else to the CPU.
    /// gpu_build::Build::new().file("src/axpy.c").openmp(true).allow_no_archs(true).compile("axpy");
    /// ```
    pub fn allow_no_archs(&mut self, allow: bool) -> &mut Self {
        self.spec.allows_no_archs = allow;
        self
    }

    /// Builds `.cu` files as `kind`, as naming one of its archs does. Calls accumulate.
    /// [`Kind::OpenMp`] does what [`openmp`](Self::openmp) does.
    pub fn kind(&mut self, kind: Kind) -> &mut Self {
        self.spec.kinds.push(kind);
        self
    }

    /// Sets options for CUDA alone. They come after those for all vendors.
    pub fn cuda(
        &mut self,
        configure: impl FnOnce(&mut CudaOptions) -> &mut CudaOptions,
    ) -> &mut Self {
        configure(&mut self.spec.cuda);
        self
    }

    /// Sets options for HIP alone. They come after those for all vendors.
    pub fn hip(&mut self, configure: impl FnOnce(&mut HipOptions) -> &mut HipOptions) -> &mut Self {
        configure(&mut self.spec.hip);
        self
    }

    /// Sets options for OpenMP alone. They come after those for all kinds.
    pub fn openmp_options(
        &mut self,
        configure: impl FnOnce(&mut OpenMpOptions) -> &mut OpenMpOptions,
    ) -> &mut Self {
        configure(&mut self.spec.openmp);
        self
    }

    /// Builds C and C++ sources with clang and OpenMP, so that their `target` regions are offloaded
    /// to the build's archs. The arch `host` is the CPU.
    ///
    /// ```no_run
    /// gpu_build::Build::new().file("src/axpy.c").openmp(true).archs(["sm_80", "host"]).compile("axpy");
    /// ```
    pub fn openmp(&mut self, enabled: bool) -> &mut Self {
        self.spec.kinds.retain(|kind| *kind != Kind::OpenMp);
        if enabled {
            self.spec.kinds.push(Kind::OpenMp);
        }
        self
    }

    /// Makes device code relocatable, and links it for each arch. Device functions and variables
    /// can then be used across sources, and CUDA kernels can launch kernels.
    ///
    /// Calls across sources are not inlined by nvcc without [`lto`](CudaOptions::lto).
    pub fn rdc(&mut self, enabled: bool) -> &mut Self {
        self.spec.rdc = enabled;
        self
    }

    /// Makes [`compile`](Self::compile) describe every `extern "C"` function that the sources
    /// define, so that `include_kernels!(name)` declares it as `ffi::<function>`.
    pub fn generate_bindings(&mut self, enabled: bool) -> &mut Self {
        self.spec.generates_bindings = enabled;
        self
    }

    /// Makes [`embed`](Self::embed) also provide each module's PTX, for its lowest NVIDIA arch, as
    /// the constant `PTX: &str`. This compiles nothing more, and cannot be combined with
    /// [`rdc`](Self::rdc).
    pub fn embed_ptx(&mut self, enabled: bool) -> &mut Self {
        self.spec.embeds_ptx = enabled;
        self
    }

    /// Names a committed file that fixes the Rust API of [`embed`](Self::embed) or of
    /// [`generate_bindings`](Self::generate_bindings), whichever archs and kinds are built. Every
    /// build is verified against it.
    ///
    /// `GPU_BUILD_WRITE_SIGNATURES=<package> cargo check` writes it.
    pub fn signatures(&mut self, path: impl AsRef<Path>) -> &mut Self {
        self.spec.signatures = Some(path.as_ref().to_owned());
        self
    }

    /// Names a directory of prebuilt results, which [`embed`](Self::embed) and
    /// [`compile`](Self::compile) use instead of a compiler if the sources, options and archs match.
    ///
    /// `GPU_BUILD_WRITE_PREBUILT=<package> cargo build` writes it. Several builds can share it.
    pub fn prebuilt_dir(&mut self, path: impl AsRef<Path>) -> &mut Self {
        self.spec.prebuilt_dir = Some(path.as_ref().to_owned());
        self
    }

    /// Runs compilers through a program such as sccache. `GPU_BUILD_LAUNCHER` overrides this, and
    /// without either, `RUSTC_WRAPPER` is used if it names sccache.
    pub fn launcher(&mut self, program: impl AsRef<Path>) -> &mut Self {
        self.spec.launcher = Some(program.as_ref().to_owned());
        self
    }

    /// Makes [`emit`](Self::emit) compile host code only.
    pub fn host_only(&mut self, enabled: bool) -> &mut Self {
        self.spec.host_only = enabled;
        self
    }

    /// Makes [`emit`](Self::emit) compile device code only.
    pub fn device_only(&mut self, enabled: bool) -> &mut Self {
        self.spec.device_only = enabled;
        self
    }

    /// Keeps the output of every phase, in [`Output::intermediates`]. Phases that one command
    /// could combine then run separately, which is slower.
    pub fn keep_intermediates(&mut self, enabled: bool) -> &mut Self {
        self.spec.keep_intermediates = enabled;
        self
    }

    /// Compiles the device code of each source into a loadable module, for
    /// `include_kernels!(name)` to embed. No host code is compiled.
    ///
    /// On failure it prints the error and exits the build script.
    pub fn embed(&self, name: &str) -> Output {
        unwrap_or_exit(self.run_build(name, OutputKind::Modules, ErrorHandling::Exit))
    }

    /// Like [`embed`](Self::embed), but returns the error.
    pub fn try_embed(&self, name: &str) -> Result<Output, Error> {
        self.run_build(name, OutputKind::Modules, ErrorHandling::Return)
    }

    /// Compiles host and device code into the static library `lib<name>.a`, and links it with the
    /// runtime that its `<<<>>>` launches need.
    ///
    /// On failure it prints the error and exits the build script.
    pub fn compile(&self, name: &str) -> Output {
        unwrap_or_exit(self.run_build(name, OutputKind::Library, ErrorHandling::Exit))
    }

    /// Like [`compile`](Self::compile), but returns the error.
    pub fn try_compile(&self, name: &str) -> Result<Output, Error> {
        self.run_build(name, OutputKind::Library, ErrorHandling::Return)
    }

    /// Compiles each source up to `stop` and returns the [files](Output::files). Nothing is
    /// linked.
    ///
    /// ```no_run
    /// use gpu_build::{Build, Stop};
    ///
    /// let output = Build::new().file("k.cu").arch("sm_80").device_only(true).emit("ptx", Stop::Assembly);
    /// println!("cargo::rustc-env=PTX={}", output.files()[0].display());
    /// ```
    ///
    /// On failure it prints the error and exits the build script.
    pub fn emit(&self, name: &str, stop: Stop) -> Output {
        unwrap_or_exit(self.run_build(name, OutputKind::Files(stop), ErrorHandling::Exit))
    }

    /// Like [`emit`](Self::emit), but returns the error.
    pub fn try_emit(&self, name: &str, stop: Stop) -> Result<Output, Error> {
        self.run_build(name, OutputKind::Files(stop), ErrorHandling::Return)
    }

    /// Finds the toolkit that this build would use for `kind`, and the archs. It needs no sources.
    ///
    /// On failure it prints the error and exits the build script.
    pub fn toolkit(&self, kind: Kind) -> Toolkit {
        unwrap_or_exit(self.find_toolkit(kind, ErrorHandling::Exit))
    }

    /// Like [`toolkit`](Self::toolkit), but returns the error.
    pub fn try_toolkit(&self, kind: Kind) -> Result<Toolkit, Error> {
        self.find_toolkit(kind, ErrorHandling::Return)
    }

    fn get_options_mut(&mut self) -> &mut Options {
        &mut self.spec.options
    }

    fn run_build(
        &self,
        name: &str,
        output_kind: OutputKind,
        error_handling: ErrorHandling,
    ) -> Result<Output, Error> {
        let mut finished_builds = lock_mutex(&FINISHED_BUILDS);
        let result = cargo::run_in_build_script(error_handling, |env, log| {
            if finished_builds.contains(name) {
                return Err(anyhow!("two builds are named `{name}`; rename one").into());
            }
            pipeline::run_build(&self.spec, name, output_kind, env, log)
        })?;
        cargo::emit_build_result(&result).map_err(Error)?;
        finished_builds.insert(name.to_owned());
        Ok(Output(result))
    }

    fn find_toolkit(&self, kind: Kind, error_handling: ErrorHandling) -> Result<Toolkit, Error> {
        cargo::run_in_build_script(error_handling, |env, log| {
            Ok(Toolkit(pipeline::find_toolkit(&self.spec, kind, env, log)?))
        })
    }

    fn add_input(
        &mut self,
        input: Input,
        configure: impl FnOnce(&mut FileOptions) -> &mut FileOptions,
    ) -> &mut Self {
        let mut options = FileOptions::default();
        configure(&mut options);
        self.spec.inputs.push((input, options));
        self
    }
}

fn unwrap_or_exit<T>(result: Result<T, Error>) -> T {
    result.unwrap_or_else(|error| error.report_and_exit())
}
