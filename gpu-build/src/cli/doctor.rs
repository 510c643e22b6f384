//! The command `doctor`: which toolchains a build would find on this machine, and whether they
//! work.

use std::fmt::Write;
use std::path::Path;
use std::{env, fs, process};

use anyhow::{Result, ensure};

use super::package::create_package;
use crate::api::Build;
use crate::configure::{Config, Env, OutputKind, Package, Stop};
use crate::discover::{self, Installation, gpus, search};
use crate::options::BuildSpec;
use crate::pipeline;
use crate::target::Kind;
use crate::target::arch::{self, Arch};
use crate::util::build_log::BuildLog;
use crate::util::files;

const KERNEL_SOURCE: &str =
    "__global__ void k(float* x) { *x = sinf(*x); }\nvoid launch() { k<<<1, 1>>>(nullptr); }\n";
const OPENMP_SOURCE: &str = "void f(int* x) {\n#pragma omp target map(x[:1])\n*x = 1;\n}\n";

/// Fails if the toolchain of no kind works.
pub(super) fn check_toolchains() -> Result<String> {
    let env = Env::from_process();
    let out_dir = env::temp_dir().join(format!("gpu-build-doctor-{}", process::id()));
    // This fails for an existing directory, which another user may control.
    fs::create_dir(&out_dir)?;

    let mut report = match &gpus::detect_local_gpus(&env)[..] {
        [] => "GPUs: none, and building needs none\n".to_owned(),
        archs => format!("GPUs: {}\n", arch::format_list(archs)),
    };
    let mut has_working_toolchain = false;
    for kind in Kind::ALL {
        let mut section = String::new();
        match check_toolchain(kind, &out_dir, &env, &mut section) {
            Ok(()) => {
                has_working_toolchain = true;
                section += "trial compile: ok";
            }
            Err(error) => write!(section, "FAILED: {error:#}")?,
        }
        writeln!(report, "\n{kind}")?;
        for line in section.lines() {
            writeln!(report, "  {line}")?;
        }
    }
    files::remove_directory(&out_dir)?;
    ensure!(has_working_toolchain, "no toolchain works\n\n{report}");
    Ok(report)
}

/// Describes the toolchain in `report`, as far as it was found, and compiles one source with it.
fn check_toolchain(kind: Kind, out_dir: &Path, env: &Env, report: &mut String) -> Result<()> {
    let package = Package { out_dir: out_dir.to_owned(), ..create_package(None)? };
    let config = Config::from_kind(&BuildSpec::default(), kind, package.clone(), env)?;
    writeln!(report, "compiler: {}", discover::find_compiler(kind, &config, env)?.display())?;
    let toolchains = discover::discover_toolchains(&config, env, None, &mut BuildLog::default())?;
    for installation in &toolchains.installations {
        describe_installation(installation, report)?;
    }
    let default_archs = &toolchains.archs[0];
    let arch_list = match &default_archs[..] {
        [Arch::Host] => "host, with `allow_no_archs(true)`".to_owned(),
        archs => arch::format_list(archs),
    };
    writeln!(report, "archs, if build.rs names none: {arch_list}")?;
    compile_test_source(kind, default_archs.first(), package, env)
}

fn describe_installation(installation: &Installation, report: &mut String) -> Result<()> {
    let Installation { version: (major, minor), include_dirs, library_dirs, .. } = installation;
    writeln!(report, "version: {major}.{minor}")?;
    for (label, directories) in [("headers", include_dirs), ("libraries", library_dirs)] {
        if !directories.is_empty() {
            writeln!(report, "{label}: {}", search::format_paths(directories))?;
        }
    }
    Ok(())
}

fn compile_test_source(kind: Kind, arch: Option<&Arch>, package: Package, env: &Env) -> Result<()> {
    let (file_name, source) =
        if kind == Kind::OpenMp { ("trial.c", OPENMP_SOURCE) } else { ("trial.cu", KERNEL_SOURCE) };
    let source_path = package.out_dir.join(file_name);
    files::write_file(&source_path, source)?;

    let mut build = Build::new();
    build.kind(kind).file_with(source_path, |file| file.archs(arch::list_names(arch)));
    let output_kind = OutputKind::Files(Stop::Object);
    let log = &mut BuildLog::default();
    let mut config = Config::new(&build.spec, kind.as_str(), output_kind, package, env, log)?;
    ensure!(!config.variants.is_empty(), "GPU_BUILD_KINDS excludes {kind}");
    // A cached result would not show that the toolchain works.
    config.execution.cache.shared_directory = None;
    pipeline::run_configured_build(&config, env, log).map_err(|failure| failure.error)?;
    Ok(())
}
