//! Splits lowered C into top-level items.
//!
//! The file can have tens of megabytes, nearly all in function bodies, and build scripts are not
//! optimized. So this is one indexed loop over the bytes, and bodies are not tokenized.

/// A top-level declaration or definition.
#[derive(Clone, Copy)]
pub(super) struct Item<'a> {
    /// Excludes a function's body and a variable's initializer.
    pub(super) text: &'a str,
    /// Whether a body or an initializer follows `text`.
    pub(super) has_body: bool,
    /// Whether a `#pragma pack` is in effect.
    pub(super) has_pack_pragma: bool,
}

impl Item<'_> {
    /// For the definition of a struct or union.
    pub(super) fn is_packed(&self) -> bool {
        let attributes = self.text.rsplit('}').next().unwrap_or_default();
        self.has_pack_pragma || attributes.contains("__packed__")
    }
}

pub(super) fn split_items(source: &str) -> Vec<Item<'_>> {
    let bytes = source.as_bytes();
    let mut items = Vec::new();
    let mut item_start = None;
    let mut body_start = None;
    let mut brace_depth = 0_u32;
    let mut has_pack_pragma = false;
    let mut offset = 0;
    while offset < bytes.len() {
        let byte = bytes[offset];
        if byte == b'#' {
            let line = source[offset..].lines().next().unwrap_or_default();
            if let Some(argument) = line.strip_prefix("#pragma pack(") {
                has_pack_pragma = !argument.starts_with(')');
            }
            offset += line.len();
            continue;
        }
        if item_start.is_none() && byte > b' ' {
            item_start = Some(offset);
        }
        let mut is_item_end = false;
        match byte {
            b'"' | b'\'' => offset = find_closing_quote(bytes, offset),
            b'{' | b'=' => {
                if brace_depth == 0
                    && body_start.is_none()
                    && !is_type_definition(&source[item_start.unwrap_or(offset)..])
                {
                    body_start = Some(offset);
                }
                if byte == b'{' {
                    brace_depth += 1;
                }
            }
            b'}' => {
                brace_depth = brace_depth.saturating_sub(1);
                is_item_end = brace_depth == 0 && body_start.is_some();
            }
            b';' => is_item_end = brace_depth == 0,
            _ => {}
        }
        if is_item_end && let Some(start) = item_start.take() {
            let has_body = body_start.is_some();
            let end = body_start.take().unwrap_or(offset);
            items.push(Item { text: &source[start..end], has_body, has_pack_pragma });
        }
        offset += 1;
    }
    items
}

fn is_type_definition(text: &str) -> bool {
    ["struct ", "union ", "enum ", "typedef "].iter().any(|keyword| text.starts_with(keyword))
}

/// The result is out of bounds if the literal that starts at `opening_offset` is unterminated.
fn find_closing_quote(bytes: &[u8], opening_offset: usize) -> usize {
    let quote = bytes[opening_offset];
    let mut offset = opening_offset + 1;
    while offset < bytes.len() && bytes[offset] != quote {
        offset += if bytes[offset] == b'\\' { 2 } else { 1 };
    }
    offset
}
