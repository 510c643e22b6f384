//! `cargo xtask bench`: compares the build time and machine code of gpu-build with those of its
//! *peers*, the other tools that can do the same build. `docs/performance.md` has the results.

mod cases;
mod context;
mod module_sources;
mod ninja;
mod timed_script;
mod workloads;

use std::num::NonZero;
use std::path::Path;
use std::thread;

use anyhow::{Context, Result};

use cases::{CASES, Case};
use context::BenchContext;

/// Runs the cases that `args` names, or all cases if it names none. A number in `args` sets the
/// round count.
pub fn run_benchmarks(nvcc: &Path, args: &[String]) -> Result<()> {
    let mut round_count = NonZero::<u32>::MIN;
    let mut cases = Vec::new();
    for arg in args {
        match arg.parse() {
            Ok(count) => round_count = count,
            Err(_) => cases.push(find_case(arg)?),
        }
    }
    if cases.is_empty() {
        cases.extend(CASES);
    }

    let context = BenchContext { nvcc, core_count: thread::available_parallelism()?, round_count };
    for case in cases {
        println!("\n{}, on {} cores", case.name, context.core_count);
        (case.run)(&context)?;
    }
    Ok(())
}

fn find_case(name: &str) -> Result<&'static Case> {
    CASES.iter().find(|case| case.name == name).with_context(|| {
        let case_names = Vec::from_iter(CASES.iter().map(|case| case.name)).join(", ");
        format!("expected a positive round count or a case ({case_names}), found `{name}`")
    })
}
