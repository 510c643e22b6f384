//! Checks that a tool's output files are complete. On a full disk, NVIDIA's tools exit with 0.

mod binary;
mod text;

use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::util::byte_search;

const STUBS_SUFFIX: &str = ".stub.c";

/// An output file of a tool.
pub(crate) struct WrittenFile<'a> {
    pub(crate) path: &'a Path,
    pub(crate) bytes: Vec<u8>,
}

/// `files` are all outputs of one job, and `input_count` is the number of its input files.
pub(crate) fn validate_files(files: &[WrittenFile<'_>], input_count: usize) -> Result<()> {
    let minimum =
        MinimumCounts { kernel_count: count_registered_kernels(files), member_count: input_count };
    for file in files {
        validate_file(file, minimum).with_context(|| {
            format!("{} is incomplete at {} bytes", file.path.display(), file.bytes.len())
        })?;
    }
    Ok(())
}

impl WrittenFile<'_> {
    fn has_suffix(&self, suffix: &str) -> bool {
        self.path.as_os_str().as_encoded_bytes().ends_with(suffix.as_bytes())
    }
}

/// Lower bounds for a file's contents, which follow from the other files of its job.
#[derive(Clone, Copy)]
struct MinimumCounts {
    /// The kernels in PTX or lowered C.
    kernel_count: usize,
    /// The members of an archive.
    member_count: usize,
}

/// Returns the number of kernels in nvcc's launch stubs, or 0 if `files` contain no stubs.
fn count_registered_kernels(files: &[WrittenFile<'_>]) -> usize {
    files
        .iter()
        .filter(|file| file.has_suffix(STUBS_SUFFIX))
        .map(|stubs| byte_search::count_matches(&stubs.bytes, "__cudaRegisterEntry("))
        .min()
        .unwrap_or(0)
}

fn validate_file(file: &WrittenFile<'_>, minimum: MinimumCounts) -> Result<()> {
    let trimmed = file.bytes.trim_ascii_end();
    let extension = file.path.extension().and_then(|extension| extension.to_str());
    let is_complete = match extension.unwrap_or_default() {
        "i" | "ii" | "hipi" | "hip" => text::is_complete_preprocessed_source(trimmed),
        "d" => text::is_complete_depfile(trimmed),
        "ptx" => text::is_complete_ptx(trimmed, minimum.kernel_count),
        "gpu" => text::is_complete_lowered_c(trimmed, minimum.kernel_count),
        "ll" => text::is_complete_llvm_assembly(trimmed),
        "s" => true,
        // gpu-build writes these itself, from a tool's captured output.
        "log" => return Ok(()),
        "cpp" => text::is_complete_host_source(trimmed),
        "c" if file.has_suffix(STUBS_SUFFIX) => text::is_complete_launch_stubs(trimmed),
        "c" if file.has_suffix(".reg.c") => text::is_complete_registration_list(trimmed),
        "c" => text::is_complete_fatbin_source(trimmed),
        _ => return binary::validate_binary(&file.bytes, minimum.member_count),
    };
    ensure!(
        is_complete && file.bytes.ends_with(b"\n"),
        "the final newline or the closing syntax of its format is missing"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const STUBS: &str = "__cudaRegisterEntry(k); __cudaRegisterBinary(f); }\n";

    /// Truncates `text` after each of its lines, and returns the line counts that pass validation.
    fn find_accepted_line_counts(file_name: &str, text: &str) -> Vec<usize> {
        let lines: Vec<_> = text.split_inclusive('\n').collect();
        let is_accepted = |line_count: &usize| {
            let truncated = lines[..*line_count].concat();
            let files = [
                WrittenFile { path: file_name.as_ref(), bytes: truncated.into() },
                WrittenFile { path: "k.stub.c".as_ref(), bytes: STUBS.into() },
            ];
            validate_files(&files, 0).is_ok()
        };
        (0..=lines.len()).filter(is_accepted).collect()
    }

    #[test]
    fn text_truncated_at_a_line_boundary_is_rejected() {
        for (file_name, text) in [
            ("k.ptx", "//\n.address_size 64\n.global .u32 v;\n.entry k(\n)\n{\nret;\n}\n"),
            ("k.gpu", "struct S {\nint a;};\n__global__ void k(void){\n{\nf();\n}}\n"),
            ("k.d", "code: k.cu \\\n a.h \\\n b.h\n"),
            ("k.ll", "define void @k()\n!0 = !{!1}\n!1 = !{i32 1, !2}\n!2 = !{}\n"),
            ("k.reg.c", "#define NUM_PRELINKED_OBJECTS 1\nDEFINE_REGISTER_FUNC(a)\n"),
        ] {
            let expected = [text.lines().count()];
            assert_eq!(find_accepted_line_counts(file_name, text), expected, "{file_name}");
        }
    }

    #[test]
    fn preprocessed_source_truncated_inside_a_header_is_rejected() {
        let preprocessed = "# 1 \"k.cu\"\n# 1 \"a.h\" 1\nint a;\n# 2 \"k.cu\" 2\n";
        assert_eq!(find_accepted_line_counts("k.ii", preprocessed), [1, 4]);
    }
}
