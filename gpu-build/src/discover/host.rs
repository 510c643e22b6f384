//! The target's C and C++ compilers and archiver. `cc` selects them, so its conventions apply.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::args::{Dialect, Effect};
use crate::configure::{Config, Env, Language, Package};
use crate::target::Kind;
use crate::util::invocation::is_clang;

#[derive(Clone, Debug)]
pub(crate) struct HostCompiler {
    pub(crate) program: PathBuf,
    pub(crate) family: CompilerFamily,
    /// From cargo's profile and target, and from `CFLAGS` or `CXXFLAGS`.
    pub(crate) flags: Vec<String>,
    /// How many of `flags` are part of `CC` or `CXX`, as in `zig c++`. They must stay first.
    pub(crate) leading_arg_count: usize,
    /// The environment in which MSVC finds its headers and libraries.
    pub(crate) variables: Vec<(String, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CompilerFamily {
    Gcc,
    Clang,
    /// `cl.exe` or `clang-cl`.
    Msvc,
}

pub(super) struct HostTools<'a> {
    package: &'a Package,
    env: &'a Env,
    cc: cc::Build,
    /// `cc` runs a compiler to detect its family and test flags, so each query is made once.
    compilers: RefCell<HashMap<CompilerQuery, HostCompiler>>,
}

#[derive(PartialEq, Eq, Hash)]
struct CompilerQuery {
    is_cpp: bool,
    /// `None` lets `cc` select the program.
    program: Option<PathBuf>,
}

impl<'a> HostTools<'a> {
    pub(super) fn new(config: &'a Config, env: &'a Env) -> Self {
        let package = &config.package;
        let mut cc = cc::Build::new();
        cc.target(&package.target)
            .host(&package.host)
            .out_dir(&package.out_dir)
            .pic(!package.is_for_windows())
            .static_crt(package.has_static_crt)
            .warnings(false)
            .extra_warnings(false)
            .cargo_warnings(false);
        if !package.is_built_by_cargo {
            cc.opt_level(0).debug(false).cargo_metadata(false);
        }
        if config.is_compiled_for_publishing() {
            cc.opt_level(3).debug(false);
        }
        Self { package, env, cc, compilers: RefCell::default() }
    }

    /// Returns the compiler for plain C or C++ sources.
    pub(super) fn find_compiler(&self, language: Language) -> Result<HostCompiler> {
        let is_cpp = language != Language::C;
        let mut compiler = self.query_cc(CompilerQuery { is_cpp, program: None })?;
        compiler.program = self.resolve_compiler(&compiler.program, is_cpp)?;
        Ok(compiler)
    }

    /// Returns the C++ compiler's path. `default_program` is used without querying `cc`, unless
    /// `CXX` or the target requires another compiler.
    pub(super) fn find_cpp_program(&self, default_program: &Path) -> Result<PathBuf> {
        let is_native = self.package.target == self.package.host && !self.package.is_for_windows();
        if !self.is_variable_set("CXX") && is_native {
            return self.resolve_compiler(default_program, true);
        }
        Ok(self.find_compiler(Language::Cpp)?.program)
    }

    /// Returns `program` with the host flags for a source that has device code.
    pub(super) fn find_offload_compiler(
        &self,
        program: &Path,
        language: Language,
    ) -> Result<HostCompiler> {
        let is_cpp = language.without_openmp() != Language::C;
        let mut compiler = match self.find_compiler(language.without_openmp()) {
            // `CXX` may contain arguments, which only the compiler that it names should get.
            Ok(default) if default.program == program => default,
            // clang accepts the flags that `cc` selects for gcc, and is slow to probe.
            Ok(default)
                if is_clang(program)
                    && default.family != CompilerFamily::Msvc
                    && !self.is_variable_set(if is_cpp { "CXX" } else { "CC" }) =>
            {
                HostCompiler { program: program.into(), family: CompilerFamily::Clang, ..default }
            }
            _ => self.query_cc(CompilerQuery { is_cpp, program: Some(program.into()) })?,
        };
        // nvcc's fatbins collide under LTO, and OpenMP's linker wrapper cannot read IR. Neither can
        // every linker that cargo runs.
        let mut excluded_effects = vec![Effect::EnablesLto];
        if language.get_kind() != Some(Kind::OpenMp) {
            excluded_effects.push(Effect::IgnoredForGpuSources);
        }
        // `CXXFLAGS` is written for `CXX`, which is usually gcc.
        if compiler.family == CompilerFamily::Clang {
            excluded_effects.push(Effect::GccOnly);
        }
        for effect in excluded_effects {
            compiler.flags = Dialect::Gcc.remove_args(&compiler.flags, effect);
        }
        Ok(compiler)
    }

    pub(super) fn find_archiver(&self) -> Result<PathBuf> {
        self.resolve_program(self.cc.try_get_archiver()?.get_program().as_ref(), "archiver", "AR")
    }

    fn query_cc(&self, query: CompilerQuery) -> Result<HostCompiler> {
        if let Some(compiler) = self.compilers.borrow().get(&query) {
            return Ok(compiler.clone());
        }
        let mut cc = self.cc.clone();
        cc.cpp(query.is_cpp);
        if let Some(program) = &query.program {
            cc.compiler(program);
        }
        let compiler = HostCompiler::from_tool(&cc.try_get_compiler()?);
        self.compilers.borrow_mut().insert(query, compiler.clone());
        Ok(compiler)
    }

    fn is_variable_set(&self, name: &str) -> bool {
        !self.env.get_target_values(name, self.package).is_empty()
    }

    fn resolve_compiler(&self, program: &Path, is_cpp: bool) -> Result<PathBuf> {
        if is_cpp {
            self.resolve_program(program, "C++ compiler", "CXX")
        } else {
            self.resolve_program(program, "C compiler", "CC")
        }
    }

    fn resolve_program(&self, program: &Path, role: &str, variable: &str) -> Result<PathBuf> {
        self.env.find_program(program, &self.package.root).with_context(|| {
            format!(
                "{}, the {role} for {}, was not found; install it or set {variable}",
                program.display(),
                self.package.target
            )
        })
    }
}

impl HostCompiler {
    fn from_tool(tool: &cc::Tool) -> Self {
        // Unlike `Tool::args`, the command has the arguments in `CXX`, and starts with any wrapper.
        let command = tool.to_command();
        let has_wrapper = command.get_program() != tool.path();
        let args = command.get_args().skip(usize::from(has_wrapper));
        let mut flags: Vec<_> = args.map(|arg| arg.display().to_string()).collect();
        let leading_arg_count = flags.len().saturating_sub(tool.args().len());

        // `cc` adds `-w` when it omits `-Wall`, which would warn about nvcc's generated code.
        if let Some(index) = flags[leading_arg_count..].iter().position(|flag| flag == "-w") {
            flags.remove(leading_arg_count + index);
        }

        let mut variables = Vec::new();
        let family = if tool.is_like_msvc() {
            #[allow(deprecated, reason = "older versions of `cc` have no `get_envs`")]
            for (name, value) in tool.env() {
                variables.push((name.display().to_string(), value.display().to_string()));
            }
            CompilerFamily::Msvc
        } else if tool.is_like_gnu() {
            CompilerFamily::Gcc
        } else {
            CompilerFamily::Clang
        };
        Self { program: tool.path().to_owned(), family, flags, leading_arg_count, variables }
    }
}
