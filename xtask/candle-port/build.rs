//! The build script of candle-kernels with gpu-build.

use std::env;

use gpu_build::{Build, Kind};

fn main() {
    let mut common = Build::new();
    common
        .prebuilt_dir("prebuilt")
        .std("c++17")
        .flag("-O3")
        .cuda(|cuda| cuda.flag("--expt-relaxed-constexpr"));
    common.clone().glob("src/*.cu").exclude("mmvq_gguf.cu").embed_ptx(true).embed("modules");

    let mut library = common;
    library.file("src/mmvq_gguf.cu").glob("src/moe/*.cu").glob("src/mmq_gguf/*.cu");
    if env::var_os("CARGO_FEATURE_CUTILE").is_none() {
        library.exclude("moe_align.cu");
    }
    if !library.toolkit(Kind::Cuda).archs().iter().all(|arch| has_bf16_wmma(arch)) {
        library.define("NO_BF16_KERNEL", None);
    }
    if env::var("CARGO_CFG_TARGET_ENV").is_ok_and(|target_env| target_env == "msvc") {
        library.define("_USE_MATH_DEFINES", None);
    }
    library.generate_bindings(true).compile("moe");
}

fn has_bf16_wmma(arch: &str) -> bool {
    let capability = arch.trim_matches(|character: char| !character.is_ascii_digit());
    capability.parse::<u32>().is_ok_and(|capability| capability >= 80)
}
