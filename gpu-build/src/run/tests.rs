//! Runs the event loop, the workers and the cache together, with shell scripts as tools.

use std::path::{Path, PathBuf};
use std::{env, fs, process};

use super::failure::{IncompleteOutputError, ToolError};
use super::*;
use crate::cache::CachePolicy;
use crate::cache::CacheSettings;
use crate::cache::Relocations;
use crate::job::{Job, JobId, Task};
use crate::util::digest::Digest;
use crate::util::invocation::Invocation;

/// A job graph in a temporary directory, with a cache of its own.
struct Fixture {
    root: PathBuf,
    graph: JobGraph,
}

impl Fixture {
    fn new(name: &str) -> Self {
        let root = env::temp_dir().join(format!("gpu-build-run-{name}-{}", process::id()));
        files::remove_directory(&root).unwrap();
        files::write_file(&root.join("runs"), "").unwrap();
        Self { root, graph: JobGraph::new(Vec::new(), Digest::from_bytes("")) }
    }

    /// Creates a job that counts its runs and then runs `script`, with its output's path in `$0`.
    fn create_job(&self, script: &str, inputs: &[&str], output: &str) -> Job {
        let output = self.get_work_path(output);
        let script = format!("echo >> runs; {script}");
        let shell =
            Invocation::new("/bin/sh", &self.root).args(["-c", &script]).path_arg("", &output);
        Job {
            inputs: inputs.iter().map(|input| self.get_work_path(input)).collect(),
            outputs: vec![output],
            ..Job::new(Task::Command(shell), Vec::new())
        }
    }

    fn add_job(&mut self, script: &str, inputs: &[&str], output: &str) -> JobId {
        self.graph.add_job(self.create_job(script, inputs, output))
    }

    fn run_graph(&self) -> Result<event_loop::JobDiagnostics, RunError> {
        let settings = CacheSettings {
            is_enabled: true,
            shared_directory: None,
            max_size: u64::MAX,
            local_directory: self.root.join("cache"),
        };
        let store = Store::open(&settings, &mut BuildLog::default());
        let work_directory = self.root.join("work");
        files::remove_directory(&work_directory).unwrap();
        let options = ResultCacheOptions {
            package_root: &self.root,
            relocations: &Relocations::new(&self.root),
            work_directory: &work_directory,
            environment_digest: self.graph.get_environment_digest().clone(),
            is_lookup_enabled: true,
        };
        let cache = ResultCache::new(&store, options);
        let history = History::load(&store, "package", "build", &self.root);
        let run_builtin = |_: &BuiltinTask| unreachable!("the graph has only commands");
        let workers = WorkerContext::new(&cache, &history, &run_builtin, None, &work_directory);
        event_loop::run_graph(&self.graph, &workers, &mut Report::new(String::new(), None))
    }

    fn expect_failure(&self, expected_id: JobId) -> Error {
        match self.run_graph() {
            Err(RunError::Job { id, error }) if id == expected_id => error,
            result => panic!("expected {expected_id:?} to fail, got {result:?}"),
        }
    }

    fn count_runs(&self) -> usize {
        fs::read(self.root.join("runs")).unwrap().len()
    }

    fn get_work_path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.root.join("work").join(name)
    }
}

impl Drop for Fixture {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.root);
    }
}

#[test]
fn cache_hit_replays_diagnostics_without_running_the_command() {
    let mut fixture = Fixture::new("hit");
    let id = fixture.add_job("echo warning; echo a > $0", &[], "a.log");
    fixture.add_job("cat work/a.log > $0", &["a.log"], "b.log");
    for _ in 0..2 {
        assert_eq!(fixture.run_graph().unwrap(), [(id, "warning\n".to_owned())].into());
        assert_eq!(fixture.count_runs(), 2);
    }
}

#[test]
fn archs_that_share_a_result_run_one_command() {
    let mut fixture = Fixture::new("shared");
    for number in [80, 86, 89] {
        let job = fixture.create_job("echo a > $0", &[], &format!("sm_{number}.log"));
        let spellings = [format!("sm_{number}"), format!("compute_{number}")];
        fixture.graph.add_job(Job { cache_policy: CachePolicy::IgnoringArch(spellings), ..job });
    }
    fixture.run_graph().unwrap();
    assert_eq!(fixture.count_runs(), 1);
}

#[test]
fn failure_is_not_retried_and_starts_no_dependent() {
    let mut fixture = Fixture::new("failure");
    let id = fixture.add_job("echo syntax error; exit 3", &[], "a.log");
    fixture.add_job("echo b > $0", &["a.log"], "b.log");
    let error = fixture.expect_failure(id);
    assert_eq!(error.to_string(), "sh failed with exit status: 3\n\nsyntax error");
    assert_eq!(fixture.count_runs(), 1);
}

#[test]
fn killed_command_is_retried_once() {
    let mut fixture = Fixture::new("killed");
    let id = fixture.add_job("kill -s KILL $$", &[], "a.log");
    assert!(fixture.expect_failure(id).is::<ToolError>());
    assert_eq!(fixture.count_runs(), 2);
}

#[test]
fn each_kind_of_fault_has_its_own_retry() {
    let mut fixture = Fixture::new("retries");
    let script = "case $(($(wc -l < runs))) in 1) kill -s KILL $$;; 2) ;; *) echo a > $0;; esac";
    fixture.add_job(script, &[], "a.log");
    fixture.run_graph().unwrap();
    assert_eq!(fixture.count_runs(), 3);
}

#[test]
fn truncated_output_is_retried_once() {
    let mut fixture = Fixture::new("truncated");
    let id = fixture.add_job(": > $0", &[], "a.ptx");
    let error = fixture.expect_failure(id);
    assert!(matches!(error.downcast_ref(), Some(IncompleteOutputError::Truncated { .. })));
    assert_eq!(fixture.count_runs(), 2);
}

#[test]
fn unreadable_output_is_not_reported_as_incomplete() {
    let mut fixture = Fixture::new("unreadable");
    let id = fixture.add_job("mkdir $0", &[], "a.log");
    let error = fixture.expect_failure(id);
    assert!(error.is::<std::io::Error>() && !error.is::<IncompleteOutputError>(), "{error:#}");
    assert_eq!(fixture.count_runs(), 1);
}
