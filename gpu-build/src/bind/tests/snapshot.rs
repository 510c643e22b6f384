//! Runs the bind stage on a mock machine, and compares the result with the snapshot files.

use std::fs;
use std::path::Path;

use super::format;
use super::mock_machine::MockMachine;
use super::recording::Recording;
use super::toolchain::Toolchain;
use crate::api::Build;
use crate::configure::tests::configure_output;
use crate::configure::{Env, OutputKind};
use crate::discover::archs::{self, BuildMachine};
use crate::job::BuildLayout;
use crate::util::build_log::BuildLog;
use crate::util::digest::Digest;
use crate::{bind, graph};

const UPDATE_VARIABLE: &str = "GPU_BUILD_UPDATE_SNAPSHOTS";

/// Asserts that `build` requests the dry runs in `NAME.dry-runs.txt`, and no others, and yields
/// the jobs in `NAME.jobs.txt`.
pub(super) fn check(name: &str, toolchain: Toolchain, output_kind: OutputKind, build: &Build) {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("snapshots");
    let dry_runs_path = directory.join(format!("{name}.dry-runs.txt"));
    let jobs_path = directory.join(format!("{name}.jobs.txt"));
    let update_mode = UpdateMode::from_env();
    let recording = match update_mode {
        UpdateMode::All => Recording::from_toolchain(toolchain),
        UpdateMode::Off | UpdateMode::Jobs => Recording::from_text(&read_snapshot(&dry_runs_path)),
    };

    let config = configure_output(output_kind, build, &[]).unwrap();
    let log = &mut BuildLog::default();
    let build_machine = BuildMachine { supported_archs: None, detect_local_gpus: &Vec::new };
    let archs = archs::resolve_archs(&config, &build_machine, log).unwrap();
    let graph = graph::build_graph(&config, &archs);
    let toolchains =
        toolchain.create_toolchains(MockMachine::new(&recording), archs, &config.package);
    let layout = BuildLayout::new(&config);
    let signatures_digest = Digest::from_bytes("");
    let job_graph = bind::bind_jobs(&graph, &config, &toolchains, &layout, &signatures_digest, log);

    let jobs = format::format_job_graph(&job_graph.unwrap(), &layout, log);
    compare_snapshot(&dry_runs_path, &recording.format_requested(), update_mode);
    compare_snapshot(&jobs_path, &jobs, update_mode);
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum UpdateMode {
    Off,
    Jobs,
    All,
}

impl UpdateMode {
    fn from_env() -> Self {
        match Env::from_process().get_untracked(UPDATE_VARIABLE) {
            None => Self::Off,
            Some("jobs") => Self::Jobs,
            Some("all") => Self::All,
            Some(value) => panic!("{UPDATE_VARIABLE} is `{value}`; expected `jobs` or `all`"),
        }
    }
}

fn read_snapshot(path: &Path) -> String {
    fs::read_to_string(path).unwrap_or_else(|error| {
        panic!("cannot read {}: {error}; create it with {UPDATE_VARIABLE}=all", path.display())
    })
}

fn compare_snapshot(path: &Path, actual: &str, update_mode: UpdateMode) {
    if update_mode != UpdateMode::Off {
        fs::write(path, actual).unwrap();
    }
    let expected = read_snapshot(path);
    let line_pairs = expected.lines().zip(actual.lines());
    let index = line_pairs.take_while(|(expected, actual)| expected == actual).count();
    assert!(
        expected == actual,
        "{}:{} differs\nexpected: {}\n  actual: {}\nif that is intended, run with {UPDATE_VARIABLE}=jobs",
        path.display(),
        index + 1,
        expected.lines().nth(index).unwrap_or("the end of the file"),
        actual.lines().nth(index).unwrap_or("the end of the file"),
    );
}
