//! Parses the arguments of `phases` and `jobs`, which have clang's spelling.

use anyhow::{Context, Result, bail, ensure};

use super::package::create_package;
use crate::api::Build;
use crate::configure::{OutputKind, Package, Stop};
use crate::options::{BuildSpec, FileOptions, Input};
use crate::target::Kind;
use crate::target::arch::{self, Arch, CodeKind};

/// The help text for the arguments of `phases` and `jobs`.
pub(super) const OPTIONS_HELP: &str =
    "  FILE..., -lNAME          CUDA, HIP, C and C++ sources, and libraries
  --embed, --compile       show what that method of `Build` runs, not what clang does
  --cuda-device-only, --cuda-host-only
  -E, -S, -c               stop after that phase
  -fgpu-rdc, -dlto         relocatable device code; nvcc's link-time optimization
  -fopenmp                 offload C and C++ to the archs
  -fopenmp-targets=TRIPLE  with the host's triple, offload to the CPU
  --cuda-compiler=PROGRAM  nvcc, or a clang
  -save-temps              keep intermediate files
  --offload-arch=ARCH      add an arch; also spelled --cuda-gpu-arch=ARCH
  -x cuda, -x hip          build .cu files as that kind
  --target=TRIPLE          the host's triple
  -I DIR, -D NAME[=VALUE], -std=STANDARD, -O<level>
  --format=text|json|dot   clang's lines, JSON or Graphviz";

pub(super) struct DryRunArgs {
    pub(super) spec: BuildSpec,
    pub(super) package: Package,
    pub(super) output_kind: OutputKind,
    pub(super) format: OutputFormat,
}

#[derive(Clone, Copy)]
pub(super) enum OutputFormat {
    Text,
    Json,
    Dot,
}

impl DryRunArgs {
    pub(super) fn parse(args: &[String]) -> Result<Self> {
        let mut build = Build::new();
        let mut output_kinds = Vec::new();
        let mut stops = Vec::new();
        let mut openmp_triples = Vec::new();
        let mut has_openmp = false;
        let mut target = None;
        let mut format = OutputFormat::Text;

        let mut args = args.iter().map(String::as_str);
        while let Some(arg) = args.next() {
            let (option, joined_value) = split_option(arg);
            let mut take_value = || {
                joined_value.or_else(|| args.next()).with_context(|| format!("{arg} needs a value"))
            };
            match option {
                "--embed" => output_kinds.push(OutputKind::Modules),
                "--compile" => output_kinds.push(OutputKind::Library),
                "--cuda-device-only" | "--offload-device-only" => build.spec.device_only = true,
                "--cuda-host-only" | "--offload-host-only" => build.spec.host_only = true,
                "-save-temps" | "--save-temps" => build.spec.keep_intermediates = true,
                "-l" => build
                    .spec
                    .inputs
                    .push((Input::Library(take_value()?.into()), FileOptions::default())),
                "-fgpu-rdc" => build.spec.rdc = true,
                "-dlto" => _ = build.cuda(|cuda| cuda.lto(true)),
                "--cuda-compiler" => build.spec.cuda.compiler = Some(take_value()?.into()),
                "-fopenmp" => has_openmp = true,
                "-fopenmp-targets" => openmp_triples.extend(take_value()?.split(',')),
                "-E" => stops.push(Stop::Preprocessed),
                "-S" => stops.push(Stop::Assembly),
                "-c" => stops.push(Stop::Object),
                "--offload-arch" | "--cuda-gpu-arch" => _ = build.arch(take_value()?),
                "-x" => _ = build.kind(take_value()?.parse()?),
                "-I" => _ = build.include(take_value()?),
                "-D" => _ = build.define(take_value()?, None),
                "-std" => _ = build.std(take_value()?),
                "-O" => _ = build.flag(arg),
                "--target" => target = Some(take_value()?),
                "--format" => format = OutputFormat::parse(take_value()?)?,
                _ if arg.starts_with('-') => {
                    bail!("unknown option {arg}; expected one of:\n{OPTIONS_HELP}")
                }
                _ => _ = build.file(arg),
            }
        }

        ensure!(!build.spec.inputs.is_empty(), "name at least one source");
        ensure!(has_openmp || openmp_triples.is_empty(), "-fopenmp-targets needs -fopenmp");
        openmp_triples.iter().try_for_each(|triple| add_openmp_target(&mut build, triple))?;
        // Without a target, clang's `-fopenmp` enables only host threads.
        build.openmp(has_openmp && (!build.spec.archs.is_empty() || !output_kinds.is_empty()));
        // These commands work on any machine, so OpenMP without an arch or a GPU gets `host`.
        build.allow_no_archs(true);
        let output_kind = match (&output_kinds[..], stops.into_iter().min()) {
            ([], stop) => {
                let output_kind = stop.map_or(OutputKind::Program, OutputKind::Files);
                apply_clang_defaults(&mut build, output_kind);
                output_kind
            }
            ([output_kind], None) => *output_kind,
            _ => bail!("give only one of --embed, --compile and a phase to stop after"),
        };
        Ok(Self { spec: build.spec, package: create_package(target)?, output_kind, format })
    }
}

impl OutputFormat {
    fn parse(name: &str) -> Result<Self> {
        match name {
            "text" => Ok(Self::Text),
            "json" => Ok(Self::Json),
            "dot" => Ok(Self::Dot),
            _ => bail!("unknown format `{name}`; expected text, json or dot"),
        }
    }
}

/// Splits `--name=value` and `-Xvalue`.
fn split_option(arg: &str) -> (&str, Option<&str>) {
    let short = ["-x", "-l", "-I", "-D", "-O"].into_iter().find(|short| arg.starts_with(short));
    match (short, arg.split_once('=')) {
        (Some(short), _) => (short, Some(&arg[2..]).filter(|value| !value.is_empty())),
        (None, Some((option, value))) => (option, Some(value)),
        (None, None) => (arg, None),
    }
}

fn add_openmp_target(build: &mut Build, triple: &str) -> Result<()> {
    let matches_triple = |kind: &Kind| kind.get_device_triple(None, "").starts_with(triple);
    let Some(kind) = [Kind::Cuda, Kind::Hip].into_iter().find(matches_triple) else {
        build.arch("host");
        return Ok(());
    };
    let has_arch = parse_archs(&build.spec).iter().any(|arch| arch.get_kind() == kind);
    ensure!(has_arch, "name an arch of {triple} with --offload-arch");
    Ok(())
}

/// clang has a default arch for each kind, and adds PTX for every arch, but only to a host object.
fn apply_clang_defaults(build: &mut Build, output_kind: OutputKind) {
    build.cuda(|cuda| cuda.ptx_fallback(false));
    if build.spec.archs.is_empty() {
        let has_cu_file = build.spec.inputs.iter().any(|(input, _)| is_cu_file(input));
        let is_cuda = has_cu_file && build.spec.kinds != [Kind::Hip];
        build.arch(if is_cuda { "sm_52" } else { "gfx906" });
    }
    let has_host_object = !build.spec.device_only
        && matches!(output_kind, OutputKind::Program | OutputKind::Files(Stop::Object));
    if has_host_object && !build.spec.kinds.contains(&Kind::OpenMp) {
        for arch in parse_archs(&build.spec) {
            build.arch(arch.with_code_kind(CodeKind::Ptx).to_string());
        }
    }
}

fn is_cu_file(input: &Input) -> bool {
    matches!(input, Input::File(path) if path.extension() == Some("cu".as_ref()))
}

/// Skips invalid names, which the configure stage reports.
fn parse_archs(spec: &BuildSpec) -> Vec<Arch> {
    spec.archs.iter().flat_map(|list| arch::split_list(list)).flat_map(Arch::parse).collect()
}
