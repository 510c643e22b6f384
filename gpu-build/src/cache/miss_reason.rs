//! Why a job has to run, as shown in progress lines, `jobs.json` and `trace.json`.

use std::fmt;

/// The counterpart of cargo's `DirtyReason`. It explains a miss, and never decides one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum MissReason {
    FirstRun,
    CommandChanged,
    /// An earlier job of this build ran without a more specific reason, and wrote this input.
    InputRebuilt {
        file_name: String,
    },
    /// The contents of a source or header changed.
    FileChanged {
        path: String,
    },
    /// The result depends on the `path` that `OUT_DIR` or a toolkit had.
    RootMoved {
        path: String,
    },
    InodeChanged {
        path: String,
    },
    DuplicateHeaderMtimeChanged {
        path: String,
    },
    SymlinkTargetChanged {
        directory: String,
    },
    HeaderAddedOrRemoved {
        directory: String,
    },
    DirectoryEntriesChanged {
        directory: String,
    },
    /// No change is known: the result was evicted, or is not cacheable.
    NotCached,
}

impl fmt::Display for MissReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::FirstRun => write!(f, "it has not run before"),
            Self::CommandChanged => write!(f, "its flags, environment variables or tools changed"),
            Self::InputRebuilt { file_name } => write!(f, "{file_name} was rebuilt"),
            Self::FileChanged { path } => write!(f, "{path} changed"),
            Self::RootMoved { path } => write!(f, "its cached result depends on the path {path}"),
            Self::InodeChanged { path } => {
                write!(f, "the inode of {path} changed, and OpenMP kernel names contain it")
            }
            Self::DuplicateHeaderMtimeChanged { path } => {
                write!(f, "the mtime of the duplicate header {path} changed")
            }
            Self::SymlinkTargetChanged { directory } => {
                write!(f, "{directory} resolves to another directory")
            }
            Self::HeaderAddedOrRemoved { directory } => {
                write!(f, "a header was added to or removed from {directory}")
            }
            Self::DirectoryEntriesChanged { directory } => {
                write!(f, "the entries of {directory} changed")
            }
            Self::NotCached => write!(f, "its result is not in the cache"),
        }
    }
}
