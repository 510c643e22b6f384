//! Executes the tasks that describe a library's host functions.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::job::HostFunctionTask;
use crate::reflect::host::{HostDefinitions, HostInterface, HostObject};
use crate::target::arch::{self, Arch};
use crate::util::files;

/// Executes `task` and returns its warnings.
pub(super) fn run_task(task: &HostFunctionTask) -> Result<String> {
    match task {
        HostFunctionTask::WriteQueries { object, output } => {
            let bytes = files::read_file(object)?;
            files::write_file(output, parse_object(&bytes)?.format_queries())?;
        }
        HostFunctionTask::Describe { source, object, query_results, output } => {
            let bytes = files::read_file(object)?;
            let query_results = files::read_text(query_results)?;
            let interface = parse_object(&bytes)?.create_interface(&query_results, source);
            files::write_file(output, interface.to_json().to_string())?;
        }
        HostFunctionTask::ComparePasses { source, functions, host_source, device_sources } => {
            return compare_passes(
                source,
                &read_interface(functions)?,
                host_source,
                device_sources,
            );
        }
    }
    Ok(String::new())
}

/// Reads the output of [`HostFunctionTask::Describe`].
pub(crate) fn read_interface(path: &Path) -> Result<HostInterface> {
    let json = serde_json::from_slice(&files::read_file(path)?)?;
    HostInterface::from_json(&json).with_context(|| format!("{} is corrupt", path.display()))
}

fn parse_object(bytes: &[u8]) -> Result<HostObject<'_>> {
    HostObject::parse(bytes).context("`generate_bindings` cannot read the host object")
}

fn compare_passes(
    source: &str,
    interface: &HostInterface,
    host_source: &Path,
    device_sources: &[(Arch, PathBuf)],
) -> Result<String> {
    let host_text = files::read_file(host_source)?;
    let definitions = HostDefinitions::new(&host_text, &interface.list_symbols());
    let mut archs_by_names = BTreeMap::<_, Vec<_>>::new();
    for (arch, path) in device_sources {
        let names = definitions.list_different(&files::read_file(path)?);
        if !names.is_empty() {
            archs_by_names.entry(names).or_default().push(arch);
        }
    }
    let mut warnings = String::new();
    for (names, archs) in archs_by_names {
        warnings += &format!(
            "{source}: warning: the host pass and the device pass for {} have different \
             definitions of `{}`; host functions come from the host pass, in which macros such as \
             __CUDA_ARCH__ are undefined\n",
            arch::format_list(archs),
            names.join("`, `"),
        );
    }
    Ok(warnings)
}
