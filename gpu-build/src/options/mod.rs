//! The builder's options as plain data. The configure stage validates and parses them.

mod file;
mod instances;
mod setters;
mod spec;
mod vendor;

use std::path::{Path, PathBuf};

pub use file::FileOptions;
pub(crate) use instances::Instance;
use setters::kind_scope_setters;
pub(crate) use setters::option_setters;
pub(crate) use spec::{BuildSpec, Input};
pub use vendor::{CudaOptions, HipOptions, OpenMpOptions, VendorOptions};

use crate::args::{self, Setting};
use crate::target::Kind;

/// Compiler options for one scope, such as host code or one arch.
///
/// Scopes can be nested. Includes, defines and flags of an inner scope are appended to those of the
/// outer scope. Any other option of an inner scope overrides the outer scope's value.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Options {
    pub(crate) settings: Settings,
    /// The nested scopes, in call order.
    pub(crate) scopes: Vec<(Scope, Options)>,
}

/// The code to which nested options apply.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Scope {
    Host,
    Device,
    /// The unparsed argument of `for_arch`.
    Arch(String),
    Kind(Kind),
}

/// Compiler-independent option values. `None` inherits the value of the enclosing scope.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Settings {
    pub(crate) includes: Vec<PathBuf>,
    /// Each element is `NAME` or `NAME=VALUE`.
    pub(crate) defines: Vec<String>,
    /// Arguments for nvcc or clang.
    pub(crate) flags: Vec<String>,
    /// Arguments for the host compiler. The configure stage moves the `flags` of host scopes here.
    pub(crate) host_flags: Vec<String>,
    /// The C++ standard. For C sources, the configure stage replaces it with `c_standard`.
    pub(crate) standard: Option<String>,
    pub(crate) c_standard: Option<String>,
    pub(crate) fast_math: Option<bool>,
    /// Set only by `GPU_BUILD_FAST`, so that a crate cannot force slower code on its dependents.
    pub(crate) fast_compile: Option<bool>,
    pub(crate) line_info: Option<bool>,
    pub(crate) device_debug: Option<bool>,
    pub(crate) max_registers: Option<u32>,
    pub(crate) per_thread_default_stream: Option<bool>,
    pub(crate) warnings_into_errors: Option<bool>,
}

impl Options {
    option_setters!();
    kind_scope_setters!();

    /// Adds a nested scope with the options that `configure` sets.
    pub(crate) fn add_scope(
        &mut self,
        scope: Scope,
        configure: impl FnOnce(&mut Self) -> &mut Self,
    ) {
        let mut options = Self::default();
        configure(&mut options);
        self.scopes.push((scope, options));
    }

    /// Merges the options of a later builder call for the same scope.
    fn merge_from(&mut self, later: &Self) {
        self.settings.merge_from(&later.settings);
        self.scopes.extend_from_slice(&later.scopes);
    }

    fn get_options_mut(&mut self) -> &mut Self {
        self
    }
}

impl Settings {
    /// Appends the lists of the scope `inner`, and overrides each value that it sets.
    pub(crate) fn merge_from(&mut self, inner: &Self) {
        // Most scopes override nothing, and parsing every flag for every source would be slow.
        if inner.can_override_flags() {
            self.flags.retain(|flag| !inner.overrides_flag(flag));
        }
        let Self {
            includes,
            defines,
            flags,
            host_flags,
            standard,
            c_standard,
            fast_math,
            fast_compile,
            line_info,
            device_debug,
            max_registers,
            per_thread_default_stream,
            warnings_into_errors,
        } = inner.clone();
        self.includes.extend(includes);
        self.defines.extend(defines);
        self.flags.extend(flags);
        self.host_flags.extend(host_flags);
        self.standard = standard.or(self.standard.take());
        self.c_standard = c_standard.or(self.c_standard.take());
        self.fast_math = fast_math.or(self.fast_math);
        self.fast_compile = fast_compile.or(self.fast_compile);
        self.line_info = line_info.or(self.line_info);
        self.device_debug = device_debug.or(self.device_debug);
        self.max_registers = max_registers.or(self.max_registers);
        self.per_thread_default_stream =
            per_thread_default_stream.or(self.per_thread_default_stream);
        self.warnings_into_errors = warnings_into_errors.or(self.warnings_into_errors);
    }

    /// Whether any setting that [`Self::overrides_flag`] tests is set.
    fn can_override_flags(&self) -> bool {
        !self.defines.is_empty()
            || self.standard.is_some()
            || self.max_registers.is_some()
            || self.fast_math.is_some()
            || self.line_info.is_some()
            || self.device_debug.is_some()
    }

    /// Whether `self` sets the option that an outer scope's `flag` sets. Flags follow settings on
    /// the command line, so such a flag must be removed.
    fn overrides_flag(&self, flag: &str) -> bool {
        fn get_name(define: &str) -> &str {
            define.split('=').next().unwrap_or(define)
        }
        let Some(arg) = args::parse_complete_flag(flag) else { return false };
        match arg.get_setting() {
            Some(Setting::Define) => {
                let name = get_name(arg.value.as_deref().unwrap_or_default());
                self.defines.iter().any(|define| get_name(define) == name)
            }
            Some(Setting::Standard) => self.standard.is_some(),
            Some(Setting::MaxRegisters) => self.max_registers.is_some(),
            Some(Setting::FastMath) => self.fast_math.is_some(),
            Some(Setting::LineInfo) => self.line_info.is_some(),
            Some(Setting::DeviceDebug) => self.device_debug.is_some(),
            Some(Setting::DefaultStream | Setting::HostCompiler) | None => false,
        }
    }
}
