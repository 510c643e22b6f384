//! Generates a trait for each family of kernels, and the generic method that selects a member by
//! it.

use proc_macro2::{Literal, TokenStream};
use quote::{ToTokens, quote};

use super::docs::{document_family_method, document_family_trait, format_arguments};
use super::methods::{LaunchMethod, generate_launch_method};
use super::tokens::{create_ident, parse_source};
use crate::families::{AssociatedType, Family, GenericParameter};
use crate::input::RuntimeOption;
use crate::manifest::{Module, TemplateArgument, Type};

pub(super) fn generate_families(module: &Module, runtime: Option<&RuntimeOption>) -> TokenStream {
    if module.families.is_empty() {
        return TokenStream::new();
    }
    let traits = module.families.iter().map(|family| generate_trait(family, module, runtime));
    let mut items = quote! {
        /// One trait per kernel template or family. Its implementations are the instances.
        pub mod families { #(#traits)* }
    };
    for family in &module.families {
        let indices = 0..family.members.len();
        items.extend(indices.map(|index| generate_impl(family, index, module, runtime)));
    }
    if let Some(RuntimeOption { cfg_attributes, .. }) = runtime {
        let methods = module.families.iter().map(|family| generate_method(family, module));
        items.extend(quote! {
            #cfg_attributes
            #[allow(clippy::too_many_arguments)]
            impl Loaded { #(#methods)* }
        });
    }
    items
}

/// Returns the generic parameters in angle brackets, and the `where` clause that requires a member.
pub(super) fn generate_generics(family: &Family) -> [TokenStream; 2] {
    let parameters = family.generics.iter().map(generate_generic_parameter);
    let [self_type, trait_path] = family.format_implementation(family.list_generic_names());
    [quote!(<#(#parameters),*>), parse_source(&format!("where {self_type}: {trait_path}"))]
}

/// The trait is in its own module, so it cannot collide with a C++ type. It names no C++ type.
fn generate_trait(
    family: &Family,
    module: &Module,
    runtime: Option<&RuntimeOption>,
) -> TokenStream {
    let name = create_ident(&family.trait_name);
    let docs = document_family_trait(family, module);
    let mut generics: Vec<_> = family.generics.iter().collect();
    if let Some(index) = family.find_self_index() {
        generics.remove(index);
    }
    let generics = generics.into_iter().map(generate_generic_parameter);
    let associated_types = family.associated_types.iter().map(generate_associated_type);
    let diagnostic = generate_diagnostic(family);
    let id = runtime.map(|RuntimeOption { cfg_attributes, .. }| {
        quote! {
            /// The instance, for `Loaded::get_kernel`.
            #cfg_attributes
            const ID: super::KernelId;
        }
    });
    quote! {
        #[doc = #docs]
        #diagnostic
        // Clippy does not read the docs of an item that a macro generates.
        #[allow(clippy::missing_safety_doc)]
        pub unsafe trait #name<#(#generics),*> {
            /// The instance's index in `MODULE.kernels()`.
            const INDEX: usize;
            /// The instance's names and archs.
            const KERNEL: &'static super::super::Symbol = &super::MODULE.kernels()[Self::INDEX];
            #id
            #(#associated_types)*
        }
    }
}

fn generate_associated_type(associated_type: &AssociatedType) -> TokenStream {
    let name = create_ident(&associated_type.name);
    let docs = format!(
        "The type of the parameter `{}`, or its pointee if it is a pointer.",
        associated_type.parameter_name
    );
    quote!(#[doc = #docs] type #name;)
}

fn generate_diagnostic(family: &Family) -> TokenStream {
    let self_index = family.find_self_index();
    let format_placeholder = |(index, parameter): (usize, &GenericParameter)| {
        format!("{{{}}}", if self_index == Some(index) { "Self" } else { &parameter.name })
    };
    let placeholders: Vec<_> = family.generics.iter().enumerate().map(format_placeholder).collect();
    let message = format!("`{}` has no instance `<{}>`", family.name, placeholders.join(", "));
    let instances: Vec<_> =
        family.members.iter().map(|member| format_arguments(&member.arguments)).collect();
    let note = format!("its instances are {}", instances.join(", "));
    quote!(#[diagnostic::on_unimplemented(message = #message, note = #note)])
}

fn generate_impl(
    family: &Family,
    member_index: usize,
    module: &Module,
    runtime: Option<&RuntimeOption>,
) -> TokenStream {
    let member = &family.members[member_index];
    let format_argument = |argument: &TemplateArgument| match argument {
        TemplateArgument::Type(name) => Type::Named(name.clone()).to_token_stream().to_string(),
        TemplateArgument::Constant { literal, .. } => literal.clone(),
    };
    let arguments = member.arguments.iter().map(format_argument).collect();
    let [self_type, trait_path] =
        family.format_implementation(arguments).map(|source| parse_source(&source));
    let index = Literal::usize_unsuffixed(member.kernel_index);
    let kernel_name = create_ident(member.get_name(module));
    let id = runtime.map(|RuntimeOption { cfg_attributes, .. }| {
        quote!(#cfg_attributes const ID: KernelId = KernelId::#kernel_name;)
    });
    let associated_types =
        family.associated_types.iter().map(|AssociatedType { name, types, .. }| {
            let name = create_ident(name);
            let ty = &types[member_index];
            quote!(type #name = #ty;)
        });
    quote! {
        unsafe impl #trait_path for #self_type {
            const INDEX: usize = #index;
            #id
            #(#associated_types)*
        }
    }
}

fn generate_method(family: &Family, module: &Module) -> TokenStream {
    let [generics, where_clause] = generate_generics(family);
    let method = LaunchMethod {
        name: &family.name,
        docs: document_family_method(family, module),
        generics,
        where_clause,
        index: parse_source(&format!("{}::INDEX", family.format_qualified_self())),
        parameters: &family.parameters,
    };
    generate_launch_method(&method, module)
}

fn generate_generic_parameter(parameter: &GenericParameter) -> TokenStream {
    let name = create_ident(&parameter.name);
    match parameter.constant_type.as_deref().map(create_ident) {
        Some(ty) => quote!(const #name: #ty),
        None => quote!(#name),
    }
}
