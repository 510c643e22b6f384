//! Modules, kernels, types and parameters that have the names that generated code uses.

use crate::support::*;

/// Crates, tools, primitive types, prelude items, and items inside the generated modules.
const MODULE_NAMES: &str = "cudarc half core std alloc clippy diagnostic rustfmt u8 u64 i32 usize \
    str bool Option Result Some None Ok Err Debug Clone Copy Sized Send Default Error Loaded \
    MODULE MODULES IS_SKIPPED arguments families load args error driver";

/// Each is the name of a kernel, of its parameter, and of a struct that another kernel takes.
const ITEM_NAMES: &str = "cudarc core typed arguments families load Loaded MODULE PTX __ARCHS \
    __Void Void Module Symbol Arguments Error Option Result Some None Ok Err Debug Clone Copy Sized \
    Default Wrapper WRAPPER get_cuda_image module stream config values context function \
    raw_function deref fmt into u8 usize str T";

const MAIN_SOURCE: &str = r#"
    mod kernels {
        gpu_build_macros::include_kernels!(
            "kernels",
            runtime = cudarc,
            types = { half, "Pair" => [half::f16; 2] },
        );
    }
    fn main() {
        let _: fn(_) -> Result<_, kernels::typed::Error> = kernels::cudarc::load;
        let _: kernels::k::Pair = [half::f16::ONE; 2];
    }"#;

#[test]
fn names_from_sources_do_not_shadow_names_in_generated_code() -> Result<()> {
    let package = Package::new("reserved-names")?;
    package.add_cudarc()?;
    package.append_to_manifest("half = '2'")?;
    package.write_file("src/main.rs", MAIN_SOURCE)?;
    package.fetch_dependencies()?;

    let mut source = "struct Pair { short x, y; };\n__global__ void pair(Pair) {}\n".to_owned();
    for (index, name) in ITEM_NAMES.split(' ').enumerate() {
        // An anonymous namespace is not part of a Rust name.
        source += &format!(
            "namespace {{ struct {name} {{ int {name}; }}; }}\n\
             __global__ void take{index}(struct {name} value, struct {name}* out, void*) {{ *out = value; }}\n\
             namespace ns{index} {{ extern \"C\" __global__ void {name}(int* {name}) {{}} }}\n"
        );
    }
    package.write_file("k.cu", source)?;
    package.write_file("empty.cu", "")?;
    // `min_arch` excludes the source, which still gets its module.
    let write_build_script = |names: &str| {
        package.write_build_script(&format!(
            r#"let mut build = Build::new();
            for name in {names:?}.split(' ') {{
                build.file_with("empty.cu", |file| file.module(name).min_arch("sm_90"));
            }}
            build.file("k.cu").arch("sm_80").embed("kernels");"#
        ))
    };
    write_build_script(MODULE_NAMES)?;
    package.prepare_cargo("check").expect_success()?;

    for name in ["__runtime_crate", "gpu_build_macros"] {
        write_build_script(name)?;
        let stderr = package.prepare_cargo("check").expect_failure()?;
        assert_contains(&stderr, &format!("the module name `{name}` is reserved"));
    }
    Ok(())
}
