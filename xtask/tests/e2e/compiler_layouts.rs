//! Generated Rust types have only layouts that the device compiler has confirmed.

use serde_json::{Map, Value, json};
use xtask::layouts::{self, Compiler};

use crate::support::*;

const EMPTY_MEMBERS_SOURCE: &str = r#"
    struct Relu {};
    struct Params { Relu activation; bool transpose; float alpha; };
    struct Item { int key; Relu activation; };
    extern "C" __global__ void k(Params params, Item* items) { items[1].key = params.transpose; }"#;

/// Returns a version 1 signatures file for [`EMPTY_MEMBERS_SOURCE`]. In `Params`, the JSON strings
/// in `trailing_fields` follow the empty member and its padding.
fn format_version_1_signatures(trailing_fields: &str) -> String {
    format!(
        r#"{{ "version": 1, "modules": {{ "k": {{
            "types": {{
                "Relu": {{ "cpp_name": "Relu", "size": 1, "align": 1, "packed": false, "fields": [] }},
                "Params": {{ "cpp_name": "Params", "size": 8, "align": 4, "packed": false,
                    "fields": ["activation: Relu @ 0", "__dummy_empty1: c_char @ 1", {trailing_fields}] }}
            }},
            "variables": {{}},
            "kernels": {{ "k": {{
                "cpp_name": "k",
                "declaration": "__global__ void k(Params params, Item *items)",
                "cpp_types": "Params; Item",
                "parameters": ["params: Params", "items: *mut c_void"]
            }} }}
        }} }} }}"#
    )
}

/// Returns the type definitions of the first module in the manifest of `build`.
fn read_type_definitions(build: &BuildResult) -> Result<Map<String, Value>> {
    let manifest = build.read_manifest()?;
    Ok(manifest["modules"][0]["interface"]["types"].as_object().unwrap().clone())
}

#[test]
fn random_struct_layouts_match_device_code() -> Result<()> {
    for compiler in Compiler::ALL {
        let summary = layouts::check_layouts(compiler, 100, &find_nvcc()?)?;
        assert!(summary.opaque_count < summary.struct_count / 2, "{compiler:?}: {summary}");
    }
    Ok(())
}

#[test]
fn empty_members_empty_bases_and_wide_scalars_have_device_layout() -> Result<()> {
    let source = r#"
        #include "limb.h"
        struct alignas(16) Base {};
        struct Derived : Base { int x; };
        struct Long { char c; long double value; };
        class Private { struct Inner { short s; } inner; public: union { int i; float f; }; };
        extern "C" __global__ void wide(Derived* d, Long* l, limb* limbs, Private* p) { d->x = l->c + p->i; }
        __device__ limb table[2];"#;
    // With nvcc, `Long` has a `sizeof` of 32 but a stride of 24, so its Rust type is an empty enum.
    for (arch, expected_long_size) in [("sm_80", 0), ("gfx90a", 16)] {
        let package = Package::new(&format!("real-layouts-{arch}"))?;
        package.write_file("k.cu", format!("{EMPTY_MEMBERS_SOURCE}{source}"))?;
        package.write_file("x86_64-unknown-linux-gnu/limb.h", "typedef unsigned __int128 limb;")?;
        let builder_calls =
            format!(r#".file("k.cu").include("x86_64-unknown-linux-gnu").arch("{arch}")"#);
        write_embed_build(&package, &builder_calls)?;
        package.write_main(
            r#"use kernels::k::*;
            use std::mem::offset_of;
            let _: fn(Params, kernels::DevicePointerMut<Item>) -> _ = arguments::k;
            let _: fn(kernels::DevicePointerMut<Derived>, kernels::DevicePointerMut<Long>, kernels::DevicePointerMut<u128>, kernels::DevicePointerMut<Private>) -> _ = arguments::wide;
            assert_eq!([offset_of!(Params, transpose), offset_of!(Params, alpha)], [1, 4]);
            assert_eq!([size_of::<Item>(), offset_of!(Item, activation)], [8, 4]);
            assert_eq!([size_of::<Derived>(), align_of::<Derived>()], [16, 16]);
            assert_eq!([offset_of!(Private, inner.s), offset_of!(Private, anonymous1)], [0, 4]);
            print!("{} {}", MODULE.variables()[0].declaration(), size_of::<Long>());"#,
        )?;
        let build = package.prepare_cargo("run").expect_success()?;
        assert_eq!(build.stdout, format!("unsigned __int128 table[2] {expected_long_size}"));
    }
    Ok(())
}

#[test]
fn pointee_that_nvcc_miscompiles_is_incomplete() -> Result<()> {
    // nvcc generates a stride of 1 for `Tagged`, whose `sizeof` is 16, and of 12 for
    // `Unaligned`, whose `sizeof` is 9.
    let source = r#"
        #include <tuple>
        struct alignas(16) Tag {};
        class Tagged { [[no_unique_address]] Tag tag; public: char value; };
        struct Derived : Tagged { char extra; };
        struct Nested { int count; Tagged items[2]; };
        struct Plain { Tag tag; char value; };
        struct Pair { int first, second; };
        typedef Pair __attribute__((aligned(1))) UnalignedPair;
        typedef Pair __attribute__((aligned(8))) AlignedPair;
        struct Unaligned { char value; UnalignedPair pair; };
        struct Aligned { char value; AlignedPair pair; };
        extern "C" __global__ void typedefs(Unaligned* u, Aligned* a) { u[1].value = a[1].value; }
        struct __attribute__((packed)) Packed { char value; int count; };
        struct PackedBase : Packed { double extra; };
        extern "C" __global__ void packing(Packed* p, PackedBase* b) { p[1].value = b[1].value; }
        extern "C" __global__ void k(Tagged* t, Derived* d, Nested* n, std::tuple<Tag, char>* u, Plain* p) {
            t[1].value = d[1].extra + n[1].items[1].value + std::get<1>(u[1]) + p[1].value;
        }"#;
    let builder_calls = r#".arch("sm_80").std("c++20").flag("--expt-relaxed-constexpr")"#;
    let package = create_embed_package("overlapping-member", source, builder_calls)?;
    let types = read_type_definitions(&package.prepare_cargo("check").expect_success()?)?;
    let mut incomplete_names: Vec<_> = types
        .values()
        .filter(|definition| definition["incomplete"] == true)
        .filter_map(|definition| definition["cpp_name"].as_str())
        .collect();
    incomplete_names.sort_unstable();
    assert_eq!(
        incomplete_names,
        ["Derived", "Nested", "PackedBase", "Tagged", "Unaligned", "std::tuple<Tag, char>"]
    );
    assert_eq!(types["Plain"]["size"], 32);
    assert_eq!(types["Aligned"]["size"], 16);
    assert_eq!(types["Packed"]["size"], 5);
    Ok(())
}

#[test]
fn type_with_ambiguous_name_has_its_own_layout() -> Result<()> {
    let source = r#"
        namespace ns { struct Shadowed { char a[16]; }; namespace { struct Shadowed { double a, b, c; };
            __global__ void hidden(Shadowed* p, Shadowed v) { p->b = v.a; } }
            void* get_hidden() { return (void*)hidden; } }
        struct Ambiguous { double a, b, c; };
        namespace app { struct Scoped { double a, b, c; }; }
        struct Function { double a, b, c; };
        struct Argument { double a, b, c; };
        template <class T> __device__ T instance;
        __global__ void Function(Ambiguous* a, app::Scoped* s, struct Function* f, Argument* t) {
            a->a = s->a + f->a + t->a + instance<Argument>.a++;
        }
        namespace lib { struct Ambiguous { int a; }; namespace app { struct Scoped { int a; }; } }
        #ifndef LIBRARY // nvcc's host pass rejects this directive.
        using namespace lib;
        #endif"#;
    let expected_fields = json!(["a: f64 @ 0", "b: f64 @ 8", "c: f64 @ 16"]);
    for arch in ["sm_80", "gfx90a"] {
        let package = create_embed_package(&format!("lookup-{arch}"), source, "")?;
        package.write_build_script(&format!(
            r#"let mut build = Build::new();
            build.file("k.cu").arch("{arch}").embed("kernels");
            build.flag("-DLIBRARY").compile("library");"#
        ))?;
        let types = read_type_definitions(&package.prepare_cargo("check").expect_success()?)?;
        assert_eq!(types.len(), 5, "{arch}: {types:?}");
        for definition in types.values() {
            assert_eq!(definition["size"], 24, "{arch}: {definition}");
            assert_eq!(definition["align"], 8, "{arch}: {definition}");
            assert_eq!(definition["fields"], expected_fields, "{arch}: {definition}");
        }
    }
    Ok(())
}

#[test]
fn pointer_to_opaque_struct_rejects_slices_of_other_types() -> Result<()> {
    let source = "struct Unused { int a; double b; }; struct Declared;\n\
                  extern \"C\" __global__ void k(Unused* unused, Declared* declared) {}";
    let package = create_embed_package("opaque-struct-pointer", source, r#".arch("sm_80")"#)?;
    package.add_cudarc()?;
    let format_main_source = |kernel_args: &str| {
        format!(
            r#"mod kernels {{ gpu_build_macros::include_kernels!("kernels", runtime = cudarc); }}
            use {{cudarc::driver::*, kernels::k::*}};
            pub fn launch(module: Loaded, stream: &CudaStream, config: LaunchConfig,
                mut structs: CudaSlice<Unused>, mut floats: CudaSlice<f32>, address: u64) {{
                unsafe {{ module.k(stream, config, {kernel_args}) }}.unwrap();
            }}
            fn main() {{ const {{ assert!(size_of::<Unused>() == 16 && align_of::<Unused>() == 8) }} }}"#
        )
    };
    package.write_file("src/main.rs", format_main_source("&mut structs, address"))?;
    package.prepare_cargo("build").expect_success()?;
    for (kernel_args, pointee) in
        [("&mut floats, address", "Unused"), ("&mut structs, &mut floats", "Declared")]
    {
        package.write_file("src/main.rs", format_main_source(kernel_args))?;
        let stderr = package.prepare_cargo("check").expect_failure()?;
        assert_contains(&stderr, &format!("{pointee}`, and cannot take"));
    }
    Ok(())
}

#[test]
fn struct_implements_device_repr_only_if_mapped_members_do() -> Result<()> {
    let source = r#"
        enum Status { Ok };
        struct Inner { Status statuses[2]; };
        struct Outer { Inner inner; };
        extern "C" __global__ void k(Outer outer) {}"#;
    let package = create_embed_package("mapped-member", source, r#".arch("sm_80")"#)?;
    package.add_cudarc()?;
    let items = r#"
        mod kernels {
            gpu_build_macros::include_kernels!("kernels", runtime = cudarc, types = { "Status" => crate::Status });
        }
        #[derive(Clone, Copy, Debug)] #[repr(i32)] pub enum Status { Ok }
        fn require_device_repr<T: cudarc::driver::DeviceRepr>() {}"#;
    package.write_file("src/main.rs", format!("{items} fn main() {{}}"))?;
    package.prepare_cargo("check").expect_success()?;

    let main_function = "fn main() { require_device_repr::<kernels::k::Outer>() }";
    package.write_file("src/main.rs", format!("{items} {main_function}"))?;
    let stderr = package.prepare_cargo("check").expect_failure()?;
    assert_contains(&stderr, "`Status: DeviceRepr` is not satisfied");

    let trait_impl = "unsafe impl cudarc::driver::DeviceRepr for Status {}";
    package.write_file("src/main.rs", format!("{items} {main_function} {trait_impl}"))?;
    package.prepare_cargo("check").expect_success()?;
    Ok(())
}

#[test]
fn struct_fields_are_verified_against_signatures_file() -> Result<()> {
    let format_source = |members: &str| {
        format!(
            "struct Config {{ {members} }};\nextern \"C\" __global__ void k(Config config) {{}}"
        )
    };
    let source = format_source("int count; int mode;");
    let builder_calls = r#".arch("compute_80").signatures("api.json")"#;
    let package = create_embed_package("listed-fields", &source, builder_calls)?;
    let cargo = package.prepare_cargo("check").env("GPU_BUILD_WRITE_SIGNATURES", "listed-fields");
    cargo.expect_success()?;

    for (members, expected) in [
        (
            "unsigned mode : 8, flags : 24; int count;",
            "Rust cannot represent the members of `Config`",
        ),
        (
            "int flags; int count;",
            "field `count` of `Config` has offset 4, but the file specifies 0",
        ),
        ("int count; float mode;", "in field `mode` of `Config`: `float` was built"),
        ("int count; union { int i; } mode;", "in field `mode` of `Config`"),
        ("int count, mode, extra;", "`Config` has size 12"),
    ] {
        package.write_file("k.cu", format_source(members))?;
        assert_contains(&package.prepare_cargo("check").expect_failure()?, expected);
    }
    Ok(())
}

#[test]
fn version_1_signatures_file_with_incorrect_offset_is_rejected() -> Result<()> {
    let builder_calls = r#".arch("sm_80").signatures("api.json")"#;
    let package = create_embed_package("version-1", EMPTY_MEMBERS_SOURCE, builder_calls)?;
    let signatures = format_version_1_signatures(r#""transpose: bool @ 2", "alpha: f32 @ 4""#);
    package.write_file("api.json", signatures)?;
    let stderr = package.prepare_cargo("check").expect_failure()?;
    let expected = "field `transpose` of `Params` has offset 1, but the file specifies 2";
    assert_contains(&stderr, expected);
    assert_contains(&stderr, "`GPU_BUILD_WRITE_SIGNATURES=version-1 cargo check` rewrites it");
    Ok(())
}

#[test]
fn version_1_signatures_file_with_correct_offsets_loads() -> Result<()> {
    // Without `transpose`, the padding field in the file changes no offset.
    let source = EMPTY_MEMBERS_SOURCE.replace("bool transpose;", "").replace("transpose", "alpha");
    let builder_calls = r#".arch("sm_80").signatures("api.json")"#;
    let package = create_embed_package("version-1-padding", &source, builder_calls)?;
    package.write_file("api.json", format_version_1_signatures(r#""alpha: f32 @ 4""#))?;
    package.write_main(
        "let _: fn(kernels::k::Params, kernels::DevicePointerMut<kernels::Void>) -> _ = kernels::k::arguments::k;",
    )?;
    package.prepare_cargo("check").expect_success()?;
    Ok(())
}
