//! Generates C++ and Rust code that reports layouts in a common format, and parses that format.
//!
//! Each value is one line, such as `layout S3 size 24` or `layout S3.s3_1 offset 8`.

use std::collections::BTreeMap;

use super::generate::{Sample, Struct};

/// The definitions that the output of [`generate_rust_probe`] requires.
pub(super) const RUST_PRELUDE: &str = "\
use kernels::k::*;
fn get_size<T, F>(_: fn(&T) -> *const F) -> usize { size_of::<F>() }
";

const MARKER: &str = "layout ";

/// Maps a key such as `S3 size` or `S3.s3_1 offset` to a number of bytes.
pub(super) type LayoutValues = BTreeMap<String, u64>;

/// Returns a source with a kernel whose assembly contains each value in a comment. Other kernels
/// take each struct by value, which shows its size in the generated code.
pub(super) fn generate_device_probe(sample: &Sample) -> String {
    let mut body = String::new();
    let mut report_value = |key: String, expression: String| {
        body += &format!(r#"asm volatile("// {MARKER}{key} %0\n" :: "n"((int){expression}));"#);
        body.push('\n');
    };
    for Struct { name, members, .. } in &sample.structs {
        report_value(format!("{name} size"), format!("sizeof({name})"));
        report_value(format!("{name} align"), format!("alignof({name})"));
        for member in members.iter().map(|member| &member.name) {
            let path = format!("{name}.{member}");
            report_value(format!("{path} offset"), format!("__builtin_offsetof({name}, {member})"));
            report_value(format!("{path} size"), format!("sizeof({name}::{member})"));
        }
    }
    let mut source = format!("{}__global__ void oracle() {{\n{body}}}\n", sample.definitions);
    for cpp_struct in &sample.structs {
        // nvcc rejects some parameters that have an overlapping member.
        if cpp_struct.is_passed_by_value || !cpp_struct.has_overlapping_member() {
            source += &format!("__global__ void k({}) {{}}\n", cpp_struct.name);
        }
    }
    source
}

/// Returns one Rust statement per value of the struct `name`. Each prints one line.
pub(super) fn generate_rust_probe(name: &str, fields: &[&str]) -> Vec<String> {
    let mut statements = Vec::new();
    let mut report_value = |key: String, expression: String| {
        statements.push(format!("println!(\"{MARKER}{key} {{}}\", {expression});\n"));
    };
    report_value(format!("{name} size"), format!("size_of::<{name}>()"));
    report_value(format!("{name} align"), format!("align_of::<{name}>()"));
    for field in fields {
        let path = format!("{name}.{field}");
        report_value(format!("{path} offset"), format!("std::mem::offset_of!({name}, {field})"));
        report_value(
            format!("{path} size"),
            format!("get_size(|s: &{name}| &raw const s.{field})"),
        );
    }
    statements
}

/// Parses the assembly of the device probe, or the output of the Rust probe.
pub(super) fn parse_values(text: &str) -> LayoutValues {
    text.lines().filter_map(parse_line).collect()
}

fn parse_line(line: &str) -> Option<(String, u64)> {
    let (_, entry) = line.split_once(MARKER)?;
    let (key, number) = entry.trim().rsplit_once(' ')?;
    let value = match number.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok()?,
        None => number.parse().ok()?,
    };
    Some((key.to_owned(), value))
}
