//! A Debian machine with gcc, simulated without I/O.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::recording::Recording;
use super::toolchain::CUDA_ROOT;
use crate::configure::Language;
use crate::discover::{CompilerFamily, HostCompiler, Installation, Machine};
use crate::util::invocation::Invocation;

/// All files that exist, with their contents.
const FILES: [(&str, &str); 5] = [
    ("/user/k.cu", "__global__ void k() {}\n"),
    ("/user/k.hip", "#include \"common.h\"\n__global__ void k() {}\n"),
    ("/user/common.h", "#pragma once\n#include <hip/hip_runtime.h>\n#include <hip/hip_fp16.h>\n"),
    ("/user/host-flags", "-mavx2 -DHOST_ONLY\n"),
    ("/usr/lib/llvm-19/lib/libomptarget.devicertl.a", ""),
];

/// The flags of `cc`: two that only affect the host's code, and a define that all passes need.
const CC_FLAGS: [&str; 3] = ["-O2", "-fPIC", "-DFROM_CFLAGS"];

pub(super) struct MockMachine<'a> {
    recording: &'a Recording,
}

impl<'a> MockMachine<'a> {
    pub(super) fn new(recording: &'a Recording) -> Self {
        Self { recording }
    }
}

impl Machine for MockMachine<'_> {
    fn run_dry_run(&self, command: &Invocation) -> Result<String> {
        Ok(self.recording.get_output(command))
    }

    fn run_uncached_dry_run(&self, command: &Invocation) -> Result<String> {
        self.run_dry_run(command)
    }

    fn find_host_compiler(&self, language: Language) -> Result<HostCompiler> {
        let program = if language == Language::C { "/usr/bin/cc" } else { "/usr/bin/c++" };
        self.find_offload_host_compiler(program.as_ref(), language)
    }

    fn find_offload_host_compiler(&self, program: &Path, _: Language) -> Result<HostCompiler> {
        Ok(HostCompiler {
            program: program.to_owned(),
            family: CompilerFamily::Gcc,
            flags: CC_FLAGS.map(str::to_owned).into(),
            leading_arg_count: 0,
            variables: Vec::new(),
        })
    }

    fn find_assembler(&self) -> Option<PathBuf> {
        Some("/usr/bin/as".into())
    }

    fn find_archiver(&self) -> Result<PathBuf> {
        Ok("/usr/bin/ar".into())
    }

    /// In nvcc's plans, every program without a directory is one of the toolkit's.
    fn find_program(&self, program: &Path, _: Option<&str>) -> Option<PathBuf> {
        Some(Path::new(CUDA_ROOT).join("bin").join(program))
    }

    fn find_toolkit_library(&self, installation: &Installation, name: &str) -> Result<PathBuf> {
        Ok(installation.library_dirs[0].join(format!("lib{name}.so")))
    }

    fn find_linked_archives(&self, linker: &Invocation) -> Vec<PathBuf> {
        if linker.has_arg("-L/user/lib") { vec!["/user/lib/libuser.a".into()] } else { Vec::new() }
    }

    fn read_file(&self, path: &Path) -> Option<Vec<u8>> {
        let (_, contents) = FILES.iter().find(|(candidate, _)| Path::new(candidate) == path)?;
        Some(contents.as_bytes().to_vec())
    }

    fn is_file(&self, path: &Path) -> bool {
        self.read_file(path).is_some()
    }

    fn has_path(&self, path: &Path) -> bool {
        self.is_file(path)
    }

    fn resolve_symlinks(&self, path: &Path) -> Result<PathBuf> {
        let is_archiver = path == Path::new("/usr/bin/ar");
        Ok(if is_archiver { "/usr/bin/x86_64-linux-gnu-ar".into() } else { path.to_owned() })
    }
}
