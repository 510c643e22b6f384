//! The compile error for each invalid launch.

use crate::launches::write_launch_main;
use crate::support::*;

const SOURCE: &str = r#"
struct Job { const float* input; };
extern "C" __global__ void saxpy(size_t n, float a, const float* x, float* y) {}
extern "C" __global__ void sum_vectors(const float4* vectors) {}
extern "C" __global__ void run_job(Job job) { printf("%f", *job.input); }"#;

const DECLARATIONS: &str = r#"
    let mut host = vec![1.0_f32];
    let function = module.function::<(usize, f32, *const f32, *mut f32)>("saxpy")?;"#;

/// Each expression, and the first line of its error.
const TYPE_ERRORS: [(&str, &str); 19] = [
    (
        "module.saxpy(&stream, config, 8, 2.0, host.as_ptr(), &mut y)",
        "kernel parameter `x` has type `*const f32`, and cannot take `*const f32`",
    ),
    (
        "module.saxpy(&stream, config, 8, 2.0, &x, host.as_mut_ptr())",
        "kernel parameter `y` has type `*mut f32`, and cannot take `*mut f32`",
    ),
    (
        "module.saxpy(&stream, config, 8, 2.0, Some(host.as_ptr()), &mut y)",
        "kernel parameter `x` has type `*const f32`, and cannot take `Option<*const f32>`",
    ),
    (
        "module.saxpy(&stream, config, 8, 2.0, &host, &mut y)",
        "kernel parameter `x` has type `*const f32`, and cannot take `&Vec<f32>`",
    ),
    (
        "module.saxpy(&stream, config, 8, 2.0, &bytes, &mut y)",
        "kernel parameter `x` has type `*const f32`, and cannot take `&CudaSlice<u8>`",
    ),
    (
        "module.saxpy(&stream, config, 8, 2.0, &x, &y)",
        "kernel parameter `y` has type `*mut f32`, and cannot take `&CudaSlice<f32>`",
    ),
    (
        "module.saxpy(&stream, config, 8, 2.0, &x, &mut x.slice(..))",
        "kernel parameter `y` has type `*mut f32`, and cannot take `&mut CudaView<'_, f32>`",
    ),
    (
        "module.saxpy(&stream, config, 8, 2.0, &x, kernels::DevicePointer::<f32>::NULL)",
        "kernel parameter `y` has type `*mut f32`, and cannot take `DevicePointer<f32>`",
    ),
    (
        "module.saxpy(&stream, config, 8, 2.0, kernels::DevicePointer::<f64>::NULL, &mut y)",
        "kernel parameter `x` has type `*const f32`, and cannot take `DevicePointer<f64>`",
    ),
    (
        "module.sum_vectors(&stream, config, &bytes)",
        "kernel parameter `vectors` has type `*const float4`, and cannot take `&CudaSlice<u8>`",
    ),
    ("module.saxpy(&stream, config, 8, 2.0_f64, &x, &mut y)", "expected `f32`, found `f64`"),
    (
        "module.saxpy(&stream, config, 8, 2.0, &x)",
        "this method takes 6 arguments but 5 arguments were supplied",
    ),
    (
        "module.saxpy(&stream, 256, 8, 2.0, &x, &mut y)",
        "expected a `LaunchConfig` or `LaunchOptions` for `config`, found `{integer}`",
    ),
    (
        "module.saxpi(&stream, config, 8, 2.0, &x, &mut y)",
        "there is a method `saxpy` with a similar name",
    ),
    (
        "module.run_job(&stream, config, kernels::k::Job { input: host.as_ptr() })",
        "expected `DevicePointer<f32>`, found `*const f32`",
    ),
    (
        "kernels::k::arguments::sum_vectors(host.as_ptr().cast())",
        "expected `DevicePointer<float4>`, found `*const _`",
    ),
    ("function.launch(&stream, config, (8, 2.0, host.as_ptr(), &mut y))", "`*const f32`"),
    (
        "function.launch(&stream, config, (8, 2.0, &x, &y))",
        "a kernel's parameter `*mut f32` cannot take `&CudaSlice<f32>`",
    ),
    (
        "function.launch(&stream, config, (8, 2.0, &x))",
        "a kernel's parameters `(usize, f32, *const f32, *mut f32)` cannot take",
    ),
];

/// rustc reports these only for a function without type errors.
const SAFETY_ERRORS: [(&str, &str); 3] = [
    ("module.sum_vectors(&stream, config, &x);", "is unsafe and requires unsafe block"),
    (
        "unsafe { module.saxpy(&stream, config, 8, 2.0, &y, &mut y) };",
        "cannot borrow `y` as mutable because it is also borrowed as immutable",
    ),
    (
        "let data = typed::InOut::new(&mut y); unsafe { module.saxpy(&stream, config, 8, 2.0, &y, &data) };",
        "cannot borrow `y` as immutable because it is also borrowed as mutable",
    ),
];

#[test]
fn invalid_launch_does_not_compile() -> Result<()> {
    let source = format!("#include <stdio.h>{SOURCE}");
    let package = create_embed_package("invalid-launches", &source, r#".arch("sm_80")"#)?;
    package.add_cudarc()?;
    let type_errors =
        TYPE_ERRORS.map(|(call, expected)| (format!("unsafe {{ {call} }};"), expected));
    let safety_errors = SAFETY_ERRORS.map(|(statement, expected)| (statement.to_owned(), expected));

    for cases in [&type_errors[..], &safety_errors[..]] {
        let statements: Vec<_> = cases.iter().map(|(statement, _)| statement.as_str()).collect();
        write_launch_main(&package, "", &format!("{DECLARATIONS}\n{}", statements.join("\n")))?;
        let stderr = package.prepare_cargo("check").expect_failure()?;
        for (statement, expected) in cases {
            let diagnostic = stderr.split("error[").find(|text| text.contains(statement));
            assert_contains(
                diagnostic.unwrap_or_else(|| panic!("`{statement}` compiles")),
                expected,
            );
        }
    }
    Ok(())
}
