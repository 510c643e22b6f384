//! The Rust items that `include_kernels!` generates.

use std::fs;

use crate::support::*;

/// Creates a package that embeds the kernel `k` for sm_80.
fn create_sm_80_package(name: &str) -> Result<Package> {
    create_embed_package(name, &format_kernel_source("k"), r#".arch("sm_80")"#)
}

#[test]
fn kernel_list_and_archs_match_compiled_images() -> Result<()> {
    let source = r#"
        #define DEFINE_FILL(T) extern "C" __global__ void fill_##T(T* out) { *out = 1; }
        DEFINE_FILL(int)
        #if __CUDA_ARCH__ >= 800
        DEFINE_FILL(float)
        #endif
        #ifdef __HIP__
        DEFINE_FILL(char)
        #endif
        // extern "C" __global__ void in_a_comment() {}
        __device__ __noinline__ int square(int x) { return x * x; }
        __global__ void mangled(int* out) { *out = square(*out); }
        int host_code_is_not_compiled();"#;
    let package = create_embed_package("guards", source, r#".arch("sm_75 sm_80 gfx90a")"#)?;
    package.write_main(&format!(
        r#"{LIST_KERNELS}
        let module = kernels::Module::named("k").unwrap();
        assert_eq!(module.archs(), ["sm_75", "sm_80", "compute_80", "gfx90a"]);
        assert!(module.kernels().iter().all(|kernel| module.kernel(kernel.name()).is_some()));
        assert_eq!(module.kernel("_Z7mangledPi").unwrap().hip_symbol(), Some("_Z7mangledPi"));
        assert!(module.kernel("square").is_none());
        assert!(kernels::Module::named("other").is_none());"#
    ))?;
    assert_eq!(
        package.prepare_cargo("run").expect_success()?.stdout,
        "k::fill_char gfx90a\n\
         k::fill_float sm_80 compute_80\n\
         k::fill_int sm_75 sm_80 compute_80 gfx90a\n\
         k::mangled sm_75 sm_80 compute_80 gfx90a\n"
    );
    Ok(())
}

#[test]
fn expansion_links_and_passes_clippy_in_every_target_kind() -> Result<()> {
    let package = create_sm_80_package("targets")?;
    package.append_to_manifest("[lib]\ncrate-type = ['rlib', 'cdylib']")?;
    let format_target_source = |extra_statement: &str| {
        format!(
            r#"//! A cargo target.
            #![forbid(unsafe_code)]
            #![deny(warnings, missing_docs, clippy::pedantic)]
            mod kernels {{ gpu_build_macros::include_kernels!("kernels"); }}
            #[cfg_attr(test, test)]
            #[allow(dead_code)]
            fn main() {{
                let image = kernels::k::MODULE.cuda_image();
                assert!(image.is_some_and(|image| image.starts_with(b"\x50\xED\x55\xBA")));
                {extra_statement}
            }}"#
        )
    };
    let public_function = "
        /// Returns the CUDA image.
        #[must_use]
        pub fn get_image() -> Option<&'static [u8]> { kernels::k::MODULE.cuda_image() }";
    package.write_file("src/lib.rs", format_target_source("") + public_function)?;
    let main_source = format_target_source("assert_eq!(image, targets::get_image());");
    package.write_file("src/main.rs", main_source)?;
    package.write_file("tests/test.rs", format_target_source(""))?;
    package.write_file("examples/example.rs", format_target_source(""))?;

    let test_output = package.prepare_cargo("test --all-targets").expect_success()?.stdout;
    assert_eq!(test_output.matches("1 passed").count(), 4, "{test_output}");
    package.prepare_cargo("run").expect_success()?;
    package.prepare_cargo("run --example=example").expect_success()?;
    package.prepare_cargo("clippy --all-targets").expect_success()?;
    Ok(())
}

#[test]
fn images_of_different_builds_and_crate_versions_do_not_collide() -> Result<()> {
    let application = Package::new("two-versions")?;
    for (version, edition) in [("1", "2021"), ("2", "2024")] {
        let directory = format!("two-versions-{version}");
        let library = Package::from_directory(&directory, "library", &format!("{version}.0.0"))?;
        let manifest = fs::read_to_string(library.root.join("Cargo.toml"))?;
        library.write_file("Cargo.toml", manifest.replace("'2024'", &format!("'{edition}'")))?;
        library.write_file("k.cu", format_kernel_source("NAME"))?;
        library.write_build_script(&format!(
            r#"let mut build = Build::new();
            build.file("k.cu").arch("gfx90a");
            std::thread::scope(|scope| for name in ["a", "b"] {{
                let mut build = build.clone();
                build.define("NAME", &*format!("kernel_{{name}}{version}"));
                scope.spawn(move || build.embed(name));
            }});"#
        ))?;
        library.write_file(
            "src/lib.rs",
            r#"pub mod a { gpu_build_macros::include_kernels!("a"); }
            macro_rules! forward { ($name:expr) => { gpu_build_macros::include_kernels!($name); } }
            pub mod b { forward!("b"); }"#,
        )?;
        application.append_to_manifest(&format!(
            "v{version} = {{ package = 'library', path = '../{directory}' }}"
        ))?;
    }
    application.write_file(
        "src/main.rs",
        r#"static SHARED: &v1::a::Module = &v1::a::k::MODULE;
        const NAME: &str = v1::a::k::MODULE.name();
        fn main() {
            assert_eq!(std::thread::spawn(|| SHARED.name()).join().unwrap(), NAME);
            let images = [v1::a::k::MODULE.hip_image(), v1::b::k::MODULE.hip_image(),
                v2::a::k::MODULE.hip_image(), v2::b::k::MODULE.hip_image()];
            for image in images {
                let text = String::from_utf8_lossy(image.unwrap());
                let offset = text.find("kernel_").unwrap();
                print!("{} ", &text[offset..offset + "kernel_a1".len()]);
            }
        }"#,
    )?;
    let build = application.prepare_cargo("run -j1").expect_success()?;
    assert_eq!(build.stdout, "kernel_a1 kernel_b1 kernel_a2 kernel_b2 ");
    Ok(())
}

#[test]
fn excluded_module_retains_its_rust_items() -> Result<()> {
    let package = Package::new("excluded-module-items")?;
    package.write_file("k.cu", format_kernel_source("k"))?;
    package.write_file("amd.hip", "not compiled")?;
    package.write_build_script(
        r#"let output = Build::new().files(["k.cu", "amd.hip"])
            .arch("sm_80").min_arch("sm_80").allow_no_archs(true).embed("kernels");
        assert!(output.files().iter().all(|file| file.is_file()));
        let file_count = output.files().len();
        println!("cargo::rustc-env=OUTPUT={:?} {file_count} {:?}", output.archs(), output.left_out());"#,
    )?;
    package.write_main(
        r#"let amd = kernels::amd::MODULE;
        assert!(amd.hip_image().is_none());
        assert!(amd.archs().is_empty());
        assert!(amd.kernels().is_empty());
        print!("{} {}", env!("OUTPUT"), kernels::k::MODULE.cuda_image().is_some());"#,
    )?;
    // The invalid `HIPCXX` shows that discovery skips a toolchain that no source needs.
    let prepare_run =
        || package.prepare_cargo("run").env("GPU_BUILD_KINDS", "cuda").env("HIPCXX", "/missing");
    let build = prepare_run().expect_success()?;
    assert_eq!(build.stdout, r#"["sm_80", "compute_80"] 2 ["amd.hip"] true"#);

    let build = prepare_run().env("GPU_BUILD_ARCHS", "sm_75").expect_success()?;
    assert_eq!(build.stdout, r#"[] 0 ["k.cu", "amd.hip"] false"#);
    Ok(())
}

#[test]
fn unknown_build_name_error_lists_current_builds() -> Result<()> {
    let package = create_sm_80_package("unknown-name")?;
    package.prepare_cargo("check").expect_success()?;

    // The stale files of `kernels` remain in `OUT_DIR`.
    package.write_build_script(
        r#"for name in ["old", "new"] { Build::new().file("k.cu").arch("sm_80").embed(name); }"#,
    )?;
    let stderr = package.prepare_cargo("check").expect_failure()?;
    assert_contains(&stderr, r#"has no build named "kernels"; use one of ["new", "old"]"#);

    package.write_build_script("")?;
    let stderr = package.prepare_cargo("check").expect_failure()?;
    assert_contains(&stderr, r#"call `embed("kernels")` or"#);
    Ok(())
}

#[test]
fn unreadable_manifest_is_rejected() -> Result<()> {
    let package = create_sm_80_package("manifest-version")?;
    let build = package.prepare_cargo("check").expect_success()?;
    let manifest_path = build.get_kernels_directory().join("manifest.json");
    for (contents, expected) in [
        (r#"{"version": 999}"#, "version 999, but this gpu-build-macros reads"),
        (r#"{"version": 1, "modules": [{"#, "run `cargo clean` and build again"),
    ] {
        fs::write(&manifest_path, contents)?;
        assert_contains(&package.prepare_cargo("check").expect_failure()?, expected);
    }
    Ok(())
}
