//! One source file that is compiled as several modules.

use std::collections::BTreeSet;

use xtask::vendor;

use crate::support::*;

/// Builder calls that compile `kernels/k.cu` twice, with different values of `NAME` and `ELEMENT`.
const TWO_MODULE_CALLS: &str = r#"
    .glob_with("kernels/*.cu", |file| file.define("VALUE", "7"))
    .file_with("kernels/k.cu", |file| file.module("single").define("NAME", "fill_f32").define("ELEMENT", "float"))
    .file_with("kernels/k.cu", |file| file.module("double").define("NAME", "fill_f64").define("ELEMENT", "double"))"#;

#[test]
fn embed_builds_one_module_per_module_name() -> Result<()> {
    let package = Package::new("module-names-embed")?;
    let source = r#"
        extern "C" __global__ void NAME(ELEMENT* out) { *out = VALUE; }
        static __global__ void clear(int* out) { *out = sizeof(ELEMENT); }
        void NAME(int* out) { clear<<<1, 1>>>(out); }"#;
    package.write_file("kernels/k.cu", source)?;
    package.write_main(
        r#"for module in kernels::MODULES {
            for kernel in module.kernels() {
                assert_eq!(kernel.archs(), module.archs());
                println!("{}: {}", module.name(), kernel.declaration());
            }
        }"#,
    )?;
    for rdc in [false, true] {
        package.write_build_script(&format!(
            r#"Build::new(){TWO_MODULE_CALLS}{BOTH_VENDORS}.rdc({rdc}).embed("kernels");"#
        ))?;
        assert_eq!(
            package.prepare_cargo("run").expect_success()?.stdout,
            "single: __global__ void clear(int *out)\n\
             single: __global__ void fill_f32(float *out)\n\
             double: __global__ void clear(int *out)\n\
             double: __global__ void fill_f64(double *out)\n",
            "rdc: {rdc}"
        );
    }
    Ok(())
}

#[test]
fn compile_links_one_object_per_module_name() -> Result<()> {
    let package = Package::new("module-names-compile")?;
    let source = r#"
        static __global__ void fill(void* out) { *static_cast<ELEMENT*>(out) = VALUE; }
        extern "C" int NAME(bool should_launch) {
            if (should_launch) fill<<<1, 1>>>(nullptr);
            return VALUE * sizeof(ELEMENT);
        }"#;
    package.write_file("kernels/k.cu", source)?;
    package.write_main(
        r#"unsafe extern "C" { safe fn fill_f32(should_launch: bool) -> i32; safe fn fill_f64(should_launch: bool) -> i32; }
        print!("{} {}", fill_f32(false), fill_f64(false));"#,
    )?;
    let clang_call = vendor::format_clang_cuda_call();
    for (arch, compiler_call) in [("sm_80", ""), ("sm_80", &*clang_call), ("gfx90a", "")] {
        for rdc in [false, true] {
            let builder_calls = format!(r#".arch("{arch}").rdc({rdc}){compiler_call}"#);
            package.write_build_script(&format!(
                r#"Build::new(){TWO_MODULE_CALLS}{builder_calls}.compile("kernels");"#
            ))?;
            let build = package.prepare_cargo("run").expect_success()?;
            assert_eq!(build.stdout, "28 56", "{builder_calls}");
            if arch == "sm_80" {
                let kernels = vendor::disassemble_sass(&[&build.executable])?;
                let code_hashes: BTreeSet<_> =
                    kernels.iter().map(|kernel| kernel.code_hash).collect();
                assert_eq!(code_hashes.len(), 2, "{builder_calls}: {kernels:?}");
            }
        }
    }
    Ok(())
}
