//! Lists the kernels and variables in one arch's compiled code, and attaches their types.

use std::collections::HashMap;

use anyhow::Result;

use super::declarations::SourceTypes;
use super::types::{Parameter, Type};
use crate::formats::code::{Kernel, ResourceUsage, Slot, parse_code};
use crate::formats::spill_report::SpillReport;
use crate::target::arch::Arch;

/// The kernels and variables in one arch's compiled code, by symbol.
pub(crate) struct DeviceCode {
    pub(super) kernels: HashMap<String, Kernel>,
    variable_sizes: HashMap<String, u64>,
}

/// A kernel or a variable of one arch.
#[derive(Debug)]
pub(crate) struct Symbol {
    pub(crate) name: String,
    pub(super) is_variable: bool,
    /// A variable has one entry, for its value. `None` if the caller provided no types.
    pub(crate) parameters: Option<Vec<Parameter>>,
    pub(crate) resources: ResourceUsage,
}

impl DeviceCode {
    /// Parses a cubin, a PTX file or an AMD code object.
    pub(crate) fn parse(arch: &Arch, bytes: &[u8]) -> Result<Self> {
        let metadata = parse_code(arch, bytes)?;
        let kernels = metadata.kernels.into_iter().map(|kernel| (kernel.symbol.clone(), kernel));
        let sizes = metadata.variables.into_iter().map(|variable| (variable.symbol, variable.size));
        Ok(Self { kernels: kernels.collect(), variable_sizes: sizes.collect() })
    }

    /// Lists the symbols in the code of a single source, sorted by name. Variables are listed only
    /// if they are in `types`. `ptxas_report` is the text of a [`SpillReport`], or empty.
    pub(crate) fn list_symbols(
        &self,
        types: Option<&SourceTypes<'_>>,
        ptxas_report: &str,
    ) -> Vec<Symbol> {
        let names = self.kernels.keys().chain(self.variable_sizes.keys()).map(String::as_str);
        self.find_symbols(names.collect(), types, ptxas_report)
    }

    /// For code that is linked from several sources, lists the symbols of the source with `types`.
    pub(crate) fn list_linked_symbols(
        &self,
        types: &SourceTypes<'_>,
        ptxas_report: &str,
    ) -> Vec<Symbol> {
        let names = types.kernels.keys().chain(types.variables.keys()).copied();
        self.find_symbols(names.collect(), Some(types), ptxas_report)
    }

    fn find_symbols(
        &self,
        mut names: Vec<&str>,
        types: Option<&SourceTypes<'_>>,
        ptxas_report: &str,
    ) -> Vec<Symbol> {
        names.sort();
        let spills = SpillReport::parse(ptxas_report);
        let find_symbol = |name| match self.kernels.get(name) {
            Some(kernel) => {
                let spilled_bytes = spills.as_ref().map(|spills| spills.get_spilled_bytes(name));
                Some(create_kernel_symbol(kernel, types, spilled_bytes))
            }
            None => self.find_variable(name, types?),
        };
        names.into_iter().filter_map(find_symbol).collect()
    }

    fn find_variable(&self, name: &str, types: &SourceTypes<'_>) -> Option<Symbol> {
        let size = *self.variable_sizes.get(name)?;
        let value = types.variables.get(name)?;
        Some(Symbol {
            name: name.to_owned(),
            is_variable: true,
            parameters: Some(vec![fit_to_size(value, size)]),
            resources: ResourceUsage::default(),
        })
    }
}

fn create_kernel_symbol(
    kernel: &Kernel,
    types: Option<&SourceTypes<'_>>,
    spilled_bytes: Option<u64>,
) -> Symbol {
    let parameters = types.map(|types| {
        let declared = types.kernels.get(kernel.symbol.as_str()).map(Vec::as_slice);
        fit_to_slots(declared.unwrap_or_default(), &kernel.slots)
    });
    let spilled_bytes = spilled_bytes.or(kernel.resources.spilled_bytes);
    Symbol {
        name: kernel.symbol.clone(),
        is_variable: false,
        parameters,
        resources: ResourceUsage { spilled_bytes, ..kernel.resources },
    }
}

/// Gives each of the `declared` parameters the size of its slot in the image's parameter table. If
/// the counts differ, all parameters are unnamed and opaque.
fn fit_to_slots(declared: &[Parameter], slots: &[Slot]) -> Vec<Parameter> {
    if declared.len() != slots.len() {
        let unknown = Parameter { name: String::new(), ty: Type::new_unknown() };
        return slots.iter().map(|slot| fit_to_size(&unknown, slot.size)).collect();
    }
    declared.iter().zip(slots).map(|(parameter, slot)| fit_to_size(parameter, slot.size)).collect()
}

fn fit_to_size(parameter: &Parameter, size: u64) -> Parameter {
    Parameter { name: parameter.name.clone(), ty: parameter.ty.fit_to_size(size) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::reflect::types::Scalar;

    const INT: Type = Type::Scalar(Scalar::I32);

    /// Fits `types` to slots of 4 and 16 bytes, and checks the resulting sizes and C++ names.
    #[track_caller]
    fn check_fitted_types(types: &[Type], expected_names: [&str; 2]) {
        let slots = [Slot { offset: 0, size: 4 }, Slot { offset: 16, size: 16 }];
        let declared = types.iter().map(|ty| Parameter { name: "n".into(), ty: ty.clone() });
        let fitted = fit_to_slots(&declared.collect::<Vec<_>>(), &slots);
        let names: Vec<_> = fitted.iter().map(|parameter| parameter.ty.to_cpp_name()).collect();
        let sizes: Vec<_> = fitted.iter().map(|parameter| parameter.ty.get_size()).collect();
        assert_eq!(names, expected_names);
        assert_eq!(sizes, [4, 16]);
    }

    #[test]
    fn integer_gets_the_width_of_its_slot() {
        check_fitted_types(&[INT, INT], ["int", "__int128"]);
    }

    #[test]
    fn other_type_with_a_different_size_becomes_opaque() {
        let types = [Type::Incomplete("A".into()), Type::Scalar(Scalar::F32)];
        check_fitted_types(&types, ["A", "Opaque16"]);
    }

    #[test]
    fn parameter_count_mismatch_makes_all_parameters_opaque() {
        check_fitted_types(&[INT], ["Opaque4", "Opaque16"]);
    }
}
