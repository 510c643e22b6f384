//! Converts items to JSON.

use std::collections::HashMap;

use serde_json::{Map, Value, json};

use super::ANCHOR_KEY;
use crate::formats::code::ResourceUsage;
use crate::reflect::builtin_types::find_float_format;
use crate::reflect::identifiers::{to_identifier, to_type_identifier, to_unique_identifiers};
use crate::reflect::interface::Item;
use crate::reflect::interface::templates::{TemplateArgument, TemplateInstance};
use crate::reflect::types::{Enum, Field, Parameter, Record, Type};
use crate::target::arch::Arch;

/// Returns an object with the tables `types`, `kernels` and `variables`.
pub(crate) fn serialize_items(items: &[Item]) -> Value {
    let mut serializer = Serializer::default();
    let mut kernels = Map::new();
    let mut variables = Map::new();
    for item in items {
        let table = if item.is_variable { &mut variables } else { &mut kernels };
        table.insert(item.name.clone(), serializer.serialize_item(item));
    }
    // This comes last, because a template's argument can be a type that any item defines.
    for item in items.iter().filter(|item| !item.is_variable && item.parameters.is_ok()) {
        if let Some(instance) = TemplateInstance::parse(&item.cpp_name) {
            kernels[&item.name]["instance"] = serializer.serialize_instance(&instance);
        }
    }
    let types = serializer.definitions;
    Value::from_iter([("types", types), ("kernels", kernels), ("variables", variables)])
}

#[derive(Default)]
struct Serializer {
    /// The `types` table.
    definitions: Map<String, Value>,
    /// The key of each type in `definitions`.
    rust_names: HashMap<Type, String>,
}

impl Serializer {
    fn serialize_item(&mut self, item: &Item) -> Value {
        let mut json = json!({
            "cpp_name": item.cpp_name,
            "declaration": item.declaration,
            "cpp_types": item.cpp_types.join("; "),
        });
        match item.parameters.as_deref() {
            Ok([value]) if item.is_variable => json["type"] = self.format_type(&value.ty).into(),
            Ok(parameters) => json["parameters"] = self.format_parameters(parameters).into(),
            Err(reason) => json["untyped"] = reason.as_str().into(),
        }
        if let Some(anchor) = item.comment_anchor.as_ref().filter(|_| !item.is_built()) {
            json[ANCHOR_KEY] = json!(anchor);
        }
        json["symbols"] =
            item.symbols.iter().map(|(kind, symbol)| (kind.as_str(), symbol.as_str())).collect();
        json["archs"] =
            item.resources.iter().map(|(arch, usage)| serialize_resources(arch, usage)).collect();
        json
    }

    /// Formats each argument as a type's name, or as `value: type`.
    fn serialize_instance(&mut self, instance: &TemplateInstance<'_>) -> Value {
        let format_argument = |argument: &TemplateArgument<'_>| match argument {
            TemplateArgument::Scalar(scalar) => scalar.rust_name.to_owned(),
            TemplateArgument::Constant { literal, rust_type } => format!("{literal}: {rust_type}"),
            TemplateArgument::Other(spelling) => self.format_argument_type(spelling),
        };
        let arguments: Vec<_> = instance.arguments.iter().map(format_argument).collect();
        json!({ "template": to_identifier(instance.template), "arguments": arguments })
    }

    /// Returns the key in `definitions` for a template's argument. A type that no item uses, such
    /// as a tag, is added as an incomplete one.
    fn format_argument_type(&mut self, spelling: &str) -> String {
        let strip_spaces = |name: &str| name.replace(' ', "");
        let stripped_spelling = Some(strip_spaces(spelling));
        for (name, definition) in &self.definitions {
            if definition["cpp_name"].as_str().map(strip_spaces) == stripped_spelling {
                return name.clone();
            }
        }
        let float_format = match spelling {
            "__half" | "__nv_bfloat16" => find_float_format(spelling, 2),
            "__nv_fp8_e4m3" | "__nv_fp8_e5m2" => find_float_format(spelling, 1),
            _ => None,
        };
        self.format_type(&float_format.unwrap_or_else(|| Type::Incomplete(spelling.to_owned())))
    }

    /// Formats each parameter as `name: type`.
    fn format_parameters(&mut self, parameters: &[Parameter]) -> Vec<String> {
        let names = to_unique_identifiers(parameters.iter().map(|parameter| &parameter.name));
        names
            .iter()
            .zip(parameters)
            .map(|(name, parameter)| format!("{name}: {}", self.format_type(&parameter.ty)))
            .collect()
    }

    /// Formats each field as `name: type @ offset`.
    fn format_fields(&mut self, fields: &[Field]) -> Vec<String> {
        let names = to_unique_identifiers(fields.iter().map(|field| &field.name));
        names
            .iter()
            .zip(fields)
            .map(|(name, field)| {
                format!("{name}: {} @ {}", self.format_type(&field.ty), field.offset)
            })
            .collect()
    }

    /// Formats `ty` in Rust syntax, and adds the types that it refers to to `definitions`.
    fn format_type(&mut self, ty: &Type) -> String {
        if let Some(name) = self.rust_names.get(ty) {
            return name.clone();
        }
        match ty {
            Type::Void => "c_void".to_owned(),
            Type::Scalar(scalar) => scalar.rust_name.to_owned(),
            Type::Pointer { pointee, is_const } => {
                let mutability = if *is_const { "const" } else { "mut" };
                format!("*{mutability} {}", self.format_type(pointee))
            }
            Type::Array { element, length } => format!("[{}; {length}]", self.format_type(element)),
            Type::Incomplete(name) => {
                self.add_definition(ty, name, json!({ "cpp_name": name, "incomplete": true }))
            }
            Type::Enum(enumeration) => {
                self.add_definition(ty, &enumeration.name, serialize_enum(enumeration))
            }
            Type::Record(record) => {
                let definition = self.serialize_record(record);
                self.add_definition(ty, &record.name, definition)
            }
        }
    }

    fn serialize_record(&mut self, record: &Record) -> Value {
        let fields = record.get_known_fields().map(|fields| self.format_fields(fields));
        json!({
            "cpp_name": record.name,
            "size": record.size,
            "align": record.align,
            "packed": record.is_packed(),
            "fields": fields,
        })
    }

    /// Adds the `definition` of `ty` under an unused Rust name, and returns that name.
    fn add_definition(&mut self, ty: &Type, cpp_name: &str, definition: Value) -> String {
        let mut name = to_type_identifier(cpp_name);
        while self.definitions.contains_key(&name) {
            name.push('_');
        }
        self.definitions.insert(name.clone(), definition);
        self.rust_names.insert(ty.clone(), name.clone());
        name
    }
}

fn serialize_enum(enumeration: &Enum) -> Value {
    let enumerators = &enumeration.enumerators;
    let names = to_unique_identifiers(enumerators.iter().map(|enumerator| &enumerator.name));
    let values: Vec<_> = names
        .iter()
        .zip(enumerators)
        .map(|(name, enumerator)| format!("{name} = {}", enumerator.value))
        .collect();
    json!({
        "cpp_name": enumeration.name,
        "integer": enumeration.integer.rust_name,
        "values": values,
    })
}

fn serialize_resources(arch: &Arch, resources: &ResourceUsage) -> Value {
    json!([
        arch.to_string(),
        resources.max_thread_count,
        resources.register_count,
        resources.shared_bytes,
        resources.spilled_bytes,
    ])
}
