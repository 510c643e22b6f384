//! Finds the host functions whose definitions differ between the host pass and a device pass.
//!
//! `__CUDA_ARCH__` is undefined in the host pass. So if `#if __CUDA_ARCH__ >= 530` selects between a
//! launcher and a stub, the program always calls the stub.

use std::iter;

use crate::util::byte_search;

/// What `__global__` and `__device__` expand to. Such a function differs by design.
const DEVICE_ATTRIBUTES: [&str; 2] = ["((global))", "((device))"];

const C_LINKAGE: &str = "extern \"C\"";

/// The text of the functions in the preprocessed source of the host pass.
pub(crate) struct HostDefinitions<'a> {
    source: &'a [u8],
    /// Each function's name and its definitions, of which there are several if it is overloaded.
    functions: Vec<(&'a str, Vec<&'a [u8]>)>,
}

impl<'a> HostDefinitions<'a> {
    pub(crate) fn new(source: &'a [u8], names: &[&'a str]) -> Self {
        let functions = names.iter().map(|name| (*name, list_definitions(source, name)));
        Self { source, functions: functions.collect() }
    }

    /// Lists the host functions that the preprocessed `device_source` defines with other tokens, and
    /// those that only it defines. A function that only the host pass defines is no problem.
    pub(crate) fn list_different(&self, device_source: &[u8]) -> Vec<String> {
        let mut names = Vec::new();
        for (name, host_definitions) in &self.functions {
            let is_host_definition = |definition: &&[u8]| {
                host_definitions.iter().any(|host_definition| {
                    host_definition == definition
                        || iter_tokens(host_definition).eq(iter_tokens(definition))
                })
            };
            if !list_definitions(device_source, name).iter().all(is_host_definition) {
                names.push((*name).to_owned());
            }
        }
        for offset in byte_search::find_all(device_source, C_LINKAGE) {
            if let Some(name) = find_defined_name(&device_source[offset..])
                && self.functions.iter().all(|(known_name, _)| *known_name != name)
                && !list_definitions(device_source, name).is_empty()
                && list_definitions(self.source, name).is_empty()
            {
                names.push(name.to_owned());
            }
        }
        names
    }
}

/// Returns the function's name, if `declaration` starts with the definition of one.
fn find_defined_name(mut declaration: &[u8]) -> Option<&str> {
    loop {
        let start = declaration;
        let token = str::from_utf8(take_token(&mut declaration)?).ok()?;
        match token {
            ";" | "{" => return None,
            "__attribute__" => {
                declaration = &declaration[byte_search::find_first(declaration, "))")?..]
            }
            _ if declaration.trim_ascii_start().starts_with(b"(") => {
                return measure_definition(start, token).map(|_| token);
            }
            _ => {}
        }
    }
}

/// Returns the text from the name to the closing brace, for each host function `name`.
fn list_definitions<'a>(source: &'a [u8], name: &str) -> Vec<&'a [u8]> {
    let mut definitions = Vec::new();
    for offset in byte_search::find_all(source, name) {
        let (before, rest) = source.split_at(offset);
        if before.last().is_some_and(|byte| is_identifier_byte(*byte)) {
            continue;
        }
        let Some(length) = measure_definition(rest, name) else { continue };
        let specifiers = before.rsplit(|byte| b";{}".contains(byte)).next().unwrap_or_default();
        if !byte_search::contains_any(specifiers, &DEVICE_ATTRIBUTES) {
            definitions.push(&rest[..length]);
        }
    }
    definitions
}

/// Returns `None` unless `text` starts with `name`, a parameter list and a body.
fn measure_definition(text: &[u8], name: &str) -> Option<usize> {
    let mut rest = text;
    if take_token(&mut rest)? != name.as_bytes() || take_token(&mut rest)? != b"(" {
        return None;
    }
    let mut depth = 1_usize;
    loop {
        match take_token(&mut rest)? {
            b"}" if depth == 1 => return Some(text.len() - rest.len()),
            b"(" | b"{" => depth += 1,
            b")" | b"}" => depth = depth.checked_sub(1)?,
            b";" | b"," if depth == 0 => return None,
            _ => {}
        }
    }
}

fn iter_tokens(mut text: &[u8]) -> impl Iterator<Item = &[u8]> {
    iter::from_fn(move || take_token(&mut text))
}

/// Removes the next identifier, number, literal or punctuation character from `text`. Line markers
/// and pragmas are skipped.
fn take_token<'a>(text: &mut &'a [u8]) -> Option<&'a [u8]> {
    loop {
        let rest = text.trim_ascii_start();
        let length = match *rest.first()? {
            b'#' => {
                *text = &rest[byte_search::find_first(rest, "\n")?..];
                continue;
            }
            b'"' | b'\'' => measure_literal(rest)?,
            // A number can contain `'` as a digit separator.
            b'0'..=b'9' => {
                rest.iter().position(|byte| !is_identifier_byte(*byte) && *byte != b'\'')?
            }
            _ => rest.iter().position(|byte| !is_identifier_byte(*byte))?.max(1),
        };
        let (token, remainder) = rest.split_at(length);
        *text = remainder;
        return Some(token);
    }
}

/// `text` starts with the literal's opening quote.
fn measure_literal(text: &[u8]) -> Option<usize> {
    let mut index = 1;
    while *text.get(index)? != text[0] {
        index += if text[index] == b'\\' { 2 } else { 1 };
    }
    Some(index + 1)
}

fn is_identifier_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_different(host_source: &str, device_source: &str) -> bool {
        let definitions = HostDefinitions::new(host_source.as_bytes(), &["launch"]);
        definitions.list_different(device_source.as_bytes()) == ["launch"]
    }

    #[test]
    fn different_body_or_parameter_is_detected() {
        let stub = "void launch(int n) { puts(\"}\"); assert(false); }";
        assert!(is_different(stub, "void launch(int n) { puts(\"}\"); k<<<1'000, 1>>>(n); }"));
        assert!(is_different(stub, "void launch(long n) { puts(\"}\"); assert(false); }"));
    }

    #[test]
    fn host_function_that_only_the_device_pass_defines_is_detected() {
        let device_source = br#"
            extern "C" __attribute__((visibility("default"))) void launch() { f(); }
            extern "C" __attribute__((global)) void kernel() { f(); }
            extern "C" void declared(); extern "C" { }"#;
        assert_eq!(HostDefinitions::new(b"", &[]).list_different(device_source), ["launch"]);
    }

    #[test]
    fn whitespace_and_line_markers_are_ignored() {
        assert!(!is_different("void launch() { f(); }", "void launch()\n# 9 \"k.cu\"\n{f();}"));
    }

    #[test]
    fn calls_declarations_and_device_functions_are_ignored() {
        let device_source = "void launch(int); void relaunch() { a(); } void launch_all() { b(); }
            void g() { if (launch(1)) { c(); } launch(2); { d(); } }
            namespace kernels { __attribute__((global)) void launch(int) { e(); } }";
        assert!(!is_different("void launch(int) {}", device_source));
    }
}
