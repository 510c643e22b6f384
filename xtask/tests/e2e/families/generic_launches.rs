//! The generic methods of templates and families: which kernel the driver gets, and compile errors.

use xtask::tools;

use crate::mock_driver::{MockDriverBuild, build_with_mock_driver};
use crate::support::*;

const SOURCE: &str = r#"
#include <cuda_bf16.h>
#include <cuda_fp16.h>
template <class T> struct Wider { using Type = T; };
template <> struct Wider<__half> { using Type = float; };
template <class T, int N> __global__ void sum(const T* x, typename Wider<T>::Type start) {}
template <int N> __global__ void tile(float* x) {}
template <class... T> __global__ void pack(T... values) {}

#define AFFINE(T, name) extern "C" __global__ void name(size_t n, T* x, T factor) {}
AFFINE(float, affine_f32)
AFFINE(unsigned char, affine_u8)
#if __CUDA_ARCH__ >= 900
AFFINE(__nv_bfloat16, affine_bf16)
#endif
extern "C" __global__ void affine_q4(int other) {}
extern "C" __global__ void cast_f32_u8(const float* from, unsigned char* to) {}
extern "C" __global__ void cast_u8_f32(const unsigned char* from, float* to) {}
extern "C" __global__ void where_f8_e4m3(void* x) {}
extern "C" __global__ void swap_f32(int a, int b) {}
extern "C" __global__ void swap_f64(int b, int a) {}
"#;

const BUILD_STATEMENT: &str = r#"
    Build::new()
        .file_with("k.cu", |file| {
            file.instantiate("sum", ["float, 4", "float, -8", "__half, 4"])
                .instantiate("tile", ["16", "32"])
                .instantiate("pack", ["int", "int, float"])
        })
        .archs(["sm_80", "sm_90"])
        .signatures("signatures.json")
        .embed("kernels");"#;

const PATTERNS: &str = r#""affine_*", "cast_*_*", "where_*""#;

const LAUNCHES: &str = r#"
    fn scale<T: families::Affine + DeviceRepr>(module: &Loaded, x: &mut CudaSlice<T>, factor: T) {
        let stream = x.stream().clone();
        unsafe { module.affine(&stream, CONFIG, x.len(), x, factor) }.unwrap();
    }
    scale(&module, &mut floats, 2.0);
    scale(&module, &mut bytes, 3);
    unsafe {
        module.cast::<u8, f32>(&stream, CONFIG, &bytes, &mut floats)?;
        module.where_::<Fp8E4M3>(&stream, CONFIG, &mut bytes)?;
        module.sum::<f32, -8>(&stream, CONFIG, &floats, 1.0)?;
        module.sum::<Half, 4>(&stream, CONFIG, &halves, 1.0_f32)?;
        module.tile::<32>(&stream, CONFIG, &mut floats)?;
    }
    module.get_kernel(<() as families::Tile<16>>::ID)?;
    let mut packed = arguments::sum::<Half, 4>(kernels::DevicePointer::new(0x70), 0.5);
    let [x, start] = packed.pointers();
    assert_eq!(unsafe { (*x.cast::<u64>(), *start.cast::<f32>()) }, (0x70, 0.5));
    assert_eq!(<BFloat16 as families::Affine>::KERNEL.name(), "affine_bf16");"#;

fn write_main(package: &Package, patterns: &str, body: &str) -> Result<()> {
    let source = format!(
        r#"#![allow(unused)]
        mod kernels {{
            gpu_build_macros::include_kernels!("kernels", runtime = cudarc, families = {{ {patterns} }});
        }}
        use cudarc::driver::*;
        use kernels::k::*;
        const CONFIG: LaunchConfig =
            LaunchConfig {{ grid_dim: (1, 1, 1), block_dim: (32, 1, 1), shared_mem_bytes: 0 }};
        fn main() -> Result<(), Box<dyn std::error::Error>> {{
            let context = CudaContext::new(0)?;
            let stream = context.default_stream();
            let module = load(&context)?;
            let mut floats = unsafe {{ stream.alloc::<f32>(8)? }};
            let mut bytes = unsafe {{ stream.alloc::<u8>(8)? }};
            let halves = unsafe {{ stream.alloc::<Half>(8)? }};
            {body}
            Ok(())
        }}"#
    );
    package.write_file("src/main.rs", source)?;
    Ok(())
}

#[test]
fn generic_arguments_select_the_kernel_at_compile_time() -> Result<()> {
    let package = Package::new("generic-launches")?;
    package.add_cudarc()?;
    package.write_file("k.cu", SOURCE)?;
    package.write_build_script(BUILD_STATEMENT)?;
    write_main(&package, PATTERNS, LAUNCHES)?;
    let cargo = package.prepare_cargo("check");
    cargo.env("GPU_BUILD_WRITE_SIGNATURES", "generic-launches").expect_success()?;

    let MockDriverBuild { mut command, .. } = build_with_mock_driver(&package)?;
    let launches = [
        ("affine_f32", "8 8 4", "0800000000000000 0010000000000000 00000040"),
        ("affine_u8", "8 8 1", "0800000000000000 0020000000000000 03"),
        ("cast_u8_f32", "8 8", "0020000000000000 0010000000000000"),
        ("where_f8_e4m3", "8", "0020000000000000"),
        ("_Z3sumIfLin8EEvPKT_N5WiderIS0_E4TypeE", "8 4", "0010000000000000 0000803f"),
        ("_Z3sumI6__halfLi4EEvPKT_N5WiderIS1_E4TypeE", "8 4", "0030000000000000 0000803f"),
        ("_Z4tileILi32EEvPf", "8", "0010000000000000"),
    ];
    let mut expected = String::new();
    for (symbol, sizes, bytes) in launches {
        command.env(format!("SIZES_{symbol}"), sizes);
        expected += &format!("resolve {symbol}\nlaunch {symbol} <<<1, 32, 0>>> {bytes}\n");
    }
    expected += "resolve _Z4tileILi16EEvPf\n";
    assert_eq!(tools::capture_stdout(&mut command)?, expected);

    // The signatures file gives the same API without a compiler.
    package.prepare_cargo("check").env("GPU_BUILD_SKIP", "1").expect_success()?;
    check_compile_errors(&package)
}

fn check_compile_errors(package: &Package) -> Result<()> {
    let body = "unsafe {
        module.affine::<f64>(&stream, CONFIG, 8, kernels::typed::Null, 1.0);
        module.sum::<f32, 5>(&stream, CONFIG, &floats, 1.0);
        module.cast::<f32, u8>(&stream, CONFIG, &bytes, &mut bytes);
        module.pack::<i32>(&stream, CONFIG, 1);
    }";
    write_main(package, PATTERNS, body)?;
    let stderr = package.prepare_cargo("check").expect_failure()?;
    for expected in [
        "`affine` has no instance `<f64>`",
        "its instances are `<BFloat16>`, `<f32>`, `<u8>`",
        "`sum` has no instance `<f32, 5>`",
        "from` has type `*const f32`",
        "no method named `pack`",
    ] {
        assert_contains(&stderr, expected);
    }

    for (pattern, expected) in [
        ("afine_*", "matches no typed kernel"),
        ("affine", "is not a pattern"),
        ("swap_*", "has no common signature: `swap_f32` and `swap_f64` differ in the index of `a`"),
    ] {
        write_main(package, &format!("{pattern:?}"), "")?;
        let stderr = package.prepare_cargo("check").expect_failure()?;
        assert_contains(&stderr, &format!("{pattern:?} in `families` {expected}"));
    }
    Ok(())
}
