//! Groups kernels into *families*, which differ only in types and constants: the instances of a
//! template, or the kernels whose names match a pattern. Each family gets one generic method.

mod names;
mod patterns;
mod unify;

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::input::{MacroInput, TypeMapping};
use crate::manifest::{Manifest, Module, Parameter, TemplateArgument, Type};
use names::NameAllocator;

pub(crate) struct Family {
    /// The name of the generic method, which no kernel or variable of the module has.
    pub(crate) name: String,
    pub(crate) trait_name: String,
    /// One per argument of each member.
    pub(crate) generics: Vec<GenericParameter>,
    /// The types that depend on the arguments without being one of them.
    pub(crate) associated_types: Vec<AssociatedType>,
    /// The members' parameters, in terms of `generics` and `associated_types`.
    pub(crate) parameters: Vec<Parameter>,
    /// Not empty.
    pub(crate) members: Vec<Member>,
}

pub(crate) struct GenericParameter {
    pub(crate) name: String,
    /// `None` for a type parameter.
    pub(crate) constant_type: Option<String>,
}

pub(crate) struct AssociatedType {
    pub(crate) name: String,
    /// The first kernel parameter that uses the type.
    pub(crate) parameter_name: String,
    /// One per member.
    pub(crate) types: Vec<Type>,
}

pub(crate) struct Member {
    /// An index in `Module::kernels`. The kernel is typed.
    pub(crate) kernel_index: usize,
    pub(crate) arguments: Vec<TemplateArgument>,
}

/// Fills `families` and `family_errors` of each module. Returns an error if a pattern in `input`
/// gives no family. A template that gives none is no error, since the user did not ask for it.
pub(crate) fn add_families(manifest: &mut Manifest, input: &MacroInput) -> syn::Result<()> {
    // The kernels of an excluded module are unknown, and a pattern can match them.
    let is_complete = manifest.modules.iter().all(|module| !module.archs.is_empty());
    for literal in &input.family_patterns {
        let create_error = |cause: String| {
            syn::Error::new(literal.span(), format!("{:?} in `families` {cause}", literal.value()))
        };
        let pattern = patterns::Pattern::parse(literal.value()).map_err(create_error)?;
        let mut has_match = false;
        for module in &mut manifest.modules {
            let members = pattern.find_members(module);
            if members.is_empty() {
                continue;
            }
            has_match = true;
            let family =
                create_family(&pattern.to_name(), members, module, &input.type_mappings)
                    .map_err(|cause| create_error(format!("has no common signature: {cause}")))?;
            module.families.push(family);
        }
        if is_complete && !has_match {
            return Err(create_error(patterns::format_no_match_cause()));
        }
    }
    for module in &mut manifest.modules {
        add_template_families(module, &input.type_mappings);
    }
    Ok(())
}

fn add_template_families(module: &mut Module, mappings: &[TypeMapping]) {
    let mut members_by_template: BTreeMap<String, Vec<Member>> = BTreeMap::new();
    for (kernel_index, kernel) in module.kernels.iter().enumerate() {
        if let (Some(instance), Ok(_)) = (&kernel.instance, &kernel.parameters) {
            let member = Member { kernel_index, arguments: instance.arguments.clone() };
            members_by_template.entry(instance.template.clone()).or_default().push(member);
        }
    }
    for (template, mut members) in members_by_template {
        remove_equivalent_instances(&mut members, module);
        match create_family(&template, members, module, mappings) {
            Ok(family) => module.families.push(family),
            Err(cause) => module.family_errors.push((template, cause)),
        }
    }
}

/// Returns the reason as an error if `members` have no common signature.
fn create_family(
    base_name: &str,
    members: Vec<Member>,
    module: &Module,
    mappings: &[TypeMapping],
) -> Result<Family, String> {
    reject_ambiguous_members(&members, module, mappings)?;
    let mut family = Family {
        name: NameAllocator::for_methods(module).allocate_name(base_name),
        trait_name: NameAllocator::for_traits(module).allocate_type_name(base_name),
        generics: Vec::new(),
        associated_types: Vec::new(),
        parameters: Vec::new(),
        members,
    };
    unify::unify_members(&mut family, module)?;
    Ok(family)
}

/// Keeps the first of the instances whose arguments are distinct in C++ but have the same
/// representation, as `long` and `long long` do.
fn remove_equivalent_instances(members: &mut Vec<Member>, module: &Module) {
    let mut signatures = HashSet::new();
    members.retain(|member| {
        let types: Vec<_> = member.get_parameters(module).iter().map(|entry| &entry.ty).collect();
        signatures.insert((member.arguments.clone(), types))
    });
}

/// Returns an error if the implementations for two `members` could conflict.
fn reject_ambiguous_members(
    members: &[Member],
    module: &Module,
    mappings: &[TypeMapping],
) -> Result<(), String> {
    // The signedness of `c_char` depends on the target.
    for char_type in ["i8", "u8"] {
        let format_argument = |argument: &TemplateArgument| match argument {
            TemplateArgument::Type(name) if name == "c_char" => char_type.to_owned(),
            TemplateArgument::Type(name) => apply_mappings(name, module, mappings),
            TemplateArgument::Constant { literal, .. } => literal.clone(),
        };
        let mut members_by_arguments = HashMap::new();
        for member in members {
            let arguments: Vec<_> = member.arguments.iter().map(format_argument).collect();
            if let Some(other) = members_by_arguments.insert(arguments, member) {
                let [first, second] = [other, member].map(|member| member.get_name(module));
                return Err(format!("`{first}` and `{second}` have the same arguments in Rust"));
            }
        }
    }
    Ok(())
}

/// Returns the user's type for the generated type `name`, or else `name`.
fn apply_mappings(name: &str, module: &Module, mappings: &[TypeMapping]) -> String {
    let cpp_name = module.types.get(name).map(|definition| &definition.cpp_name);
    let mapping = mappings.iter().rfind(|mapping| Some(&mapping.cpp_name.value()) == cpp_name);
    mapping.map_or_else(|| name.to_owned(), |mapping| mapping.rust_type.to_string())
}

impl Family {
    /// Returns the index in `generics` of the type that implements the trait. If all of them are
    /// constants, `()` implements it.
    pub(crate) fn find_self_index(&self) -> Option<usize> {
        self.generics.iter().position(|parameter| parameter.constant_type.is_none())
    }

    /// Returns `Self` and the trait, such as `f32` and `families::Sum<256>`, in Rust syntax.
    /// `arguments` has one element per element of `generics`.
    pub(crate) fn format_implementation(&self, mut arguments: Vec<String>) -> [String; 2] {
        let self_type = self.find_self_index().map(|index| arguments.remove(index));
        let trait_path = format!("families::{}<{}>", self.trait_name, arguments.join(", "));
        [self_type.unwrap_or_else(|| "()".to_owned()), trait_path]
    }

    /// Returns `<T0 as families::Sum<N1>>`, which qualifies the trait's items in the generic
    /// method.
    pub(crate) fn format_qualified_self(&self) -> String {
        let [self_type, trait_path] = self.format_implementation(self.list_generic_names());
        format!("<{self_type} as {trait_path}>")
    }

    pub(crate) fn list_generic_names(&self) -> Vec<String> {
        self.generics.iter().map(|parameter| parameter.name.clone()).collect()
    }
}

impl Member {
    pub(crate) fn get_name<'a>(&self, module: &'a Module) -> &'a str {
        &module.kernels[self.kernel_index].symbol.name
    }

    fn get_parameters<'a>(&self, module: &'a Module) -> &'a [Parameter] {
        module.kernels[self.kernel_index].parameters.as_deref().unwrap_or_default()
    }
}
