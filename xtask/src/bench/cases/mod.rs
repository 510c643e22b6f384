//! The benchmark cases, with one module per workload.

mod cargo;
mod clang;
mod expansion;
mod helper;
mod hip;
mod host_bindings;
mod kernels;
mod library;
mod modules;
mod openmp;
mod portable;
mod rdc;
mod scale;
mod untuned;
mod version_bump;

use anyhow::Result;

use super::context::{BenchContext, Peer};
use super::ninja::NinjaBuild;
use super::timed_script::TimedScript;

pub(super) const CASES: &[Case] = &[
    Case { name: "cargo", run: cargo::run_case },
    Case { name: "modules", run: modules::run_case },
    Case { name: "hip", run: hip::run_case },
    Case { name: "library", run: library::run_case },
    Case { name: "scale", run: scale::run_case },
    Case { name: "kernels", run: kernels::run_case },
    Case { name: "helper", run: helper::run_case },
    Case { name: "expansion", run: expansion::run_case },
    Case { name: "portable", run: portable::run_case },
    Case { name: "version-bump", run: version_bump::run_case },
    Case { name: "untuned", run: untuned::run_case },
    Case { name: "rdc", run: rdc::run_case },
    Case { name: "clang", run: clang::run_case },
    Case { name: "openmp", run: openmp::run_case },
    Case { name: "host-bindings", run: host_bindings::run_case },
    Case { name: "library-archs", run: library::run_archs_case },
    Case { name: "modules-archs", run: modules::run_archs_case },
];

pub(super) struct Case {
    pub(super) name: &'static str,
    pub(super) run: fn(&BenchContext<'_>) -> Result<()>,
}

fn compare_cold_builds(
    context: &BenchContext<'_>,
    label: &str,
    script: &mut TimedScript<'_>,
    ninja: &mut NinjaBuild,
) -> Result<()> {
    let peer = Peer::new("ninja", || ninja.time_clean_build());
    context.compare_times(label, || script.time_cold_build(), [peer])?;
    script.print_job_stats()
}

fn compare_cold_and_warm_builds(
    context: &BenchContext<'_>,
    label: &str,
    script: &mut TimedScript<'_>,
    ninja: &mut NinjaBuild,
) -> Result<()> {
    compare_cold_builds(context, &format!("{label}, cold"), script, ninja)?;
    let peer = Peer::new("ninja", || ninja.time_clean_build());
    context.compare_times(&format!("{label}, after a clean"), || script.time_clean_build(), [peer])
}
