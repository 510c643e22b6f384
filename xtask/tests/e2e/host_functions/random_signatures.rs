//! A property test: values of random types arrive unchanged, in both directions, with every compiler.

use super::random_types::TypeGenerator;
use crate::platforms::{prepare_aarch64_build, run_with_qemu};
use crate::support::*;

const FUNCTION_COUNT: usize = 30;

/// Exceeds the number of argument registers.
const MAX_PARAMETER_COUNT: usize = 12;

const C_PRELUDE: &str = r#"
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#define CHECK(condition) if (!(condition)) printf("mismatch in %s: %s\n", __func__, #condition)
#ifdef __cplusplus
#define EXPORT extern "C"
#else
#define EXPORT
#endif
"#;

/// The parts of one C function, and of the Rust block that calls it.
#[derive(Default)]
struct TestFunction {
    c_parameters: Vec<String>,
    c_body: String,
    rust_setup: String,
    rust_arguments: Vec<String>,
    rust_checks: String,
}

/// One build of random functions.
struct TestBuild {
    name: &'static str,
    extension: &'static str,
    builder_calls: String,
}

#[test]
fn values_of_random_types_arrive_unchanged() -> Result<()> {
    let openmp = r#".openmp(true).arch("host")"#;
    let mut builds = vec![
        TestBuild::new("c", "c", ""),
        TestBuild::new("cpp", "cpp", ""),
        TestBuild::new("openmp_c", "c", openmp),
        TestBuild::new("openmp_cpp", "cpp", openmp),
    ];
    for (name, builder_calls) in super::list_gpu_compilers() {
        builds.push(TestBuild::new(name, "cu", &builder_calls));
    }
    let package = create_package("random-host-functions", &builds, 1)?;
    let stdout = package.prepare_cargo("run").expect_success()?.stdout;
    assert_eq!(stdout, "c cpp openmp_c openmp_cpp nvcc clang_cuda hip ");
    Ok(())
}

/// AArch64 has other rules for passing structs in registers, and an unsigned `char`.
#[test]
fn values_of_random_types_arrive_unchanged_on_aarch64() -> Result<()> {
    let builds = [TestBuild::new("c", "c", ""), TestBuild::new("cpp", "cpp", "")];
    let package = create_package("random-host-functions-aarch64", &builds, 101)?;
    let build = prepare_aarch64_build(&package).expect_success()?;
    assert_eq!(run_with_qemu(&build.executable)?, "c cpp ");
    Ok(())
}

/// The program prints each mismatch, and the name of each build whose functions it has called.
fn create_package(package_name: &str, builds: &[TestBuild], first_seed: u64) -> Result<Package> {
    let package = Package::new(package_name)?;
    let mut script = String::new();
    let mut modules = String::new();
    let mut main_body = String::new();
    for (seed, TestBuild { name, extension, builder_calls }) in (first_seed..).zip(builds) {
        let (c_source, rust_calls) = generate_source(name, seed);
        package.write_file(&format!("{name}.{extension}"), c_source)?;
        // Optimization changes the debug information, for example by merging functions.
        let level = seed % 2 * 2;
        script += &format!(
            r#"Build::new().file("{name}.{extension}"){builder_calls}
                .host(|host| host.flag("-O{level}")).generate_bindings(true).compile("random_{name}");"#
        );
        modules += &format!(
            r#"mod {name} {{
                gpu_build_macros::include_kernels!("random_{name}");
                pub fn call_functions() {{ unsafe {{ {rust_calls} }} }}
            }}"#
        );
        main_body += &format!(r#"{name}::call_functions(); print!("{name} ");"#);
    }
    package.write_build_script(&script)?;
    let lints = "#![allow(unused_parens, unused_unsafe, unused_braces)]";
    package
        .write_file("src/main.rs", format!("{lints}\n{modules}\nfn main() {{ {main_body} }}"))?;
    Ok(package)
}

/// Returns a source that is valid C and C++, and the Rust statements that call its functions.
fn generate_source(prefix: &str, seed: u64) -> (String, String) {
    let mut generator = TypeGenerator::new(seed);
    let mut c_functions = String::new();
    let mut rust_calls = String::new();
    for function_index in 0..FUNCTION_COUNT {
        let mut function = TestFunction::default();
        for index in 0..generator.rng.generate_below(MAX_PARAMETER_COUNT + 1) {
            let name = format!("a{index}");
            match generator.rng.generate_below(10) {
                0 => function.add_callback(&name, &mut generator),
                1 => function.add_in_out_pointer(&name, &mut generator),
                _ => function.add_value(&name, &mut generator),
            }
        }
        let result_type = generator.generate_type();
        let result = generator.generate_value(&result_type);
        let name = format!("{prefix}_{function_index}");
        let TestFunction { c_parameters, c_body, rust_setup, rust_arguments, rust_checks } =
            function;
        c_functions += &format!(
            "EXPORT {c_type} {name}({}) {{\n{c_body}{c_type} result;\n{}return result;\n}}\n",
            c_parameters.join(", "),
            result.format_c_assignments("result"),
            c_type = result_type.to_c_name(),
        );
        rust_calls += &format!(
            "{{\n{rust_setup}let result: {} = ffi::{name}({});\n{}{rust_checks}}}\n",
            result_type.to_rust_name(),
            rust_arguments.join(", "),
            result.format_rust_checks("result"),
        );
    }
    (format!("{C_PRELUDE}{}{c_functions}", generator.definitions), rust_calls)
}

impl TestBuild {
    fn new(name: &'static str, extension: &'static str, builder_calls: &str) -> Self {
        Self { name, extension, builder_calls: builder_calls.to_owned() }
    }
}

impl TestFunction {
    fn add_value(&mut self, name: &str, generator: &mut TypeGenerator) {
        let ty = generator.generate_type();
        let value = generator.generate_value(&ty);
        self.c_parameters.push(format!("{} {name}", ty.to_c_name()));
        self.c_body += &value.format_c_checks(name);
        self.rust_arguments.push(value.rust_expression);
    }

    /// C checks the pointee and overwrites it.
    fn add_in_out_pointer(&mut self, name: &str, generator: &mut TypeGenerator) {
        let ty = generator.generate_type();
        let [input, output] = [(); 2].map(|()| generator.generate_value(&ty));
        let pointee = format!("(*{name})");
        self.c_parameters.push(format!("{}* {name}", ty.to_c_name()));
        self.c_body += &input.format_c_checks(&pointee);
        self.c_body += &output.format_c_assignments(&pointee);
        self.rust_setup += &format!("let mut {name} = {};\n", input.rust_expression);
        self.rust_arguments.push(format!("&raw mut {name}"));
        self.rust_checks += &output.format_rust_checks(name);
    }

    /// C calls a Rust function, and checks its result.
    fn add_callback(&mut self, name: &str, generator: &mut TypeGenerator) {
        let [parameter_type, result_type] = [(); 2].map(|()| generator.generate_type());
        let [argument, result] =
            [&parameter_type, &result_type].map(|ty| generator.generate_value(ty));
        let [c_parameter, c_result] = [&parameter_type, &result_type].map(|ty| ty.to_c_name());
        self.c_parameters.push(format!("{c_result} (*{name})({c_parameter})"));
        self.c_body += &format!(
            "{{ {c_parameter} argument;\n{}{c_result} result = {name}(argument);\n{}}}\n",
            argument.format_c_assignments("argument"),
            result.format_c_checks("result"),
        );
        self.rust_setup += &format!(
            "extern \"C\" fn {name}(argument: {}) -> {} {{ unsafe {{\n{}{} }} }}\n",
            parameter_type.to_rust_name(),
            result_type.to_rust_name(),
            argument.format_rust_checks("argument"),
            result.rust_expression,
        );
        self.rust_arguments.push(format!("Some({name})"));
    }
}
