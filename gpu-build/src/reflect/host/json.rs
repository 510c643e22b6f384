//! The JSON format of a [`HostInterface`], for job outputs, the manifest and the signatures file.

use std::collections::{BTreeMap, HashSet};

use serde_json::{Map, Value, json};

use super::model::{
    Definition, Enum, Field, Function, HostInterface, Parameter, Record, Signature, Type, TypeKind,
};
use super::primitives;
use crate::reflect::identifiers::to_identifier;

/// Ends the recursion on a corrupt type.
const MAX_TYPE_LENGTH: usize = 1000;

impl HostInterface {
    pub(crate) fn to_json(&self) -> Value {
        let mut functions = Map::new();
        for (symbol, name) in assign_function_names(self.functions.keys()) {
            functions.insert(name, serialize_function(symbol, &self.functions[symbol]));
        }
        let types = self.types.iter().map(|(name, ty)| (name.clone(), serialize_definition(ty)));
        let mut json = json!({ "functions": functions, "types": Map::from_iter(types) });
        if !self.omitted.is_empty() {
            json["omitted"] = json!(self.omitted);
        }
        json
    }

    /// Returns `None` if `json` is corrupt. Its names become code, so they must be identifiers.
    pub(crate) fn from_json(json: &Value) -> Option<Self> {
        let parser = Parser { definitions: json["types"].as_object()? };
        let mut interface = Self::default();
        for (name, entry) in parser.definitions {
            interface.types.insert(parse_identifier(name)?, parser.parse_definition(entry)?);
        }
        for (name, entry) in json["functions"].as_object()? {
            let symbol = entry["symbol"].as_str().unwrap_or(name);
            interface.functions.insert(symbol.to_owned(), parser.parse_function(entry)?);
        }
        for (symbol, reason) in json["omitted"].as_object().into_iter().flatten() {
            interface.omitted.insert(symbol.clone(), reason.as_str()?.to_owned());
        }
        Some(interface)
    }
}

/// Returns the Rust name of each symbol. A symbol that is a valid name keeps it.
fn assign_function_names<'a>(
    symbols: impl Iterator<Item = &'a String>,
) -> BTreeMap<&'a String, String> {
    let mut names: BTreeMap<_, _> = symbols.map(|symbol| (symbol, to_identifier(symbol))).collect();
    let mut used_names: HashSet<_> = names.keys().map(|symbol| (*symbol).clone()).collect();
    for (_, name) in names.iter_mut().filter(|(symbol, name)| **symbol != *name) {
        while !used_names.insert(name.clone()) {
            name.push('_');
        }
    }
    names
}

fn serialize_function(symbol: &str, function: &Function) -> Value {
    let mut json = serialize_signature(&function.signature);
    json["declaration"] = function.declaration.as_str().into();
    json["source"] = function.source.as_str().into();
    if to_identifier(symbol) != symbol {
        json["symbol"] = symbol.into();
    }
    if let Some(reason) = &function.unbuilt_reason {
        json["unbuilt"] = reason.as_str().into();
    }
    json
}

fn serialize_signature(signature: &Signature) -> Value {
    let parameters =
        signature.parameters.iter().map(|Parameter { name, ty }| format!("{name}: {ty}"));
    let mut json = json!({ "parameters": Value::from_iter(parameters) });
    if let Some(result) = &signature.result {
        json["result"] = result.to_string().into();
    }
    if signature.is_variadic {
        json["variadic"] = true.into();
    }
    json
}

fn serialize_definition(definition: &Definition) -> Value {
    let (kind, mut json) = match &definition.kind {
        TypeKind::Incomplete => ("incomplete", json!({})),
        TypeKind::Stream => ("stream", json!({})),
        TypeKind::Callback(signature) => ("callback", serialize_signature(signature)),
        TypeKind::Enum(Enum { integer, enumerators }) => {
            let values = enumerators.iter().map(|(name, value)| format!("{name} = {value}"));
            ("enum", json!({ "integer": integer.to_string(), "values": Value::from_iter(values) }))
        }
        TypeKind::Record(Record { size, align, is_union, is_packed, fields }) => {
            let format_field = |Field { name, ty, offset }: &_| format!("{name}: {ty} @ {offset}");
            let fields = Value::from_iter(fields.iter().map(format_field));
            let json =
                json!({ "size": size, "align": align, "packed": is_packed, "fields": fields });
            (if *is_union { "union" } else { "struct" }, json)
        }
    };
    json["kind"] = kind.into();
    json["cpp_name"] = definition.cpp_name.as_str().into();
    json
}

struct Parser<'a> {
    /// The `types` table.
    definitions: &'a Map<String, Value>,
}

impl Parser<'_> {
    fn parse_function(&self, json: &Value) -> Option<Function> {
        Some(Function {
            declaration: json["declaration"].as_str()?.to_owned(),
            source: json["source"].as_str()?.to_owned(),
            signature: self.parse_signature(json)?,
            unbuilt_reason: None,
        })
    }

    fn parse_signature(&self, json: &Value) -> Option<Signature> {
        let result = match &json["result"] {
            Value::Null => None,
            result => Some(self.parse_type(result.as_str()?)?),
        };
        let parameters = parse_strings(&json["parameters"], |text| self.parse_parameter(text))?;
        Some(Signature { parameters, result, is_variadic: json["variadic"] == true })
    }

    fn parse_definition(&self, json: &Value) -> Option<Definition> {
        let kind = match json["kind"].as_str()? {
            "incomplete" => TypeKind::Incomplete,
            "stream" => TypeKind::Stream,
            "callback" => TypeKind::Callback(self.parse_signature(json)?),
            "enum" => TypeKind::Enum(Enum {
                integer: self.parse_type(json["integer"].as_str()?)?,
                enumerators: parse_strings(&json["values"], parse_enumerator)?,
            }),
            keyword @ ("struct" | "union") => TypeKind::Record(Record {
                size: json["size"].as_u64()?,
                align: json["align"].as_u64().filter(|align| align.is_power_of_two())?,
                is_union: keyword == "union",
                is_packed: json["packed"].as_bool()?,
                fields: parse_strings(&json["fields"], |text| self.parse_field(text))?,
            }),
            _ => return None,
        };
        Some(Definition { cpp_name: json["cpp_name"].as_str()?.to_owned(), kind })
    }

    /// Parses `name: type`.
    fn parse_parameter(&self, text: &str) -> Option<Parameter> {
        let (name, ty) = text.split_once(": ")?;
        Some(Parameter { name: parse_identifier(name)?, ty: self.parse_type(ty)? })
    }

    /// Parses `name: type @ offset`.
    fn parse_field(&self, text: &str) -> Option<Field> {
        let (declaration, offset) = text.split_once(" @ ")?;
        let Parameter { name, ty } = self.parse_parameter(declaration)?;
        Some(Field { name, ty, offset: offset.parse().ok()? })
    }

    fn parse_type(&self, text: &str) -> Option<Type> {
        if text.len() > MAX_TYPE_LENGTH {
            None
        } else if let Some(pointee) = text.strip_prefix("*const ") {
            Some(Type::new_pointer(self.parse_type(pointee)?, true))
        } else if let Some(pointee) = text.strip_prefix("*mut ") {
            Some(Type::new_pointer(self.parse_type(pointee)?, false))
        } else if let Some(array) = text.strip_prefix('[') {
            let (element, length) = array.strip_suffix(']')?.rsplit_once("; ")?;
            Some(Type::new_array(self.parse_type(element)?, length.parse().ok()?))
        } else {
            let is_known = primitives::is_primitive(text) || self.definitions.contains_key(text);
            is_known.then(|| Type::new_named(text))
        }
    }
}

fn parse_strings<T>(json: &Value, parse_text: impl Fn(&str) -> Option<T>) -> Option<Vec<T>> {
    json.as_array()?.iter().map(|element| parse_text(element.as_str()?)).collect()
}

/// Parses `name = value`.
fn parse_enumerator(text: &str) -> Option<(String, i128)> {
    let (name, value) = text.split_once(" = ")?;
    Some((parse_identifier(name)?, value.parse().ok()?))
}

fn parse_identifier(text: &str) -> Option<String> {
    is_identifier(text).then(|| text.to_owned())
}

/// A suffix that makes a name unique can exceed the length limit of [`to_identifier`].
fn is_identifier(text: &str) -> bool {
    let identifier = to_identifier(text);
    identifier == text
        || identifier.len() < text.len()
            && text.starts_with(|first: char| !first.is_ascii_digit())
            && text.chars().all(|character| character.is_ascii_alphanumeric() || character == '_')
}
