//! Which functions get declarations, what their types are, and what that does to the build.

use std::fs;

use object::read::archive::ArchiveFile;
use object::{Object, ObjectSection, SectionKind};
use serde_json::Value;

use crate::support::*;

const SOURCE: &str = include_str!("declarations.cu");

const DECLARED_FUNCTIONS: &str = "add_float add_int64_t close_session guarded launch open_session \
    reset sum_variadic twice type_ use_pointers visit";

/// A `src/main.rs` that checks the types of [`SOURCE`], with placeholders for the stream types.
const MAIN_TEMPLATE: &str = r#"
#![deny(warnings)]
mod kernels { gpu_build_macros::include_kernels!("kernels", runtime = cudarc, types = { half }); }
mod raw { gpu_build_macros::include_kernels!("kernels", #[cfg(false)] runtime = cudarc); }
mod hip { gpu_build_macros::include_kernels!("kernels", runtime = cubecl_hip_sys); }
use core::ffi::c_void;
use kernels::ffi;

extern "C" fn collect(value: i32, context: *mut c_void) {
    unsafe { (*context.cast::<Vec<i32>>()).push(value) }
}

fn main() {
    let _: unsafe extern "C" fn(*const half::f16, *mut ffi::float4, *mut ffi::Half2, CUDA_STREAM) = ffi::launch;
    let _: unsafe extern "C" fn(_, _, _, HIP_STREAM) = hip::ffi::launch;
    let _: unsafe extern "C" fn(*const raw::ffi::Half, _, _, *mut c_void) = raw::ffi::launch;
    let _: unsafe extern "C" fn(*mut ffi::Packed, *mut ffi::Flags, *mut ffi::Undefined, *const [f32; 3]) =
        ffi::use_pointers;
    assert_eq!((align_of::<ffi::Packed>(), align_of::<ffi::float4>()), (1, 16));
    assert_eq!(ffi::Flags::default().bytes, [0; 4]);
    assert_eq!(ffi::Half2::default().y, half::f16::ZERO);
    unsafe {
        assert_eq!(ffi::add_float(1.5, 2.0), 3.5_f32);
        assert_eq!(ffi::add_int64_t(1 << 40, 2), (1_i64 << 40) + 2);
        assert_eq!(ffi::type_(3), 3);
        assert_eq!(ffi::twice(&4), 8);
        assert_eq!(ffi::sum_variadic(3, 1, 20, 300), 321);
        assert_eq!(ffi::close_session(ffi::open_session(c"four".as_ptr())), 4_usize);
        assert_eq!(ffi::guarded(), 0);

        let mut last = ffi::list_Node { sign: ffi::list_Sign::Minus, ..Default::default() };
        last.anonymous2.value = 2;
        let first = ffi::list_Node { sign: ffi::list_Sign::Plus, next: &last, ..last };
        let mut values = Vec::<i32>::new();
        let visitor: ffi::list_Visitor = Some(collect);
        ffi::visit(&first, visitor, (&raw mut values).cast());
        assert_eq!(values, [2, -2]);
    }
}"#;

/// A source with one query, whose optimized machine code has loops and inlined calls.
const SMALL_SOURCE: &str = r#"
struct __attribute__((packed)) Range { int start, end; };
static __global__ void fill(int* out) { out[threadIdx.x] = 1; }
extern "C" void launch(Range range, int* out) {
    for (int index = range.start; index < range.end; index++) fill<<<1, index>>>(out);
}"#;

#[test]
fn every_compiler_gives_the_same_declarations_and_warnings() -> Result<()> {
    let package = Package::new("host-function-declarations")?;
    package.write_file("k.cu", SOURCE)?;
    package.add_cudarc()?;
    package.append_to_manifest("half = '2'\ncubecl-hip-sys = '7'")?;
    package.write_main("")?;
    package.fetch_dependencies()?;

    for (compiler, builder_calls) in super::list_gpu_compilers() {
        package.write_build_script(&format!(
            r#"Build::new().file("k.cu"){builder_calls}.generate_bindings(true)
                .signatures("signatures.json").compile("kernels");"#
        ))?;
        let (cuda_stream, hip_stream) = match compiler {
            "hip" => ("*mut c_void", "cubecl_hip_sys::hipStream_t"),
            _ => ("cudarc::driver::sys::CUstream", "*mut c_void"),
        };
        let main_source =
            MAIN_TEMPLATE.replace("CUDA_STREAM", cuda_stream).replace("HIP_STREAM", hip_stream);
        package.write_file("src/main.rs", main_source)?;
        // The other compilers are checked against the file that nvcc wrote.
        let writer = if compiler == "nvcc" { "host-function-declarations" } else { "" };
        let build = package
            .prepare_cargo("run")
            .env("GPU_BUILD_WRITE_SIGNATURES", writer)
            // cubecl-hip-sys has no bindings for the release that `hipconfig` may report.
            .env("CUBECL_HIP_SYS_HIP_VERSION_OVERRIDE", "43484")
            .expect_success()?;

        let functions = read_host_functions(&build)?["functions"].take();
        let names: Vec<_> = functions.as_object().unwrap().keys().map(String::as_str).collect();
        assert_eq!(names.join(" "), DECLARED_FUNCTIONS, "with {compiler}");
        assert_eq!(functions["add_float"]["parameters"], Value::from(["left: f32", "right: f32"]));
        assert_eq!(functions["twice"]["declaration"], "int twice(const int &x)");
        assert_contains_once(&build.stderr, "have different definitions of `guarded`, `missing`;");
        for (function, ty) in [
            ("take_owner", "Owner"),
            ("take_flags", "Flags"),
            ("return_long_double", "long double"),
        ] {
            let warning =
                format!("no declaration for `{function}`: Rust cannot pass `{ty}` by value");
            assert_contains_once(&build.stderr, &warning);
        }
        assert_eq!(build.stderr.matches("has no declaration").count(), 3, "{}", build.stderr);
    }
    Ok(())
}

#[test]
fn bindings_do_not_change_machine_code() -> Result<()> {
    let package = create_small_package("host-function-code")?;
    for (compiler, builder_calls) in super::list_gpu_compilers() {
        package.write_build_script(&format!(
            r#"println!("cargo::rerun-if-env-changed=BINDINGS");
            Build::new().file("k.cu"){builder_calls}.host(|host| host.flag("-O2"))
                .generate_bindings(std::env::var("BINDINGS").unwrap() == "on").compile("kernels");"#
        ))?;
        let mut sections = Vec::new();
        for setting in ["off", "on"] {
            let build = package.prepare_cargo("check").env("BINDINGS", setting).expect_success()?;
            assert_eq!(read_host_functions(&build)?.is_null(), setting == "off");
            sections.push(read_loaded_sections(&build)?);
        }
        assert!(sections[0].iter().any(|(name, _)| name.starts_with(".text")));
        assert!(sections[0] == sections[1], "the code differs with {compiler}");
    }
    Ok(())
}

#[test]
fn build_modes_give_the_same_declarations() -> Result<()> {
    let package = create_small_package("host-function-modes")?;
    package.write_file(
        "range.c",
        "struct Pair { short a, b; }; int sum(struct Pair p) { return p.a; }",
    )?;
    let mut interfaces = Vec::new();
    for (builder_calls, plain) in [
        (r#".arch("sm_80")"#, "1"),
        (r#".arch("sm_80").rdc(true).host(|host| host.flag("-gsplit-dwarf").flag("-gz"))"#, ""),
        (r#".arch("gfx90a").keep_intermediates(true)"#, ""),
    ] {
        package.write_build_script(&format!(
            r#"Build::new().files(["k.cu", "range.c"]){builder_calls}.generate_bindings(true).compile("kernels");"#
        ))?;
        let build =
            package.prepare_cargo("check").env("GPU_BUILD_PLAIN", plain).expect_success()?;
        interfaces.push(read_host_functions(&build)?);
    }
    assert_eq!(interfaces[0]["types"]["Range"]["align"], 1);
    assert_eq!(interfaces[0]["types"]["Pair"]["align"], 2);
    assert_eq!(interfaces[1], interfaces[0]);
    assert_eq!(interfaces[2], interfaces[0]);
    Ok(())
}

#[test]
fn sources_share_equal_types_and_keep_different_ones_apart() -> Result<()> {
    let package = Package::new("host-function-merging")?;
    let user_source = "
        struct Handle;
        struct Options { int count; };
        int read_handle(const struct Handle*);
        int add(const struct Handle* handle, struct Options options) {
            return read_handle(handle) + options.count;
        }";
    let owner_source = r#"
        struct Handle { int value; };
        struct Options { double scale; };
        extern "C" int read_handle(const Handle* handle) { return handle->value; }
        extern "C" Handle create_handle(Options options) { return {int(10 * options.scale)}; }"#;
    package.write_file("user.c", user_source)?;
    package.write_file("owner.cpp", owner_source)?;
    let build_calls = r#"Build::new().files(["user.c", "owner.cpp"]).generate_bindings(true)"#;
    package.write_build_script(&format!(r#"{build_calls}.compile("kernels");"#))?;
    package.write_main(
        r#"use kernels::ffi::*;
        print!("{}", unsafe { add(&create_handle(Options_ { scale: 1.5 }), Options { count: 2 }) });"#,
    )?;
    assert_eq!(package.prepare_cargo("run").expect_success()?.stdout, "17");

    // gcc's objects keep their machine code with this flag, and clang's do not.
    let prepare_lto_build = || package.prepare_cargo("run").env("CXXFLAGS", "-flto");
    assert_eq!(prepare_lto_build().expect_success()?.stdout, "17");
    let stderr = prepare_lto_build().env("CXX", xtask::tools::CLANG).expect_failure()?;
    assert_contains(&stderr, "remove the host flag -flto");
    Ok(())
}

fn create_small_package(name: &str) -> Result<Package> {
    let package = Package::new(name)?;
    package.write_file("k.cu", SMALL_SOURCE)?;
    package.write_main("")?;
    Ok(package)
}

fn read_host_functions(build: &BuildResult) -> Result<Value> {
    Ok(build.read_manifest()?["host_functions"].take())
}

/// Returns the name and contents of each section of code or data in the library.
fn read_loaded_sections(build: &BuildResult) -> Result<Vec<(String, Vec<u8>)>> {
    let archive = fs::read(build.get_kernels_directory().join("libkernels.a"))?;
    let mut sections = Vec::new();
    for member in ArchiveFile::parse(&*archive)?.members() {
        for section in object::File::parse(member?.data(&*archive)?)?.sections() {
            if matches!(
                section.kind(),
                SectionKind::Text | SectionKind::Data | SectionKind::ReadOnlyData
            ) {
                sections.push((section.name()?.to_owned(), section.data()?.to_vec()));
            }
        }
    }
    Ok(sections)
}
