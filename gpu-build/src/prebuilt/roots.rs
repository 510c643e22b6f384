//! Spells paths so that they have the same meaning on the author's and the user's machine.

use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::args::{Dialect, Setting};
use crate::configure::{Config, Variant};
use crate::util::{OUT_DIR_PLACEHOLDER, files, os};

/// The directories that contain a build's own inputs. All other files belong to the toolchain.
///
/// A *portable path* is relative to the package root, or starts with the label of another root.
pub(super) struct Roots<'a> {
    package_root: &'a Path,
    /// The real path of the directory with every build's variants, unless it contains the package.
    prebuilt_dir: Option<PathBuf>,
    /// `OUT_DIR`, and then the paths outside the package that build.rs names, in order.
    labelled_roots: Vec<Root>,
}

struct Root {
    label: String,
    /// As build.rs spells it.
    path: PathBuf,
    real_path: PathBuf,
}

impl<'a> Roots<'a> {
    pub(super) fn new(config: &'a Config) -> Self {
        let package_root = &config.package.root;
        let prebuilt_dir =
            config.prebuilt.as_ref().and_then(|prebuilt| prebuilt.directory.parent());
        let prebuilt_dir = prebuilt_dir.filter(|directory| !package_root.starts_with(directory));
        let prebuilt_dir = prebuilt_dir.and_then(|directory| os::real_path(directory).ok());
        let mut roots = Self { package_root, prebuilt_dir, labelled_roots: Vec::new() };
        roots.add_root(OUT_DIR_PLACEHOLDER.to_owned(), &config.package.out_dir);

        let source_directories = config.iter_sources().filter_map(|source| source.path.parent());
        let mut paths: Vec<_> = source_directories.map(Path::to_owned).collect();
        for variant in &config.variants {
            paths.extend(variant.iter_include_dirs().cloned());
            paths.extend(list_flag_paths(variant, roots.package_root));
        }
        for path in paths {
            if roots.to_portable_path(&path).is_none() {
                roots.add_root(format!("$EXTERNAL_{}", roots.labelled_roots.len()), &path);
            }
        }
        roots
    }

    /// `path` is spelled as compilers get it. Returns `None` if it is in no root.
    pub(super) fn to_portable_path(&self, path: &Path) -> Option<String> {
        if is_confined(path) {
            return Some(join_components(".", path));
        }
        let real_path = self.to_real_path(path);
        self.labelled_roots.iter().find_map(|root| {
            Some(join_components(&root.label, real_path.strip_prefix(&root.real_path).ok()?))
        })
    }

    /// Whether `path` reaches its file from a root, although that file is in none.
    pub(super) fn is_escaping(&self, path: &Path) -> bool {
        path.is_relative() || self.labelled_roots.iter().any(|root| path.starts_with(&root.path))
    }

    /// Replaces the roots that occur in a compiler's `flag`.
    pub(super) fn to_portable_flag(&self, flag: &str) -> String {
        let replace_root =
            |flag: String, root: &Root| flag.replace(&*root.path.to_string_lossy(), &root.label);
        self.labelled_roots.iter().fold(flag.to_owned(), replace_root)
    }

    /// Returns the absolute path of a portable one, which may come from an untrusted record.
    pub(super) fn resolve_path(&self, portable_path: &str) -> Result<PathBuf> {
        let (label, rest) = portable_path.split_once('/').unwrap_or((portable_path, ""));
        let rest = Path::new(rest);
        files::get_path_text(rest)?;
        ensure!(is_confined(rest), "the recorded path {portable_path:?} leaves its directory");
        let root = match label {
            "." => self.package_root,
            _ => {
                let root = self.labelled_roots.iter().find(|root| root.label == label);
                &root
                    .with_context(|| format!("build.rs names no directory for {portable_path:?}"))?
                    .real_path
            }
        };
        // A root can be a file, whose path must not end with a slash.
        let path: PathBuf = root.components().chain(rest.components()).collect();
        // The prebuilt directory's author controls the symlinks in it.
        let is_stored = |directory: &Path| {
            path.ancestors()
                .skip(1)
                .any(|ancestor| os::real_path(ancestor).is_ok_and(|real| real == directory))
        };
        ensure!(
            !self.prebuilt_dir.as_deref().is_some_and(is_stored),
            "the recorded path {portable_path:?} is in the prebuilt directory"
        );
        Ok(path)
    }

    fn add_root(&mut self, label: String, path: &Path) {
        let real_path = self.to_real_path(path);
        self.labelled_roots.push(Root { label, path: path.to_owned(), real_path });
    }

    fn to_real_path(&self, path: &Path) -> PathBuf {
        let path = self.package_root.join(path);
        os::real_path(&path).unwrap_or(path)
    }
}

/// Whether `path` is relative, and no prefix of it leaves its base directory.
pub(super) fn is_confined(path: &Path) -> bool {
    let descend = |depth: usize, component| match component {
        Component::Normal(_) => Some(depth + 1),
        Component::CurDir => Some(depth),
        Component::ParentDir => depth.checked_sub(1),
        Component::Prefix(_) | Component::RootDir => None,
    };
    path.components().try_fold(0, descend).is_some()
}

/// Joins with slashes on every operating system.
pub(super) fn join_components(label: &str, path: &Path) -> String {
    let mut text = label.to_owned();
    for component in path.components().filter(|component| *component != Component::CurDir) {
        text.extend(["/", &component.as_os_str().to_string_lossy()]);
    }
    text
}

/// Returns each existing path in the flags of `variant`, including those that they forward.
fn list_flag_paths(variant: &Variant, package_root: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for arg in Dialect::Any.parse_args(&Vec::from_iter(variant.iter_flags().cloned())) {
        if matches!(arg.get_setting(), Some(Setting::Define | Setting::HostCompiler)) {
            continue;
        }
        let fields = arg.tokens.iter().flat_map(|token| token.split(['=', ',', ' ']));
        let values =
            fields.map(|field| Dialect::Any.parse_token(field).value.unwrap_or(field.into()));
        paths.extend(arg.value.iter().cloned().chain(values).map(PathBuf::from));
    }
    paths.retain(|path| package_root.join(path).exists());
    paths
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn recorded_paths_cannot_leave_their_root() {
        let roots = Roots {
            package_root: Path::new("/package"),
            prebuilt_dir: None,
            labelled_roots: Vec::new(),
        };
        assert_eq!(roots.resolve_path("./a/../b.h").unwrap(), Path::new("/package/a/../b.h"));
        for path in
            ["./../a", "./a/../../b", ".//etc/a", "/etc/a", "a.h", "$EXTERNAL_1/a", "./a\nb"]
        {
            assert!(roots.resolve_path(path).is_err(), "{path:?}");
        }
    }
}
