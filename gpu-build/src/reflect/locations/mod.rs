//! The source line that the compiler reports for each kernel, and the doc comment above it.

mod comments;
mod line_markers;

use std::collections::{BTreeMap, HashMap};

pub(crate) use comments::find_doc_comment;
use line_markers::{CodeLine, RawLocation, iter_code_lines, parse_line_marker};

pub(crate) use super::llvm::locate_kernels as locate_in_llvm;
use crate::util::byte_search;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Location {
    /// The path as the compiler spells it.
    pub(crate) file: String,
    /// Starts at 1.
    pub(crate) line: usize,
}

/// By symbol.
pub(crate) type KernelLocations = BTreeMap<String, Location>;

/// Takes the `.cudafe1.gpu` file that `cicc` writes.
pub(crate) fn locate_in_lowered_c(lowered_c: &str) -> KernelLocations {
    // A kernel's definition follows its declaration, and so replaces it in the map.
    let offsets = byte_search::find_all(lowered_c.as_bytes(), "__global__ ");
    offsets.filter_map(|offset| locate_kernel(lowered_c, offset)).collect()
}

/// Returns the *line index* of each kernel in `lowered_c`: the number of lines with code that
/// precede it in `preprocessed`. It is the same for all sources with the same token digest.
pub(crate) fn index_kernel_lines(lowered_c: &str, preprocessed: &str) -> BTreeMap<String, usize> {
    let locations = locate_in_lowered_c(lowered_c);
    let mut kernels_by_line: HashMap<usize, Vec<_>> = HashMap::new();
    for (symbol, location) in &locations {
        kernels_by_line.entry(location.line).or_default().push((symbol, &location.file));
    }
    let mut indices = BTreeMap::new();
    for CodeLine { index, location } in iter_code_lines(preprocessed) {
        let Some(kernels) = kernels_by_line.get(&location.line) else { continue };
        let file = location.to_location().file;
        for (symbol, _) in kernels.iter().filter(|(_, kernel_file)| **kernel_file == file) {
            indices.insert((*symbol).clone(), index);
        }
    }
    indices
}

/// Converts the result of [`index_kernel_lines`] to locations in `preprocessed`.
pub(crate) fn resolve_line_indices(
    indices: BTreeMap<String, usize>,
    preprocessed: &str,
) -> KernelLocations {
    let lines: Vec<RawLocation<'_>> =
        iter_code_lines(preprocessed).map(|line| line.location).collect();
    let resolve_index =
        |(symbol, index): (String, usize)| Some((symbol, lines.get(index)?.to_location()));
    indices.into_iter().filter_map(resolve_index).collect()
}

/// `offset` is that of `__global__` in a kernel's declaration or definition.
fn locate_kernel(lowered_c: &str, offset: usize) -> Option<(String, Location)> {
    let (_, declarator) = lowered_c[offset..].lines().next()?.split_once(" void ")?;
    let (symbol, _) = declarator.split_once('(')?;
    // The first element is the start of the kernel's own line.
    let previous_lines = lowered_c[..offset].rsplit('\n').skip(1);
    let location = previous_lines.enumerate().find_map(|(distance, line)| {
        let marker = parse_line_marker(line)?;
        Some(RawLocation { line: marker.line.checked_add(distance)?, ..marker })
    })?;
    Some((symbol.trim().to_owned(), location.to_location()))
}

#[cfg(test)]
mod tests {
    use super::*;

    const LOWERED_C: &str = "# 1 \"a.h\"\n__global__ __var_used__ extern void first(int *);\n\
        # 3 \"k.cu\"\n__global__ __var_used__ void first(\n# 3 \"k.cu\"\nint *x){\n}}\n\
        #line 2 \"a.h\"\n__launch_bounds__(64) __global__ __var_used__ static void _Z1s(void){\n}}\n";

    fn format_locations(locations: &KernelLocations) -> Vec<String> {
        let format_entry = |(symbol, Location { file, line }): (&String, &Location)| {
            format!("{symbol} {file}:{line}")
        };
        locations.iter().map(format_entry).collect()
    }

    #[test]
    fn lowered_c_gives_the_locations_of_definitions() {
        assert_eq!(
            format_locations(&locate_in_lowered_c(LOWERED_C)),
            ["_Z1s a.h:2", "first k.cu:3"]
        );
    }

    #[test]
    fn line_indices_give_the_locations_in_an_edited_source() {
        let compiled = "# 1 \"a.h\" 1\nfirst();\ns(){}\n# 2 \"k.cu\" 2\nint a;\nfirst(){}\n";
        let edited = "# 9 \"b.h\" 1\nfirst();\n\n\ns(){}\n# 2 \"k.cu\" 2\nint a;\n# 40 \"k.cu\"\nfirst(){}\n";
        let locations = resolve_line_indices(index_kernel_lines(LOWERED_C, compiled), edited);
        assert_eq!(format_locations(&locations), ["_Z1s b.h:12", "first k.cu:40"]);
    }
}
