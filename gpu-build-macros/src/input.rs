//! Parses the arguments of `include_kernels!`.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::parse::{Parse, ParseStream};
use syn::{Attribute, Error, Ident, LitStr, Path, Result, Token, braced};

use crate::runtime::Runtime;
use crate::runtime::common::RuntimeSpec;

pub(crate) struct MacroInput {
    /// The name that the build script passed to `Build::embed` or `Build::compile`.
    pub(crate) build_name: LitStr,
    pub(crate) runtime: Option<RuntimeOption>,
    pub(crate) type_mappings: Vec<TypeMapping>,
    pub(crate) family_patterns: Vec<LitStr>,
    /// The module of another expansion, whose support types this one uses.
    pub(crate) support_path: Option<Path>,
}

/// The option `#[cfg(…)] runtime = path`.
pub(crate) struct RuntimeOption {
    /// The attributes to put on every generated item that depends on the runtime.
    pub(crate) cfg_attributes: TokenStream,
    pub(crate) crate_path: Path,
    pub(crate) spec: RuntimeSpec,
}

/// An existing Rust type that replaces the generated type for a C++ type.
pub(crate) struct TypeMapping {
    pub(crate) cpp_name: LitStr,
    pub(crate) rust_type: TokenStream,
    /// A preset's types may be unused, and are known to be valid when zeroed.
    pub(crate) is_preset: bool,
}

/// A mapping that `types = { <crate_name> }` adds.
struct PresetMapping {
    crate_name: &'static str,
    cpp_name: &'static str,
    rust_name: &'static str,
}

const PRESET_MAPPINGS: &[PresetMapping] = &[
    PresetMapping { crate_name: "half", cpp_name: "__half", rust_name: "f16" },
    PresetMapping { crate_name: "half", cpp_name: "__nv_bfloat16", rust_name: "bf16" },
    PresetMapping { crate_name: "float8", cpp_name: "__nv_fp8_e4m3", rust_name: "F8E4M3" },
    PresetMapping { crate_name: "float8", cpp_name: "__nv_fp8_e5m2", rust_name: "F8E5M2" },
];

impl Parse for MacroInput {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let build_name = input.parse()?;
        let mut macro_input = Self {
            build_name,
            runtime: None,
            type_mappings: Vec::new(),
            family_patterns: Vec::new(),
            support_path: None,
        };
        while !input.is_empty() {
            input.parse::<Token![,]>()?;
            if !input.is_empty() {
                macro_input.parse_option(input)?;
            }
        }
        Ok(macro_input)
    }
}

impl MacroInput {
    /// Parses one `key = value` option into `self`.
    fn parse_option(&mut self, input: ParseStream<'_>) -> Result<()> {
        let attributes = input.call(Attribute::parse_outer)?;
        let key: Ident = input.parse()?;
        input.parse::<Token![=]>()?;
        let create_error = |message: String| Err(Error::new(key.span(), message));
        let duplicate_error =
            || create_error(format!("duplicate option `{key}`; specify it only once"));
        match key.to_string().as_str() {
            "runtime" if self.runtime.is_some() => return duplicate_error(),
            "runtime" => self.runtime = Some(parse_runtime(input, &attributes)?),
            "families" | "support" | "types" if !attributes.is_empty() => {
                return create_error(format!("option `{key}` accepts no attributes; remove them"));
            }
            "families" => self.family_patterns.extend(parse_family_patterns(input)?),
            "support" if self.support_path.is_some() => return duplicate_error(),
            "support" => self.support_path = Some(input.call(Path::parse_mod_style)?),
            "types" => self.type_mappings.extend(parse_type_mappings(input)?),
            _ => {
                return create_error(format!(
                    "unknown option `{key}`; expected `runtime`, `types`, `families` or `support`"
                ));
            }
        }
        Ok(())
    }
}

fn parse_runtime(input: ParseStream<'_>, attributes: &[Attribute]) -> Result<RuntimeOption> {
    let crate_path = input.call(Path::parse_mod_style)?;
    let crate_name = get_last_segment(&crate_path);
    let mut supported_names = Vec::new();
    for runtime in Runtime::ALL {
        let spec = runtime.create_spec();
        if spec.crate_name == crate_name {
            return Ok(RuntimeOption { cfg_attributes: quote!(#(#attributes)*), crate_path, spec });
        }
        supported_names.push(format!("`{}`", spec.crate_name));
    }
    let message = format!(
        "unsupported runtime `{crate_name}`; expected a path that ends in {}",
        supported_names.join(" or ")
    );
    Err(Error::new_spanned(crate_path, message))
}

/// Parses `{ "pattern", … }`.
fn parse_family_patterns(input: ParseStream<'_>) -> Result<Vec<LitStr>> {
    let content;
    braced!(content in input);
    Ok(content.parse_terminated(<LitStr as Parse>::parse, Token![,])?.into_iter().collect())
}

/// Parses `{ entry, … }`.
fn parse_type_mappings(input: ParseStream<'_>) -> Result<Vec<TypeMapping>> {
    let content;
    braced!(content in input);
    let entries = content.parse_terminated(parse_types_entry, Token![,])?;
    Ok(entries.into_iter().flatten().collect())
}

/// Parses `"ns::Params" => MyParams`, or the path of a preset's crate.
fn parse_types_entry(input: ParseStream<'_>) -> Result<Vec<TypeMapping>> {
    if !input.peek(LitStr) {
        return parse_preset(input);
    }
    let cpp_name = input.parse()?;
    input.parse::<Token![=>]>()?;
    let rust_type = input.parse::<syn::Type>()?.into_token_stream();
    Ok(vec![TypeMapping { cpp_name, rust_type, is_preset: false }])
}

fn parse_preset(input: ParseStream<'_>) -> Result<Vec<TypeMapping>> {
    let span = input.span();
    let crate_path = input.call(Path::parse_mod_style)?;
    let crate_name = get_last_segment(&crate_path);
    let mut mappings = Vec::new();
    for preset in PRESET_MAPPINGS.iter().filter(|preset| preset.crate_name == crate_name) {
        let rust_name = Ident::new(preset.rust_name, span);
        mappings.push(TypeMapping {
            cpp_name: LitStr::new(preset.cpp_name, span),
            rust_type: quote!(#crate_path::#rust_name),
            is_preset: true,
        });
    }
    if mappings.is_empty() {
        let message = format!(
            "unknown preset `{crate_name}` in `types`; expected `half`, `float8` or \
             `\"C++ type\" => RustType`"
        );
        return Err(Error::new_spanned(crate_path, message));
    }
    Ok(mappings)
}

fn get_last_segment(path: &Path) -> String {
    let segment = path.segments.last().expect("a parsed path has at least one segment");
    segment.ident.to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_rejected(source: &str, expected_message: &str) {
        let error = syn::parse_str::<MacroInput>(source).err().expect("the input is invalid");
        assert_eq!(error.to_string(), expected_message);
    }

    #[test]
    fn runtime_accepts_cfg_attribute_and_reexport_path() -> Result<()> {
        let input: MacroInput = syn::parse_str(r#""k", #[cfg(unix)] runtime = gpu::cudarc,"#)?;
        let runtime = input.runtime.unwrap();
        assert_eq!(runtime.spec.crate_name, "cudarc");
        assert_eq!(runtime.cfg_attributes.to_string(), quote!(#[cfg(unix)]).to_string());
        Ok(())
    }

    #[test]
    fn preset_expands_to_types_of_its_crate() -> Result<()> {
        let input: MacroInput = syn::parse_str(r#""k", types = { deps::half, "P" => u64 }"#)?;
        let format_mapping = |mapping: &TypeMapping| {
            format!("{} => {}", mapping.cpp_name.value(), mapping.rust_type)
        };
        assert_eq!(
            input.type_mappings.iter().map(format_mapping).collect::<Vec<_>>(),
            ["__half => deps :: half :: f16", "__nv_bfloat16 => deps :: half :: bf16", "P => u64"]
        );
        Ok(())
    }

    #[test]
    fn unsupported_runtime_is_rejected() {
        assert_rejected(
            r#""k", runtime = cust"#,
            "unsupported runtime `cust`; expected a path that ends in `cudarc` or `cubecl_hip_sys`",
        );
    }

    #[test]
    fn duplicate_runtime_is_rejected() {
        assert_rejected(
            r#""k", runtime = cudarc, runtime = cudarc"#,
            "duplicate option `runtime`; specify it only once",
        );
    }

    #[test]
    fn unknown_option_is_rejected() {
        assert_rejected(
            r#""k", typs = { half }"#,
            "unknown option `typs`; expected `runtime`, `types`, `families` or `support`",
        );
    }

    #[test]
    fn attribute_on_types_is_rejected() {
        assert_rejected(
            r#""k", #[cfg(unix)] types = { half }"#,
            "option `types` accepts no attributes; remove them",
        );
    }
}
