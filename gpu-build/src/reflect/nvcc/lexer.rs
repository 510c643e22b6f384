//! Tokenizes C and C++, and matches the brackets in a sequence of tokens.

/// Splits `text` into identifiers, numbers and single punctuation characters. Preprocessor lines
/// are skipped.
pub(super) fn split_tokens(text: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    for line in text.lines().filter(|line| !line.starts_with('#')) {
        let mut rest = line.trim_start();
        while let Some(first) = rest.chars().next() {
            let length = if is_identifier_character(first) {
                rest.find(|character| !is_identifier_character(character)).unwrap_or(rest.len())
            } else {
                first.len_utf8()
            };
            tokens.push(&rest[..length]);
            rest = rest[length..].trim_start();
        }
    }
    tokens
}

/// Splits `tokens` at each `separator` outside of brackets, up to the first unmatched closing
/// bracket. Empty elements are omitted.
pub(super) fn split_list<'t, 'a>(tokens: &'t [&'a str], separator: &str) -> Vec<&'t [&'a str]> {
    let list = &tokens[..find_closing_bracket(tokens)];
    let mut depth = 0;
    let is_separator = |token: &&str| {
        depth += get_depth_change(token);
        depth == 0 && *token == separator
    };
    list.split(is_separator).filter(|element| !element.is_empty()).collect()
}

/// Removes the tokens up to and including the first unmatched closing bracket from `tokens`, and
/// returns those before it.
pub(super) fn take_bracket_contents<'t, 'a>(tokens: &mut &'t [&'a str]) -> &'t [&'a str] {
    let (contents, rest) = tokens.split_at(find_closing_bracket(tokens));
    *tokens = rest.get(1..).unwrap_or_default();
    contents
}

/// Returns the index of the first unmatched closing bracket, or `tokens.len()` if there is none.
pub(super) fn find_closing_bracket(tokens: &[&str]) -> usize {
    let mut depth = 0;
    for (index, token) in tokens.iter().enumerate() {
        depth += get_depth_change(token);
        if depth < 0 {
            return index;
        }
    }
    tokens.len()
}

/// Parses a decimal or hexadecimal literal with an optional suffix, such as `200U`.
pub(super) fn parse_integer_literal(token: &str) -> Option<i128> {
    let digits = token.trim_end_matches(['U', 'L']);
    match digits.strip_prefix("0x") {
        Some(hex_digits) => i128::from_str_radix(hex_digits, 16).ok(),
        None => digits.parse().ok(),
    }
}

/// Also true for a keyword.
pub(super) fn is_identifier(token: &str) -> bool {
    token.starts_with(|first: char| first.is_alphabetic() || first == '_' || first == '$')
}

fn is_identifier_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_' || character == '$'
}

fn get_depth_change(token: &str) -> i32 {
    match token {
        "(" | "[" | "{" => 1,
        ")" | "]" | "}" => -1,
        _ => 0,
    }
}
