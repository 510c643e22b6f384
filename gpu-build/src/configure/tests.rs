use std::collections::HashSet;

use anyhow::Result;

use super::*;
use crate::api::Build;
use crate::options::Settings;
use crate::target::Kind;
use crate::target::arch::Arch;
use crate::util::build_log::BuildLog;
use crate::util::digest::compute_short_digest;

/// Configures `build` as for `embed`, in an environment that contains only `variables`.
pub(crate) fn configure_modules(build: &Build, variables: &[(&str, &str)]) -> Result<Config> {
    configure_output(OutputKind::Modules, build, variables)
}

pub(crate) fn configure_output(
    output_kind: OutputKind,
    build: &Build,
    variables: &[(&str, &str)],
) -> Result<Config> {
    let package = Package {
        name: "user".to_owned(),
        root: "/user".into(),
        out_dir: "/user/target/out".into(),
        target: "x86_64-unknown-linux-gnu".to_owned(),
        host: "x86_64-unknown-linux-gnu".to_owned(),
        has_static_crt: false,
        is_built_by_cargo: false,
    };
    let env = Env::new(variables.iter().copied());
    Config::new(&build.spec, "kernels", output_kind, package, &env, &mut BuildLog::default())
}

pub(super) fn configure_library(build: &Build) -> Result<Config> {
    configure_output(OutputKind::Library, build, &[])
}

/// Returns a valid build with the single source `a.cu`.
pub(super) fn create_build() -> Build {
    let mut build = Build::new();
    build.file("a.cu");
    build
}

/// Formats each module as `name: path[kinds] …`.
pub(super) fn format_modules(build: &Build, variables: &[(&str, &str)]) -> String {
    let config = configure_modules(build, variables).unwrap();
    let mut modules = Vec::new();
    for module in &config.modules {
        let mut text = format!("{}:", module.name);
        for source in &module.sources {
            let languages = source.variants.iter().map(|&id| config.variants[id].language);
            let kinds: Vec<_> =
                languages.filter_map(Language::get_kind).map(Kind::as_str).collect();
            text += &format!(" {}[{}]", source.path.display(), kinds.join(","));
        }
        modules.push(text);
    }
    modules.join("; ")
}

/// Returns the settings of the host pass of each variant of a library.
fn resolve_host_settings(build: &Build) -> Vec<Settings> {
    let config = configure_library(build).unwrap();
    config.variants.iter().map(|variant| variant.resolve_settings(&Pass::Host)).collect()
}

fn parse_device_pass(arch: &str) -> Pass {
    Pass::Device(Arch::parse(arch).unwrap())
}

#[track_caller]
pub(super) fn assert_error(result: Result<Config>, expected: &str) {
    let message = format!("{:#}", result.unwrap_err());
    assert!(message.contains(expected), "expected {expected:?} in {message:?}");
}

#[test]
fn archs_select_kinds_of_cu_files() {
    for (archs, expected) in [
        ("", "a: a.cu[cuda]; b: b.hip[hip]"),
        ("sm_80", "a: a.cu[cuda]; b: b.hip[hip]"),
        ("gfx90a", "a: a.cu[hip]; b: b.hip[hip]"),
        ("sm_80 gfx90a", "a: a.cu[cuda,hip]; b: b.hip[hip]"),
    ] {
        assert_eq!(format_modules(create_build().file("b.hip").arch(archs), &[]), expected);
    }
}

#[test]
fn kind_setting_selects_kind_of_cu_files() {
    assert_eq!(format_modules(create_build().kind(Kind::Hip), &[]), "a: a.cu[hip]");
}

#[test]
fn pinned_archs_select_kinds_of_one_file() {
    let mut build = create_build();
    build.arch("sm_80 gfx90a").file("b.cu").file_with("b.cu", |file| file.arch("sm_90a"));
    assert_eq!(format_modules(&build, &[]), "a: a.cu[cuda,hip]; b: b.cu[cuda]");
}

#[test]
fn archs_variable_does_not_add_kinds() {
    let modules = format_modules(create_build().file("b.hip"), &[("GPU_BUILD_ARCHS", "gfx90a")]);
    assert_eq!(modules, "a: a.cu[cuda]; b: b.hip[hip]");
}

#[test]
fn kinds_variable_removes_kinds() {
    for (kinds, expected) in
        [(" CUDA ", "a: a.cu[cuda]; b: b.hip[]"), ("hip", "a: a.cu[]; b: b.hip[hip]")]
    {
        let modules = format_modules(create_build().file("b.hip"), &[("GPU_BUILD_KINDS", kinds)]);
        assert_eq!(modules, expected);
    }
}

#[test]
fn hip_file_replaces_cu_file_with_same_stem_for_amd_archs() {
    for (archs, expected) in
        [("sm_80 gfx90a", "a: a.cu[cuda] amd/a.hip[hip]"), ("gfx90a", "a: a.cu[] amd/a.hip[hip]")]
    {
        assert_eq!(format_modules(create_build().file("amd/a.hip").arch(archs), &[]), expected);
    }
}

#[test]
fn paths_are_normalized_and_deduplicated() {
    let paths = ["k/a.cu", "./k//a.cu", "/user/k/a.cu", "-b.cu", "/user/target/out/2d-conv.cu"];
    assert_eq!(
        format_modules(Build::new().files(paths), &[]),
        "a: k/a.cu[cuda]; _b: ./-b.cu[cuda]; _2d_conv: /user/target/out/2d-conv.cu[cuda]"
    );
}

#[test]
fn duplicate_module_name_is_rejected_with_rename_hint() {
    let error = configure_modules(Build::new().files(["a/k.cu", "b/k.cu"]), &[]).unwrap_err();
    assert_eq!(
        format!("{error:#}"),
        "a/k.cu and b/k.cu have the same module name `k`; \
         set a module name with `.file_with(\"b/k.cu\", |file| file.module(\"another_name\"))`"
    );
}

#[test]
fn explicit_module_name_resolves_duplicate_stem() {
    let mut build = Build::new();
    build.file("a/k.cu").file_with("b/k.cu", |file| file.module("k2"));
    assert_eq!(format_modules(&build, &[]), "k: a/k.cu[cuda]; k2: b/k.cu[cuda]");
}

#[test]
fn library_sources_with_unusable_names_get_unique_private_modules() {
    let paths = ["a/k.cu", "b/k.cu", "unique.cu", "unique.cpp", "self.cu"];
    let modules = configure_library(Build::new().files(paths)).unwrap().modules;

    let names: HashSet<_> = modules.iter().map(|module| &module.name).collect();
    assert_eq!(names.len(), paths.len());
    let public_names: Vec<_> =
        modules.iter().filter(|module| module.is_public).map(|module| &module.name).collect();
    assert_eq!(public_names, ["unique"]);
}

#[test]
fn each_module_of_a_file_merges_named_and_unnamed_options() {
    let mut build = Build::new();
    build
        .file_with("k.cu", |file| file.flag("first"))
        .file_with("k.cu", |file| file.module("a").flag("a"))
        .file_with("./k.cu", |file| file.module("b").flag("b"))
        .file_with("k.cu", |file| file.module("a").flag("a2"))
        .file_with("k.cu", |file| file.flag("last"));
    assert_eq!(format_modules(&build, &[]), "a: k.cu[cuda]; b: k.cu[cuda]");

    let config = configure_modules(&build, &[]).unwrap();
    let format_flags = |source: &Source| {
        config.variants[source.variants[0]].resolve_settings(&Pass::Host).flags.join(" ")
    };
    let flags: Vec<_> = config.iter_sources().map(format_flags).collect();
    assert_eq!(flags, ["first a a2 last", "first b last"]);
}

#[test]
fn source_id_includes_module_name_only_for_file_with_several_modules() {
    let compute_ids = |build: &Build| {
        let config = configure_modules(build, &[]).unwrap();
        config.iter_sources().map(|source| config.compute_source_id(source)).collect::<Vec<_>>()
    };
    let mut build = Build::new();
    let unnamed_ids = compute_ids(build.file("k.cu"));
    assert_eq!(unnamed_ids, [compute_short_digest(["user", "kernels", "k.cu"])]);
    assert_eq!(compute_ids(build.file_with("k.cu", |file| file.module("a"))), unnamed_ids);

    let ids = compute_ids(build.file_with("k.cu", |file| file.module("b")));
    assert_eq!(ids.len(), 2);
    assert_ne!(ids[0], ids[1]);
}

#[test]
fn openmp_file_with_several_module_names_is_rejected() {
    let mut build = Build::new();
    build.file_with("o.c", |file| file.module("a")).file_with("o.c", |file| file.module("b"));
    assert_eq!(configure_library(&build).unwrap().modules.len(), 2);
    assert_error(configure_library(build.openmp(true)), "o.c has several `module` names");
}

#[test]
fn build_without_sources_is_rejected() {
    assert_error(configure_modules(&Build::new(), &[]), "has no sources");
}

#[test]
fn unsupported_file_extension_is_rejected() {
    assert_error(
        configure_modules(create_build().file("a.cuh"), &[]),
        "a.cuh has an unsupported file extension",
    );
    assert_error(configure_modules(create_build().file("b.cpp"), &[]), "expected .cu or .hip");
    assert_error(
        configure_library(create_build().file("b.f90")),
        "expected .cu, .hip, .c, .cc, .cpp or .cxx",
    );
}

#[test]
fn path_with_control_character_is_rejected() {
    assert_error(
        configure_modules(create_build().file("a\ncargo::error=.cu"), &[]),
        "without control characters",
    );
}

#[test]
fn invalid_module_name_is_rejected() {
    assert_error(
        configure_modules(create_build().file("self.cu"), &[]),
        "\"self\" is not a valid module name for self.cu",
    );
    assert_error(
        configure_modules(create_build().file_with("b.cu", |file| file.module("a b")), &[]),
        "\"a b\" is not a valid module name for b.cu",
    );
}

#[test]
fn invalid_define_is_rejected() {
    assert_error(
        configure_modules(create_build().define("A", "1\n2"), &[]),
        "contains a line break",
    );
    assert_error(configure_modules(create_build().define("", "1"), &[]), "has no name");
}

#[test]
fn invalid_arch_error_names_the_setting() {
    assert_error(
        configure_modules(create_build().arch("ampere"), &[]),
        "in `archs`: `ampere` is not a GPU arch",
    );
    assert_error(
        configure_modules(create_build().min_arch("all"), &[]),
        "in `min_arch`: `all` is not a GPU arch",
    );
    assert_error(
        configure_library(create_build().for_arch("volta", |options| options)),
        "in `for_arch`: `volta` is not a GPU arch",
    );
    assert_error(
        configure_modules(&create_build(), &[("CUDAARCHS", "8")]),
        "in CUDAARCHS: `8` is not a GPU arch",
    );
}

#[test]
fn invalid_kinds_variable_is_rejected() {
    assert_error(
        configure_modules(&create_build(), &[("GPU_BUILD_KINDS", "rocm")]),
        "in GPU_BUILD_KINDS: `rocm` is not an offload kind",
    );
}

#[test]
fn incompatible_host_only_or_device_only_is_rejected() {
    let objects = OutputKind::Files(Stop::Object);
    assert_error(
        configure_output(objects, create_build().host_only(true).device_only(true), &[]),
        "cannot be both host-only and device-only",
    );
    assert_error(
        configure_modules(create_build().host_only(true), &[]),
        "`host_only` is enabled; use `emit`",
    );
    assert_error(
        configure_library(create_build().device_only(true)),
        "`device_only` is enabled; use `embed`",
    );
}

#[test]
fn library_with_duplicate_host_symbols_is_rejected() {
    assert_error(
        configure_library(create_build().arch("sm_80 gfx90a")),
        "a.cu would be compiled as both CUDA and HIP",
    );
    assert_error(
        configure_library(create_build().file("a.hip")),
        "a.cu and a.hip would both be linked",
    );
}

#[test]
fn file_arch_that_does_not_match_language_is_rejected() {
    assert_error(
        configure_library(create_build().file_with("b.hip", |file| file.arch("sm_80"))),
        "b.hip is a HIP source, but is pinned to an NVIDIA arch",
    );
    assert_error(
        configure_library(create_build().file_with("b.c", |file| file.min_arch("sm_80"))),
        "b.c is a C or C++ file, and so has no archs",
    );
}

#[test]
fn unusable_glob_pattern_is_rejected() {
    assert_error(
        configure_library(create_build().glob("*.cu")),
        "move the sources into a subdirectory",
    );
    assert_error(
        configure_library(create_build().glob("k/*.cu")),
        "no file in /user matches `k/*.cu`",
    );
    assert_error(
        configure_library(create_build().exclude("a**")),
        "`a**` is not a valid glob pattern",
    );
}

#[test]
fn each_pass_gets_flags_of_matching_scopes_from_outer_to_inner() {
    let mut build = Build::new();
    build
        .file_with("a.cu", |file| file.flag("file").hip(|hip| hip.flag("file-hip")))
        .file_with("b.c", |file| file.flag("c-file"))
        .cuda(|cuda| cuda.flag("cuda").host(|host| host.flag("cuda-host")))
        .hip(|hip| hip.flag("hip"))
        .for_arch("sm_90", |arch| arch.flag("sm_90"))
        .host(|host| host.flag("host"))
        .device(|device| device.flag("device"))
        .flag("all")
        .flag("all");
    let config = configure_library(&build).unwrap();
    let [cuda, c] = config.variants.as_slice() else { panic!("{:?}", config.variants) };
    let format_flags = |variant: &Variant, pass: Pass| {
        let settings = variant.resolve_settings(&pass);
        format!("{} / {}", settings.flags.join(" "), settings.host_flags.join(" "))
    };
    assert_eq!(format_flags(cuda, Pass::Host), "all all cuda file / host cuda-host");
    assert_eq!(format_flags(cuda, parse_device_pass("sm_80")), "all all device cuda file / ");
    assert_eq!(
        format_flags(cuda, parse_device_pass("sm_90a")),
        "all all sm_90 device cuda file / "
    );
    assert_eq!(format_flags(c, Pass::Host), "all all / host c-file");
}

#[test]
fn file_option_overrides_build_option() {
    let mut build = Build::new();
    build.file_with("a.cu", |file| file.fast_math(false)).fast_math(true);
    let config = configure_library(&build).unwrap();
    let settings = config.variants[0].resolve_settings(&parse_device_pass("sm_80"));
    assert_eq!(settings.fast_math, Some(false));
}

#[test]
fn file_option_removes_equivalent_build_flag() {
    let mut build = Build::new();
    build.flag("-std=c++14").flag("-DV=1").flag("-DW=1").flag("--use_fast_math");
    build.file_with("a.cu", |file| file.std("c++20").define("V", "2").fast_math(false));
    assert_eq!(resolve_host_settings(&build)[0].flags, ["-DW=1"]);
}

#[test]
fn c_and_cpp_standards_are_independent() {
    let list_standards = |build: &Build| -> Vec<String> {
        let settings = resolve_host_settings(build).into_iter();
        settings.map(|settings| settings.standard.unwrap_or_default()).collect()
    };
    let mut build = Build::new();
    build.file_with("a.cu", |file| file.std("c++20")).files(["b.cpp", "c.c"]);
    assert_eq!(list_standards(build.std("c++17")), ["c++20", "c++17", ""]);
    assert_eq!(list_standards(build.std("c11")), ["c++20", "c++17", "c11"]);
}

#[test]
fn cpp_file_inherits_default_stream_from_cuda_options() {
    let mut build = create_build();
    build.file("b.cpp").cuda(|cuda| cuda.per_thread_default_stream(true));
    assert_eq!(resolve_host_settings(&build)[1].per_thread_default_stream, Some(true));
}

#[test]
fn rustc_wrapper_is_used_as_launcher_only_if_it_is_sccache() {
    let build = create_build();
    let config = configure_modules(&build, &[("RUSTC_WRAPPER", "/missing/other")]).unwrap();
    assert_eq!(config.execution.launcher, None);
    assert_error(
        configure_modules(&build, &[("RUSTC_WRAPPER", "/missing/sccache")]),
        "the launcher /missing/sccache was not found",
    );
}
