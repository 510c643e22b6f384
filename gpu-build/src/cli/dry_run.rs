//! The commands `phases` and `jobs`: what a build would do, as text, JSON or Graphviz.

use anyhow::Result;
use serde_json::{Value, json};

use super::args::{DryRunArgs, OutputFormat};
use crate::bind;
use crate::configure::{Config, Env};
use crate::discover;
use crate::discover::archs::{self, BuildMachine};
use crate::graph::{self, Action, ActionId};
use crate::job::{BuildLayout, Job, dump};
use crate::target::arch::Arch;
use crate::util::build_log::BuildLog;
use crate::util::digest::Digest;

struct DotNode {
    label: String,
    input_indices: Vec<usize>,
}

/// It needs no toolchain, and the sources need not exist.
pub(super) fn format_phases(args: &[String]) -> Result<String> {
    run_with_config(args, |config, format, log| {
        let machine = BuildMachine { supported_archs: None, detect_local_gpus: &Vec::new };
        let graph = graph::build_graph(config, &archs::resolve_archs(config, &machine, log)?);
        let actions = graph.iter_actions();
        Ok(match format {
            OutputFormat::Text => dump::format_phases(&graph),
            OutputFormat::Json => {
                format_json(actions.map(|(id, action)| serialize_action(id, action)))
            }
            OutputFormat::Dot => format_dot(actions.map(|(id, action)| DotNode {
                label: graph.format_action(id),
                input_indices: list_input_indices(action),
            })),
        })
    })
}

pub(super) fn format_jobs(args: &[String]) -> Result<String> {
    run_with_config(args, |config, format, log| {
        let env = Env::from_process();
        let toolchains = discover::discover_toolchains(config, &env, None, log)?;
        let graph = graph::build_graph(config, &toolchains.archs);
        let layout = BuildLayout::new(config);
        let no_signatures = Digest::from_bytes("");
        let job_graph = bind::bind_jobs(&graph, config, &toolchains, &layout, &no_signatures, log)?;
        let jobs = job_graph.iter_jobs();
        Ok(match format {
            OutputFormat::Text => dump::format_jobs(&job_graph),
            OutputFormat::Json => format_json(jobs.map(Job::to_json)),
            OutputFormat::Dot => {
                format_dot(jobs.zip(job_graph.list_prerequisites()).map(|(job, input_indices)| {
                    DotNode { label: dump::summarize_job(job), input_indices }
                }))
            }
        })
    })
}

/// Calls `render` with the configuration that `args` describe, and prints the warnings.
fn run_with_config(
    args: &[String],
    render: impl FnOnce(&Config, OutputFormat, &mut BuildLog) -> Result<String>,
) -> Result<String> {
    let DryRunArgs { spec, package, output_kind, format } = DryRunArgs::parse(args)?;
    // The command line alone selects the kinds and archs.
    let empty_env = Env::new::<&str>([]);
    let mut log = BuildLog::default();
    let output = Config::new(&spec, "kernels", output_kind, package, &empty_env, &mut log)
        .and_then(|config| render(&config, format, &mut log));
    for warning in &log.diagnostics.warnings {
        eprintln!("warning: {warning}");
    }
    output
}

fn list_input_indices(action: &Action<'_>) -> Vec<usize> {
    action.inputs.iter().map(|id| id.0).collect()
}

fn serialize_action(id: ActionId, action: &Action<'_>) -> Value {
    json!({
        "id": id.0,
        "phase": action.phase.to_string(),
        "inputs": list_input_indices(action),
        "type": action.output.to_string(),
        "side": action.side.to_string(),
        "arch": action.side.get_arch().map(Arch::to_string),
        "source": action.unit.map(|unit| unit.source.path.display().to_string()),
    })
}

fn format_json(elements: impl Iterator<Item = Value>) -> String {
    format!("{:#}\n", Value::from_iter(elements))
}

fn format_dot(nodes: impl Iterator<Item = DotNode>) -> String {
    let mut text = "digraph {\n    node [shape=box];\n".to_owned();
    for (index, node) in nodes.enumerate() {
        // Graphviz decodes HTML entities in any label.
        let label = dump::escape_characters(&node.label, &['"', '\\']).replace('&', "&amp;");
        text += &format!("    {index} [label=\"{label}\"];\n");
        for input_index in node.input_indices {
            text += &format!("    {input_index} -> {index};\n");
        }
    }
    text + "}\n"
}
