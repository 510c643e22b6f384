//! `kind` and `-x` compile any file as CUDA or HIP, and other C++ files see nvcc's macros.

use crate::support::*;

#[test]
fn cpp_files_with_a_kind_are_compiled_as_cuda_or_hip() -> Result<()> {
    let package = Package::new("file-kinds")?;
    for name in ["both", "cuda", "hip"] {
        let include = if name == "hip" { "#include <hip/hip_runtime.h>\n" } else { "" };
        package
            .write_file(&format!("{name}.cpp"), include.to_owned() + &format_kernel_source("k"))?;
    }
    let builder_calls = r#".arch("sm_80 gfx90a").cuda(|cuda| cuda.ptx_fallback(false))
        .file_with("both.cpp", |file| file.kind(gpu_build::Kind::Cuda).kind(gpu_build::Kind::Hip))
        .file_with("cuda.cpp", |file| file.flag("-x").flag("cu"))
        .file_with("hip.cpp", |file| file.flag("-x").flag("hip"))"#;
    write_embed_build(&package, builder_calls)?;
    let build = package.prepare_cargo("run").expect_success()?;
    assert_eq!(build.stdout, "both::k sm_80 gfx90a\ncuda::k sm_80\nhip::k gfx90a\n");
    Ok(())
}

#[test]
fn language_flag_of_a_library_applies_to_its_cpp_file() -> Result<()> {
    let package = create_launcher_package("language-flag", "")?;
    package.write_file("k.cpp", format_launcher_source("launch"))?;
    package.write_build_script(
        r#"Build::new().file("k.cpp").arch("sm_80").flag("-x").flag("cu").compile("kernels");"#,
    )?;
    for is_plain in ["off", "on"] {
        let cargo = package.prepare_cargo("run").env("GPU_BUILD_PLAIN", is_plain);
        assert_eq!(hide_gpus(&package, cargo)?.expect_success()?.stdout, CUDA_NO_DRIVER_STATUS);
    }
    Ok(())
}

#[test]
fn cpp_file_has_the_macros_that_nvcc_defines_for_it() -> Result<()> {
    let source = r#"
        #if !defined __NVCC__ || !defined __CUDACC_VER_MAJOR__ || defined __CUDACC__
        #error the macros differ from those of `nvcc -c k.cpp`
        #endif
        extern "C" int launch() { int list[] = {__CUDA_ARCH_LIST__}; return list[0] + list[1]; }"#;
    let package = create_launcher_package("nvcc-macros", "")?;
    package.write_file("k.cpp", source)?;
    package
        .write_build_script(r#"Build::new().file("k.cpp").arch("80 90").compile("kernels");"#)?;
    assert_eq!(package.prepare_cargo("run").expect_success()?.stdout, "1700");
    Ok(())
}
