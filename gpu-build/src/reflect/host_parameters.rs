//! Compares each kernel's parameter sizes in host code with the image's parameter table.
//!
//! The host's launch stub copies each argument with its own `sizeof`, so a difference would
//! silently corrupt the arguments.

use std::collections::HashSet;
use std::fmt::Write;

use anyhow::{Result, ensure};

use super::code::DeviceCode;
use super::demangle::{demangle_name, is_mangled, strip_source_id};
use super::nvcc::Stubs;
use super::type_query::TypeQueries;
use crate::formats::code::Kernel;
use crate::target::arch::Arch;

const HINT: &str = "the type depends on a macro or flag that differs between the host and device \
                    passes, such as __CUDA_ARCH__; declare it identically for both";

/// Gives the size of an argument for nvcc's assertions. A reference is passed as a pointer.
const ARGUMENT_SIZE_TRAIT: &str = "\
template <class T> struct __gpu_build_argument { static const unsigned long size = sizeof(T); };
template <class T> struct __gpu_build_argument<T&> : __gpu_build_argument<T*> {};
template <class T> struct __gpu_build_argument<T&&> : __gpu_build_argument<T*> {};
";

/// Selects a parameter type from a function type for clang's queries.
const PARAMETER_TYPE_TRAIT: &str = "\
template <class T> struct gpu_build_passed { typedef T type; };
template <class T> struct gpu_build_passed<T&> { typedef T* type; };
template <class T> struct gpu_build_passed<T&&> { typedef T* type; };
template <int, class> struct gpu_build_parameter;
template <int I, class... T> struct gpu_build_parameter<I, void(T...)>
    : gpu_build_passed<__type_pack_element<I, T...> > {};
";

/// A type that consists only of these keywords has the same size in host and device code.
const FIXED_SIZE_KEYWORDS: [&str; 9] =
    ["bool", "char", "double", "float", "int", "long", "short", "signed", "unsigned"];

/// The kernels of one source in one arch's image.
pub(crate) struct ParameterTable<'a> {
    arch: &'a Arch,
    /// Sorted by symbol.
    kernels: Vec<&'a Kernel>,
}

impl<'a> ParameterTable<'a> {
    /// Selects all kernels in `code`.
    pub(crate) fn new(arch: &'a Arch, code: &'a DeviceCode) -> Self {
        Self::with_symbols(arch, code, code.kernels.keys().map(String::as_str))
    }

    /// Selects the kernels in `code` that are among `symbols`.
    pub(crate) fn with_symbols<'s>(
        arch: &'a Arch,
        code: &'a DeviceCode,
        symbols: impl Iterator<Item = &'s str>,
    ) -> Self {
        let mut kernels: Vec<_> = symbols.filter_map(|symbol| code.kernels.get(symbol)).collect();
        kernels.sort_by_key(|kernel| &kernel.symbol);
        Self { arch, kernels }
    }
}

/// For nvcc: returns the assertions to compile after `stubs` in the host pass.
pub(crate) fn format_assertions(stubs: &str, tables: &[ParameterTable<'_>]) -> String {
    let stubs = Stubs::parse(stubs);
    let mut assertions = String::new();
    let mut asserted_sizes = HashSet::new();
    for table in tables {
        for kernel in &table.kernels {
            let Some(types) = stubs.get_parameter_types(&kernel.symbol) else { continue };
            for (index, (ty, slot)) in types.iter().zip(&kernel.slots).enumerate() {
                if ty.ends_with('*') || !asserted_sizes.insert((*ty, slot.size)) {
                    continue;
                }
                let device_size = format_device_size(kernel, index, table.arch);
                let message = format!("{device_size}, but another size in host code; {HINT}");
                let condition = format!("__gpu_build_argument<{ty} >::size == {}", slot.size);
                writeln!(assertions, "static_assert({condition}, {message:?});")
                    .expect("writing to a String cannot fail");
            }
        }
    }
    format!("#if __cplusplus >= 201103L\n{ARGUMENT_SIZE_TRAIT}{assertions}#endif\n")
}

/// For clang: returns the queries to compile after the source in the host pass.
pub(crate) fn format_queries(tables: &[ParameterTable<'_>]) -> String {
    let mut queries = TypeQueries::default();
    compare_sizes(tables, &mut queries).expect("without results, no size differs");
    queries.into_source(PARAMETER_TYPE_TRAIT)
}

/// For clang: checks the results of the queries from [`format_queries`].
pub(crate) fn check_results(tables: &[ParameterTable<'_>], query_results: &str) -> Result<()> {
    compare_sizes(tables, &mut TypeQueries::with_results(query_results))
}

fn compare_sizes(tables: &[ParameterTable<'_>], queries: &mut TypeQueries) -> Result<()> {
    for table in tables {
        for kernel in &table.kernels {
            let Some(spelling) = format_function_type(&kernel.symbol) else { continue };
            let function_type = queries.resolve_spelling(&spelling);
            for (index, slot) in kernel.slots.iter().enumerate() {
                let expression = format!("gpu_build_parameter<{index}, {function_type} >::type");
                let Some(host_size) = queries.query_size(&expression) else { continue };
                ensure!(
                    host_size == slot.size,
                    "{}, but size {host_size} in host code; {HINT}",
                    format_device_size(kernel, index, table.arch),
                );
            }
        }
    }
    Ok(())
}

/// Returns `None` if `symbol` shows that each parameter has the same size in host and device code,
/// or if it cannot be demangled.
fn format_function_type(symbol: &str) -> Option<String> {
    let symbol = strip_source_id(symbol);
    if !is_mangled(symbol) {
        return Some(format!("decltype({symbol})"));
    }
    let declaration = cpp_demangle::Symbol::new(symbol).ok()?.demangle().ok()?;
    let parameter_list = find_parameter_list(&declaration)?;
    let has_nested_list = parameter_list.contains(['<', '(']);
    if !has_nested_list && parameter_list.split(',').all(has_fixed_size) {
        return None;
    }
    Some(format!("void({parameter_list})"))
}

fn has_fixed_size(ty: &str) -> bool {
    ty.ends_with('*') || ty.split_whitespace().all(|token| FIXED_SIZE_KEYWORDS.contains(&token))
}

/// Returns the text inside the parentheses that `declaration` ends with.
fn find_parameter_list(declaration: &str) -> Option<&str> {
    let text = declaration.strip_suffix(')')?;
    let mut depth = 0;
    for (offset, byte) in text.bytes().enumerate().rev() {
        match byte {
            b'(' if depth == 0 => return Some(&text[offset + 1..]),
            b'(' => depth -= 1,
            b')' => depth += 1,
            _ => {}
        }
    }
    None
}

/// Formats the start of the error message for the parameter of `kernel` at `index`.
fn format_device_size(kernel: &Kernel, index: usize, arch: &Arch) -> String {
    let name = demangle_name(&kernel.symbol);
    let size = kernel.slots[index].size;
    format!("parameter {} of `{name}` has size {size} for {arch}", index + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_kernels_whose_sizes_can_differ_are_queried() {
        assert_eq!(format_function_type("_Z1kPK6Paramsmf"), None);
        assert_eq!(format_function_type("k").unwrap(), "decltype(k)");
        assert_eq!(format_function_type("_Z1kIfEvPT_6Params").unwrap(), "void(float*, Params)");
    }
}
