//! Macros that define the setters shared by the builder and the option types.
//!
//! They generate inherent methods, so that users do not have to import a trait.

/// Defines the setters that every scope has.
///
/// The calling module must import `Path`, `Options` and `Scope`, and the type must have a method
/// `get_options_mut` that returns `&mut Options`.
macro_rules! option_setters {
    () => {
        /// Adds a directory to the header search path. A relative path is resolved against the
        /// package root.
        pub fn include(&mut self, directory: impl AsRef<Path>) -> &mut Self {
            self.get_options_mut().settings.includes.push(directory.as_ref().to_owned());
            self
        }

        /// Adds several directories to the header search path.
        pub fn includes(&mut self, directories: impl IntoIterator<Item: AsRef<Path>>) -> &mut Self {
            for directory in directories {
                self.include(directory);
            }
            self
        }

        /// Defines the preprocessor macro `name`, with an optional `value`.
        ///
        /// The compiler receives `value` verbatim, without shell expansion or splitting at commas.
        pub fn define<'a>(&mut self, name: &str, value: impl Into<Option<&'a str>>) -> &mut Self {
            let define = match value.into() {
                Some(value) => format!("{name}={value}"),
                None => name.to_owned(),
            };
            self.get_options_mut().settings.defines.push(define);
            self
        }

        /// Sets the language standard, such as `c++17`.
        ///
        /// A C standard, such as `c11`, applies only to C files and does not replace the C++
        /// standard.
        pub fn std(&mut self, standard: &str) -> &mut Self {
            let settings = &mut self.get_options_mut().settings;
            if standard.contains("++") {
                settings.standard = Some(standard.to_owned());
            } else {
                settings.c_standard = Some(standard.to_owned());
            }
            self
        }

        /// Passes one argument to nvcc or clang, in that compiler's syntax. Order and duplicates
        /// are preserved.
        ///
        /// Inside [`host`](Self::host), or in the options of a C or C++ file, the argument is
        /// passed to the host compiler instead. A flag that selects archs, such as `-gencode`, is
        /// equivalent to calling `archs`. A flag that the build cannot honor, such as `-o`, is an
        /// error.
        pub fn flag(&mut self, flag: impl AsRef<str>) -> &mut Self {
            self.get_options_mut().settings.flags.push(flag.as_ref().to_owned());
            self
        }

        /// Enables faster but less accurate floating-point math in device code: `--use_fast_math`
        /// for nvcc, `-ffast-math` for clang.
        pub fn fast_math(&mut self, enabled: bool) -> &mut Self {
            self.get_options_mut().settings.fast_math = Some(enabled);
            self
        }

        /// Generates line number information for device code, which profilers use: `-lineinfo` for
        /// nvcc, `-gline-tables-only` for clang.
        pub fn line_info(&mut self, enabled: bool) -> &mut Self {
            self.get_options_mut().settings.line_info = Some(enabled);
            self
        }

        /// Compiles device code with debug information and without optimization: `-G` for nvcc,
        /// `-g -O0` for clang.
        pub fn device_debug(&mut self, enabled: bool) -> &mut Self {
            self.get_options_mut().settings.device_debug = Some(enabled);
            self
        }

        /// Limits the number of registers per thread: `--maxrregcount` for NVIDIA, and the
        /// attribute `amdgpu_num_vgpr` on every function for AMD.
        pub fn max_registers(&mut self, register_count: u32) -> &mut Self {
            self.get_options_mut().settings.max_registers = Some(register_count);
            self
        }

        /// Uses a separate default stream for each host thread.
        pub fn per_thread_default_stream(&mut self, enabled: bool) -> &mut Self {
            self.get_options_mut().settings.per_thread_default_stream = Some(enabled);
            self
        }

        /// Treats compiler warnings as errors.
        pub fn warnings_into_errors(&mut self, enabled: bool) -> &mut Self {
            self.get_options_mut().settings.warnings_into_errors = Some(enabled);
            self
        }

        /// Sets options that apply only to host code.
        pub fn host(&mut self, configure: impl FnOnce(&mut Options) -> &mut Options) -> &mut Self {
            self.get_options_mut().add_scope(Scope::Host, configure);
            self
        }

        /// Sets options that apply only to device code.
        pub fn device(
            &mut self,
            configure: impl FnOnce(&mut Options) -> &mut Options,
        ) -> &mut Self {
            self.get_options_mut().add_scope(Scope::Device, configure);
            self
        }

        /// Sets options that apply only to the device code for `arch`. This does not add `arch` to
        /// the build.
        ///
        /// `sm_90` also matches `sm_90a` and `compute_90`, and `gfx90a` also matches
        /// `gfx90a:xnack+`.
        pub fn for_arch(
            &mut self,
            arch: &str,
            configure: impl FnOnce(&mut Options) -> &mut Options,
        ) -> &mut Self {
            self.get_options_mut().add_scope(Scope::Arch(arch.to_owned()), configure);
            self
        }
    };
}

/// Defines `cuda` and `hip`. `Build` has its own versions, which can also select the toolchain.
///
/// The calling module must import `Kind`, in addition to the requirements of `option_setters`.
macro_rules! kind_scope_setters {
    () => {
        /// Sets options that apply only to CUDA.
        pub fn cuda(&mut self, configure: impl FnOnce(&mut Options) -> &mut Options) -> &mut Self {
            self.get_options_mut().add_scope(Scope::Kind(Kind::Cuda), configure);
            self
        }

        /// Sets options that apply only to HIP.
        pub fn hip(&mut self, configure: impl FnOnce(&mut Options) -> &mut Options) -> &mut Self {
            self.get_options_mut().add_scope(Scope::Kind(Kind::Hip), configure);
            self
        }
    };
}

pub(super) use kind_scope_setters;
pub(crate) use option_setters;
