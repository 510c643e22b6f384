use anyhow::anyhow;

use super::add_origin_notes;
use crate::api::Build;
use crate::configure::tests::{
    assert_error, configure_library, configure_modules, configure_output, create_build,
    format_modules,
};
use crate::configure::{Env, Language, OutputKind};
use crate::discover::archs::{BuildMachine, resolve_archs};
use crate::target::{Kind, arch};
use crate::util::build_log::BuildLog;

/// Returns the archs of each variant of `embed`, with ` / ` between variants.
fn resolve_arch_names(build: &Build, variables: &[(&str, &str)]) -> String {
    let config = configure_modules(build, variables).unwrap();
    let machine = BuildMachine { supported_archs: None, detect_local_gpus: &Vec::new };
    let archs = resolve_archs(&config, &machine, &mut BuildLog::default()).unwrap();
    Vec::from_iter(archs.iter().map(|archs| arch::list_names(archs).join(" "))).join(" / ")
}

#[test]
fn cudaarchs_has_its_cmake_meaning() {
    for (value, expected) in [
        ("75;90-virtual", "sm_75 compute_75 compute_90"),
        ("86-real", "sm_86"),
        ("80;86-real", "sm_80 sm_86 compute_80"),
        ("120", "sm_120a compute_120a"),
        ("100f", "sm_100f compute_100f"),
        ("OFF", "sm_80 sm_120a compute_80"),
        ("CUDAARCHS-NOTFOUND", "sm_80 sm_120a compute_80"),
    ] {
        let variables = [("CUDAARCHS", value)];
        assert_eq!(resolve_arch_names(create_build().arch("sm_80 sm_120a"), &variables), expected);
    }
}

#[test]
fn cudaarchs_requests_no_ptx_from_a_device_link() {
    assert_eq!(resolve_arch_names(create_build().rdc(true), &[("CUDAARCHS", "86")]), "sm_86");
}

#[test]
fn arch_flags_in_variables_add_to_the_archs_of_unpinned_files() {
    let variables = [("NVCC_APPEND_FLAGS", "--generate-code arch=compute_86,code=sm_86")];
    assert_eq!(resolve_arch_names(&create_build(), &variables), "sm_86 compute_86");

    let mut build = create_build();
    build.arch("sm_80").file_with("b.cu", |file| file.arch("sm_90"));
    assert_eq!(resolve_arch_names(&build, &variables), "sm_80 sm_86 compute_86 / sm_90");

    let variables = [("CUDACXX", "ccache nvcc -arch=sm_89"), ("GPU_BUILD_ARCHS", "sm_80")];
    assert_eq!(
        resolve_arch_names(&create_build(), &variables),
        "sm_80 sm_89 compute_80 compute_89"
    );
}

#[test]
fn variables_of_nvcc_do_not_apply_to_hip() {
    let variables = [("NVCC_APPEND_FLAGS", "-arch=sm_86 -rdc=true -ptx")];
    assert_eq!(resolve_arch_names(create_build().arch("gfx90a"), &variables), "gfx90a");
}

#[test]
fn cross_assembly_adds_no_ptx_and_yields_to_the_environment() {
    let mut build = create_build();
    build.flag("-gencode=arch=compute_80,code=sm_86");
    assert_eq!(resolve_arch_names(&build, &[]), "sm_86");

    let config = configure_modules(&build, &[("GPU_BUILD_ARCHS", "sm_86")]).unwrap();
    assert!(!config.variants[0].is_cross_assembled(&arch::Arch::parse("sm_86").unwrap()));
}

#[test]
fn cross_assembly_that_needs_two_passes_for_one_arch_is_rejected() {
    let mut build = create_build();
    build.flag("-gencode=arch=compute_80,code=sm_86");
    for other_flag in ["-arch=sm_86", "-arch=compute_86", "-gencode=arch=compute_75,code=sm_86"] {
        assert_error(
            configure_modules(build.clone().flag(other_flag), &[]),
            "`-gencode arch=compute_80,code=sm_86`, but also requests sm_86",
        );
    }
    let result = configure_modules(build.cuda(|cuda| cuda.compiler("clang++")), &[]);
    assert_error(result, "with clang or `lto`, each arch is compiled from its own PTX");
}

#[test]
fn file_kind_overrides_the_extension_and_the_archs() {
    let mut build = Build::new();
    build
        .arch("sm_80 gfx90a")
        .file_with("a.cpp", |file| file.kind(Kind::Cuda))
        .file_with("b.cu", |file| file.kind(Kind::Hip))
        .file_with("c.inc", |file| file.kind(Kind::Hip).kind(Kind::Cuda))
        .file_with("d.cc", |file| file.flag("-x").flag("hip"))
        .file_with("e.hip", |file| file.flag("-x=cu"));
    let expected = "a: a.cpp[cuda]; b: b.cu[hip]; c: c.inc[cuda,hip]; d: d.cc[hip]; e: e.hip[cuda]";
    assert_eq!(format_modules(&build, &[]), expected);
}

#[test]
fn language_flag_of_the_build_applies_to_files_without_a_kind() {
    let mut build = Build::new();
    build.files(["a.cpp", "b.cu"]).file_with("c.cpp", |file| file.kind(Kind::Cuda));
    let expected = "a: a.cpp[hip]; b: b.cu[hip]; c: c.cpp[cuda]";
    assert_eq!(format_modules(build.clone().flag("-xhip"), &[]), expected);
    let expected = "a: a.cpp[hip]; b: b.cu[cuda]; c: c.cpp[cuda]";
    assert_eq!(format_modules(build.hip(|hip| hip.flag("-xhip")), &[]), expected);
}

#[test]
fn other_language_flag_reaches_the_host_compiler() {
    let mut build = Build::new();
    let config = configure_library(build.file_with("a.c", |file| file.flag("-xc++"))).unwrap();
    assert_eq!(config.variants[0].language, Language::C);
    assert_eq!(Vec::from_iter(config.variants[0].iter_flags()), ["-xc++"]);
}

#[test]
fn invalid_file_kind_is_rejected() {
    assert_error(
        configure_library(create_build().file_with("b.c", |file| file.kind(Kind::OpenMp))),
        "`kind` for b.c is OpenMP",
    );
    assert_error(
        configure_library(create_build().file_with("b.c", |f| f.kind(Kind::Hip).arch("sm_80"))),
        "b.c is pinned to a CUDA arch, but its `kind` or `-x` flag selects HIP",
    );
    let mut build = create_build();
    build.file_with("a.cu", |file| file.kind(Kind::Hip)).file("a.hip");
    assert_error(configure_modules(&build, &[]), "a.cu and a.hip would both be linked");
}

#[test]
fn rejected_flag_is_named_with_its_builder_call() {
    let check = |build: &Build, expected| assert_error(configure_library(build), expected);
    check(
        create_build().cuda(|cuda| cuda.for_arch("sm_90", |arch| arch.flag("-ptx"))),
        r#"the flag `-ptx` from `flag` in `for_arch("sm_90")` in `cuda` in build.rs selects the"#,
    );
    check(
        create_build().file_with("b.hip", |file| file.flag("-o").flag("b.o")),
        r#"the flag `-o b.o` from `flag` in `file_with("b.hip")` in build.rs sets the location"#,
    );
    check(
        create_build().host(|host| host.flag("--version")),
        "the flag `--version` from `flag` in `host` in build.rs makes the compiler print",
    );
    check(
        create_build().flag("-Xcompiler=-O2,-flto"),
        "the flag `-flto` from `flag` in build.rs enables link-time optimization",
    );
    check(
        create_build().flag("-forward-unknown-to-host-compiler").flag("-flto"),
        "the flag `-flto` from `flag` in build.rs enables link-time optimization",
    );
    check(create_build().flag("-x=c++"), "the flag `-x=c++` from `flag` in build.rs selects a");
}

#[test]
fn rejected_flag_is_named_with_its_variable() {
    for (variable, value, expected) in [
        ("NVCC_PREPEND_FLAGS", "-w -cubin", "`-cubin` from NVCC_PREPEND_FLAGS selects"),
        ("NVCC_APPEND_FLAGS", "-rdc true", "`-rdc true` from NVCC_APPEND_FLAGS contradicts"),
        ("NVCC_APPEND_FLAGS", "-dlto", "`-dlto` from NVCC_APPEND_FLAGS requires `lto(true)`"),
        ("NVCC_APPEND_FLAGS", "-arch=lto_80", "arch from NVCC_APPEND_FLAGS requires `lto(true)`"),
        ("NVCC_APPEND_FLAGS", "-arch=8", "`-arch=8` from NVCC_APPEND_FLAGS is invalid"),
        ("CUDACXX", "nvcc -ewp", "`-ewp` from CUDACXX changes the device link"),
    ] {
        assert_error(configure_modules(&create_build(), &[(variable, value)]), expected);
    }
}

#[test]
fn flag_that_disables_rdc_in_one_scope_is_rejected() {
    let mut build = create_build();
    build.cuda(|cuda| cuda.flag("-rdc=true")).hip(|hip| hip.flag("-fno-gpu-rdc"));
    assert_error(
        configure_library(&build),
        "`-fno-gpu-rdc` from `flag` in `hip` in build.rs contradicts the flag `-rdc=true` from",
    );
    let mut build = create_build();
    build.rdc(true).file_with("b.cu", |file| file.flag("-rdc=false"));
    assert_error(configure_library(&build), "in build.rs contradicts `rdc(true)`");
}

#[test]
fn language_flag_in_a_variable_is_accepted_if_it_affects_no_file() {
    let configure = |build: &Build, flags: &str| {
        configure_output(OutputKind::Library, build, &[("NVCC_APPEND_FLAGS", flags)])
    };
    assert!(configure(&create_build(), "-x cu").is_ok());
    assert_error(configure(&create_build(), "-x hip"), "selects a language");
    assert_error(configure(create_build().file("b.cpp"), "-x cu"), "selects a language");
}

#[test]
fn flag_that_agrees_with_the_build_is_accepted() {
    let variables = [("NVCC_APPEND_FLAGS", "-rdc=true -c")];
    assert!(configure_output(OutputKind::Library, create_build().rdc(true), &variables).is_ok());

    let mut build = create_build();
    build.arch("gfx90a").flag("--offload-device-only");
    assert!(configure_modules(&build, &[]).is_ok());
    assert_error(configure_library(&build), "omits the host code");
}

#[test]
fn value_that_resembles_a_rejected_flag_is_accepted() {
    let mut build = create_build();
    build
        .file_with("b.hip", |file| file.flag("-Xoffload-linker").flag("--print-gc-sections"))
        .cuda(|cuda| cuda.flag("--nvlink-options").flag("-o").flag("-Xcompiler=-openmp"));
    assert!(configure_library(&build).is_ok());
}

#[test]
fn only_sccache_before_nvcc_becomes_the_launcher() {
    let build = create_build();
    let config = configure_modules(&build, &[("CUDACXX", "/missing/ccache nvcc")]).unwrap();
    assert_eq!(config.execution.launcher, None);
    assert_error(
        configure_modules(&build, &[("CUDACXX", "/missing/sccache nvcc")]),
        "the launcher /missing/sccache was not found",
    );
}

#[test]
fn origin_note_is_added_only_for_a_flag_that_an_error_quotes() {
    let config = configure_library(create_build().flag("-std=c++99").flag("-w")).unwrap();
    let env = Env::new([("CXXFLAGS", "-O2 -fnone")]);
    let add_notes = |message: &str| add_origin_notes(anyhow!("{message}"), &config, &env);
    for (message, expected_note) in [
        ("c++: error: unrecognized option ‘-fnone’", "`-fnone` comes from CXXFLAGS"),
        ("the flag -O2 is for one side only", "`-O2` comes from CXXFLAGS"),
        ("fatal: Value 'c++99' is not defined", "`-std=c++99` comes from `flag` in build.rs"),
    ] {
        let expected = format!("{message}\n\nnote: the flag {expected_note}");
        assert_eq!(add_notes(message).to_string(), expected);
    }
    assert_eq!(add_notes("warning: '-w' is unused").to_string(), "warning: '-w' is unused");
}
