//! Many small HIP sources, against ninja with the same clang.

use std::path::Path;

use anyhow::{Result, ensure};

use crate::bench::context::BenchContext;
use crate::bench::ninja::{NinjaBuild, NinjaSpec};
use crate::bench::timed_script::TimedScript;
use crate::bench::workloads::{self, HIP_ARCHS};
use crate::scratch::Package;
use crate::vendor;

pub(super) fn run_case(context: &BenchContext<'_>) -> Result<()> {
    let package = Package::new("bench-hip")?;
    let sources = workloads::write_hip_sources(&package)?;
    package.write_main("")?;
    let statement =
        format!(r#"Build::new().files({sources:?}).archs({HIP_ARCHS:?}).embed("kernels");"#);
    let mut script = TimedScript::new(&package, &statement, context.nvcc)?;

    let spec = NinjaSpec {
        sources: &sources,
        compile_command: &format!("{} --cuda-device-only -c", workloads::format_hip_command()),
        flag_sets: &[HIP_ARCHS.map(|arch| format!("--offload-arch={arch}")).join(" ")],
        ..NinjaSpec::default()
    };
    let mut ninja = NinjaBuild::new(context, "bench-ninja-hip", &spec)?;
    super::compare_cold_builds(context, "cold", &mut script, &mut ninja)?;

    let output_directory = script.get_last_result()?.get_kernels_directory();
    for peer_bundle in &ninja.outputs {
        let stem = peer_bundle.file_prefix().unwrap_or_default().display();
        let bundle = output_directory.join(format!("{stem}-hip-amdgcn-amd-amdhsa.hipfb"));
        for arch in HIP_ARCHS {
            ensure!(
                disassemble_bundle(&bundle, arch)? == disassemble_bundle(peer_bundle, arch)?,
                "the machine code of `{stem}` for {arch} differs from clang's"
            );
        }
    }
    let pair_count = sources.len() * HIP_ARCHS.len();
    println!("machine code: equal to clang's for all {pair_count} kernel-arch pairs");
    Ok(())
}

fn disassemble_bundle(bundle: &Path, arch: &str) -> Result<String> {
    let code_object = vendor::unbundle_code_object(bundle, arch)?;
    vendor::disassemble_amd_code_object(&code_object)
}
