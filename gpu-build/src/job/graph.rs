//! The jobs of one build, linked by the files that they read and write.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Job;
use crate::cache::Relocations;
use crate::util::digest::Digest;

/// Identifies a job in its [`JobGraph`]. A job's id is greater than those of its prerequisites.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct JobId(usize);

/// Append-only: adding a job changes neither the id nor the prerequisites of any other.
#[derive(Debug)]
pub(crate) struct JobGraph {
    /// The outputs that the user receives.
    pub(crate) artifacts: Vec<PathBuf>,
    /// The directories whose paths the jobs keep out of their outputs.
    pub(crate) relocations: Relocations,
    nodes: Vec<Node>,
    /// The job that writes each output. Keyed by `OsString`, which hashes far faster than
    /// `PathBuf`.
    producers: HashMap<OsString, JobId>,
    generated_inputs: HashMap<PathBuf, String>,
    symlinks: HashMap<PathBuf, PathBuf>,
    manifest_inputs: Vec<PathBuf>,
    environment_digest: Digest,
}

#[derive(Debug)]
struct Node {
    /// Shared, so that a worker can execute the job without borrowing the graph.
    job: Arc<Job>,
    /// Sorted, without duplicates.
    prerequisites: Vec<JobId>,
}

impl JobId {
    /// Ids are consecutive from 0, so they can index a `Vec` that grows with the graph.
    pub(crate) fn to_index(self) -> usize {
        self.0
    }

    #[cfg(test)]
    pub(crate) fn from_index(index: usize) -> Self {
        Self(index)
    }
}

impl JobGraph {
    /// `environment_digest` covers what affects every job, besides its command, tools and inputs.
    pub(crate) fn new(artifacts: Vec<PathBuf>, environment_digest: Digest) -> Self {
        Self {
            artifacts,
            relocations: Relocations::default(),
            nodes: Vec::new(),
            producers: HashMap::new(),
            generated_inputs: HashMap::new(),
            symlinks: HashMap::new(),
            manifest_inputs: Vec::new(),
            environment_digest,
        }
    }

    /// The jobs that write `job.inputs` must have been added already.
    pub(crate) fn add_job(&mut self, job: Job) -> JobId {
        let id = JobId(self.nodes.len());
        let producers = job.inputs.iter().filter_map(|input| self.producers.get(input.as_os_str()));
        let mut prerequisites: Vec<_> = producers.copied().collect();
        prerequisites.sort();
        prerequisites.dedup();
        for output in &job.outputs {
            self.producers.insert(output.into(), id);
        }
        self.nodes.push(Node { job: Arc::new(job), prerequisites });
        id
    }

    /// Adds a small file that jobs read and no job writes.
    pub(crate) fn add_generated_input(&mut self, path: PathBuf, contents: String) {
        self.generated_inputs.insert(path, contents);
    }

    /// Adds a symlink that must exist before any job runs.
    pub(crate) fn add_symlink(&mut self, path: PathBuf, target: PathBuf) {
        self.symlinks.insert(path, target);
    }

    /// Marks an output as one from which `manifest.json` is written.
    pub(crate) fn add_manifest_input(&mut self, path: PathBuf) {
        self.manifest_inputs.push(path);
    }

    /// Whether a job writes `path`.
    pub(crate) fn has_output(&self, path: &Path) -> bool {
        self.producers.contains_key(path.as_os_str())
    }

    pub(crate) fn get_job(&self, id: JobId) -> &Arc<Job> {
        &self.nodes[id.0].job
    }

    /// The jobs that write the inputs of job `id`.
    pub(crate) fn get_prerequisites(&self, id: JobId) -> &[JobId] {
        &self.nodes[id.0].prerequisites
    }

    pub(crate) fn get_job_count(&self) -> usize {
        self.nodes.len()
    }

    pub(crate) fn get_environment_digest(&self) -> &Digest {
        &self.environment_digest
    }

    /// In the order in which the jobs were added.
    pub(crate) fn iter_ids(&self) -> impl Iterator<Item = JobId> + use<> {
        (0..self.nodes.len()).map(JobId)
    }

    /// In the order in which the jobs were added.
    pub(crate) fn iter_jobs(&self) -> impl Iterator<Item = &Job> {
        self.nodes.iter().map(|node| &*node.job)
    }

    /// Yields each path with its contents.
    pub(crate) fn iter_generated_inputs(&self) -> impl Iterator<Item = (&Path, &str)> {
        self.generated_inputs.iter().map(|(path, contents)| (path.as_path(), contents.as_str()))
    }

    /// Yields each path with its target.
    pub(crate) fn iter_symlinks(&self) -> impl Iterator<Item = (&Path, &Path)> {
        self.symlinks.iter().map(|(path, target)| (path.as_path(), target.as_path()))
    }

    /// The outputs that must be on disk after the last job: artifacts and manifest inputs.
    pub(crate) fn iter_final_outputs(&self) -> impl Iterator<Item = &Path> {
        self.artifacts.iter().chain(&self.manifest_inputs).map(PathBuf::as_path)
    }

    /// For each job, the indices of its prerequisites.
    #[cfg(any(feature = "cli", test))]
    pub(crate) fn list_prerequisites(&self) -> Vec<Vec<usize>> {
        let list_indices = |node: &Node| node.prerequisites.iter().map(|id| id.0).collect();
        self.nodes.iter().map(list_indices).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::job::Task;
    use crate::util::invocation::Invocation;

    fn create_job(inputs: &[&str], outputs: &[&str]) -> Job {
        Job {
            inputs: inputs.iter().map(PathBuf::from).collect(),
            outputs: outputs.iter().map(PathBuf::from).collect(),
            ..Job::new(Task::Command(Invocation::new("cc", Path::new("."))), Vec::new())
        }
    }

    #[test]
    fn prerequisites_are_the_distinct_producers_of_the_inputs() {
        let mut graph = JobGraph::new(Vec::new(), Digest::from_bytes(""));
        let first = graph.add_job(create_job(&["a.c"], &["a.o", "a.h"]));
        let second = graph.add_job(create_job(&["b.c"], &["b.o"]));
        let link = graph.add_job(create_job(&["b.o", "a.o", "a.h", "libc.a"], &["program"]));
        assert_eq!(graph.get_prerequisites(link), [first, second]);
        assert_eq!(graph.list_prerequisites(), [vec![], vec![], vec![0, 1]]);
    }
}
