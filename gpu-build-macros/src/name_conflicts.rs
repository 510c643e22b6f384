//! Keeps the modules, which are named after source files, from shadowing other names at the root of
//! the expansion.

use proc_macro2::{Group, Span, TokenStream, TokenTree};
use quote::quote_spanned;
use syn::{Path, Token};

use crate::input::MacroInput;
use crate::manifest::{Manifest, Module};

/// The keywords that precede the name of an item in the type namespace, which modules share.
const NAMING_KEYWORDS: [&str; 6] = ["as", "enum", "mod", "struct", "trait", "type"];

/// The macro's own crate, through which the invocation's path must resolve.
const MACRO_CRATE_NAME: &str = env!("CARGO_CRATE_NAME");

/// Prefixes `::` to each path in the options that starts with a module's name, as `half::f16` does
/// in a build with `half.cu`. The user's scope cannot have another item of that name, so the path
/// refers to a crate.
pub(crate) fn qualify_shadowed_paths(input: &mut MacroInput, manifest: &Manifest) {
    for runtime in input.runtime.iter_mut() {
        qualify_crate_path(&mut runtime.crate_path, manifest);
    }
    for mapping in &mut input.type_mappings {
        mapping.rust_type = qualify_type(mapping.rust_type.clone(), manifest);
    }
}

/// Returns an error if a module has the name of one of the `root_items`.
pub(crate) fn reject_reserved_module_names(
    manifest: &Manifest,
    root_items: &TokenStream,
    span: Span,
) -> syn::Result<()> {
    let mut reserved_names = vec![MACRO_CRATE_NAME.to_owned()];
    let mut is_name = false;
    for token in root_items.clone() {
        let TokenTree::Ident(ident) = token else { continue };
        let text = ident.to_string();
        let is_naming_keyword = NAMING_KEYWORDS.contains(&text.as_str());
        if is_name {
            reserved_names.push(text);
        }
        is_name = is_naming_keyword;
    }
    match manifest.modules.iter().find(|module| reserved_names.contains(&module.name)) {
        Some(Module { name, source_paths, .. }) => Err(syn::Error::new(
            span,
            format!(
                "the module name `{name}` is reserved for generated code; in build.rs, set another \
                 with `.file_with({:?}, |file| file.module(\"another_name\"))`",
                source_paths[0]
            ),
        )),
        None => Ok(()),
    }
}

fn qualify_crate_path(path: &mut Path, manifest: &Manifest) {
    let first_segment = &path.segments[0].ident;
    if manifest.modules.iter().any(|module| *first_segment == module.name) {
        path.leading_colon = Some(Token![::](first_segment.span()));
    }
}

fn qualify_type(ty: TokenStream, manifest: &Manifest) -> TokenStream {
    let tokens = Vec::from_iter(ty);
    let mut qualified = TokenStream::new();
    for (index, token) in tokens.iter().enumerate() {
        let is_first_segment = !tokens[..index].last().is_some_and(is_colon);
        if is_first_segment && starts_with_shadowed_crate(&tokens[index..], manifest) {
            qualified.extend(quote_spanned!(token.span()=> ::));
        }
        qualified.extend([match token {
            TokenTree::Group(group) => {
                Group::new(group.delimiter(), qualify_type(group.stream(), manifest)).into()
            }
            _ => token.clone(),
        }]);
    }
    qualified
}

/// Whether `tokens` start with `module::item`, and `item` is not a type of that generated module.
fn starts_with_shadowed_crate(tokens: &[TokenTree], manifest: &Manifest) -> bool {
    let [TokenTree::Ident(first), separator, _, TokenTree::Ident(second), ..] = tokens else {
        return false;
    };
    let is_shadowing =
        |module: &Module| *first == module.name && !module.types.contains_key(&second.to_string());
    is_colon(separator) && manifest.modules.iter().any(is_shadowing)
}

fn is_colon(token: &TokenTree) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == ':')
}
