//! The dry runs of one test. In the text format, a line `> COMMAND` precedes each output.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, fs, process};

use super::toolchain::{CUDA_ROOT, Toolchain};
use crate::util::invocation::Invocation;

const COMMAND_PREFIX: &str = "> ";

pub(super) struct Recording {
    source: OutputSource,
    /// The outputs that the test has requested, by command line.
    requested: RefCell<BTreeMap<String, String>>,
}

enum OutputSource {
    /// The outputs by command line.
    Text(HashMap<String, String>),
    Toolchain(Toolchain),
}

impl Recording {
    pub(super) fn from_text(text: &str) -> Self {
        let mut outputs = HashMap::new();
        for entry in format!("\n{text}").split(&format!("\n{COMMAND_PREFIX}")).skip(1) {
            let (command_line, output) = entry.split_once('\n').unwrap();
            outputs.insert(command_line.to_owned(), output.trim_end().to_owned());
        }
        Self { source: OutputSource::Text(outputs), requested: RefCell::default() }
    }

    pub(super) fn from_toolchain(toolchain: Toolchain) -> Self {
        Self { source: OutputSource::Toolchain(toolchain), requested: RefCell::default() }
    }

    pub(super) fn get_output(&self, command: &Invocation) -> String {
        let command_line = command.to_argv().join(" ");
        let read_output = |command_line: &String| {
            match &self.source {
            OutputSource::Text(outputs) => outputs.get(command_line).cloned().unwrap_or_else(|| {
                panic!("no recorded dry run for `{command_line}`; set GPU_BUILD_UPDATE_SNAPSHOTS=all")
            }),
            OutputSource::Toolchain(toolchain) => record_output(command, *toolchain),
        }
        };
        self.requested.borrow_mut().entry(command_line).or_insert_with_key(read_output).clone()
    }

    pub(super) fn format_requested(&self) -> String {
        let mut entries = Vec::new();
        for (command_line, output) in self.requested.borrow().iter() {
            entries.push(format!("{COMMAND_PREFIX}{command_line}\n{output}\n"));
        }
        entries.join("\n")
    }
}

/// Runs `command` with the real toolchain, and replaces this machine's paths in its output.
fn record_output(command: &Invocation, toolchain: Toolchain) -> String {
    static DIRECTORY_COUNT: AtomicUsize = AtomicUsize::new(0);
    let index = DIRECTORY_COUNT.fetch_add(1, Ordering::Relaxed);
    let temporary_directory =
        env::temp_dir().join(format!("gpu-build-record-{}-{index}", process::id()));
    fs::create_dir(&temporary_directory).unwrap();
    // The dry run for `keep_intermediates` names the real source, which clang requires to exist.
    fs::write(temporary_directory.join("k.hip"), "").unwrap();

    let cuda_root = toolchain.find_real_cuda_root();
    let argv: Vec<_> =
        command.to_argv().iter().map(|arg| arg.replace(CUDA_ROOT, &cuda_root)).collect();
    let output = process::Command::new(&argv[0])
        .args(&argv[1..])
        .current_dir(&temporary_directory)
        .env_clear()
        .env("PATH", "/usr/bin:/bin")
        .env("TMPDIR", &temporary_directory)
        .envs(command.env_vars.iter().cloned())
        .output()
        .unwrap();
    fs::remove_dir_all(&temporary_directory).unwrap();

    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.success(), "{} failed:\n{text}", argv.join(" "));
    let text = rename_temporary_files(&text, &temporary_directory);
    text.replace(&cuda_root, CUDA_ROOT).trim_end().to_owned()
}

/// clang gives its temporary files random names. Numbering them makes a recording reproducible.
fn rename_temporary_files(text: &str, directory: &Path) -> String {
    let prefix = format!("{}/", directory.display());
    let mut text = text.to_owned();
    let mut file_count = 0;
    while let Some(start) = text.find(&prefix) {
        let path = text[start..].split(['"', ',']).next().unwrap().to_owned();
        let extension = Path::new(&path).extension().unwrap_or_default().display();
        file_count += 1;
        text = text.replace(&path, &format!("/tmp/null-{file_count}.{extension}"));
    }
    text
}
