//! Binds the actions of plain C and C++ sources to `cl.exe` or `clang-cl`.

use anyhow::{Result, ensure};

use super::driver::Driver;
use super::step::{ActionGroup, Step};
use crate::args::Dialect;
use crate::cache::CachePolicy;
use crate::configure::{Config, Stop};
use crate::discover::HostCompiler;
use crate::graph::Action;
use crate::job::{Job, JobGraph};
use crate::util::invocation::Invocation;

pub(super) struct MsvcDriver {
    compiler: Invocation,
}

/// The language id of US English.
const ENGLISH_LANGUAGE_ID: &str = "1033";

impl MsvcDriver {
    /// `flags` may be in gcc's spelling.
    pub(super) fn new(host: HostCompiler, flags: &[String], config: &Config) -> Result<Self> {
        ensure!(
            config.mode.get_stop() == Stop::Object,
            "with MSVC, `emit` supports only `Stop::Object` for C and C++ files"
        );
        let mut compiler = Invocation::new(host.program, &config.package.root)
            .args(host.flags)
            .arg("-Zc:preprocessor")
            .args(flags.iter().map(|flag| translate_flag(flag)))
            .arg("-showIncludes");
        compiler.env_vars = host.variables;
        // The output of `-showIncludes` is localized, and is parsed in English.
        Ok(Self { compiler: compiler.env("VSLANG", ENGLISH_LANGUAGE_ID) })
    }
}

impl Driver for MsvcDriver {
    fn select_step(&self, _: &Action<'_>) -> Step {
        Step::All
    }

    fn add_jobs(&self, group: &ActionGroup<'_>, job_graph: &mut JobGraph) -> Result<()> {
        let compiler = self.compiler.clone();
        let command =
            compiler.path_arg("-Fo", &group.output).arg("-c").path_arg("", &group.inputs[0]);
        job_graph.add_job(Job { cache_policy: CachePolicy::Never, ..group.create_job(command) });
        Ok(())
    }
}

fn translate_flag(flag: &str) -> String {
    let arg = Dialect::Gcc.parse_token(flag);
    match arg.get_msvc_spelling() {
        Some(spelling) => format!("{spelling}{}", arg.value.unwrap_or_default()),
        None => flag.to_owned(),
    }
}
