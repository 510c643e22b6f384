//! The main peer: a ninja build that uses dependency files and starts the largest source first.

use std::cmp::Reverse;
use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::context::BenchContext;
use crate::scratch::Package;
use crate::tools;

const LINK_OUTPUT: &str = "linked.o";

/// The contents of a `build.ninja`. Its shell commands can expand `$NVCC` and `env_vars`.
#[derive(Default)]
pub(super) struct NinjaSpec<'a> {
    pub(super) sources: &'a [PathBuf],
    pub(super) compile_command: &'a str,
    /// Each source is compiled once with each element appended to `compile_command`.
    pub(super) flag_sets: &'a [String],
    /// If set, this command links all objects into one more output.
    pub(super) link_command: Option<&'a str>,
    pub(super) env_vars: &'a [(&'a str, OsString)],
}

pub(super) struct NinjaBuild {
    /// One file per source and flag set, followed by the output of the link command, if any.
    pub(super) outputs: Vec<PathBuf>,
    command: Command,
}

impl NinjaBuild {
    /// Writes `build.ninja` into the scratch directory `name`.
    pub(super) fn new(
        context: &BenchContext<'_>,
        name: &str,
        spec: &NinjaSpec<'_>,
    ) -> Result<Self> {
        let mut build_file = format!(
            "rule compile\n  command = {} $flags -MD -MF $out.d $in -o $out\n  depfile = $out.d\n",
            escape_command(spec.compile_command)
        );
        let mut sources = spec.sources.to_vec();
        sources.sort_by_key(|source| Reverse(source.metadata().map_or(0, |data| data.len())));
        let mut output_names = Vec::new();
        for source in &sources {
            let stem = source.file_stem().unwrap_or_default().display();
            let input = escape_path(&source.to_string_lossy());
            for (index, flags) in spec.flag_sets.iter().enumerate() {
                let output_name = format!("{stem}.{index}.o");
                build_file += &format!("build {output_name}: compile {input}\n  flags = {flags}\n");
                output_names.push(output_name);
            }
        }
        if let Some(link_command) = spec.link_command.map(escape_command) {
            build_file += &format!("rule link\n  command = {link_command} $in -o $out\n");
            build_file += &format!("build {LINK_OUTPUT}: link {}\n", output_names.join(" "));
            output_names.push(LINK_OUTPUT.to_owned());
        }

        let package = Package::new(name)?;
        package.write_file("build.ninja", build_file)?;
        let outputs = output_names.iter().map(|name| package.root.join(name)).collect();
        let mut command = tools::create_command("ninja")?;
        command.current_dir(&package.root).arg(format!("-j{}", context.core_count));
        command.env("NVCC", context.nvcc).envs(spec.env_vars.iter().cloned());
        Ok(Self { outputs, command })
    }

    pub(super) fn time_clean_build(&mut self) -> Result<Duration> {
        self.remove_outputs()?;
        self.time_incremental_build()
    }

    pub(super) fn time_incremental_build(&mut self) -> Result<Duration> {
        let start_time = Instant::now();
        tools::run_command(&mut self.command)?;
        Ok(start_time.elapsed())
    }

    pub(super) fn remove_outputs(&self) -> Result<()> {
        for output in &self.outputs {
            if output.exists() {
                fs::remove_file(output)?;
            }
        }
        Ok(())
    }

    /// Returns a Rust statement that runs this build from a build script.
    pub(super) fn to_rust_statement(&self) -> String {
        let program = self.command.get_program();
        let directory = self.command.get_current_dir();
        let args: Vec<_> = self.command.get_args().collect();
        let env_vars: Vec<_> =
            self.command.get_envs().filter_map(|(name, value)| Some((name, value?))).collect();
        format!(
            "assert!(std::process::Command::new({program:?}).args({args:?}).envs({env_vars:?})\
             .current_dir({directory:?}.unwrap()).status().unwrap().success());"
        )
    }
}

fn escape_command(command: &str) -> String {
    command.replace('$', "$$")
}

fn escape_path(path: &str) -> String {
    path.replace('$', "$$").replace(' ', "$ ")
}
