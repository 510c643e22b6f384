//! Snapshot tests: each binds a build against recorded dry runs, and compares the resulting jobs
//! with a file in `gpu-build/snapshots`. They need no toolchain.
//!
//! - `GPU_BUILD_UPDATE_SNAPSHOTS=jobs` rewrites the expected jobs from the existing recordings.
//! - `GPU_BUILD_UPDATE_SNAPSHOTS=all` also records the dry runs again, with the toolchains that
//!   `cargo xtask test` installs.

mod format;
mod mock_machine;
mod no_io;
mod recording;
mod snapshot;
mod toolchain;

use crate::api::Build;
use crate::configure::OutputKind::{Files, Library, Modules};
use crate::configure::Stop;
use snapshot::check;
use toolchain::Toolchain::{CudaClang22, HipClang19, Nvcc12, Nvcc13, OpenMpClang19};

fn create_build(source: &str, archs: &str) -> Build {
    let mut build = Build::new();
    build.file(source).arch(archs).cuda(|cuda| cuda.ptx_fallback(false));
    build
}

/// Disables precompiled headers, which keeps a snapshot short.
const NO_PCH_FLAG: &str = "-g0";

#[test]
fn nvcc_13_embed_shares_the_front_end_within_an_arch_group() {
    let mut build = create_build("k.cu", "sm_86 sm_89");
    check("nvcc-13-shared-front-end", Nvcc13, Modules, build.include("include").define("N", "4"));
}

#[test]
fn nvcc_13_compile_gives_abi_flags_to_every_pass_and_to_c_sources() {
    let mut build = create_build("k.cu", "sm_90 compute_90");
    build.file("util.c").host(|host| host.flag("@host-flags"));
    check("nvcc-13-compile", Nvcc13, Library, &build);
}

#[test]
fn nvcc_13_rdc_links_and_registers_the_image() {
    let mut build = create_build("k.cu", "sm_90");
    check("nvcc-13-rdc", Nvcc13, Library, build.rdc(true).flag("-Llib"));
}

#[test]
fn nvcc_13_unsupported_plan_falls_back_to_one_job() {
    // `-MD` adds a step that is not a command.
    let mut build = create_build("k.cu", "sm_90");
    check("nvcc-13-fallback", Nvcc13, Modules, build.flag("-MD").define("LIST", "1,2"));
}

#[test]
fn nvcc_12_embed_with_line_info_disables_caching_by_tokens() {
    check("nvcc-12-embed", Nvcc12, Modules, create_build("k.cu", "sm_80").line_info(true));
}

#[test]
fn nvcc_12_compile_with_lto_links_ir() {
    let mut build = create_build("k.cu", "sm_90");
    check("nvcc-12-lto", Nvcc12, Library, build.rdc(true).cuda(|cuda| cuda.lto(true)));
}

#[test]
fn hip_embed_precompiles_the_preamble() {
    check("hip-clang-19-embed", HipClang19, Modules, &create_build("k.hip", "gfx90a"));
}

#[test]
fn hip_compile_embeds_the_bundle_in_the_host_object() {
    let mut build = create_build("k.cu", "gfx90a");
    check("hip-clang-19-compile", HipClang19, Library, build.device_debug(true));
}

#[test]
fn hip_rdc_links_with_lld() {
    let mut build = create_build("k.hip", "gfx90a");
    check("hip-clang-19-rdc", HipClang19, Library, build.rdc(true).flag(NO_PCH_FLAG));
}

#[test]
fn hip_keep_intermediates_has_one_job_per_phase() {
    let mut build = create_build("k.hip", "gfx90a");
    check(
        "hip-clang-19-save-temps",
        HipClang19,
        Files(Stop::Assembly),
        build.device_only(true).keep_intermediates(true),
    );
}

#[test]
fn openmp_compile_passes_host_ir_to_the_device() {
    let mut build = create_build("region.c", "sm_80");
    check("openmp-clang-19-compile", OpenMpClang19, Library, build.openmp(true));
}

#[test]
fn cuda_clang_embed_replays_cc1_and_ptxas() {
    let mut build = create_build("k.cu", "sm_80 compute_80");
    build.max_registers(64).cuda(|cuda| cuda.compiler("clang++-22"));
    check("cuda-clang-22-embed", CudaClang22, Modules, &build);
}

#[test]
fn cuda_clang_rdc_renames_the_object_and_links_with_nvlink() {
    let mut build = create_build("k.cu", "sm_80");
    build.rdc(true).flag(NO_PCH_FLAG).cuda(|cuda| cuda.compiler("clang++-22"));
    check("cuda-clang-22-rdc", CudaClang22, Library, &build);
}
