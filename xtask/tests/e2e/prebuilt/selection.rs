//! A directory with several variants.

use xtask::setup::CONDA_CUDA;

use super::*;

#[test]
fn variant_suits_installed_toolkit_options_and_archs() -> Result<()> {
    let package = create_prebuilt_package("prebuilt-selection", "sm_80 sm_86")?;
    let use_cuda_12 =
        |cargo: CargoCommand| cargo.env("NVCC", CONDA_CUDA.get_directory().join("bin/nvcc"));
    let build_prebuilt_fatbin = |cargo: CargoCommand| -> Result<Vec<u8>> {
        let build = cargo.expect_success()?;
        assert!(is_prebuilt(&build)?, "{}", build.stderr);
        read_fatbin(&build)
    };
    let prepare_build = || package.prepare_cargo("build");

    let write = prepare_write(&package).expect_success()?;
    assert_contains(&write.stderr, "MiB, and crates.io's limit is 10 MiB");
    let cuda_13_fatbin = read_fatbin(&write)?;
    let build = use_cuda_12(prepare_build()).expect_success()?;
    assert!(!is_prebuilt(&build)?);
    assert_contains(&build.stderr, "it was built with CUDA 13, but CUDA 12 is installed");

    let cuda_12_fatbin = read_fatbin(&use_cuda_12(prepare_write(&package)).expect_success()?)?;
    let offset_fatbin = read_fatbin(&prepare_write(&package).env("OFFSET", "1").expect_success()?)?;
    assert_eq!(list_variants(&package)?.len(), 3);
    assert!(cuda_12_fatbin != cuda_13_fatbin && offset_fatbin != cuda_13_fatbin);

    assert!(build_prebuilt_fatbin(prepare_build())? == cuda_13_fatbin);
    assert!(build_prebuilt_fatbin(use_cuda_12(prepare_build()))? == cuda_12_fatbin);
    assert!(build_prebuilt_fatbin(remove_compilers(prepare_build()))? == cuda_12_fatbin);
    assert!(build_prebuilt_fatbin(prepare_build().env("OFFSET", "1"))? == offset_fatbin);
    let build = remove_compilers(prepare_build()).expect_success()?;
    let expected = r#"TOOLKIT=(12, 9) ["sm_80", "sm_86", "#;
    assert_contains(&read_cargo_directives(&build)?, expected);
    for arch in ["sm_80", "sm_86"] {
        assert!(
            build_prebuilt_fatbin(prepare_build().env("GPU_BUILD_ARCHS", arch))? == cuda_13_fatbin
        );
    }
    Ok(())
}

#[test]
fn library_is_not_used_without_compatible_libraries() -> Result<()> {
    let package =
        create_launcher_package("prebuilt-runtime", r#".arch("sm_80").prebuilt_dir("prebuilt")"#)?;
    let source = "#include <string>\nstd::string make_text(const char* text) { return text; }\n";
    package.write_file("k.cu", source.to_owned() + &format_launcher_source("launch"))?;
    prepare_write(&package).expect_success()?;
    let record: serde_json::Value =
        serde_json::from_slice(&fs::read(list_variants(&package)?[0].join("prebuilt.json"))?)?;
    assert_contains(&record["requirements"]["libc.so.6"].to_string(), "GLIBC_2.");
    assert_contains(&record["requirements"]["libstdc++.so.6"].to_string(), "GLIBCXX_3.4.21");

    let stderr = remove_compilers(package.prepare_cargo("build")).expect_failure()?;
    assert_contains(
        &stderr,
        "its objects need the runtime library of CUDA 13, which was not found",
    );
    let cuda_12_libraries = CONDA_CUDA.get_directory().join("targets/x86_64-linux/lib");
    let cargo =
        remove_compilers(package.prepare_cargo("build")).env("LIBRARY_PATH", cuda_12_libraries);
    assert_contains(
        &cargo.expect_failure()?,
        "it was built with CUDA 13, but CUDA 12 is installed",
    );

    // libm has none of libstdc++'s symbol versions.
    let shell_code = r#"[ "$1" = -print-file-name=libstdc++.so.6 ] && set -- -print-file-name=libm.so.6
        exec cc "$@""#;
    let compiler = write_mock_tool(&package, "bin/gcc", shell_code)?;
    let build = package.prepare_cargo("build").env("CC", compiler).expect_success()?;
    assert_contains(&build.stderr, "libm.so.6 lacks");
    assert!(count_tool_runs("cudafe++", &build)? > 0);
    Ok(())
}
