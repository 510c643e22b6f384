//! Parses the manifest's JSON format.
//!
//! A manifest can come from a published crate. So each name, type and value that becomes code is
//! validated here, and any other text becomes only a string literal or escaped documentation.

use std::fmt::Display;
use std::fs;
use std::path::Path;

use serde_json::Value;

use super::error::ManifestError;
use super::json::{JsonNode, SchemaError};
use super::model::{
    ArchResources, Enum, Enumerator, Field, Image, Kernel, Library, Manifest, Module, Parameter,
    Struct, Symbol, TemplateArgument, TemplateInstance, Type, TypeDefinition, TypeKind,
    UntypedReason, Variable,
};
use crate::ffi::MAX_TYPE_LENGTH;

/// The only format version that this crate reads.
const FORMAT_VERSION: u64 = 2;

pub(crate) fn read_manifest(path: &Path) -> Result<Manifest, ManifestError> {
    let create_error = |cause: &dyn Display| ManifestError::Unreadable {
        path: path.to_owned(),
        cause: cause.to_string(),
    };
    let bytes = fs::read(path).map_err(|error| create_error(&error))?;
    let json: Value = serde_json::from_slice(&bytes).map_err(|error| create_error(&error))?;
    if json["version"] != FORMAT_VERSION {
        let actual = json["version"].to_string();
        return Err(ManifestError::VersionMismatch { expected: FORMAT_VERSION, actual });
    }
    parse_manifest(JsonNode::from_root(&json)).map_err(|error| create_error(&error))
}

fn parse_manifest(node: JsonNode<'_>) -> Result<Manifest, SchemaError> {
    Ok(Manifest {
        is_skipped: node.get_member("is_skipped").is_true(),
        is_linked: node.get_member("is_linked").is_true(),
        embeds_ptx: node.get_member("embeds_ptx").is_true(),
        libraries: node.get_member("libraries").parse_array(parse_library)?,
        modules: node.get_member("modules").parse_array(parse_module)?,
        host_functions: node.get_member("host_functions").parse_optional(|node| {
            crate::ffi::parse_interface(node.value)
                .ok_or_else(|| node.create_error("host functions"))
        })?,
    })
}

fn parse_library(node: JsonNode<'_>) -> Result<Library, SchemaError> {
    Ok(Library {
        name: node.get_member("name").parse_string()?,
        kind: node.get_member("kind").parse_string()?,
    })
}

fn parse_module(node: JsonNode<'_>) -> Result<Module, SchemaError> {
    let images = node.get_member("images");
    let interface = node.get_member("interface");
    let parse_types_entry =
        |entry: JsonNode<'_>| Ok((parse_key(entry)?, parse_type_definition(entry)?));
    let comments = node.get_member("comments");
    Ok(Module {
        name: parse_identifier(node.get_member("name"))?,
        source_paths: node.get_member("sources").parse_array(JsonNode::parse_string)?,
        archs: interface.get_member("archs").parse_array(JsonNode::parse_string)?,
        cuda_image: images.get_member("cuda").parse_optional(parse_image)?,
        hip_image: images.get_member("hip").parse_optional(parse_image)?,
        has_ptx: node.get_member("has_ptx").is_true(),
        types: interface.get_member("types").parse_object(parse_types_entry)?,
        kernels: interface
            .get_member("kernels")
            .parse_object(|kernel| parse_kernel(kernel, comments))?,
        variables: interface.get_member("variables").parse_object(parse_variable)?,
        ..Module::default()
    })
}

fn parse_image(node: JsonNode<'_>) -> Result<Image, SchemaError> {
    Ok(Image {
        wrapper_symbol: node.get_member("symbol").parse_string()?,
        size: node.get_member("size").parse_usize()?,
    })
}

/// `comments` has the doc comments by symbol, or by name for a kernel that was not built.
fn parse_kernel(node: JsonNode<'_>, comments: JsonNode<'_>) -> Result<Kernel, SchemaError> {
    let parameters = match parse_untyped_reason(node)? {
        Some(reason) => Err(reason),
        None => Ok(node.get_member("parameters").parse_array(parse_parameter)?),
    };
    let mut symbol = parse_symbol(node)?;
    let names = [symbol.cuda_symbol.as_ref(), symbol.hip_symbol.as_ref(), Some(&symbol.name)];
    let comment = names.into_iter().find_map(|name| comments.value[name?].as_str());
    symbol.comment = comment.map(str::to_owned);
    let instance = node.get_member("instance").parse_optional(parse_instance)?;
    Ok(Kernel { symbol, parameters, instance })
}

fn parse_instance(node: JsonNode<'_>) -> Result<TemplateInstance, SchemaError> {
    Ok(TemplateInstance {
        template: parse_identifier(node.get_member("template"))?,
        arguments: node.get_member("arguments").parse_array(parse_template_argument)?,
    })
}

fn parse_template_argument(node: JsonNode<'_>) -> Result<TemplateArgument, SchemaError> {
    node.parse_syntax("`<type>` or `<value>: <type>`", |text| {
        let Some((literal, ty)) = text.split_once(": ") else {
            return to_identifier(text).map(TemplateArgument::Type);
        };
        let integer = literal.parse::<i128>().map(|value| value.to_string());
        let literal = integer.or(literal.parse::<bool>().map(|value| value.to_string())).ok()?;
        Some(TemplateArgument::Constant { literal, ty: to_identifier(ty)? })
    })
}

fn parse_variable(node: JsonNode<'_>) -> Result<Variable, SchemaError> {
    let ty = match parse_untyped_reason(node)? {
        Some(reason) => Err(reason),
        None => Ok(parse_type(node.get_member("type"))?),
    };
    Ok(Variable { symbol: parse_symbol(node)?, ty })
}

fn parse_untyped_reason(node: JsonNode<'_>) -> Result<Option<UntypedReason>, SchemaError> {
    let reason = node.get_member("untyped").parse_optional(JsonNode::parse_string)?;
    Ok(reason.map(UntypedReason))
}

fn parse_symbol(node: JsonNode<'_>) -> Result<Symbol, SchemaError> {
    let symbols = node.get_member("symbols");
    Ok(Symbol {
        name: parse_key(node)?,
        declaration: node.get_member("declaration").parse_string()?,
        comment: None,
        cuda_symbol: symbols.get_member("cuda").parse_optional(JsonNode::parse_string)?,
        hip_symbol: symbols.get_member("hip").parse_optional(JsonNode::parse_string)?,
        archs: node.get_member("archs").parse_array(parse_arch_resources)?,
    })
}

fn parse_arch_resources(node: JsonNode<'_>) -> Result<ArchResources, SchemaError> {
    Ok(ArchResources {
        arch: node.get_element(0).parse_string()?,
        launch_bound: node.get_element(1).value.as_u64(),
        register_count: node.get_element(2).value.as_u64(),
        shared_bytes: node.get_element(3).value.as_u64(),
        spilled_bytes: node.get_element(4).value.as_u64(),
    })
}

fn parse_type_definition(node: JsonNode<'_>) -> Result<TypeDefinition, SchemaError> {
    let kind = if node.get_member("integer").value.is_string() {
        TypeKind::Enum(parse_enum(node)?)
    } else if node.get_member("incomplete").is_true() {
        TypeKind::Incomplete
    } else {
        TypeKind::Struct(parse_struct(node)?)
    };
    Ok(TypeDefinition { cpp_name: node.get_member("cpp_name").parse_string()?, kind })
}

fn parse_enum(node: JsonNode<'_>) -> Result<Enum, SchemaError> {
    Ok(Enum {
        underlying_type: parse_type(node.get_member("integer"))?,
        enumerators: node.get_member("values").parse_array(parse_enumerator)?,
    })
}

fn parse_struct(node: JsonNode<'_>) -> Result<Struct, SchemaError> {
    Ok(Struct {
        size: node.get_member("size").parse_usize()?,
        alignment: node.get_member("align").parse_usize()?,
        is_packed: node.get_member("packed").parse_bool()?,
        fields: node.get_member("fields").parse_optional(|array| array.parse_array(parse_field))?,
    })
}

fn parse_enumerator(node: JsonNode<'_>) -> Result<Enumerator, SchemaError> {
    node.parse_syntax("`<name> = <value>`", |text| {
        let (name, value) = text.split_once(" = ")?;
        Some(Enumerator { name: to_identifier(name)?, value: value.parse().ok()? })
    })
}

fn parse_field(node: JsonNode<'_>) -> Result<Field, SchemaError> {
    node.parse_syntax("`<name>: <type> @ <offset>`", |text| {
        let (declaration, offset) = text.split_once(" @ ")?;
        let (name, ty) = declaration.split_once(": ")?;
        Some(Field {
            name: to_identifier(name)?,
            ty: parse_type_text(ty)?,
            offset: offset.parse().ok()?,
        })
    })
}

fn parse_parameter(node: JsonNode<'_>) -> Result<Parameter, SchemaError> {
    node.parse_syntax("`<name>: <type>`", |text| {
        let (name, ty) = text.split_once(": ")?;
        Some(Parameter {
            name: escape_parameter_name(to_identifier(name)?),
            ty: parse_type_text(ty)?,
        })
    })
}

/// A parameter cannot shadow a constant. Generated private constants have names such as `__ARCHS`,
/// none of which ends with `_`.
fn escape_parameter_name(name: String) -> String {
    let is_reserved =
        name.strip_prefix("__").is_some_and(|rest| rest.starts_with(char::is_uppercase));
    if is_reserved { name + "_" } else { name }
}

fn parse_type(node: JsonNode<'_>) -> Result<Type, SchemaError> {
    node.parse_syntax("a Rust type", parse_type_text)
}

/// Parses a type in Rust syntax, such as `*const [f32; 4]`.
fn parse_type_text(text: &str) -> Option<Type> {
    if text.len() > MAX_TYPE_LENGTH {
        return None;
    }
    if let Some(pointer) = text.strip_prefix('*') {
        let (mutability, pointee) = pointer.split_once(' ')?;
        let pointee = Box::new(parse_type_text(pointee)?);
        return Some(Type::Pointer { pointee, is_const: mutability == "const" });
    }
    if let Some(array) = text.strip_prefix('[') {
        let (element, length) = array.strip_suffix(']')?.rsplit_once("; ")?;
        let element = Box::new(parse_type_text(element)?);
        return Some(Type::Array { element, length: length.parse().ok()? });
    }
    to_identifier(text).map(Type::Named)
}

fn parse_identifier(node: JsonNode<'_>) -> Result<String, SchemaError> {
    node.parse_syntax("an identifier", to_identifier)
}

/// Parses the key of an object's member as an identifier.
fn parse_key(node: JsonNode<'_>) -> Result<String, SchemaError> {
    parse_identifier(JsonNode { key: node.key, value: &node.key.into() })
}

/// Returns `None` unless `text` is an ASCII identifier or keyword.
fn to_identifier(text: &str) -> Option<String> {
    let is_identifier = matches!(text.as_bytes(), [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..])
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    is_identifier.then(|| text.to_owned())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn pointer_to_nested_array_is_parsed() {
        let element = Type::Named("f32".to_owned());
        let row = Type::Array { element: Box::new(element), length: 3 };
        let matrix = Type::Array { element: Box::new(row), length: 2 };
        let expected = Type::Pointer { pointee: Box::new(matrix), is_const: true };
        assert_eq!(parse_type_text("*const [[f32; 3]; 2]"), Some(expected));
    }

    #[test]
    fn type_longer_than_limit_is_rejected() {
        assert_eq!(parse_type_text(&format!("{}f32", "*mut ".repeat(100_000))), None);
    }

    #[test]
    fn text_that_would_become_code_is_rejected() {
        let kernel = json!({
            "declaration": "",
            "archs": [],
            "parameters": ["x: *mut f32"],
            "instance": { "template": "fill", "arguments": ["f32", "-4: i32", "true: bool"] },
        });
        let is_accepted = |key, value: &Value| {
            parse_kernel(JsonNode { key, value }, JsonNode::from_root(&Value::Null)).is_ok()
        };
        assert!(is_accepted("fill", &kernel));
        assert!(!is_accepted("fill() {} fn g", &kernel));
        for (pointer, text) in [
            ("/parameters/0", "x, y: f32"),
            ("/parameters/0", "x: *mut f32) {} fn g("),
            ("/instance/template", "fill<T> {} fn g"),
            ("/instance/arguments/0", "m!()"),
            ("/instance/arguments/1", "{ f() }: i32"),
            ("/instance/arguments/1", "4: i32> {} fn g"),
        ] {
            let mut kernel = kernel.clone();
            *kernel.pointer_mut(pointer).unwrap() = text.into();
            assert!(!is_accepted("fill", &kernel), "{text}");
        }
    }

    #[test]
    fn schema_error_names_key_expected_syntax_and_actual_value() {
        let json = json!({ "size": 4, "align": 4, "packed": false, "fields": ["count: i32"] });
        let error = parse_struct(JsonNode::from_root(&json)).err().expect("the offset is missing");
        assert_eq!(
            error.to_string(),
            r#"expected `<name>: <type> @ <offset>` in `fields`, found "count: i32""#
        );
    }
}
