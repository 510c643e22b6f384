//! Precompiles the runtime's headers, whose parsing dominates the compile time of a small source.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::command::{self, HIP_RUNTIME_HEADER};
use super::{cc1, preamble, side_jobs};
use crate::args::{Dialect, Effect};
use crate::bind::context::Context;
use crate::bind::host_functions::remove_debug_flags;
use crate::bind::step::ActionGroup;
use crate::configure::{Config, Language, Pass, Source, Stop};
use crate::job::{Job, JobGraph};
use crate::target::Kind;
use crate::util::invocation::Invocation;
use crate::util::os;

/// A variant's precompiled headers (PCHs): one for each pass and distinct preamble.
pub(super) struct Precompiled<'a> {
    kind: Kind,
    /// The passes whose flags allow a PCH.
    passes: Vec<Pass>,
    /// Has an entry for each source that can use a PCH.
    extra_headers: HashMap<&'a Path, ExtraHeaders>,
    /// The PCHs that already have a job.
    scheduled_paths: RefCell<HashSet<PathBuf>>,
}

/// A clang command without input and output arguments.
pub(super) struct FrontEndCommand {
    pub(super) command: Invocation,
    /// The PCH that `command` reads.
    pub(super) pch: Option<PathBuf>,
}

/// The headers that are precompiled after the runtime's.
type ExtraHeaders = Vec<&'static str>;

/// With C++20 modules, a front end that writes or reads a PCH merges the `__host__` and
/// `__device__` overloads of a function, and then rejects their different bodies.
const NO_MODULES_FLAG: &str = "-fno-cxx-modules";

/// For `clang -cc1`. Without the last flag, each source instantiates the headers' templates again,
/// which doubles its compile time.
const EMIT_PCH_FLAGS: [&str; 4] =
    [NO_MODULES_FLAG, "-emit-pch", "-fno-pch-timestamp", "-fpch-instantiate-templates"];

/// Whether the output of `driver` is byte-identical with and without a PCH for the preamble.
pub(super) fn supports_pch(driver: &Invocation, config: &Config) -> bool {
    let needs_preprocessed_source =
        config.mode.keeps_intermediates || config.mode.get_stop() == Stop::Preprocessed;
    !needs_preprocessed_source
        && !config.execution.disables_optimizations
        && !Dialect::Gcc.has_effect(remove_debug_flags(&driver.args), Effect::DisablesPch)
}

impl<'a> Precompiled<'a> {
    /// `passes` are those for which [`supports_pch`] is true.
    pub(super) fn new(kind: Kind, passes: Vec<Pass>, context: Context<'a>) -> Self {
        let mut extra_headers = HashMap::new();
        if !passes.is_empty() {
            for source in context.iter_sources() {
                if let Some(headers) = find_extra_headers(kind, source, context) {
                    extra_headers.insert(source.path.as_path(), headers);
                }
            }
        }

        // An additional PCH for a single source would cost more than it saves.
        let mut source_counts = HashMap::<ExtraHeaders, usize>::new();
        for headers in extra_headers.values() {
            *source_counts.entry(headers.clone()).or_default() += 1;
        }
        for headers in extra_headers.values_mut() {
            if source_counts.len() > 1 && source_counts[headers] == 1 {
                headers.clear();
            }
        }
        Self { kind, passes, extra_headers, scheduled_paths: RefCell::default() }
    }

    /// Adds the headers that precede the group's source to `clang`, precompiled if possible. The
    /// first use of a PCH adds its job. `clang` is the driver for HIP, and `-cc1` otherwise.
    pub(super) fn create_front_end(
        &self,
        mut clang: Invocation,
        group: &ActionGroup<'_>,
        job_graph: &mut JobGraph,
    ) -> FrontEndCommand {
        let pch = self.schedule_pch(&clang, group, job_graph);
        if self.kind == Kind::Hip {
            clang = command::add_implicit_include(clang, group.get_source());
        }
        if let Some(path) = &pch {
            let flags = [NO_MODULES_FLAG, "-include-pch", &path.to_string_lossy()];
            clang = self.add_cc1_flags(clang, &flags);
        }
        FrontEndCommand { command: clang, pch }
    }

    fn schedule_pch(
        &self,
        clang: &Invocation,
        group: &ActionGroup<'_>,
        job_graph: &mut JobGraph,
    ) -> Option<PathBuf> {
        let pass = group.step.get_pass().filter(|pass| self.passes.contains(pass))?;
        let extra_headers = self.extra_headers.get(group.get_source().path.as_path())?;
        let prefix: String =
            extra_headers.iter().map(|name| name.replace('/', "_") + ".").collect();
        let path = group.files.get_variant_path(pass, &format!("{prefix}pch"));
        if self.scheduled_paths.borrow_mut().insert(path.clone()) {
            let command = self
                .create_emit_command(clang.clone())
                .args(extra_headers.iter().flat_map(|name| ["-include", name]));
            let job = side_jobs::create_side_job(command, path.clone(), group);
            job_graph.add_job(Job { source: None, inputs: Vec::new(), ..job });
        }
        Some(path)
    }

    /// Makes `clang` precompile the runtime's header.
    fn create_emit_command(&self, clang: Invocation) -> Invocation {
        if self.kind != Kind::Hip {
            // The dry run's command already includes that header.
            return cc1::replace_action(clang, &EMIT_PCH_FLAGS).arg(os::NULL_DEVICE);
        }
        let clang = clang.args(["-fuse-cuid=none", "-include", HIP_RUNTIME_HEADER]);
        self.add_cc1_flags(clang, &EMIT_PCH_FLAGS).args(["-S", "-x", "hip", os::NULL_DEVICE])
    }

    fn add_cc1_flags(&self, clang: Invocation, flags: &[&str]) -> Invocation {
        match self.kind {
            Kind::Hip => clang.args(flags.iter().flat_map(|flag| ["-Xclang", flag])),
            Kind::Cuda | Kind::OpenMp => clang.args(flags.iter().copied()),
        }
    }
}

/// Returns `None` unless the runtime's header is the first that the compiler reads.
fn find_extra_headers(kind: Kind, source: &Source, context: Context<'_>) -> Option<ExtraHeaders> {
    let (runtime_headers, optional_headers): (&[_], &[_]) = match kind {
        Kind::Cuda => {
            (&["cuda.h", "cuda_runtime.h"], &["cuda_fp16.h", "cuda_bf16.h", "cuda_fp8.h"])
        }
        Kind::Hip => (&[HIP_RUNTIME_HEADER], &["hip/hip_fp16.h"]),
        Kind::OpenMp => return None,
    };
    let candidates = [runtime_headers, optional_headers].concat();
    let mut headers = preamble::list_leading_headers(&source.path, &candidates, context);
    // A `.cu` source includes the runtime's header implicitly.
    let starts_with_runtime = source.language == Language::Gpu(Kind::Cuda)
        || headers.first() == Some(&HIP_RUNTIME_HEADER);
    headers.retain(|header| optional_headers.contains(header));
    starts_with_runtime.then_some(headers)
}
