//! Parses the manifest's `host_functions`. Each function returns `None` for corrupt input.
//!
//! Only identifiers and numbers become code. All other text ends up in string literals.

use proc_macro2::{Ident, Literal, Span};
use quote::quote;
use serde_json::Value;

use super::model::{
    Definition, Enum, Field, Function, HostInterface, Parameter, Record, Signature, Type, TypeKind,
};

/// Ends the recursion on a corrupt type.
pub(crate) const MAX_TYPE_LENGTH: usize = 1000;

pub(crate) fn parse_interface(json: &Value) -> Option<HostInterface> {
    let omitted = json["omitted"].as_object().into_iter().flatten();
    let omitted = omitted.map(|(symbol, reason)| Some((symbol.clone(), parse_string(reason)?)));
    Some(HostInterface {
        functions: parse_table(&json["functions"], parse_function)?,
        types: parse_table(&json["types"], parse_definition)?,
        omitted: omitted.collect::<Option<_>>()?,
    })
}

fn parse_function(name: Ident, json: &Value) -> Option<Function> {
    Some(Function {
        name,
        symbol: parse_string(&json["symbol"]),
        declaration: parse_string(&json["declaration"])?,
        source: parse_string(&json["source"])?,
        signature: parse_signature(json)?,
        unbuilt_reason: parse_string(&json["unbuilt"]),
    })
}

fn parse_signature(json: &Value) -> Option<Signature> {
    let result = match json["result"].as_str() {
        Some(text) => Some(parse_type(text)?),
        None => None,
    };
    let parameters = parse_list(&json["parameters"], parse_parameter)?;
    Some(Signature { parameters, result, is_variadic: json["variadic"] == true })
}

fn parse_definition(name: Ident, json: &Value) -> Option<Definition> {
    let kind = match json["kind"].as_str()? {
        "incomplete" => TypeKind::Incomplete,
        "stream" => TypeKind::Stream,
        "callback" => TypeKind::Callback(parse_signature(json)?),
        "enum" => TypeKind::Enum(Enum {
            integer: parse_type(json["integer"].as_str()?)?,
            enumerators: parse_list(&json["values"], parse_enumerator)?,
        }),
        keyword @ ("struct" | "union") => TypeKind::Record(Record {
            size: json["size"].as_u64()?.try_into().ok()?,
            alignment: json["align"].as_u64()?.try_into().ok()?,
            is_union: keyword == "union",
            is_packed: json["packed"].as_bool()?,
            fields: parse_list(&json["fields"], parse_field)?,
        }),
        _ => return None,
    };
    Some(Definition { name, cpp_name: parse_string(&json["cpp_name"])?, kind })
}

/// Parses `name = value`.
fn parse_enumerator(text: &str) -> Option<(Ident, i128)> {
    let (name, value) = text.split_once(" = ")?;
    Some((parse_ident(name)?, value.parse().ok()?))
}

/// Parses `name: type @ offset`.
fn parse_field(text: &str) -> Option<Field> {
    let (declaration, offset) = text.split_once(" @ ")?;
    let Parameter { name, ty } = parse_parameter(declaration)?;
    Some(Field { name, ty, offset: offset.parse().ok()? })
}

/// Parses `name: type`.
fn parse_parameter(text: &str) -> Option<Parameter> {
    let (name, ty) = text.split_once(": ")?;
    Some(Parameter { name: parse_ident(name)?, ty: parse_type(ty)? })
}

/// Parses a type in Rust syntax, such as `*const [f32; 4]`.
fn parse_type(text: &str) -> Option<Type> {
    if text.len() > MAX_TYPE_LENGTH {
        return None;
    }
    if let Some((prefix @ ("*const" | "*mut"), pointee)) = text.split_once(' ') {
        let mutability = parse_ident(&prefix[1..])?;
        let pointee = parse_type(pointee)?.tokens;
        return Some(Type { tokens: quote!(*#mutability #pointee), value_name: None });
    }
    if let Some(array) = text.strip_prefix('[') {
        let (element, length) = array.strip_suffix(']')?.rsplit_once("; ")?;
        let Type { tokens: element, value_name } = parse_type(element)?;
        let length = Literal::usize_unsuffixed(length.parse().ok()?);
        return Some(Type { tokens: quote!([#element; #length]), value_name });
    }
    let name = parse_ident(text)?;
    Some(Type { tokens: quote!(#name), value_name: Some(name) })
}

fn parse_table<T>(json: &Value, parse_entry: fn(Ident, &Value) -> Option<T>) -> Option<Vec<T>> {
    json.as_object()?.iter().map(|(name, entry)| parse_entry(parse_ident(name)?, entry)).collect()
}

fn parse_list<T>(json: &Value, parse_text: fn(&str) -> Option<T>) -> Option<Vec<T>> {
    json.as_array()?.iter().map(|element| parse_text(element.as_str()?)).collect()
}

fn parse_string(json: &Value) -> Option<String> {
    json.as_str().map(str::to_owned)
}

fn parse_ident(text: &str) -> Option<Ident> {
    let is_identifier = text.starts_with(|first: char| !first.is_ascii_digit())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    is_identifier.then(|| Ident::new(text, Span::call_site()))
}
