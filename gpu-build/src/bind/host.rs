//! Binds the actions of plain C and C++ sources to gcc or clang.

use std::path::PathBuf;

use anyhow::Result;

use super::context::Context;
use super::driver::Driver;
use super::msvc::MsvcDriver;
use super::step::{ActionGroup, Step};
use super::{flags, inherited_flags};
use crate::args::{Dialect, Effect};
use crate::cache::CachePolicy;
use crate::configure::Pass;
use crate::discover::CompilerFamily;
use crate::graph::{Action, Phase};
use crate::job::{Job, JobGraph};
use crate::util::invocation::Invocation;
use crate::util::os;

pub(super) fn create_driver(context: Context<'_>) -> Result<Box<dyn Driver>> {
    let package = &context.config.package;
    let settings = context.resolve_settings(&Pass::Host);
    let host = context.get_machine().find_host_compiler(context.variant.language)?;
    let mut user_flags =
        flags::format_host_flags(&settings, inherited_flags::collect_flags(context)?);
    let mut preprocessor_flags = flags::format_preprocessor_flags(&settings);
    preprocessor_flags.extend(flags::format_toolkit_flags(&context.toolchains.installations));
    if host.family == CompilerFamily::Msvc {
        let flags = [preprocessor_flags, user_flags].concat();
        return Ok(Box::new(MsvcDriver::new(host, &flags, context.config)?));
    }
    if host.family == CompilerFamily::Gcc {
        // gcc would use a `.gch` file for the first header, and neither checks nor lists that file.
        preprocessor_flags.splice(0..0, ["-include", os::NULL_DEVICE].map(str::to_owned));
        // The object would contain only gcc's IR, which lld, rustc's default linker, cannot read.
        if Dialect::Gcc.has_effect(host.flags.iter().chain(&user_flags), Effect::EnablesLto) {
            user_flags.push("-ffat-lto-objects".to_owned());
        }
    }

    let (leading_args, cc_flags) = host.flags.split_at(host.leading_arg_count);
    let create_command = |preprocessor_flags: &[String], user_flags: &[String]| {
        Invocation::new(&host.program, &package.root)
            .args(leading_args)
            .args(preprocessor_flags)
            .args(cc_flags)
            .args(flags::format_file_prefix_maps(context))
            .args(user_flags)
    };
    let flags_after_preprocessing = Dialect::Gcc.remove_args(&user_flags, Effect::ForcesInclude);
    Ok(Box::new(HostDriver {
        source_compiler: create_command(&preprocessor_flags, &user_flags),
        intermediate_compiler: create_command(&[], &flags_after_preprocessing),
        assembler: context.get_machine().find_assembler(),
        keeps_intermediates: context.config.mode.keeps_intermediates,
    }))
}

struct HostDriver {
    /// For the step that reads the source.
    source_compiler: Invocation,
    /// For the later steps, whose input is already preprocessed.
    intermediate_compiler: Invocation,
    assembler: Option<PathBuf>,
    keeps_intermediates: bool,
}

impl Driver for HostDriver {
    fn select_step(&self, action: &Action<'_>) -> Step {
        Step::from_action(action, |_, phase| match phase {
            _ if !self.keeps_intermediates => Phase::Preprocess,
            // gcc cannot write its IR.
            Phase::Backend => Phase::Compile,
            phase => phase,
        })
    }

    fn add_jobs(&self, group: &ActionGroup<'_>, job_graph: &mut JobGraph) -> Result<()> {
        let add_files = |compiler: &Invocation| {
            compiler
                .clone()
                .arg(group.get_stop_flag())
                .path_arg("", &group.inputs[0])
                .arg("-o")
                .path_arg("", &group.output)
        };
        if let Step::Phase(Phase::Preprocess, _) = group.step {
            let mut job = group.create_job(add_files(&self.source_compiler)).with_header_tracking();
            job.tools.extend(self.assembler.clone());
            job_graph.add_job(job);
        } else {
            // clang would warn about preprocessor flags in `CFLAGS`.
            let command =
                add_files(&self.intermediate_compiler).arg("-Wno-unused-command-line-argument");
            job_graph
                .add_job(Job { cache_policy: CachePolicy::Never, ..group.create_job(command) });
        }
        Ok(())
    }
}
