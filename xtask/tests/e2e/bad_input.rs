//! Unusual sources, directory trees and amounts of compiler output.

use std::fs;

use crate::support::*;

/// `MAX_BYTE_COUNT` in gpu-build, and an allowance for cargo's prefixes.
const MAX_SHOWN_BYTES: usize = 64 << 10;

fn encode_utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

/// Returns the contents of the file that the note about cut output names.
fn read_full_output(stderr: &str) -> Result<String> {
    assert!(stderr.len() < MAX_SHOWN_BYTES, "cargo printed {} bytes", stderr.len());
    let (_, rest) = stderr.split_once("was cut at 32768; the full text is in ").unwrap();
    Ok(fs::read_to_string(rest.lines().next().unwrap())?)
}

#[test]
fn glob_lists_each_source_once_despite_symlink_cycles() -> Result<()> {
    let package = Package::new("glob-cycles")?;
    for (path, name) in [("kernels/a.cu", "a"), ("kernels/sub/b.cu", "b"), ("shared/c.cu", "c")] {
        package.write_file(path, format_kernel_source(name))?;
    }
    package.write_file("outside.cu", "#error not below the pattern's directory")?;
    for (path, target) in [
        ("kernels/up", ".."),
        ("kernels/sub/up", ".."),
        ("kernels/sub/up-again", ".."),
        ("kernels/alias", "sub"),
        ("kernels/shared", "../shared"),
        ("shared/back", "../kernels"),
        ("kernels/loop", "loop"),
    ] {
        write_symlink(&package, path, target)?;
    }
    write_embed_build(&package, r#".glob("kernels/**/*.cu").arch("compute_80")"#)?;
    let build = package.prepare_cargo("run").expect_success()?;
    assert_eq!(build.stdout, "a::a compute_80\nc::c compute_80\nb::b compute_80\n");
    assert_eq!(build.read_manifest()?["modules"][2]["sources"][0], "kernels/sub/b.cu");
    Ok(())
}

#[test]
fn utf16_source_or_header_is_reported_by_encoding() -> Result<()> {
    let package = create_embed_package("utf-16", "", BOTH_VENDORS)?;
    let source = format_kernel_source("k");
    for kind in ["cuda", "hip"] {
        let expect_error = |file_name: &str| -> Result<()> {
            let cargo = package.prepare_cargo("build").env("GPU_BUILD_KINDS", kind);
            let stderr = cargo.expect_failure()?;
            assert_contains(
                &stderr,
                &format!("{file_name} is encoded in UTF-16; save it as UTF-8"),
            );
            assert!(stderr.len() < 4096, "{stderr}");
            Ok(())
        };
        package.write_file("k.cu", encode_utf16(&format!("\u{feff}{source}")))?;
        expect_error("k.cu")?;
        package.write_file("k.cu", "#include \"k.cuh\"\n")?;
        package.write_file("k.cuh", encode_utf16(&format!("\u{feff}{source}")))?;
        expect_error("k.cuh")?;
    }
    Ok(())
}

#[test]
fn file_extensions_are_case_insensitive() -> Result<()> {
    let package = Package::new("uppercase-extensions")?;
    package.write_file("a.CU", format_launcher_source("launch"))?;
    package.write_file("b.HIP", "#include <hip/hip_runtime.h>\n__global__ void b() {}")?;
    package.write_file("c.CPP", "extern \"C\" int get_size() { return sizeof('c'); }")?;
    package.write_build_script(&format!(
        r#"Build::new().files(["a.CU", "b.HIP", "c.CPP"]){BOTH_VENDORS}.compile("kernels");"#
    ))?;
    package.write_main(&format!(
        r#"unsafe extern "C" {{ safe fn get_size() -> i32; }} assert_eq!(get_size(), 1); {LIST_KERNELS}"#
    ))?;
    let stdout = package.prepare_cargo("run").expect_success()?.stdout;
    assert_eq!(stdout, "a::fill sm_80 compute_80\nb::b gfx90a\n");
    Ok(())
}

#[test]
fn long_compiler_output_is_cut_and_saved() -> Result<()> {
    let mut source: String = (0..2000).map(|index| format!("#warning number {index}.\n")).collect();
    let package = create_embed_package("long-output", &source, r#".arch("compute_80")"#)?;
    let stderr = package.prepare_cargo("build").expect_success()?.stderr;
    assert_contains(&stderr, "number 0.");
    assert_contains(&read_full_output(&stderr)?, "number 1999.");

    source += "#error the cause\n";
    package.write_file("k.cu", source.repeat(2))?;
    let stderr = package.prepare_cargo("build").expect_failure()?;
    assert_contains(&stderr, "k.cu:2001:2: error: #error the cause");
    assert_contains(&read_full_output(&stderr)?, "k.cu:4002:2: error: #error the cause");
    Ok(())
}

#[test]
fn spills_are_reported_under_every_warning_policy() -> Result<()> {
    let package = Package::new("spill-policies")?;
    package.write_file("k.cu", HIGH_REGISTER_KERNEL.to_owned() + &format_kernel_source("light"))?;
    write_embed_build(
        &package,
        r#".arch("sm_80").max_registers(24)
        .file_with("k.cu", |file| file.module("plain"))
        .file_with("k.cu", |file| file.module("denied").warnings_into_errors(true))
        .file_with("k.cu", |file| file.module("hidden").flag("-Xptxas=-w"))"#,
    )?;
    let build = package.prepare_cargo("build").expect_success()?;
    assert!(!build.stderr.contains("spilled"), "{}", build.stderr);

    let mut verbose_count = 0;
    for job in build.read_jobs()?.iter().filter(|job| job["tool"] == "ptxas") {
        verbose_count += usize::from(job["command"].as_array().unwrap().contains(&"-v".into()));
    }
    assert_eq!(verbose_count, 2, "`-v` takes quadratic time, so the default must avoid it");
    let manifest = build.read_manifest()?;
    let interfaces: Vec<_> = (0..3).map(|index| &manifest["modules"][index]["interface"]).collect();
    // A row has the arch, launch bound, register count, shared bytes and spilled bytes.
    let get_spilled_bytes = |kernel| interfaces[0]["kernels"][kernel]["archs"][0][4].as_u64();
    assert!(get_spilled_bytes("heavy") > Some(0));
    assert_eq!(get_spilled_bytes("light"), Some(0));
    assert_eq!(interfaces, [interfaces[0]; 3]);
    Ok(())
}

#[test]
fn skipped_build_reports_toolkit_version_and_archs() -> Result<()> {
    let package = Package::new("skipped-toolkit")?;
    package.write_file("src/main.rs", "fn main() {}")?;
    package.write_build_script(
        r#"let cuda = Build::new().arch("sm_80").toolkit(gpu_build::Kind::Cuda);
        println!("cargo::warning=toolkit {:?} {:?}", cuda.version(), cuda.archs());"#,
    )?;
    let query_toolkit = |variables: &[(&str, &str)]| -> Result<String> {
        let mut cargo = package.prepare_cargo("check").env("GPU_BUILD_ARCHS", "sm_90");
        for (name, value) in variables {
            cargo = cargo.env(name, value);
        }
        let stderr = cargo.expect_success()?.stderr;
        Ok(stderr.rsplit_once(": toolkit ").unwrap().1.lines().next().unwrap().to_owned())
    };
    assert_eq!(query_toolkit(&[("GPU_BUILD_SKIP", "1")])?, query_toolkit(&[])?);
    assert_eq!(
        query_toolkit(&[("GPU_BUILD_SKIP", "1"), ("NVCC", "/missing")])?,
        r#"(13, 5) ["sm_90", "compute_90"]"#
    );
    Ok(())
}
