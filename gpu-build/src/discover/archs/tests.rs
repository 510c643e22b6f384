use super::*;
use crate::api::Build;
use crate::configure::OutputKind;
use crate::configure::tests::{configure_modules, configure_output};

const CUDA_ARCHS: &str = "sm_75 sm_80 sm_86 sm_87 sm_89 sm_90 sm_100 sm_103 sm_120";
const HIP_ARCHS: &str = "gfx906 gfx90a gfx1030";

/// Returns the archs of every kind followed by the warnings, or the error.
fn resolve_gpu(build: &mut Build, variables: &[(&str, &str)], gpus: &str) -> String {
    resolve_to_text(&configure_modules(build.file("a.cu"), variables).unwrap(), gpus)
}

/// The same as `resolve_gpu`, for a library of one OpenMP source.
fn resolve_openmp(build: &mut Build, variables: &[(&str, &str)], gpus: &str) -> String {
    let config = configure_output(OutputKind::Library, build.file("a.c").openmp(true), variables);
    resolve_to_text(&config.unwrap(), gpus)
}

fn resolve_to_text(config: &Config, gpus: &str) -> String {
    let parse = |list| arch::split_list(list).flat_map(Arch::parse).collect::<Vec<_>>();
    let supported = [parse(CUDA_ARCHS), parse(HIP_ARCHS)].concat();
    let machine =
        BuildMachine { supported_archs: Some(&supported), detect_local_gpus: &|| parse(gpus) };
    let mut log = BuildLog::default();
    match resolve_archs(config, &machine, &mut log) {
        Ok(archs) => {
            [arch::list_names(archs.iter().flatten()), log.diagnostics.warnings].concat().join(" ")
        }
        Err(error) => error.to_string(),
    }
}

fn resolve_list(archs: &str) -> String {
    resolve_gpu(Build::new().arch(archs), &[], "")
}

#[test]
fn ptx_covers_later_gpus_and_skipped_generations() {
    assert_eq!(resolve_list("sm_86 sm_80 sm_80"), "sm_80 sm_86 compute_86");
    assert_eq!(resolve_list("sm_89 sm_90"), "sm_89 sm_90 compute_90");
    assert_eq!(resolve_list("sm_80 sm_86 sm_100"), "sm_80 sm_86 sm_100 compute_86 compute_100");
    assert_eq!(resolve_list("sm_80 sm_90a"), "sm_80 sm_90a compute_80");
    assert_eq!(resolve_list("sm_100f"), "sm_100f");
}

#[test]
fn ptx_covers_tegra_gpus_without_a_cubin_of_their_own() {
    assert_eq!(resolve_list("sm_80 sm_90"), "sm_80 sm_90 compute_80 compute_90");
    assert_eq!(resolve_list("sm_80 sm_86 sm_89"), "sm_80 sm_86 sm_89 compute_86 compute_89");
    assert_eq!(resolve_list("sm_80 sm_87 sm_90"), "sm_80 sm_87 sm_90 compute_90");
}

#[test]
fn ptx_covers_the_first_gpu_of_a_partly_listed_generation() {
    assert_eq!(resolve_list("sm_90 sm_103"), "sm_90 sm_103 compute_90 compute_103");
    assert_eq!(resolve_list("sm_75 sm_86"), "sm_75 sm_86 compute_75 compute_86");
}

#[test]
fn explicit_ptx_or_ptx_fallback_off_adds_no_ptx() {
    assert_eq!(resolve_list("sm_90 compute_75"), "sm_90 compute_75");
    let mut build = Build::new();
    assert_eq!(
        resolve_gpu(build.arch("sm_90").cuda(|cuda| cuda.ptx_fallback(false)), &[], ""),
        "sm_90"
    );
}

#[test]
fn environment_overrides_build_rs_which_overrides_local_gpus() {
    let variables = [("GPU_BUILD_ARCHS", "75"), ("CUDAARCHS", "80"), ("CUDA_COMPUTE_CAP", "86")];
    let resolve_with = |variables| resolve_gpu(Build::new().arch("sm_89"), variables, "9.0");
    assert_eq!(resolve_with(&variables), "sm_75 compute_75");
    assert_eq!(resolve_with(&variables[1..]), "sm_80 compute_80");
    assert_eq!(resolve_with(&variables[2..]), "sm_86 compute_86");
    assert_eq!(resolve_with(&[("CUDAARCHS", " ")]), "sm_89 compute_89");
    assert_eq!(
        resolve_gpu(&mut Build::new(), &[], "9.0 8.6 9.0"),
        "sm_86 sm_90 compute_86 compute_90"
    );
}

#[test]
fn variable_replaces_only_the_vendor_that_it_names() {
    let variables = [("GPU_BUILD_ARCHS", "gfx1030")];
    let archs = resolve_gpu(Build::new().arch("sm_80,gfx90a"), &variables, "");
    assert_eq!(archs, "sm_80 compute_80 gfx1030");
}

#[test]
fn portable_default_warns_with_a_hint() {
    let archs = resolve_gpu(Build::new().min_arch("sm_86"), &[], "");
    let expected = "sm_86 sm_90 sm_100 sm_120 compute_86 compute_100 compute_120 no CUDA";
    assert!(archs.starts_with(expected), "{archs}");
    assert!(archs.ends_with("name fewer in GPU_BUILD_ARCHS to build faster"));
    let archs = resolve_gpu(Build::new().kind(Kind::Hip), &[], "");
    assert!(archs.starts_with("gfx906 gfx90a gfx1030 no HIP"), "{archs}");
}

#[test]
fn portable_set_has_the_gpus_that_amd_supports() {
    let expected = "gfx906 gfx908 gfx90a gfx942 gfx950 gfx1030 gfx1100 gfx1101 gfx1102 gfx1150 \
                    gfx1151 gfx1200 gfx1201";
    let archs: Vec<_> = super::iter_portable_archs(Kind::Hip).collect();
    assert_eq!(arch::list_names(&archs).join(" "), expected);
}

#[test]
fn min_arch_filters_the_environment_for_its_own_vendor_only() {
    let mut build = Build::new();
    build.arch("sm_90 gfx906").min_arch("sm_80");
    let mut resolve_with = |archs| resolve_gpu(&mut build, &[("GPU_BUILD_ARCHS", archs)], "");
    assert_eq!(resolve_with("sm_61 sm_75 sm_80"), "sm_80 compute_80 gfx906");
}

#[test]
fn per_file_min_arch_and_arch_override_the_environment() {
    let resolve_with = |set: fn(&mut crate::FileOptions) -> &mut crate::FileOptions| {
        resolve_gpu(Build::new().file_with("a.cu", set), &[("GPU_BUILD_ARCHS", "75 80 100")], "")
    };
    assert_eq!(resolve_with(|file| file.min_arch("sm_90")), "sm_100 compute_100");
    assert_eq!(resolve_with(|file| file.min_arch("sm_120")), "");
    assert_eq!(resolve_with(|file| file.arch("sm_90")), "sm_90");
    assert_eq!(resolve_with(|file| file.flag("-gencode=arch=compute_90a,code=sm_90a")), "sm_90a");
}

#[test]
fn keywords_expand_to_supported_or_local_archs() {
    assert_eq!(
        resolve_list("all-major"),
        "sm_75 sm_80 sm_90 sm_100 sm_120 compute_80 compute_100 compute_120"
    );
    assert_eq!(resolve_list("all"), format!("{CUDA_ARCHS} compute_100 compute_103 compute_120"));
    assert_eq!(resolve_gpu(Build::new().arch("native"), &[], "8.9"), "sm_89 compute_89");
    assert!(resolve_list("native").contains("no CUDA GPU was found"));
}

#[test]
fn keywords_do_not_affect_the_other_vendor() {
    assert!(resolve_list("all-major gfx90a").ends_with("compute_100 compute_120 gfx90a"));
    let native = [("GPU_BUILD_ARCHS", "native")];
    assert_eq!(
        resolve_gpu(Build::new().arch("sm_80 gfx90a"), &native, "8.6"),
        "sm_86 compute_86 gfx90a"
    );
}

#[test]
fn ptx_that_min_arch_drops_is_replaced() {
    assert_eq!(
        resolve_gpu(Build::new().arch("sm_90 compute_75").min_arch("sm_80"), &[], ""),
        "sm_90 compute_90"
    );
}

#[test]
fn gpu_newer_than_the_toolkit_gets_ptx() {
    assert_eq!(resolve_gpu(&mut Build::new(), &[], "13.0"), "compute_120");
}

#[test]
fn unsupported_arch_error_names_the_origin_and_the_supported_archs() {
    let message = resolve_gpu(&mut Build::new(), &[("CUDA_COMPUTE_CAP", "61")], "");
    assert!(message.contains("cannot build sm_61, which CUDA_COMPUTE_CAP requests"));
    assert!(message.contains("the nearest is sm_75. It supports sm_75, sm_80,"), "{message}");
    assert!(resolve_list("sm_88").contains("the nearest is sm_87."));
}

#[test]
fn amd_ids_of_one_processor_name_the_same_features() {
    assert_eq!(resolve_list("gfx90a:xnack+ gfx90a:xnack-"), "gfx90a:xnack- gfx90a:xnack+");
    assert!(resolve_list("gfx90a:xnack+ gfx90a").contains("both gfx90a and gfx90a:xnack+, which"));
}

#[test]
fn min_arch_that_excludes_every_arch_is_an_error_unless_allowed() {
    let mut build = Build::new();
    build.arch("sm_90 gfx906").min_arch("sm_80");
    let variables = [("CUDA_COMPUTE_CAP", "75")];
    assert_eq!(
        resolve_gpu(&mut build, &variables, ""),
        "`min_arch` in build.rs requires at least sm_80, which excludes every CUDA arch that \
         CUDA_COMPUTE_CAP requests: sm_75; specify a newer arch in GPU_BUILD_ARCHS, or exclude CUDA \
         with GPU_BUILD_KINDS. To exclude the sources instead, call `allow_no_archs(true)` in \
         build.rs"
    );
    assert_eq!(resolve_gpu(build.allow_no_archs(true), &variables, ""), "gfx906");
}

#[test]
fn per_file_min_arch_allows_no_archs_only_if_it_excludes_all_itself() {
    let resolve_with = |file_minimum| {
        let mut build = Build::new();
        build.min_arch("sm_90").file_with("a.cu", |file| file.min_arch(file_minimum));
        resolve_gpu(&mut build, &[], "8.0")
    };
    assert_eq!(resolve_with("sm_86"), "");
    for file_minimum in ["sm_75", "gfx90a"] {
        let error = resolve_with(file_minimum);
        assert!(error.contains("every CUDA arch that this machine's GPU requests"), "{error}");
    }
}

#[test]
fn min_arch_is_not_an_error_for_a_kind_without_sources() {
    let mut build = Build::new();
    build.file("host.c").arch("sm_75").min_arch("sm_80");
    assert_eq!(
        resolve_to_text(&configure_output(OutputKind::Library, &build, &[]).unwrap(), ""),
        ""
    );
}

#[test]
fn openmp_without_an_arch_or_a_gpu_is_an_error_unless_allowed() {
    assert_eq!(
        resolve_openmp(&mut Build::new(), &[], ""),
        "no OpenMP arch was specified and no GPU was found; specify an arch in GPU_BUILD_ARCHS or with \
         `archs` in build.rs. To offload to the CPU instead, name the arch `host` or call \
         `allow_no_archs(true)` in build.rs"
    );
    assert_eq!(resolve_openmp(Build::new().allow_no_archs(true), &[], ""), "host");
    assert_eq!(resolve_openmp(Build::new().allow_no_archs(true), &[], "8.6"), "sm_86");
}

#[test]
fn openmp_with_every_arch_excluded_is_an_error_unless_host_is_listed() {
    let variables = [("GPU_BUILD_ARCHS", "sm_75")];
    let mut build = Build::new();
    let error = resolve_openmp(build.min_arch("sm_80"), &variables, "");
    assert!(error.contains("excludes every OpenMP arch that GPU_BUILD_ARCHS requests"), "{error}");
    assert_eq!(resolve_openmp(build.arch("host"), &variables, ""), "host");
}

#[test]
fn ptx_that_a_device_link_would_drop_is_an_error() {
    for (archs, gpus, expected) in [
        ("compute_90", "", "`archs` in build.rs requests the PTX compute_90, but the device link"),
        ("8.0+PTX", "", "`archs` in build.rs requests the PTX compute_80, but the device link"),
        ("", "13.0", "this machine's GPU requests the PTX compute_120, but the device link"),
    ] {
        let error = resolve_gpu(Build::new().rdc(true).arch(archs), &[], gpus);
        assert!(error.starts_with(expected), "{error}");
    }
    let error = resolve_openmp(Build::new().arch("compute_80"), &[], "");
    assert!(error.contains("compute_80, but the device link of OpenMP"), "{error}");
    assert_eq!(resolve_openmp(Build::new().arch("8.0+PTX"), &[], ""), "sm_80");
}

#[test]
fn plain_processor_from_the_environment_keeps_the_suffix_of_build_rs() {
    for variable in ["GPU_BUILD_ARCHS", "CUDA_COMPUTE_CAP"] {
        assert_eq!(
            resolve_gpu(Build::new().arch("sm_80 sm_90a"), &[(variable, "90")], ""),
            "sm_90a"
        );
    }
    for (script_archs, requested, expected) in [
        ("sm_90a", "80 90", "sm_80 sm_90a compute_80"),
        ("sm_90a", "compute_90", "compute_90a"),
        ("sm_90 sm_90a", "90", "sm_90 sm_90a compute_90"),
        ("sm_90a compute_90", "9.0+PTX", "sm_90a compute_90"),
        ("sm_120f", "120", "sm_120f"),
        ("sm_100f", "103", "sm_103f"),
        ("sm_100a", "103", "sm_103 compute_103"),
        ("sm_100f sm_103", "103", "sm_103 compute_103"),
        ("sm_100f", "sm_100a", "sm_100a"),
        ("gfx90a:xnack+ gfx906", "gfx90a", "gfx90a:xnack+"),
        ("gfx90a:xnack+", "gfx90a:xnack-", "gfx90a:xnack-"),
    ] {
        let archs =
            resolve_gpu(Build::new().arch(script_archs), &[("GPU_BUILD_ARCHS", requested)], "");
        assert_eq!(archs, expected, "{script_archs} with {requested}");
    }
}

#[test]
fn native_gpu_keeps_the_suffix_of_build_rs() {
    let native = [("GPU_BUILD_ARCHS", "native")];
    assert_eq!(resolve_gpu(Build::new().arch("sm_80 sm_90a"), &native, "9.0"), "sm_90a");
    assert_eq!(resolve_gpu(Build::new().arch("native sm_90a"), &[], "9.0"), "sm_90a");
    assert_eq!(resolve_gpu(Build::new().arch("gfx90a:xnack+"), &native, "gfx90a"), "gfx90a:xnack+");
    assert_eq!(resolve_gpu(Build::new().arch("sm_120a"), &native, "13.0"), "compute_120");
}
