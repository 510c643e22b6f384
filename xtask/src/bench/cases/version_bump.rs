//! The calls in build.rs after the package's version has changed, against a cold build.

use std::fs;

use anyhow::{Result, ensure};

use crate::bench::context::{BenchContext, Peer};
use crate::bench::timed_script::TimedScript;
use crate::bench::workloads;
use crate::candle::{self, LIBRARY_SOURCES, MODULE_SOURCES};

const ARCHS: [&str; 1] = ["sm_80"];

/// How many of candle's library sources are compiled, to limit the time of the cold build.
const LIBRARY_SOURCE_COUNT: usize = 3;

pub(super) fn run_case(context: &BenchContext<'_>) -> Result<()> {
    let package = workloads::create_package("bench-version-bump")?;
    let format_build =
        |names| anyhow::Ok(candle::format_build_expression(&candle::fetch_sources(names)?, &ARCHS));
    let statement = format!(
        r#"{}.embed("kernels"); {}.compile("library");"#,
        format_build(&MODULE_SOURCES)?,
        format_build(&LIBRARY_SOURCES[..LIBRARY_SOURCE_COUNT])?,
    );
    let mut script = TimedScript::new(&package, &statement, context.nvcc)?;
    let cold_time = script.time_cold_build()?;
    let cold_out_dir = script.get_last_result()?.out_dir.clone();

    let manifest = fs::read_to_string(package.root.join("Cargo.toml"))?;
    let mut minor_version = 1;
    let time_bumped_build = || {
        minor_version += 1;
        let version = format!("version = '0.{minor_version}.0'");
        package.write_file("Cargo.toml", manifest.replace("version = '0.1.0'", &version))?;
        let duration = script.time_clean_build()?;
        ensure!(script.get_last_result()?.out_dir != cold_out_dir, "the version did not change");
        Ok(duration)
    };
    let peer = Peer::new("cold", || Ok(cold_time));
    context.compare_times("after a version bump", time_bumped_build, [peer])
}
