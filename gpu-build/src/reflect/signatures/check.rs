//! Checks a built item against its entry in the signatures file, from which the Rust API is
//! generated.
//!
//! The file may omit details of a type, but each value that it specifies must match the build.

use anyhow::{Context, Result, anyhow, bail, ensure};

use crate::reflect::identifiers::to_unique_identifiers;
use crate::reflect::interface::Item;
use crate::reflect::reconcile::{is_different_format, reconcile_scalars};
use crate::reflect::types::{Fields, Parameter, Record, Type};

/// Version 1 of the file can list the padding that nvcc's lowered C adds after an empty member.
const PADDING_PREFIX: &str = "__dummy_empty";

/// Checks that the signature of `listed` is valid for `built`.
pub(super) fn check_item(listed: &Item, built: &Item) -> Result<()> {
    ensure!(
        listed.is_variable == built.is_variable,
        "`{}` is a {}, but the file specifies a {}",
        built.cpp_name,
        get_category(built),
        get_category(listed)
    );
    check_parameters(get_parameters(listed)?, get_parameters(built)?)?;
    // Layouts alone do not show that a type was replaced by another one of the same size.
    for (listed_type, built_type) in listed.cpp_types.iter().zip(&built.cpp_types) {
        if listed_type != built_type && !listed_type.is_empty() && !built_type.is_empty() {
            bail!("`{built_type}` was built where the file specifies `{listed_type}`");
        }
    }
    Ok(())
}

fn get_category(item: &Item) -> &'static str {
    if item.is_variable { "variable" } else { "kernel" }
}

fn get_parameters(item: &Item) -> Result<&[Parameter]> {
    item.parameters.as_deref().map_err(|reason| anyhow!(reason.as_str()))
}

fn check_parameters(listed: &[Parameter], built: &[Parameter]) -> Result<()> {
    ensure!(
        listed.len() == built.len(),
        "the kernel has {} parameters, but the file specifies {}",
        built.len(),
        listed.len()
    );
    let built_names = to_unique_identifiers(built.iter().map(|parameter| &parameter.name));
    for (index, (listed, built)) in listed.iter().zip(built).enumerate() {
        // A parameter may be renamed, but not moved.
        if !built.name.is_empty()
            && let Some(built_index) = built_names.iter().position(|name| *name == listed.name)
        {
            ensure!(
                built_index == index,
                "parameter `{}` has index {built_index}, but the file specifies {index}",
                listed.name
            );
        }
        check_type(&listed.ty, &built.ty)?;
    }
    Ok(())
}

fn check_type(listed: &Type, built: &Type) -> Result<()> {
    let listed_name = listed.to_cpp_name();
    let built_name = built.to_cpp_name();
    match (listed, built) {
        _ if listed == built => Ok(()),
        (Type::Void | Type::Incomplete(_), _) => Ok(()),
        (Type::Record(_), Type::Incomplete(_)) => {
            bail!("the compiler reports no layout for `{built_name}`, but the file specifies one")
        }
        _ if listed.get_size() != built.get_size() => bail!(
            "`{built_name}` has size {}, but the file specifies `{listed_name}` with size {}",
            built.get_size(),
            listed.get_size()
        ),
        (
            Type::Pointer { pointee: listed, is_const: is_listed_const },
            Type::Pointer { pointee: built, is_const: is_built_const },
        ) if is_listed_const == is_built_const => check_type(listed, built),
        (
            Type::Array { element: listed, length: listed_length },
            Type::Array { element: built, length: built_length },
        ) if listed_length == built_length => check_type(listed, built),
        (Type::Record(listed), _) if listed.align < built.get_align() => bail!(
            "`{built_name}` has alignment {}, but the file specifies {}",
            built.get_align(),
            listed.align
        ),
        (Type::Record(listed), _) if listed.get_known_fields().is_none() => Ok(()),
        (Type::Record(listed), Type::Record(built)) if !is_different_format(listed, built) => {
            check_fields(listed, built)
        }
        _ if reconcile_scalars(listed, built).is_some() => Ok(()),
        _ => bail!("`{built_name}` was built where the file specifies `{listed_name}`"),
    }
}

fn check_fields(listed: &Record, built: &Record) -> Result<()> {
    let record_name = &built.name;
    let built_fields = match &built.fields {
        Fields::Known(fields) => fields,
        Fields::Unused => return Ok(()),
        Fields::Opaque => bail!(
            "Rust cannot represent the members of `{record_name}`, but the file specifies fields \
             for it"
        ),
    };
    let listed_fields = listed.get_known_fields().unwrap_or_default();
    let listed_fields: Vec<_> =
        listed_fields.iter().filter(|field| !field.name.starts_with(PADDING_PREFIX)).collect();
    ensure!(
        listed_fields.len() == built_fields.len(),
        "`{record_name}` has {} fields, but the file specifies {}",
        built_fields.len(),
        listed_fields.len()
    );
    let built_names = to_unique_identifiers(built_fields.iter().map(|field| &field.name));
    for (listed_index, listed) in listed_fields.into_iter().enumerate() {
        // A renamed field is matched by its index.
        let built_index = built_names.iter().position(|name| *name == listed.name);
        let built = &built_fields[built_index.unwrap_or(listed_index)];
        ensure!(
            listed.offset == built.offset,
            "field `{}` of `{record_name}` has offset {}, but the file specifies {}",
            listed.name,
            built.offset,
            listed.offset
        );
        // The file can specify a pointer as a plain address.
        if listed.ty == built.ty.to_storage_type() {
            continue;
        }
        check_type(&listed.ty, &built.ty)
            .with_context(|| format!("in field `{}` of `{record_name}`", listed.name))?;
    }
    Ok(())
}
