//! Host functions in the signatures file.

use std::fs;
use std::process::Command;

use xtask::tools;

use crate::platforms::write_msvc_build_script;
use crate::support::*;

const BF16_SOURCE: &str = r#"
struct Shape { int rows, columns; };
extern "C" int count_elements(Shape shape) { return shape.rows * shape.columns; }
extern "C" int log_values(int count, ...) { return count; }"#;

const BF16_MAIN: &str = r#"
    use kernels::ffi;
    println!("{}", ffi::is_built::count_elements);
    let count_elements: unsafe extern "C" fn(ffi::Shape) -> i32 = ffi::count_elements;
    match std::env::args().len() {
        1 => print!("{}", unsafe { count_elements(ffi::Shape { rows: 2, columns: 3 }) }),
        _ => print!("{}", unsafe { ffi::log_values(1, 2.0) }),
    }"#;

const C_SOURCE: &str = "
enum Mode { FAST = 1 };
struct Shape { int rows, columns; };
int resize(struct Shape* shape, int width, int height, enum Mode mode) { return width; }";

#[test]
fn function_of_excluded_source_keeps_its_type_and_aborts() -> Result<()> {
    let name = "host-function-excluded";
    let package = Package::new(name)?;
    package.write_file("all.cu", "")?;
    package.write_file("bf16.cu", BF16_SOURCE)?;
    package.write_build_script(
        r#"Build::new().file("all.cu").file_with("bf16.cu", |file| file.min_arch("sm_80")).arch("sm_80")
            .generate_bindings(true).signatures("signatures.json").compile("kernels");"#,
    )?;
    package.write_main(BF16_MAIN)?;
    let build =
        package.prepare_cargo("run").env("GPU_BUILD_WRITE_SIGNATURES", name).expect_success()?;
    assert_eq!(build.stdout, "true\n6");

    let build = package.prepare_cargo("build").env("GPU_BUILD_ARCHS", "sm_75").expect_success()?;
    for (function, args) in [("count_elements", &[][..]), ("log_values", &["variadic"])] {
        let output = tools::capture_output(Command::new(&build.executable).args(args))?;
        assert_eq!((output.status.code(), &output.stdout[..]), (None, &b"false\n"[..]));
        let message = format!(
            "`{function}` was not built: bf16.cu requires sm_80 or newer, but the build is for sm_75"
        );
        assert_contains(str::from_utf8(&output.stderr)?, &message);
    }

    let stderr = package.prepare_cargo("run").env("GPU_BUILD_SKIP", "1").expect_failure()?;
    assert_contains(&stderr, "`count_elements` was not built: GPU_BUILD_SKIP was set");
    Ok(())
}

#[test]
fn changed_signature_is_an_error_and_unlisted_function_is_a_warning() -> Result<()> {
    let name = "host-function-changes";
    let package = Package::new(name)?;
    package.write_file("shape.c", C_SOURCE)?;
    package.write_build_script(
        r#"Build::new().file("shape.c").generate_bindings(true).signatures("signatures.json").compile("kernels");"#,
    )?;
    package.write_main("let _ = kernels::ffi::resize;")?;
    package.prepare_cargo("check").env("GPU_BUILD_WRITE_SIGNATURES", name).expect_success()?;

    for (old_text, new_text, message) in [
        ("int width, int height", "int height, int width", "`width` at index 1, found it at 2"),
        ("int height", "float height", "expected `i32`, found `f32`"),
        ("int height, ", "", "expected 4 parameters, found 3"),
        ("struct Shape* shape", "const struct Shape* shape", "found `*const Shape`"),
        ("rows, columns", "columns, rows", "expected field `rows` at offset 0, found `columns`"),
        ("FAST = 1", "FAST = 2", "expected `FAST` = 1, found 2"),
        ("int resize", "long double resize", "`resize` is listed, but Rust cannot pass"),
    ] {
        package.write_file("shape.c", C_SOURCE.replace(old_text, new_text))?;
        let stderr = package.prepare_cargo("check").expect_failure()?;
        assert_contains(&stderr, "the host functions differ from signatures.json");
        assert_contains(&stderr, message);
    }

    package.write_file("shape.c", C_SOURCE.replace("height", "depth") + "void added(void) {}")?;
    let build = package.prepare_cargo("check").expect_success()?;
    assert_contains(&build.stderr, "no declaration for `added`: it is not in the signatures file");

    let signatures = fs::read_to_string(package.root.join("signatures.json"))?;
    package.write_file("signatures.json", signatures.replace("width: i32", "width: m!()"))?;
    assert_contains(
        &package.prepare_cargo("check").expect_failure()?,
        "`host_functions` is corrupt",
    );
    Ok(())
}

#[test]
fn msvc_build_takes_types_from_the_file_and_symbols_from_the_objects() -> Result<()> {
    let name = "host-function-msvc";
    let package = Package::new(name)?;
    let linux_function = "\n#ifndef _WIN32\nlong get_page_size(void) { return 4096; }\n#endif\n";
    package.write_file("shape.c", format!("{C_SOURCE}{linux_function}"))?;
    package.write_main("let _ = (kernels::ffi::resize, kernels::ffi::get_page_size);")?;
    let build_calls = r#"Build::new().file("shape.c").generate_bindings(true)"#;
    write_msvc_build_script(
        &package,
        "x86_64",
        "",
        &format!(r#"{build_calls}.compile("kernels");"#),
    )?;
    let stderr = package.prepare_cargo("check").expect_failure()?;
    assert_contains(
        &stderr,
        "with MSVC, `generate_bindings` takes the types from a signatures file",
    );

    let statement = format!(r#"{build_calls}.signatures("signatures.json").compile("kernels");"#);
    package.write_build_script(&statement)?;
    package.prepare_cargo("check").env("GPU_BUILD_WRITE_SIGNATURES", name).expect_success()?;

    write_msvc_build_script(&package, "x86_64", "", &statement)?;
    let manifest = package.prepare_cargo("check").expect_success()?.read_manifest()?;
    let functions = &manifest["host_functions"]["functions"];
    assert!(functions["resize"]["unbuilt"].is_null());
    assert_eq!(functions["get_page_size"]["result"], "c_long");
    assert_eq!(
        functions["get_page_size"]["unbuilt"],
        "shape.c does not define it with this build's options"
    );
    Ok(())
}
