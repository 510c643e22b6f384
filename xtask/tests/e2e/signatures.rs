//! The Rust parameter types of CUDA and HIP kernels, and the signatures file.

use std::fs;

use xtask::candle;

use crate::support::*;

const EVERY_TYPE_SOURCE: &str = include_str!("fixtures/every_type.cu");

/// The version 1 signatures file for `format_pair_source("int m, int n", "")`.
const VERSION_1_SIGNATURES: &str = include_str!("fixtures/signatures-v1.json");

/// A `main` body that compiles only if each kernel in [`EVERY_TYPE_SOURCE`] has the expected
/// parameter types.
const EVERY_TYPE_ASSERTIONS: &str = r#"
use core::ffi::c_char;
use kernels::{DevicePointer, DevicePointerMut, Void};
use kernels::k::*;
let _: fn(bool, c_char, i8, u8, i16, u16, i32, u32, i64, u64, f32, f64, usize, isize) -> _ = arguments::scalars;
let _: fn(Color, Mode, ns_Sign, DevicePointerMut<Mode>) -> _ = arguments::enums;
let _: fn(DevicePointer<f32>, DevicePointerMut<i32>, DevicePointerMut<Void>, DevicePointer<Void>, DevicePointerMut<u64>, DevicePointerMut<[f32; 4]>, DevicePointer<i32>, u64, DevicePointerMut<Declared>) -> _ = arguments::pointers;
let _: fn(Half, BFloat16, Half2, float4, int3, dim3, DevicePointerMut<Half>) -> _ = arguments::vendor_types;
let _: fn(Outer, Empty, ns_Array_float_3, Packed, PackedByTwo, Aligned) -> _ = arguments::structs;
let _: fn(Either, Bits, _, _, DevicePointerMut<Virtual>) -> _ = arguments::special_layouts;
let _: fn(DevicePointerMut<ns_Inner>) -> _ = arguments::ns_nested;
let _: fn(i32) -> _ = arguments::anonymous;
let _: fn() -> _ = arguments::match_;
let _: fn(DevicePointerMut<f32>) -> _ = arguments::overloaded_mut_f32;
let _: fn(DevicePointer<i32>, u32) -> _ = arguments::overloaded_const_i32_u32;
let _: fn(DevicePointerMut<f32>) -> _ = arguments::templated_float_neg_3;
let _: fn(i32, f32) -> _ = arguments::variadic_int_float;

let inner = ns_Inner { c: 1, grid: [[0.0; 3]; 2] };
let _ = Outer { b: 1, flag: true, color: Color::Green, next: DevicePointer::<f32>::NULL, inner, type_: 0_usize };
let _ = Empty::default();
let _ = Packed { c: 1, i: 2 };
let _ = PackedByTwo { c: 1, i: 2 };
let _ = Half { bits: 0_u16 };
assert_eq!(Color::Green.value, 5_i32);
assert_eq!(Mode::On.value, 200_u8);
assert_eq!(ns_Sign::Minus.value, -1_i32);
macro_rules! layouts { ($($ty:ty),*) => { [$((size_of::<$ty>(), align_of::<$ty>())),*] } }
assert_eq!(layouts!(Outer, Empty, Packed, PackedByTwo, Aligned), [(88, 8), (1, 1), (5, 1), (6, 2), (16, 16)]);
assert_eq!(layouts!(Either, Bits, Virtual, float4), [(4, 4), (8, 4), (16, 8), (16, 16)]);
assert_eq!(Either::default().bytes, [0; 4]);
fn get_int128_layouts<A, B, C, D, E, R>(_: fn(A, B, C, D, E) -> R) -> [(usize, usize); 2] { layouts!(C, D) }
assert_eq!(get_int128_layouts(arguments::special_layouts), [(16, 16); 2]);

let mut args = arguments::variadic_int_float(7, 0.5);
let [int_pointer, float_pointer] = args.pointers();
assert_eq!(unsafe { *int_pointer.cast::<i32>() }, 7);
assert_eq!(unsafe { *float_pointer.cast::<f32>() }, 0.5);
for name in ["pointers", "templated_float_neg_3"] {
    println!("{}", MODULE.kernel(name).unwrap().declaration());
}
for variable in MODULE.variables() {
    println!("{}: {}", variable.name(), variable.declaration());
}"#;

/// Returns a source with the kernel `all`, which has `parameters`, and two overloads of `f`, one of
/// which requires sm_80.
fn format_pair_source(parameters: &str, extra_definitions: &str) -> String {
    format!(
        "struct Pair {{ int a, b; }};
        extern \"C\" __global__ void all({parameters}) {{}}
        {extra_definitions}
        __global__ void f(int) {{}}
        #if __CUDA_ARCH__ >= 800
        __global__ void f(Pair) {{}}
        #endif\n"
    )
}

/// Creates a package that uses the signatures file `api.json`, which does not exist yet. Its `main`
/// references both overloads of `f`.
fn create_signatures_package(name: &str) -> Result<Package> {
    let source = format_pair_source("int m, int n", "");
    let package = create_embed_package(name, &source, r#".arch("sm_80").signatures("api.json")"#)?;
    package.write_main(&format!(
        "{LIST_KERNELS}
        let _ = kernels::k::arguments::f_i32;
        let _ = kernels::k::arguments::f_Pair;"
    ))?;
    Ok(package)
}

/// Like [`create_signatures_package`], with the version 1 file as `api.json`. The file has a byte
/// order mark and CRLF line endings, as if saved by a Windows editor.
fn create_package_with_signatures_file(name: &str) -> Result<Package> {
    let package = create_signatures_package(name)?;
    let crlf_signatures = VERSION_1_SIGNATURES.replace('\n', "\r\n");
    package.write_file("api.json", format!("\u{feff}{crlf_signatures}"))?;
    Ok(package)
}

fn format_signatures_with_version(version: u32) -> String {
    VERSION_1_SIGNATURES.replace("\"version\": 1", &format!("\"version\": {version}"))
}

/// Creates a library that expands [`EVERY_TYPE_SOURCE`] publicly and privately, with strict lints.
fn create_lint_package(edition: &str) -> Result<Package> {
    let package =
        create_embed_package(&format!("lints-{edition}"), EVERY_TYPE_SOURCE, BOTH_VENDORS)?;
    let manifest = fs::read_to_string(package.root.join("Cargo.toml"))?;
    package.write_file("Cargo.toml", manifest.replace("'2024'", &format!("'{edition}'")))?;
    package.add_cudarc()?;
    fs::remove_file(package.root.join("src/main.rs"))?;
    package.write_file(
        "src/lib.rs",
        r#"//! A library of kernels.
        #![deny(warnings, missing_docs, missing_debug_implementations, clippy::pedantic)]
        #![forbid(non_snake_case, unsafe_code)]
        /// The public expansion.
        pub mod public { gpu_build_macros::include_kernels!("kernels", runtime = cudarc); }
        mod private { gpu_build_macros::include_kernels!("kernels", runtime = cudarc); }"#,
    )?;
    Ok(package)
}

#[test]
fn parameter_types_and_kernel_names_are_equal_for_cuda_and_hip() -> Result<()> {
    let fp8_assertion =
        "let _: fn(Fp8E4M3, DevicePointerMut<Fp8E5M2>) -> _ = arguments::fp8_types;";
    for (name, builder_calls) in [
        ("cuda", r#".arch("sm_80")"#),
        ("ptx", r#".arch("compute_90")"#),
        ("hip", r#".arch("gfx90a")"#),
        ("both", r#".arch("sm_80 gfx90a")"#),
        ("fallback", r#".arch("sm_80 sm_90").flag("-MD")"#),
    ] {
        let package_name = format!("every-type-{name}");
        let package = create_embed_package(&package_name, EVERY_TYPE_SOURCE, builder_calls)?;
        let mut main_body = EVERY_TYPE_ASSERTIONS.to_owned();
        if name != "hip" {
            main_body.push_str(fp8_assertion);
        }
        package.write_main(&main_body)?;
        assert_eq!(
            package.prepare_cargo("run").expect_success()?.stdout,
            "__global__ void pointers(const float *in, int *out, void *any, const void *any_const, \
             float **table, float (*rows)[4], const int *reference, uint64_t function, Declared *declared)\n\
             __global__ void templated<float, -3>(float *x)\n\
             ns_state: ns::Inner ns::state\n\
             table: float table[4]\n",
            "{name}"
        );
    }
    Ok(())
}

#[test]
fn types_with_irregular_debug_info_have_compiler_layout() -> Result<()> {
    let source = r#"
        #include <stdint.h>
        #include "system.h"
        enum __attribute__((packed)) Small { A, B };
        enum class Flag : bool { No, Yes };
        enum class Activation : uint32_t { Relu };
        enum class Op : uint8_t { Add };
        struct Members { Small small; char c; int i __attribute__((packed)); };
        struct WithEnum { int n; Activation activation; };
        struct VendorSpecific { int id; double4 v; };
        namespace my {
            typedef uint32_t size_t;
            struct Base { __host__ __device__ Base() {} int a; char b; };
            struct Derived : Base { char c; };
        }
        extern "C" __global__ void pointees(Members* m, Small* s, const my::size_t* n, my::Derived* d) { m->small = *s; d->c = 1; }
        extern "C" __global__ void values(Flag flag, WithEnum with_enum, int (*f)(Op), Op op) {}
        extern "C" __global__ void vendor_specific(VendorSpecific* unused, Wide* wide) { wide->v = 1; }
        extern "C" __global__ void function() {}
        template <class T> __global__ void fill(T) {}
        template __global__ void fill<float4>(float4);
        __device__ int (*callback)(int);"#;
    let system_header = "#pragma GCC system_header\nstruct Wide { __int128 v; };";
    let common_assertions = r#"use kernels::{DevicePointer, DevicePointerMut, k::*};
        let _: fn(DevicePointerMut<Members>, DevicePointerMut<Small>, DevicePointer<u32>, DevicePointerMut<my_Derived>) -> _ = arguments::pointees;
        let _: fn(Flag, WithEnum, u64, Op) -> _ = arguments::values;
        let _: fn() -> _ = arguments::function_;
        let _: fn(float4) -> _ = arguments::fill_float4;
        let _ = my_Derived { a: 1, b: 2, c: 3 };
        assert_eq!(size_of::<Members>(), 6);
        assert_eq!(size_of::<Small>(), 1);
        assert_eq!(Flag::Yes.value, 1);
        assert_eq!(MODULE.kernels().len(), 5);
        assert_eq!(MODULE.variables()[0].name(), "callback");"#;
    // `double4` has alignment 16 in CUDA and 32 in HIP, so `VendorSpecific` has no common layout.
    let single_vendor_assertions = "
        let _: fn(DevicePointerMut<VendorSpecific>, DevicePointerMut<Wide>) -> _ = arguments::vendor_specific;
        let _ = Wide { v: 1_i128 };";

    for (name, archs) in [("cuda", "sm_80"), ("hip", "gfx90a"), ("both", "sm_80 gfx90a")] {
        let package_name = format!("irregular-types-{name}");
        let package = create_embed_package(&package_name, source, &format!(".arch({archs:?})"))?;
        package.write_file("system.h", system_header)?;
        let mut main_body = common_assertions.to_owned();
        if name != "both" {
            main_body.push_str(single_vendor_assertions);
        }
        package.write_main(&main_body)?;
        package.prepare_cargo("run").expect_success()?;
    }
    Ok(())
}

#[test]
fn recursive_structs_and_shadowed_names_have_correct_types() -> Result<()> {
    let source = r#"
        struct Node;
        struct List { Node* head; int length; };
        struct Node { List children; float weight; };
        __device__ int counter;
        namespace other { constexpr float counter = 2; }
        extern "C" __global__ void by_list(List list) { list.head->weight = other::counter; }
        extern "C" __global__ void by_node(Node node) { counter = node.children.length; }
        extern "C" __global__ void scale(float* x) {
            __shared__ volatile float scale;
            __shared__ volatile unsigned counter;
            scale = *x;
            counter = 1;
            *x = scale + counter;
        }"#;
    for arch in ["sm_80", "gfx90a"] {
        let package_name = format!("shadowed-names-{arch}");
        let package = create_embed_package(&package_name, source, &format!(".arch({arch:?})"))?;
        package.write_main(
            r#"use kernels::{DevicePointerMut, Void, k::*};
            let _: fn(List) -> _ = arguments::by_list;
            let _: fn(Node) -> _ = arguments::by_node;
            let _: fn(DevicePointerMut<f32>) -> _ = arguments::scale;
            let _ = Node { children: List { head: DevicePointerMut::<Void>::NULL, length: 1 }, weight: 1.0 };
            print!("{}", MODULE.variables()[0].declaration());"#,
        )?;
        assert_eq!(package.prepare_cargo("run").expect_success()?.stdout, "int counter", "{arch}");
    }
    Ok(())
}

#[test]
fn expansion_passes_clippy_in_edition_2021() -> Result<()> {
    create_lint_package("2021")?.prepare_cargo("clippy").expect_success()?;
    Ok(())
}

#[test]
fn expansion_passes_clippy_and_rustdoc_in_edition_2024() -> Result<()> {
    let package = create_lint_package("2024")?;
    package.prepare_cargo("clippy").expect_success()?;
    let build = package.prepare_cargo("doc --no-deps").expect_success()?;
    let doc_directory = build.out_dir.join("../../../../doc");
    let page = fs::read_to_string(doc_directory.join("lints_2024/public/k/struct.Loaded.html"))?;
    // Joins the cells of each row: arch, launch bound, registers, shared bytes and spilled bytes.
    let page = page.replace("</td><td>", " ");
    assert_contains(&page, "__global__ void uses_memory(float *out)");
    for (prefix, suffix) in [
        ("sm_80 128 ", " 0 0</td>"),
        ("gfx90a 128 ", " 0 0</td>"),
        ("compute_80 128 ", "–</td>"),
        ("sm_80 – ", " 100 0</td>"),
        ("gfx90a 1024 ", " 100 0</td>"),
    ] {
        let has_row = page.split("<td>").any(|row| row.starts_with(prefix) && row.contains(suffix));
        assert!(has_row, "expected a table row from {prefix:?} to {suffix:?}");
    }
    Ok(())
}

#[test]
fn manifest_lists_registers_and_spills_per_arch() -> Result<()> {
    const REGISTER_COUNT_COLUMN: usize = 2;
    const SPILLED_BYTES_COLUMN: usize = 4;
    let builder_calls = r#".arch("sm_80 sm_90 gfx906").max_registers(32)
        .for_arch("sm_90", |o| o.max_registers(128))"#;
    let package = create_embed_package("spills", HIGH_REGISTER_KERNEL, builder_calls)?;
    let build = package.prepare_cargo("check").expect_success()?;
    assert!(!build.stderr.contains("ptxas"), "{}", build.stderr);

    let manifest = build.read_manifest()?;
    let table = &manifest["modules"][0]["interface"]["kernels"]["heavy"]["archs"];
    let get_value = |arch: &str, column: usize| {
        let row = table.as_array().unwrap().iter().find(|row| row[0] == arch).unwrap();
        row[column].as_u64().unwrap()
    };
    for arch in ["sm_80", "gfx906"] {
        assert_eq!(get_value(arch, REGISTER_COUNT_COLUMN), 32, "{arch}: {table}");
        assert_ne!(get_value(arch, SPILLED_BYTES_COLUMN), 0, "{arch}: {table}");
    }
    assert!(get_value("sm_90", REGISTER_COUNT_COLUMN) > 48, "{table}");
    assert_eq!(get_value("sm_90", SPILLED_BYTES_COLUMN), 0, "{table}");
    Ok(())
}

#[test]
fn kernel_with_arch_dependent_parameters_has_no_typed_launch() -> Result<()> {
    let source = r#"
        #if __CUDA_ARCH__ == 800
        #define ARCH_TYPE int
        #else
        #define ARCH_TYPE float
        #endif
        #ifdef __HIP__
        #define VENDOR_TYPE double
        #else
        #define VENDOR_TYPE float
        #endif
        struct Wrapper { ARCH_TYPE value; };
        extern "C" __global__ void by_arch(ARCH_TYPE x) {}
        extern "C" __global__ void in_field(Wrapper* x) { x->value = 1; }
        extern "C" __global__ void by_vendor(VENDOR_TYPE* x) {}
        extern "C" __global__ void consistent(float x) {}"#;
    let package = create_embed_package("differing", source, r#".arch("sm_80 sm_90 gfx90a")"#)?;
    let build = package.prepare_cargo("run").expect_success()?;
    assert_eq!(build.stdout.lines().count(), 4);

    package.write_main("use kernels::k::arguments::{by_arch, by_vendor, consistent, in_field};")?;
    let untyped_paths =
        ["by_arch", "by_vendor", "in_field"].map(|name| format!("`kernels::k::arguments::{name}`"));
    let stderr = package.prepare_cargo("check").expect_failure()?;
    assert_contains(&stderr, &format!("unresolved imports {}\n", untyped_paths.join(", ")));
    Ok(())
}

#[test]
fn all_candle_kernels_are_typed() -> Result<()> {
    let package = Package::new("candle-types")?;
    let sources = candle::fetch_sources(&["affine", "fill", "sort"])?;
    let build_expression = candle::format_build_expression(&sources, &["compute_89"]);
    package.write_build_script(&format!(r#"{build_expression}.embed("kernels");"#))?;
    package.write_main("let _: kernels::fill::Half = kernels::affine::Half::default();")?;
    let build = package.prepare_cargo("check").expect_success()?;
    let kernel_count = candle::count_typed_kernels(&build)?;
    assert!(kernel_count > 40, "expected more than 40 typed kernels, found {kernel_count}");
    Ok(())
}

#[test]
fn signatures_file_is_written_only_for_named_package() -> Result<()> {
    let package = create_signatures_package("committed")?;
    let prepare_write =
        |name| package.prepare_cargo("check").env("GPU_BUILD_WRITE_SIGNATURES", name);
    let stderr = prepare_write("another").expect_failure()?;
    assert_contains(&stderr, "`GPU_BUILD_WRITE_SIGNATURES=committed cargo check` rewrites it");

    prepare_write("committed").expect_success()?;
    let signatures = fs::read_to_string(package.root.join("api.json"))?;
    assert_eq!(signatures, format_signatures_with_version(2));
    Ok(())
}

#[test]
fn signatures_file_makes_api_independent_of_archs() -> Result<()> {
    let package = create_package_with_signatures_file("signatures-stable-api")?;
    let prepare_run = || package.prepare_cargo("run").env("GPU_BUILD_ARCHS", "compute_75");
    let build = prepare_run().expect_success()?;
    assert_eq!(build.stdout, "k::all compute_75\nk::f_Pair \nk::f_i32 compute_75\n");
    let build = prepare_run().env("GPU_BUILD_KINDS", "hip").expect_success()?;
    assert_eq!(build.stdout, "k::all \nk::f_Pair \nk::f_i32 \n");
    Ok(())
}

#[test]
fn kernel_missing_from_signatures_file_causes_warning() -> Result<()> {
    let package = create_package_with_signatures_file("signatures-new-kernel")?;
    package
        .write_file("k.cu", format_pair_source("int m, int n", &format_kernel_source("added")))?;
    let build =
        package.prepare_cargo("run").env("GPU_BUILD_ARCHS", "compute_75").expect_success()?;
    assert_contains(
        &build.stderr,
        "module `k` has no typed API for `added`: not listed in api.json",
    );

    package
        .write_file("k.cu", format_pair_source("int m, int n", "__global__ void f(float) {}"))?;
    let build = package.prepare_cargo("check").expect_success()?;
    assert_contains(&build.stderr, "module `k` has no typed API for `f`: not listed in");
    Ok(())
}

#[test]
fn kernel_that_differs_from_signatures_file_is_rejected() -> Result<()> {
    let package = create_package_with_signatures_file("signatures-changed-kernel")?;
    for parameters in ["int m, float n", "int n, int m", "int m", "int m, Either n"] {
        let source = format_pair_source(parameters, "");
        package.write_file("k.cu", format!("union Either {{ int i; }};{source}"))?;
        let cargo = package.prepare_cargo("run").env("GPU_BUILD_ARCHS", "compute_75");
        let expected = format!(
            "`__global__ void all({parameters})` was built, but `__global__ void all(int m, int n)` is listed"
        );
        assert_contains(&cargo.expect_failure()?, &expected);
    }

    let source = format_pair_source("int m, int n", "").replace("int a, b", "int b, a");
    package.write_file("k.cu", source)?;
    let stderr = package.prepare_cargo("check").expect_failure()?;
    assert_contains(&stderr, "field `a` of `Pair` has offset 4, but the file specifies 0");
    Ok(())
}

#[test]
fn unreadable_signatures_file_is_rejected() -> Result<()> {
    let package = create_signatures_package("signatures-corrupt")?;
    let signatures = format_signatures_with_version(2);
    for (contents, expected) in [
        (
            format_signatures_with_version(3),
            "expected `version` 2 or lower, found 3; upgrade gpu-build",
        ),
        (signatures.replace("m: i32", "m: Undefined"), "the entry for module `k` is corrupt"),
        (signatures.replace("a: i32", "a: Pair"), "the entry for module `k` is corrupt"),
        (signatures[..40].to_owned(), "EOF while parsing"),
    ] {
        package.write_file("api.json", contents)?;
        assert_contains(&package.prepare_cargo("check").expect_failure()?, expected);
    }
    Ok(())
}
