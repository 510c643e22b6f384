//! Finds the generic signature that gives each member's own signature for that member's arguments.

use super::names::NameAllocator;
use super::{AssociatedType, Family, GenericParameter, Member};
use crate::manifest::{Module, Parameter, TemplateArgument, Type};

/// Fills the `generics`, `associated_types` and `parameters` of `family`. Returns the reason as an
/// error if two members cannot share a signature.
pub(super) fn unify_members(family: &mut Family, module: &Module) -> Result<(), String> {
    let first = &family.members[0];
    for other in &family.members[1..] {
        if let Some(difference) = find_difference(first, other, module) {
            let [first, other] = [first, other].map(|member| member.get_name(module));
            return Err(format!("`{first}` and `{other}` differ in {difference}"));
        }
    }

    let parameter_lists: Vec<_> =
        family.members.iter().map(|member| member.get_parameters(module)).collect();
    let names: Vec<_> = parameter_lists[0].iter().map(|parameter| parameter.name.clone()).collect();
    family.generics =
        create_generics(&first.arguments, NameAllocator::for_generics(module, &names));
    let mut unifier = Unifier { family, associated_names: NameAllocator::default() };
    for (index, name) in names.into_iter().enumerate() {
        let types: Vec<_> = parameter_lists.iter().map(|list| &list[index].ty).collect();
        let ty = unifier.unify_types(&types, &name);
        unifier.family.parameters.push(Parameter { name, ty });
    }
    Ok(())
}

/// Completes "`first` and `other` differ in".
fn find_difference(first: &Member, other: &Member, module: &Module) -> Option<String> {
    let [first_kinds, other_kinds] =
        [first, other].map(|member| member.arguments.iter().map(get_constant_type));
    if !first_kinds.eq(other_kinds) {
        return Some("the number or the kinds of their arguments".to_owned());
    }
    let [first, other] = [first, other].map(|member| member.get_parameters(module));
    if first.len() != other.len() {
        return Some("the number of their parameters".to_owned());
    }
    let is_pointer = |parameter: &Parameter| matches!(parameter.ty, Type::Pointer { .. });
    for (index, (parameter, other_parameter)) in first.iter().zip(other).enumerate() {
        let name = &parameter.name;
        if is_pointer(parameter) != is_pointer(other_parameter) {
            return Some(format!("whether `{name}` is a pointer"));
        }
        // Comparing types would not detect that two parameters of the same type are swapped.
        if other.iter().position(|other| other.name == *name).is_some_and(|other| other != index) {
            return Some(format!("the index of `{name}`"));
        }
    }
    None
}

fn get_constant_type(argument: &TemplateArgument) -> Option<&String> {
    match argument {
        TemplateArgument::Type(_) => None,
        TemplateArgument::Constant { ty, .. } => Some(ty),
    }
}

fn create_generics(
    arguments: &[TemplateArgument],
    mut allocator: NameAllocator,
) -> Vec<GenericParameter> {
    let create_parameter = |(index, argument)| {
        let constant_type = get_constant_type(argument).cloned();
        let prefix = if constant_type.is_some() { 'N' } else { 'T' };
        let name = allocator.allocate_name(&format!("{prefix}{index}"));
        GenericParameter { name, constant_type }
    };
    arguments.iter().enumerate().map(create_parameter).collect()
}

struct Unifier<'a> {
    family: &'a mut Family,
    associated_names: NameAllocator,
}

impl Unifier<'_> {
    /// `types` has each member's type for the same part of the parameter `parameter_name`.
    fn unify_types(&mut self, types: &[&Type], parameter_name: &str) -> Type {
        let pointees = types.iter().map(|ty| match ty {
            Type::Pointer { pointee, .. } => Some(&**pointee),
            _ => None,
        });
        if let Some(pointees) = pointees.collect::<Option<Vec<_>>>() {
            let pointee = Box::new(self.unify_types(&pointees, parameter_name));
            let is_const =
                types.iter().all(|ty| matches!(ty, Type::Pointer { is_const: true, .. }));
            return Type::Pointer { pointee, is_const };
        }
        // An argument takes precedence even if all types are equal, so that generic code also
        // compiles in a build that has only one member.
        if let Some(parameter) = self.find_generic_parameter(types) {
            return Type::Generic(parameter.name.clone());
        }
        if types.iter().all(|ty| *ty == types[0]) {
            return types[0].clone();
        }
        let qualified_self = self.family.format_qualified_self();
        let name = self.intern_associated_type(types, parameter_name);
        Type::Generic(format!("{qualified_self}::{name}"))
    }

    /// Finds the first generic parameter for which each member's argument is its element of
    /// `types`.
    fn find_generic_parameter(&self, types: &[&Type]) -> Option<&GenericParameter> {
        let is_argument = |index: usize, member: &Member, ty: &Type| {
            matches!(
                (&member.arguments[index], ty),
                (TemplateArgument::Type(argument), Type::Named(name)) if argument == name
            )
        };
        let index = (0..self.family.generics.len()).find(|index| {
            let mut pairs = self.family.members.iter().zip(types);
            pairs.all(|(member, ty)| is_argument(*index, member, ty))
        })?;
        Some(&self.family.generics[index])
    }

    /// Returns the name of the associated type with the values `types`, which is added if it is
    /// new.
    fn intern_associated_type(&mut self, types: &[&Type], parameter_name: &str) -> String {
        let associated_types = &mut self.family.associated_types;
        let types: Vec<_> = types.iter().copied().cloned().collect();
        if let Some(existing) = associated_types.iter().find(|existing| existing.types == types) {
            return existing.name.clone();
        }
        let name = self.associated_names.allocate_type_name(parameter_name);
        let parameter_name = parameter_name.to_owned();
        associated_types.push(AssociatedType { name: name.clone(), parameter_name, types });
        name
    }
}
