//! Reads the location of each kernel from its debug information.

use super::find_kernels;
use super::metadata::{Metadata, Node};
use crate::reflect::locations::{KernelLocations, Location};

pub(crate) fn locate_kernels(ir: &str) -> KernelLocations {
    let is_needed = |node: &Node<'_>| node.is_distinct() || node.text.starts_with("!DIFile(");
    let nodes: Vec<_> = ir.lines().filter_map(Node::parse).filter(is_needed).collect();
    let metadata = Metadata::new(&nodes);
    let kernels = find_kernels(ir);
    let locate_kernel = |function: &Node<'_>| {
        let symbol = function.get_field("linkageName").or_else(|| function.get_field("name"));
        let symbol = symbol.filter(|symbol| kernels.contains(symbol))?;
        let file = unescape_string(metadata.get_node(*function, "file")?.get_field("filename")?);
        let line = function.get_field("line")?.parse().ok()?;
        Some((symbol.to_owned(), Location { file, line }))
    };
    nodes.iter().filter(|node| node.is_kind("!DISubprogram(")).filter_map(locate_kernel).collect()
}

/// A backslash precedes another backslash, or the two hexadecimal digits of a byte.
fn unescape_string(text: &str) -> String {
    let mut bytes = Vec::new();
    let mut rest = text;
    while let Some((literal, escape)) = rest.split_once('\\') {
        bytes.extend_from_slice(literal.as_bytes());
        let byte = escape.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
        bytes.push(byte.unwrap_or(b'\\'));
        rest = escape.get(if byte.is_some() { 2 } else { 1 }..).unwrap_or_default();
    }
    bytes.extend_from_slice(rest.as_bytes());
    String::from_utf8_lossy(&bytes).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_kernels_are_located() {
        let ir = "define protected amdgpu_kernel void @k(ptr %0) !dbg !1 {\n\
            !1 = distinct !DISubprogram(name: \"k\", file: !3, line: 7, scopeLine: 8)\n\
            !2 = distinct !DISubprogram(name: \"k\", linkageName: \"_Z1kv\", file: !3, line: 9)\n\
            !3 = !DIFile(filename: \"a\\\\\\C3\\A9.cu\", directory: \".\")\n";
        let location = Location { file: "a\\é.cu".to_owned(), line: 7 };
        assert_eq!(locate_kernels(ir), KernelLocations::from([("k".to_owned(), location)]));
    }
}
