//! Checks that a text file ends as its format requires. Each `text` has no trailing whitespace.

use crate::util::byte_search::{contains_any, count_matches, find_all, find_first};

/// Whether the line markers return from each included file to the main file.
pub(super) fn is_complete_preprocessed_source(text: &[u8]) -> bool {
    let mut include_depth = 0;
    let mut last_file = None;
    for newline_offset in find_all(text, "\n# ") {
        let Some(marker) = LineMarker::parse(&text[newline_offset + 1..]) else { continue };
        if marker.flags.starts_with(b" 1") {
            include_depth += 1;
        } else if marker.flags.starts_with(b" 2") {
            include_depth -= 1;
        }
        last_file = Some(marker.file);
    }
    // A raw string literal can contain text that parses as a marker, and so unbalance the depth.
    include_depth <= 0 || last_file == LineMarker::parse(text).map(|marker| marker.file)
}

pub(super) fn is_complete_depfile(text: &[u8]) -> bool {
    find_first(text, ":").is_some() && !text.ends_with(b"\\")
}

pub(super) fn is_complete_ptx(text: &[u8], min_kernel_count: usize) -> bool {
    find_first(text, "\n.address_size").is_some()
        && count_matches(text, ".entry ") >= min_kernel_count
        && is_last_block_closed(text, ".entry ", &["\n}", ";"])
        && is_last_block_closed(text, "\n{", &["\n}"])
        && is_last_block_closed(text, "\t.section", &["}"])
}

pub(super) fn is_complete_lowered_c(text: &[u8], min_kernel_count: usize) -> bool {
    count_matches(text, "__global__") >= min_kernel_count
        && is_last_block_closed(text, "__global__", &["}}", ";"])
        && is_last_block_closed(text, "){", &["}}"])
}

/// Metadata comes last and has consecutive ids, so nothing may reference the id after the last one.
pub(super) fn is_complete_llvm_assembly(text: &[u8]) -> bool {
    let last_line = text.rsplit(|byte| *byte == b'\n').next().unwrap_or_default();
    let Some(last_id) = parse_metadata_id(&String::from_utf8_lossy(last_line)) else {
        return false;
    };
    let next_id = format!("!{}", last_id.saturating_add(1));
    let is_reference = |offset: usize| {
        // A string can contain the same characters, but not after these separators.
        let follows_separator = matches!(text[..offset], [.., b' ' | b'{']);
        let has_more_digits = text.get(offset + next_id.len()).is_some_and(u8::is_ascii_digit);
        follows_separator && !has_more_digits
    };
    !find_all(text, &next_id).any(is_reference)
}

/// `cudafe++` includes the launch stubs after the user's code. With rdc, some arrays follow them.
pub(super) fn is_complete_host_source(text: &[u8]) -> bool {
    let Some(include_offset) = find_all(text, "\n#include \"").last() else { return false };
    let tail = &text[include_offset..];
    find_first(tail, ".stub.").is_some() && count_matches(tail, "{") == count_matches(tail, "}")
}

/// The stubs end with the registration function, which a diagnostic pragma may follow.
pub(super) fn is_complete_launch_stubs(text: &[u8]) -> bool {
    contains_any(text, &["__cudaRegisterBinary(", "__cudaRegisterLinkedBinary("])
        && (text.ends_with(b"}") || text.ends_with(b"pop") || text.ends_with(b"pop)"))
}

/// `nvlink` writes the number of objects, and then one line per object.
pub(super) fn is_complete_registration_list(text: &[u8]) -> bool {
    let text = String::from_utf8_lossy(text);
    let Some(rest) = text.strip_prefix("#define NUM_PRELINKED_OBJECTS ") else { return false };
    let object_count = rest.lines().next().and_then(|count| count.trim().parse().ok());
    object_count == Some(text.matches("DEFINE_REGISTER_FUNC(").count())
}

/// `fatbinary` ends its C output with the wrapper struct and the end of an `extern "C"` block.
pub(super) fn is_complete_fatbin_source(text: &[u8]) -> bool {
    find_first(text, "__fatBinC_Wrapper_t").is_some()
        && text.strip_suffix(b"#endif").is_some_and(|rest| rest.trim_ascii_end().ends_with(b"}"))
}

/// A preprocessor line such as `# 1 "a.h" 1`.
struct LineMarker<'a> {
    file: &'a [u8],
    /// The first flag is 1 where an included file starts, and 2 after it ends.
    flags: &'a [u8],
}

impl<'a> LineMarker<'a> {
    /// Parses the first line of `text`.
    fn parse(text: &'a [u8]) -> Option<Self> {
        let line = &text[..find_first(text, "\n").unwrap_or(text.len())];
        let opening_quote = find_first(line, "\"")?;
        let closing_quote = line.iter().rposition(|byte| *byte == b'"')?;
        Some(Self { file: &line[opening_quote..closing_quote], flags: &line[closing_quote + 1..] })
    }
}

/// Returns the id in a line such as `!7 = !{}`.
fn parse_metadata_id(line: &str) -> Option<u64> {
    let (id, _) = line.strip_prefix('!')?.split_once(" = ")?;
    id.parse().ok()
}

/// Whether one of `closers` follows the last `opener`. True if `text` contains no `opener`.
fn is_last_block_closed(text: &[u8], opener: &str, closers: &[&str]) -> bool {
    let opener_offset = find_all(text, opener).last();
    opener_offset.is_none_or(|offset| contains_any(&text[offset..], closers))
}
