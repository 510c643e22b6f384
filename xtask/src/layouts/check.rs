//! Builds each sample with gpu-build, and checks its Rust types against the device layouts.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::compiler::Compiler;
use super::generate::{Sample, Struct, generate_sample};
use super::oracle::DeviceLayouts;
use super::probe;
use super::summary::Summary;
use crate::scratch::{BuildResult, Package};

const STRUCTS_PER_SAMPLE: usize = 100;

/// Checks `struct_count` random structs with `compiler`. Fails at the first mismatch.
pub fn check_layouts(compiler: Compiler, struct_count: usize, nvcc: &Path) -> Result<Summary> {
    let package = Package::new(&format!("layouts-{compiler:?}").to_lowercase())?;
    let builder_calls = compiler.format_builder_calls();
    package.write_build_script(&format!(
        r#"Build::new().file("k.cu").std("c++20").flag("-w"){builder_calls}.embed("kernels");"#
    ))?;

    let mut checker = Checker { package: &package, compiler, nvcc, summary: Summary::default() };
    let mut remaining_count = struct_count;
    let mut seed = 1;
    while remaining_count > 0 {
        let sample = generate_sample(seed, remaining_count.min(STRUCTS_PER_SAMPLE), compiler);
        checker
            .check_sample(&sample)
            .with_context(|| format!("{compiler:?}, seed {seed}, in {}", package.root.display()))?;
        remaining_count -= sample.structs.len();
        seed += 1;
    }
    Ok(checker.summary)
}

struct Checker<'a> {
    package: &'a Package,
    compiler: Compiler,
    nvcc: &'a Path,
    summary: Summary,
}

impl Checker<'_> {
    fn check_sample(&mut self, sample: &Sample) -> Result<()> {
        let expected = self.read_device_layouts(sample)?;
        let manifest = self.build_sample(sample)?.read_manifest()?;
        let types = &manifest["modules"][0]["interface"]["types"];

        let mut probe_statements = Vec::new();
        for cpp_struct in &sample.structs {
            self.summary.struct_count += 1;
            if self.is_unconfirmed(cpp_struct, types, &expected)? {
                self.summary.opaque_count += 1;
                self.summary.inconsistent_count += 1;
                continue;
            }

            check_parameter_size(&cpp_struct.name, &expected)?;
            let fields = parse_field_names(&types[&cpp_struct.name]);
            match &fields {
                Some(fields) => check_fields_are_complete(cpp_struct, fields)?,
                None => self.summary.opaque_count += 1,
            }
            if cpp_struct.has_bit_field {
                self.summary.bit_field_count += 1;
            }
            let fields = fields.unwrap_or_default();
            probe_statements.extend(probe::generate_rust_probe(&cpp_struct.name, &fields));
        }
        self.check_rust_layouts(&probe_statements, &expected)
    }

    fn read_device_layouts(&self, sample: &Sample) -> Result<DeviceLayouts> {
        let source = self.package.write_file("oracle.cu", probe::generate_device_probe(sample))?;
        let assembly = self.compiler.compile_to_assembly(&source, self.nvcc)?;
        Ok(DeviceLayouts::from_assembly(&assembly))
    }

    fn build_sample(&self, sample: &Sample) -> Result<BuildResult> {
        self.package.write_file("k.cu", sample.to_source())?;
        self.package.write_file("src/main.rs", "fn main() {}")?;
        self.run_cargo("build")
    }

    /// Whether the struct is one for which nvcc's code can contradict its own `sizeof`, and is
    /// therefore opaque in Rust.
    fn is_unconfirmed(
        &self,
        cpp_struct: &Struct,
        types: &Value,
        expected: &DeviceLayouts,
    ) -> Result<bool> {
        if !matches!(self.compiler, Compiler::Nvcc) {
            return Ok(false);
        }
        let opaque_check = check_opaque_type(cpp_struct, types, expected);
        if cpp_struct.has_miscompiled_scalar || cpp_struct.has_overlapping_member() {
            return opaque_check.map(|()| true);
        }
        // Only some combinations are opaque. The others get the full check.
        Ok(cpp_struct.has_packing && cpp_struct.has_inheritance && opaque_check.is_ok())
    }

    /// Runs `probe_statements` and compares each value that they print with `expected`.
    fn check_rust_layouts(
        &self,
        probe_statements: &[String],
        expected: &DeviceLayouts,
    ) -> Result<()> {
        self.package.write_main(&format!(
            "{}{}",
            probe::RUST_PRELUDE,
            probe_statements.concat()
        ))?;
        let rust_values = probe::parse_values(&self.run_cargo("run")?.stdout);
        ensure!(
            rust_values.len() == probe_statements.len(),
            "expected {} values from the Rust probe, found {}",
            probe_statements.len(),
            rust_values.len()
        );
        for (key, rust_value) in rust_values {
            let device_value = expected.get_value(&key)?;
            ensure!(
                rust_value == device_value,
                "`{key}` is {rust_value} in Rust, but {device_value} in device code"
            );
        }
        Ok(())
    }

    fn run_cargo(&self, args: &str) -> Result<BuildResult> {
        self.package.prepare_cargo(args).env("NVCC", self.nvcc).expect_success()
    }
}

/// Checks that the struct is opaque with the size of its kernel parameter. If no kernel takes
/// it by value, it must be incomplete.
fn check_opaque_type(cpp_struct: &Struct, types: &Value, expected: &DeviceLayouts) -> Result<()> {
    let name = cpp_struct.name.as_str();
    let parameter_size =
        expected.parameter_sizes.get(name).filter(|_| cpp_struct.is_passed_by_value);
    let is_expected = |definition: &Value| match parameter_size {
        Some(&size) => definition["size"] == size && definition["fields"].is_null(),
        None => definition["incomplete"] == true,
    };
    let mut definitions = types.as_object().into_iter().flat_map(|types| types.values());
    ensure!(
        definitions.any(|definition| definition["cpp_name"] == name && is_expected(definition)),
        "expected `{name}` to be opaque with size {parameter_size:?}, found {}",
        types[name]
    );
    Ok(())
}

fn check_parameter_size(name: &str, expected: &DeviceLayouts) -> Result<()> {
    let size = expected.get_value(&format!("{name} size"))?;
    if let Some(&parameter_size) = expected.parameter_sizes.get(name) {
        ensure!(
            parameter_size == size,
            "`sizeof({name})` is {size}, but its kernel parameter has {parameter_size} bytes"
        );
    }
    Ok(())
}

/// Rust does not preserve padding bytes, so every member with data must have a field.
fn check_fields_are_complete(cpp_struct: &Struct, fields: &[&str]) -> Result<()> {
    let name = &cpp_struct.name;
    ensure!(!cpp_struct.has_bit_field, "`{name}` has a bit-field, but is not opaque");
    for member in cpp_struct.members.iter().filter(|member| member.has_data) {
        let member_name = member.name.as_str();
        ensure!(fields.contains(&member_name), "`{name}` has no Rust field for `{member_name}`");
    }
    Ok(())
}

/// Returns the field names of a type `definition` in the manifest, or `None` if it is opaque.
fn parse_field_names(definition: &Value) -> Option<Vec<&str>> {
    let mut names = Vec::new();
    for field in definition["fields"].as_array()? {
        let (name, _type) = field.as_str()?.split_once(':')?;
        names.push(name);
    }
    Some(names)
}
