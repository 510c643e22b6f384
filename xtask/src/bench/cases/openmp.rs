//! Small OpenMP offloading sources, against ninja with the same clang.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use crate::bench::context::BenchContext;
use crate::bench::ninja::{NinjaBuild, NinjaSpec};
use crate::bench::timed_script::TimedScript;
use crate::bench::workloads;
use crate::scratch::Package;
use crate::vendor;

const SOURCE_COUNT: usize = 20;

pub(super) fn run_case(context: &BenchContext<'_>) -> Result<()> {
    let package = workloads::create_package("bench-openmp")?;
    let sources = write_sources(&package)?;
    let statement = format!(
        r#"Build::new().files({sources:?}).archs(["sm_80", "gfx90a"]).openmp(true).flag("-O3")
        .compile("kernels");"#
    );
    let mut script = TimedScript::new(&package, &statement, context.nvcc)?;

    let [cuda_path_flag, ..] = vendor::get_cuda_flags(context.nvcc);
    // OpenMP does not use the HIP runtime, which limits the code object version.
    let [root_flag, library_flag, _] = vendor::get_rocm_flags();
    let rocm_flags = format!("{root_flag} {library_flag}");
    let clang = format!(
        "LIBRARY_PATH=/usr/lib/llvm-19/lib clang-19 -O3 -fPIC -fopenmp \
         --offload-arch=sm_80,gfx90a {cuda_path_flag} {rocm_flags}"
    );
    let link_command = format!("{clang} -r -lomptarget.devicertl");
    let spec = NinjaSpec {
        sources: &sources,
        compile_command: &clang,
        flag_sets: &["-c".to_owned()],
        link_command: Some(&link_command),
        ..NinjaSpec::default()
    };
    let mut ninja = NinjaBuild::new(context, "bench-ninja", &spec)?;
    super::compare_cold_and_warm_builds(context, "OpenMP", &mut script, &mut ninja)?;

    let linked_object = ninja.outputs.last().context("the ninja build has no outputs")?;
    let actual = vendor::disassemble_offload_images(&script.get_library_path()?)?;
    let expected = vendor::disassemble_offload_images(linked_object)?;
    ensure!(actual == expected, "the machine code differs from {}", linked_object.display());
    println!("machine code: equal to clang's for both archs");
    Ok(())
}

/// The sources have equal sizes, so [`NinjaBuild`] links them in the same order as gpu-build.
fn write_sources(package: &Package) -> Result<Vec<PathBuf>> {
    let mut sources = Vec::new();
    for index in 0..SOURCE_COUNT {
        let code = format!(
            "#include <math.h>\n\
             void scale_{index:02}(const float* x, float* y, int count) {{\n\
             #pragma omp target teams distribute parallel for \
             map(to: x[:count]) map(tofrom: y[:count])\n\
             for (int i = 0; i < count; i++) y[i] = expf(x[i]) * 1.{index:02}f + y[i];\n}}\n"
        );
        sources.push(package.write_file(&format!("k{index:02}.c"), code)?);
    }
    Ok(sources)
}
