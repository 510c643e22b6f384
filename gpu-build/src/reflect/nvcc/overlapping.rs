//! Finds the names of `[[no_unique_address]]` members, which nvcc's lowered C omits.

use std::collections::BTreeSet;

use super::lexer::{is_identifier, split_tokens};
use crate::util::byte_search;

/// Also matches the reserved spelling `__no_unique_address__`.
const ATTRIBUTE: &str = "no_unique_address";

/// The tokens that can follow the name in a member's declaration.
const NAME_TERMINATORS: [&str; 7] = [";", ",", "=", "{", "[", "__attribute__", "alignas"];

/// Returns the names of the `[[no_unique_address]]` members in `preprocessed`. The result can also
/// contain other identifiers from their declarations.
pub(crate) fn find_overlapping_members(preprocessed: &[u8]) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for offset in byte_search::find_all(preprocessed, ATTRIBUTE) {
        let declaration = String::from_utf8_lossy(find_enclosing_declaration(preprocessed, offset));
        let mut brace_depth = 0;
        for pair in split_tokens(&declaration).windows(2) {
            let token = pair[0];
            match token {
                "{" => brace_depth += 1,
                "}" => brace_depth -= 1,
                _ if brace_depth == 0
                    && is_identifier(token)
                    && NAME_TERMINATORS.contains(&pair[1]) =>
                {
                    names.insert(token.to_owned());
                }
                _ => {}
            }
        }
    }
    names
}

/// Returns the declaration that contains `offset`, including its semicolon.
fn find_enclosing_declaration(source: &[u8], offset: usize) -> &[u8] {
    let previous_end = source[..offset].iter().rposition(|byte| b";{}".contains(byte));
    let start = previous_end.map_or(0, |index| index + 1);
    let mut brace_depth = 0;
    for index in offset..source.len() {
        match source[index] {
            b'{' => brace_depth += 1,
            b'}' => brace_depth -= 1,
            b';' if brace_depth <= 0 => return &source[start..=index],
            _ => {}
        }
    }
    &source[start..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn member_names_are_found_in_each_form_of_declaration() {
        let source = b"struct S { int before;
            [[no_unique_address]] E first, second{};
            [[__no_unique_address__]]
# 7 \"header.h\"
            Box<E> third = {};
            E fourth [[no_unique_address]];
            [[no_unique_address]] struct : E { void call() { int local; } } fifth;
            int after; };";
        let names = Vec::from_iter(find_overlapping_members(source));
        assert_eq!(names, ["E", "fifth", "first", "fourth", "second", "third"]);
    }
}
