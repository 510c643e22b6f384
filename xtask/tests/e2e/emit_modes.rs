//! `emit` with each offload side and `Stop`, and `keep_intermediates`.

use std::path::Path;
use std::{env, fs};

use serde_json::Value;
use xtask::vendor;

use crate::support::*;

/// Returns the sorted file names in `directory` without their target triples. Omits JSON reports.
fn list_short_file_names(directory: &Path) -> Result<Vec<String>> {
    let host_triple = format!("-{}-unknown-linux-gnu", env::consts::ARCH);
    let mut file_names = Vec::new();
    for entry in fs::read_dir(directory)? {
        let mut file_name = entry?.file_name().display().to_string();
        for triple in ["-nvptx64-nvidia-cuda", "-amdgcn-amd-amdhsa", &host_triple] {
            file_name = file_name.replace(triple, "");
        }
        if !file_name.ends_with(".json") {
            file_names.push(file_name);
        }
    }
    file_names.sort();
    Ok(file_names)
}

/// Asserts that the build `build_name` emitted exactly `expected_files`, that each of them contains
/// `expected_text`, and that only the side in `build_name` ran jobs.
fn check_emitted_files(
    build: &BuildResult,
    build_name: &str,
    expected_files: &str,
    expected_text: &str,
) -> Result<()> {
    let output_directory = build.out_dir.join("gpu-build").join(build_name);
    assert_eq!(list_short_file_names(&output_directory)?.join(" "), expected_files, "{build_name}");
    for entry in fs::read_dir(&output_directory)? {
        let path = entry?.path();
        if path.ends_with("trace.json") || path.ends_with("jobs.json") {
            continue;
        }
        let has_text = String::from_utf8_lossy(&fs::read(&path)?).contains(expected_text);
        assert!(has_text, "expected {expected_text:?} in {}", path.display());
    }

    let jobs: Vec<Value> = serde_json::from_slice(&fs::read(output_directory.join("jobs.json"))?)?;
    let has_device_job = jobs.iter().any(|job| job["archs"][0].is_string());
    let has_host_job = jobs.iter().any(|job| job["outputs"].to_string().contains("k-host"));
    assert_eq!(has_device_job, !build_name.contains("host"), "device jobs of {build_name}");
    assert_eq!(has_host_job, !build_name.contains("device"), "host jobs of {build_name}");
    Ok(())
}

/// Builds a library from a CUDA, a HIP and a C source.
fn build_mixed_library(package_name: &str, keep_intermediates: bool) -> Result<BuildResult> {
    let builder_calls = format!(
        r#".arch("sm_80").file("c.c").file_with("h.cu", |file| file.arch("gfx90a"))
        .keep_intermediates({keep_intermediates})"#
    );
    let package = create_launcher_package(package_name, &builder_calls)?;
    package.write_file("c.c", "int c;")?;
    package.write_file("h.cu", format_launcher_source("launch_hip"))?;
    let hip_reference = "extern \"C\" int launch_hip(); void* retained_symbol = (void*)launch_hip;";
    package.write_file("k.cu", format_launcher_source("launch") + hip_reference)?;
    package.write_main(
        r#"unsafe extern "C" { safe fn launch(); safe fn launch_hip(); }
        std::hint::black_box([launch, launch_hip]);"#,
    )?;
    let build = package.prepare_cargo("build").expect_success()?;
    // The three sources, `src`, `build.rs`, `Cargo.toml` and `Cargo.lock`.
    let entries: Vec<_> = fs::read_dir(&package.root)?.collect();
    assert_eq!(entries.len(), 7, "the build wrote to the package directory: {entries:?}");
    Ok(build)
}

fn disassemble_gfx90a(executable: &Path) -> Result<String> {
    vendor::disassemble_amd_code_object(&vendor::extract_code_object(executable, "gfx90a")?)
}

#[test]
fn emit_outputs_expected_files_for_each_side_and_stop() -> Result<()> {
    let package = create_launcher_package("emit", "")?;
    package.write_build_script(
        r#"use gpu_build::Stop;
        for arch in ["sm_80", "gfx90a"] {
            for side in ["both", "host", "device"] {
                for stop in [Stop::Preprocessed, Stop::Assembly, Stop::Object] {
                    let mut build = Build::new();
                    // A unique macro prevents cache hits between these builds.
                    build.define(&format!("{side}_{stop:?}"), None);
                    build.file("k.cu").arch(arch).host_only(side == "host").device_only(side == "device");
                    let output = build.emit(&format!("{arch}-{side}-{stop:?}"), stop);
                    let output_directory = output.files()[0].parent().unwrap();
                    // The directory also contains jobs.json and trace.json.
                    assert_eq!(output.files().len() + 2, output_directory.read_dir().unwrap().count());
                }
            }
        }"#,
    )?;
    package.write_file("src/main.rs", "fn main() {}")?;
    let build = package.prepare_cargo("build").expect_success()?;
    assert!(!build.stderr.contains("warning"), "{}", build.stderr);

    let check = |name, files, text| check_emitted_files(&build, name, files, text);
    check("sm_80-both-Preprocessed", "k-cuda-sm_80.ii k-host.ii", "void fill(int* out)")?;
    check("sm_80-both-Assembly", "k-cuda-sm_80.ptx k-host.s", "_Z")?;
    check("sm_80-both-Object", "k-host.o", ".nv_fatbin")?;
    check("sm_80-host-Preprocessed", "k-host.ii", "int launch()")?;
    check("sm_80-host-Assembly", "k-host.s", "\nlaunch:")?;
    check("sm_80-host-Object", "k-host.o", "launch")?;
    check("sm_80-device-Preprocessed", "k-cuda-sm_80.ii", "void fill(int* out)")?;
    check("sm_80-device-Assembly", "k-cuda-sm_80.ptx", ".target sm_80")?;
    check("sm_80-device-Object", "k-cuda-sm_80.cubin k-cuda-sm_80.ptx", "fill")?;
    check("gfx90a-both-Preprocessed", "k-hip.hipi", "__CLANG_OFFLOAD_BUNDLE____START__ host-")?;
    check("gfx90a-both-Assembly", "k-hip.s", "s_endpgm")?;
    check("gfx90a-both-Object", "k-host.o", "amdhsa--gfx90a")?;
    check("gfx90a-host-Preprocessed", "k-host.hipi", "int launch()")?;
    check("gfx90a-host-Assembly", "k-host.s", "\nlaunch:")?;
    check("gfx90a-host-Object", "k-host.o", "launch")?;
    check("gfx90a-device-Preprocessed", "k-hip-gfx90a.hipi", "void fill(int* out)")?;
    check("gfx90a-device-Assembly", "k-hip-gfx90a.s", "s_endpgm")?;
    check("gfx90a-device-Object", "k-hip.hipfb", "amdhsa--gfx90a")?;
    Ok(())
}

#[test]
fn keep_intermediates_saves_files_without_changing_machine_code() -> Result<()> {
    let saving_build = build_mixed_library("intermediates-saved", true)?;
    let default_build = build_mixed_library("intermediates-deleted", false)?;

    // The names are those of clang's `-save-temps`.
    let expected_suffixes = "
        k-cuda-sm_80.ii k-cuda-sm_80.ptx k-cuda-sm_80.cubin k-cuda.fatbin k-host.ii k-host.o
        h-hip-gfx90a.hipi h-hip-gfx90a.bc h-hip-gfx90a.s h-hip-gfx90a.o h-hip-gfx90a.hsaco
        h-hip.hipfb h-host.hipi h-host.bc h-host.s h-host.o -host.i";
    let file_names = list_short_file_names(&saving_build.get_kernels_directory().join("work"))?;
    for suffix in expected_suffixes.split_whitespace() {
        let has_file = file_names.iter().any(|file_name| file_name.ends_with(suffix));
        assert!(has_file, "expected *{suffix} in {file_names:?}");
    }
    assert!(!default_build.get_kernels_directory().join("work").exists());

    assert_eq!(
        vendor::disassemble_sass(&[&saving_build.executable])?,
        vendor::disassemble_sass(&[&default_build.executable])?
    );
    assert_eq!(
        disassemble_gfx90a(&saving_build.executable)?,
        disassemble_gfx90a(&default_build.executable)?
    );
    Ok(())
}
