//! A command as plain data, which can be inspected, edited and printed before it runs.

use std::mem;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// A program with its arguments and environment. It is executed directly, without a shell.
#[derive(Clone, Debug)]
pub(crate) struct Invocation {
    pub(crate) program: PathBuf,
    pub(crate) args: Vec<String>,
    /// The names and values of the variables that are added to the inherited environment.
    pub(crate) env_vars: Vec<(String, String)>,
    pub(crate) working_directory: PathBuf,
}

impl Invocation {
    pub(crate) fn new(program: impl Into<PathBuf>, working_directory: &Path) -> Self {
        Self {
            program: program.into(),
            args: Vec::new(),
            env_vars: Vec::new(),
            working_directory: working_directory.to_owned(),
        }
    }

    pub(crate) fn arg(mut self, arg: impl Into<String>) -> Self {
        self.args.push(arg.into());
        self
    }

    pub(crate) fn args(mut self, args: impl IntoIterator<Item: Into<String>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Appends one argument that consists of `prefix` followed by `path`.
    pub(crate) fn path_arg(self, prefix: &str, path: &Path) -> Self {
        self.arg(format!("{prefix}{}", path.display()))
    }

    pub(crate) fn prepend_args(mut self, args: &[String]) -> Self {
        self.args = [args, &self.args].concat();
        self
    }

    pub(crate) fn env(mut self, name: &str, value: &str) -> Self {
        self.env_vars.push((name.to_owned(), value.to_owned()));
        self
    }

    pub(crate) fn with_working_directory(mut self, working_directory: &Path) -> Self {
        working_directory.clone_into(&mut self.working_directory);
        self
    }

    /// Removes every occurrence of `flags`, each with the argument that follows it.
    pub(crate) fn without_options(mut self, flags: &[&str]) -> Self {
        let mut args = mem::take(&mut self.args).into_iter();
        while let Some(arg) = args.next() {
            if flags.contains(&arg.as_str()) {
                let _value = args.next();
            } else {
                self.args.push(arg);
            }
        }
        self
    }

    /// Removes every argument that starts with one of `prefixes`.
    pub(crate) fn without_prefixes(mut self, prefixes: &[&str]) -> Self {
        self.args.retain(|arg| !prefixes.iter().any(|prefix| arg.starts_with(prefix)));
        self
    }

    /// Replaces every argument that equals `old_arg`.
    pub(crate) fn replace_arg(mut self, old_arg: &str, new_arg: &str) -> Self {
        for arg in &mut self.args {
            if arg == old_arg {
                new_arg.clone_into(arg);
            }
        }
        self
    }

    pub(crate) fn has_arg(&self, expected: &str) -> bool {
        self.args.iter().any(|arg| arg == expected)
    }

    /// Returns the argument after each occurrence of `flag`.
    pub(crate) fn find_values<'a>(&'a self, flag: &'a str) -> impl Iterator<Item = &'a str> {
        self.args.windows(2).filter(move |pair| pair[0] == flag).map(|pair| pair[1].as_str())
    }

    /// Returns the file name of the program.
    pub(crate) fn get_tool_name(&self) -> String {
        self.program.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub(crate) fn to_argv(&self) -> Vec<String> {
        let mut argv = vec![self.program.display().to_string()];
        argv.extend_from_slice(&self.args);
        argv
    }

    pub(crate) fn to_command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command
            .args(&self.args)
            .envs(self.env_vars.iter().cloned())
            .current_dir(&self.working_directory)
            .stdin(Stdio::null());
        command
    }
}

/// Whether the file name of `program` identifies it as clang.
pub(crate) fn is_clang(program: &Path) -> bool {
    program.file_name().is_some_and(|name| name.to_string_lossy().contains("clang"))
}

/// Whether `directory` contains `%`, which LLVM's tools replace with a random digit in the path of
/// a temporary file.
pub(crate) fn is_llvm_template(directory: &Path) -> bool {
    directory.as_os_str().as_encoded_bytes().contains(&b'%')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn without_options_removes_each_flag_with_its_value() {
        let args = ["-o", "-x", "a.cu", "-x", "cu", "-c", "-o"];
        let invocation = Invocation::new("nvcc", Path::new("/")).args(args);
        assert_eq!(invocation.without_options(&["-o", "-x"]).args, ["a.cu", "-c"]);
    }
}
