//! Parses one C declaration, without resolving the names in it.

use super::lexer::{
    find_closing_bracket, is_identifier, parse_integer_literal, take_bracket_contents,
};

const TYPE_KEYWORDS: [&str; 10] =
    ["void", "char", "short", "int", "long", "signed", "unsigned", "float", "double", "wchar_t"];

/// These do not affect the Rust type.
const IGNORED_QUALIFIERS: [&str; 4] =
    ["volatile", "__restrict__", "__restrict", "__grid_constant__"];

#[derive(Clone, Debug, Default)]
pub(super) struct Declaration<'a> {
    /// Empty if the declarator has no name.
    pub(super) name: &'a str,
    pub(super) specifier: TypeSpecifier<'a>,
    /// Whether the type that `specifier` names is `const`.
    pub(super) is_const: bool,
    /// The types that the declarator derives from `specifier`, innermost first.
    pub(super) derivations: Vec<Derivation>,
    /// Whether an attribute such as `vector_size` changes the type.
    pub(super) has_unsupported_attribute: bool,
    /// The argument of the attribute `aligned`.
    pub(super) align: Option<u64>,
    pub(super) is_bit_field: bool,
}

#[derive(Clone, Debug, Default)]
pub(super) enum TypeSpecifier<'a> {
    #[default]
    Unknown,
    /// For example, `unsigned long`.
    Keywords(Vec<&'a str>),
    Typedef(&'a str),
    /// The name of a struct, union or enum.
    Tag(&'a str),
    /// The tokens of an anonymous struct or union, starting with its keyword.
    AnonymousRecord(Vec<&'a str>),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Derivation {
    /// `is_const` applies to the pointer itself, not to the pointee.
    Pointer {
        is_const: bool,
    },
    Array {
        length: u64,
    },
    Function,
}

impl<'a> Declaration<'a> {
    pub(super) fn parse(tokens: &[&'a str], is_typedef: impl Fn(&str) -> bool) -> Self {
        let mut declaration = Self::default();
        let declarator = declaration.parse_specifiers(tokens, is_typedef);
        declaration.has_unsupported_attribute =
            declarator.iter().any(|token| token.contains("vector_size") || *token == "__mode__");
        declaration.align = parse_aligned_attribute(declarator);
        declaration.parse_declarator(declarator);
        declaration
    }

    pub(super) fn has_pointer(&self) -> bool {
        self.derivations.iter().any(|derivation| matches!(derivation, Derivation::Pointer { .. }))
    }

    /// Returns the remaining tokens, which are the declarator.
    fn parse_specifiers<'t>(
        &mut self,
        mut tokens: &'t [&'a str],
        is_typedef: impl Fn(&str) -> bool,
    ) -> &'t [&'a str] {
        loop {
            let mut token_count = 1;
            match (tokens, &mut self.specifier) {
                (["const", ..], _) => self.is_const = true,
                ([token, ..], _) if IGNORED_QUALIFIERS.contains(token) => {}
                (["struct" | "union", "{", body @ ..], _) => {
                    // The tokens of the body, plus the keyword and two braces.
                    token_count = (find_closing_bracket(body) + 3).min(tokens.len());
                    self.specifier = TypeSpecifier::AnonymousRecord(tokens[..token_count].to_vec());
                }
                (["struct" | "union" | "enum", tag, ..], _) => {
                    token_count = 2;
                    self.specifier = TypeSpecifier::Tag(tag);
                }
                ([token, ..], TypeSpecifier::Keywords(keywords))
                    if TYPE_KEYWORDS.contains(token) =>
                {
                    keywords.push(token);
                }
                ([token, ..], TypeSpecifier::Unknown) if TYPE_KEYWORDS.contains(token) => {
                    self.specifier = TypeSpecifier::Keywords(vec![token]);
                }
                ([token, ..], TypeSpecifier::Unknown) if is_typedef(token) => {
                    self.specifier = TypeSpecifier::Typedef(token);
                }
                // A storage class, a memory space or an unknown type.
                ([token, next, ..], TypeSpecifier::Unknown)
                    if is_identifier(token) && (is_identifier(next) || *next == "*") => {}
                _ => return tokens,
            }
            tokens = &tokens[token_count..];
        }
    }

    /// For `*(*name)[4]`, the derivations are the outer pointer, the array and the inner pointer.
    fn parse_declarator(&mut self, mut tokens: &[&'a str]) {
        let mut suffixes = Vec::new();
        let mut inner_declarator = None;
        let mut is_after_name = false;
        while let Some(&token) = tokens.split_off_first() {
            match (token, self.derivations.last_mut()) {
                ("*", _) => self.derivations.push(Derivation::Pointer { is_const: false }),
                ("const", Some(Derivation::Pointer { is_const })) => *is_const = true,
                ("[", _) => {
                    let literal = take_bracket_contents(&mut tokens).first();
                    let length = literal.and_then(|literal| parse_integer_literal(literal));
                    suffixes.push(Derivation::Array { length: length.unwrap_or(0) as u64 });
                }
                ("(", _) if !is_after_name && tokens.first() == Some(&"*") => {
                    inner_declarator = Some(take_bracket_contents(&mut tokens));
                    is_after_name = true;
                }
                ("(", _) => {
                    take_bracket_contents(&mut tokens);
                    suffixes.push(Derivation::Function);
                }
                // A parameter whose address is taken is declared as `__val_param(name)`.
                ("__val_param", _) if tokens.len() >= 3 => {
                    self.name = tokens[1];
                    is_after_name = true;
                    tokens = &tokens[3..];
                }
                (":", _) => self.is_bit_field = true,
                ("__attribute__", _) => {
                    let _opening_parenthesis = tokens.split_off_first();
                    take_bracket_contents(&mut tokens);
                }
                _ if !is_after_name
                    && is_identifier(token)
                    && !IGNORED_QUALIFIERS.contains(&token) =>
                {
                    self.name = token;
                    is_after_name = true;
                }
                _ => {}
            }
        }
        self.derivations.extend(suffixes.into_iter().rev());
        if let Some(inner_declarator) = inner_declarator {
            self.parse_declarator(inner_declarator);
        }
    }
}

fn parse_aligned_attribute(tokens: &[&str]) -> Option<u64> {
    let attribute = tokens.windows(3).find(|window| window[..2] == ["__aligned__", "("])?;
    parse_integer_literal(attribute[2])?.try_into().ok()
}
