//! Tests of the generated tokens. The end-to-end tests compile and run real expansions.

use std::collections::BTreeMap;

use proc_macro2::TokenStream;
use quote::quote;
use syn::parse_quote;

use super::expand_manifest;
use crate::input::{MacroInput, RuntimeOption};
use crate::manifest::{
    Field, Kernel, Manifest, Module, Parameter, Struct, Symbol, Type, TypeDefinition, TypeKind,
    UntypedReason, Variable,
};
use crate::runtime::Runtime;
use crate::runtime::common::RuntimeSpec;

fn create_type(name: &str) -> Type {
    Type::Named(name.to_owned())
}

/// Creates a struct with one 4-byte field.
fn create_struct(cpp_name: &str, field_type: &str) -> TypeDefinition {
    let field = Field { name: "value".to_owned(), ty: create_type(field_type), offset: 0 };
    let cpp_struct = Struct { size: 4, alignment: 4, is_packed: false, fields: Some(vec![field]) };
    TypeDefinition { cpp_name: cpp_name.to_owned(), kind: TypeKind::Struct(cpp_struct) }
}

fn create_symbol(name: &str) -> Symbol {
    Symbol { name: name.to_owned(), ..Symbol::default() }
}

/// Creates a module with the kernel `fill(Outer* out)` and the variable `int total`. `Outer`
/// contains an `Inner`, which contains a `scalar_type`.
fn create_module(name: &str, scalar_type: &str) -> Module {
    let pointer_type = Type::Pointer { pointee: Box::new(create_type("Outer")), is_const: false };
    let parameter = Parameter { name: "out".to_owned(), ty: pointer_type };
    Module {
        name: name.to_owned(),
        source_paths: vec![format!("{name}.cu")],
        archs: vec!["sm_80".to_owned()],
        types: BTreeMap::from([
            ("Inner".to_owned(), create_struct("Inner", scalar_type)),
            ("Outer".to_owned(), create_struct("Outer", "Inner")),
        ]),
        kernels: vec![Kernel {
            symbol: create_symbol("fill"),
            parameters: Ok(vec![parameter]),
            instance: None,
        }],
        variables: vec![Variable { symbol: create_symbol("total"), ty: Ok(create_type("i32")) }],
        ..Module::default()
    }
}

fn create_input_with_mock_runtime() -> MacroInput {
    let spec = RuntimeSpec {
        crate_name: "mock",
        modules: &[],
        stream_cpp_name: "mockStream_t",
        raw_stream_type: quote!(MockRawStream),
        tensor_map_type: None,
        device_repr_trait: Some(quote!(MockRepr)),
        zeroable_trait: Some(quote!(MockZeroable)),
    };
    let runtime = RuntimeOption { cfg_attributes: quote!(), crate_path: parse_quote!(mock), spec };
    MacroInput { runtime: Some(runtime), ..parse_quote!("kernels") }
}

/// Returns the expansion without whitespace.
fn expand_modules(input: &MacroInput, modules: Vec<Module>) -> String {
    let manifest = Manifest { modules, ..Manifest::default() };
    format_tokens(&expand_manifest(input, &manifest, "MANIFEST").unwrap())
}

fn format_tokens(tokens: &TokenStream) -> String {
    tokens.to_string().replace(' ', "")
}

fn has_tokens(expansion: &str, tokens: &TokenStream) -> bool {
    expansion.contains(&format_tokens(tokens))
}

#[test]
fn runtime_specific_code_comes_only_from_spec() {
    let input = create_input_with_mock_runtime();
    let expansion = expand_modules(&input, vec![create_module("a", "i32")]);
    for expected in [
        quote!(unsafe impl MockRepr for Outer where for<'a> Inner: MockRepr),
        quote!(unsafe impl MockZeroable for Outer),
    ] {
        assert!(has_tokens(&expansion, &expected), "missing `{expected}`");
    }
    for runtime in Runtime::ALL {
        assert!(!expansion.contains(runtime.create_spec().crate_name));
    }
}

#[test]
fn kernel_index_counts_untyped_kernels() {
    let mut module = create_module("a", "i32");
    let parameters = Err(UntypedReason("its parameter types differ between archs".to_owned()));
    module.kernels.insert(0, Kernel { symbol: create_symbol("clear"), parameters, instance: None });
    let expansion = expand_modules(&create_input_with_mock_runtime(), vec![module]);
    assert!(expansion.contains("__launch_p(self,1,"));
    assert!(!expansion.contains("__launch_p(self,0,"));
}

#[test]
fn type_is_shared_only_if_nested_types_are_equal() {
    let modules =
        vec![create_module("a", "i32"), create_module("b", "f32"), create_module("c", "f32")];
    let expansion = expand_modules(&parse_quote!("kernels"), modules);
    assert!(!has_tokens(&expansion, &quote!(super::r#a::Outer)));
    assert!(has_tokens(&expansion, &quote!(super::r#b::Outer)));
}

#[test]
fn struct_containing_user_type_does_not_implement_default() {
    let default_impl = quote!(Default for Outer);
    let expand_with = |input| expand_modules(&input, vec![create_module("a", "i32")]);
    assert!(has_tokens(&expand_with(parse_quote!("kernels")), &default_impl));
    let input = parse_quote!("kernels", types = { "Inner" => NonZeroU32 });
    assert!(!has_tokens(&expand_with(input), &default_impl));
}
