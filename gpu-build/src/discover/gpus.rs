//! Detects the local GPUs. Finding none is not an error, since building never needs one.

use std::cmp::Reverse;
use std::fs;
use std::path::Path;

use super::probe;
use crate::configure::Env;
use crate::target::Kind;
use crate::target::arch::Arch;
use crate::util::invocation::Invocation;

/// Has one numbered subdirectory for each CPU and GPU that AMD's kernel driver knows.
const AMD_NODES_DIRECTORY: &str = "/sys/devices/virtual/kfd/kfd/topology/nodes";

/// Makes AMD's runtime load the code of another processor. `_<node>` restricts it to one GPU.
const AMD_OVERRIDE_VARIABLE: &str = "HSA_OVERRIDE_GFX_VERSION";

#[derive(Clone, PartialEq)]
struct Gpu {
    arch: Arch,
    /// Starts with `GPU-`, or is empty if it is unknown.
    uuid: String,
}

/// Returns the arch of every local GPU.
#[cfg(feature = "cli")]
pub(crate) fn detect_local_gpus(env: &Env) -> Vec<Arch> {
    detect_default_gpus(&[], env)
}

/// Returns the archs of the local GPUs, except those that are both hidden and unsupported.
///
/// A hidden GPU is still included if one of `supported_archs` runs on it. Users select GPUs for
/// each run, and that must not cause a rebuild.
pub(super) fn detect_default_gpus(supported_archs: &[Arch], env: &Env) -> Vec<Arch> {
    let vendors = [
        (Kind::Cuda, detect_nvidia_gpus(env).unwrap_or_default()),
        (Kind::Hip, detect_amd_gpus(Path::new(AMD_NODES_DIRECTORY), env)),
    ];
    let select = |(kind, gpus): (Kind, Vec<_>)| select_gpus(kind, &gpus, supported_archs, env);
    vendors.into_iter().flat_map(select).collect()
}

/// `gpus` are all GPUs of `kind`, in the order of their driver.
fn select_gpus(kind: Kind, gpus: &[Gpu], supported_archs: &[Arch], env: &Env) -> Vec<Arch> {
    let has_toolchain = supported_archs.iter().any(|arch| arch.get_kind() == kind);
    let is_supported = |gpu: &Gpu| {
        // PTX runs on newer GPUs.
        let has_ptx = |arch: &Arch| kind == Kind::Cuda && arch.is_older_than(&gpu.arch);
        supported_archs.iter().any(|arch| *arch == gpu.arch || has_ptx(arch))
    };
    let is_selected = |gpu: &&Gpu| {
        !has_toolchain || is_supported(gpu) || list_visible_gpus(kind, gpus, env).contains(gpu)
    };
    gpus.iter().filter(is_selected).map(|gpu| gpu.arch.clone()).collect()
}

/// Returns the GPUs that the runtime of `kind` would list.
fn list_visible_gpus(kind: Kind, gpus: &[Gpu], env: &Env) -> Vec<Gpu> {
    let mut gpus = gpus.to_vec();
    if kind == Kind::Hip {
        let gpus = apply_device_list(gpus, env.get_tracked("ROCR_VISIBLE_DEVICES"));
        let variables = ["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"];
        return apply_device_list(gpus, variables.iter().find_map(|name| env.get_tracked(name)));
    }
    // By default, CUDA moves the fastest GPU to the front, which is assumed to be the newest.
    if env.get_tracked("CUDA_DEVICE_ORDER") != Some("PCI_BUS_ID")
        && let Some(newest_index) = (0..gpus.len()).min_by_key(|&index| Reverse(&gpus[index].arch))
    {
        gpus[..=newest_index].rotate_right(1);
    }
    apply_device_list(gpus, env.get_tracked("CUDA_VISIBLE_DEVICES"))
}

/// `device_list` has comma-separated indices or UUID prefixes. It ends at the first invalid one.
fn apply_device_list(gpus: Vec<Gpu>, device_list: Option<&str>) -> Vec<Gpu> {
    let Some(device_list) = device_list else { return gpus };
    let find_gpu = |entry: &str| match entry.parse::<usize>() {
        Ok(index) => gpus.get(index),
        Err(_) => gpus.iter().find(|gpu| !entry.is_empty() && gpu.uuid.starts_with(entry)),
    };
    device_list.split(',').map(str::trim).map_while(find_gpu).cloned().collect()
}

fn detect_nvidia_gpus(env: &Env) -> Option<Vec<Gpu>> {
    let working_directory = Path::new(".");
    let program = env.find_program("nvidia-smi", working_directory)?;
    let command = Invocation::new(program, working_directory)
        .args(["--query-gpu=compute_cap,uuid", "--format=csv,noheader"]);
    Some(probe::run_probe(&command).ok()?.lines().filter_map(parse_nvidia_gpu).collect())
}

fn parse_nvidia_gpu(line: &str) -> Option<Gpu> {
    let (capability, uuid) = line.split_once(',').unwrap_or((line, ""));
    Some(Gpu { arch: Arch::parse(capability).ok()?, uuid: uuid.trim().to_owned() })
}

fn detect_amd_gpus(nodes_directory: &Path, env: &Env) -> Vec<Gpu> {
    let node_names = super::search::list_file_names(nodes_directory);
    let mut nodes: Vec<u32> = node_names.iter().flat_map(|name| name.parse()).collect();
    nodes.sort_unstable();
    let read_gpu = |node| {
        let properties = fs::read_to_string(nodes_directory.join(format!("{node}/properties")));
        let gpu = parse_amd_node(&properties.ok()?)?;
        Some(Gpu { arch: read_amd_override(node, env).unwrap_or(gpu.arch), ..gpu })
    };
    nodes.into_iter().filter_map(read_gpu).collect()
}

/// Parses a node's `properties` file. Returns `None` for a CPU.
fn parse_amd_node(properties: &str) -> Option<Gpu> {
    let read_property = |name: &str| -> Option<u64> {
        properties.lines().find_map(|line| line.strip_prefix(name))?.trim().parse().ok()
    };
    let version = read_property("gfx_target_version ").filter(|version| *version != 0)?;
    let arch = create_amd_arch([version / 10_000, version / 100 % 100, version % 100])?;
    let uuid = read_property("unique_id ").map(|id| format!("GPU-{id:016x}")).unwrap_or_default();
    Some(Gpu { arch, uuid })
}

/// The variable has a decimal version, such as `9.0.10` for gfx90a.
fn read_amd_override(node: u32, env: &Env) -> Option<Arch> {
    let version = env
        .get_tracked(&format!("{AMD_OVERRIDE_VARIABLE}_{node}"))
        .or_else(|| env.get_tracked(AMD_OVERRIDE_VARIABLE))?;
    let numbers: Result<Vec<u64>, _> = version.split('.').map(str::parse).collect();
    create_amd_arch(numbers.ok()?.try_into().ok()?)
}

fn create_amd_arch([major, minor, stepping]: [u64; 3]) -> Option<Arch> {
    Arch::parse(&format!("gfx{major}{minor:x}{stepping:x}")).ok()
}

#[cfg(test)]
mod tests;
