//! Converts the JSON of a signatures file to items. Each function returns `None` for corrupt input.

use std::collections::{BTreeMap, HashMap};

use serde_json::{Map, Value};

use super::ANCHOR_KEY;
use crate::reflect::identifiers::to_identifier;
use crate::reflect::interface::Item;
use crate::reflect::types::{Enum, Enumerator, Field, Fields, Parameter, Scalar, Type};

/// Ends the recursion if a type in the table refers to itself. Valid types nest less deeply.
const MAX_DEPTH: u32 = 200;

/// Parses one module's entry. The resulting items have neither symbols nor resources.
pub(in crate::reflect) fn parse_items(module: &Value) -> Option<Vec<Item>> {
    let definitions = module["types"].as_object()?;
    let mut parser = Parser { definitions, parsed_types: HashMap::new() };
    let mut items = Vec::new();
    for (name, json) in module["kernels"].as_object()? {
        let entries = json["parameters"].as_array()?.iter();
        let parameters =
            entries.map(|entry| parser.parse_parameter(entry)).collect::<Option<_>>()?;
        items.push(parse_item(name, json, parameters)?);
    }
    for (name, json) in module["variables"].as_object()? {
        let ty = parser.parse_type(json["type"].as_str()?, 0)?;
        let value = Parameter { name: String::new(), ty };
        items.push(Item { is_variable: true, ..parse_item(name, json, vec![value])? });
    }
    Some(items)
}

fn parse_item(name: &str, json: &Value, parameters: Vec<Parameter>) -> Option<Item> {
    // The name becomes part of the generated code.
    if to_identifier(name) != name {
        return None;
    }
    Some(Item {
        name: name.to_owned(),
        cpp_name: json["cpp_name"].as_str()?.to_owned(),
        is_variable: false,
        declaration: json["declaration"].as_str()?.to_owned(),
        cpp_types: json["cpp_types"].as_str()?.split("; ").map(str::to_owned).collect(),
        parameters: Ok(parameters),
        symbols: BTreeMap::new(),
        resources: BTreeMap::new(),
        comment_anchor: serde_json::from_value(json[ANCHOR_KEY].clone()).ok()?,
    })
}

struct Parser<'a> {
    /// The `types` table.
    definitions: &'a Map<String, Value>,
    /// The entries of `definitions` that have been parsed.
    parsed_types: HashMap<String, Type>,
}

impl Parser<'_> {
    /// Parses `name: type`.
    fn parse_parameter(&mut self, json: &Value) -> Option<Parameter> {
        let (name, ty) = json.as_str()?.split_once(": ")?;
        Some(Parameter { name: name.to_owned(), ty: self.parse_type(ty, 0)? })
    }

    /// Parses `name: type @ offset`.
    fn parse_field(&mut self, json: &Value, depth: u32) -> Option<Field> {
        let (name, rest) = json.as_str()?.split_once(": ")?;
        let (ty, offset) = rest.split_once(" @ ")?;
        let offset = offset.parse().ok()?;
        Some(Field { name: name.to_owned(), offset, ty: self.parse_type(ty, depth)? })
    }

    fn parse_type(&mut self, text: &str, depth: u32) -> Option<Type> {
        if depth >= MAX_DEPTH {
            return None;
        }
        if let Some(rest) = text.strip_prefix('*')
            && let Some((mutability, pointee)) = rest.split_once(' ')
        {
            let pointee = match pointee {
                "c_void" => Type::Void,
                _ => self.parse_type(pointee, depth + 1)?,
            };
            return Some(Type::new_pointer(pointee, mutability == "const"));
        }
        if let Some(rest) = text.strip_prefix('[') {
            let (element, length) = rest.strip_suffix(']')?.rsplit_once("; ")?;
            return Some(Type::new_array(
                self.parse_type(element, depth + 1)?,
                length.parse().ok()?,
            ));
        }
        if let Some(scalar) = Scalar::from_rust_name(text) {
            return Some(Type::Scalar(scalar));
        }
        if let Some(ty) = self.parsed_types.get(text) {
            return Some(ty.clone());
        }
        let ty = self.parse_definition(self.definitions.get(text)?, depth + 1)?;
        self.parsed_types.insert(text.to_owned(), ty.clone());
        Some(ty)
    }

    fn parse_definition(&mut self, json: &Value, depth: u32) -> Option<Type> {
        let name = json["cpp_name"].as_str()?;
        if json["incomplete"] == true {
            return Some(Type::Incomplete(name.to_owned()));
        }
        if let Some(values) = json["values"].as_array() {
            return Some(Type::new_enum(Enum {
                name: name.to_owned(),
                integer: Scalar::from_rust_name(json["integer"].as_str()?)?,
                enumerators: values.iter().map(parse_enumerator).collect::<Option<_>>()?,
            }));
        }
        let fields = match json["fields"].as_array() {
            Some(entries) => {
                let fields = entries.iter().map(|entry| self.parse_field(entry, depth));
                Fields::Known(fields.collect::<Option<_>>()?)
            }
            None => Fields::Opaque,
        };
        let size = json["size"].as_u64()?;
        let align = json["align"].as_u64().filter(|align| align.is_power_of_two())?;
        Some(Type::new_record(name, size, align, fields))
    }
}

/// Parses `name = value`.
fn parse_enumerator(json: &Value) -> Option<Enumerator> {
    let (name, value) = json.as_str()?.split_once(" = ")?;
    Some(Enumerator { name: name.to_owned(), value: value.parse().ok()? })
}
