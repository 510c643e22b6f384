//! The types of one source's kernels and variables for one arch, from either compiler.

use std::collections::{BTreeSet, HashMap};

use super::confirm::Confirmer;
use super::declared::DeclaredValue;
use super::demangle::demangle_name;
use super::llvm::LlvmDeclarations;
use super::nvcc::NvccDeclarations;
use super::type_query::TypeQueries;
use super::types::Parameter;

/// Starts the symbol of an entity that is local to a function.
const LOCAL_SYMBOL_PREFIX: &str = "_ZZ";

/// These start the names of variables that the compiler or the vendor's headers define.
const VENDOR_NAME_PREFIXES: [&str; 4] = ["__", "cuda::", "thrust::", "cub::"];

/// The declarations in a compiler's declaration files, with unconfirmed layouts.
pub(crate) struct Declarations<'a>(FrontEnd<'a>);

/// The confirmed types of kernels and variables, by symbol.
#[derive(Default)]
pub(crate) struct SourceTypes<'a> {
    pub(super) kernels: HashMap<&'a str, Vec<Parameter>>,
    pub(super) variables: HashMap<&'a str, Parameter>,
}

enum FrontEnd<'a> {
    Nvcc(NvccDeclarations<'a>),
    Llvm(LlvmDeclarations<'a>),
}

impl<'a> Declarations<'a> {
    /// Takes the `.cudafe1.gpu` and `.cudafe1.stub.c` files that `cicc` writes.
    pub(crate) fn from_nvcc(lowered_c: &'a str, stubs: &'a str) -> Self {
        Self(FrontEnd::Nvcc(NvccDeclarations::new(lowered_c, stubs)))
    }

    /// Takes LLVM assembly with debug information.
    pub(crate) fn from_llvm(ir: &'a str) -> Self {
        Self(FrontEnd::Llvm(LlvmDeclarations::new(ir)))
    }

    /// Returns the C++ source of the queries whose results [`Self::confirm_types`] needs.
    ///
    /// For nvcc, `overlapping_members` is the result of
    /// [`find_overlapping_members`](super::find_overlapping_members).
    pub(crate) fn format_queries(&self, overlapping_members: BTreeSet<String>) -> String {
        let mut queries = TypeQueries::default();
        self.confirm_symbols(Confirmer::new(&mut queries, overlapping_members));
        let typedefs = match &self.0 {
            FrontEnd::Nvcc(nvcc) => nvcc.format_typedefs(),
            FrontEnd::Llvm(_) => String::new(),
        };
        queries.into_source(&typedefs)
    }

    /// Combines the declarations with the results of the queries from [`Self::format_queries`].
    pub(crate) fn confirm_types(&self, query_results: &str) -> SourceTypes<'a> {
        let mut queries = TypeQueries::with_results(query_results);
        self.confirm_symbols(Confirmer::new(&mut queries, BTreeSet::new()))
    }

    fn confirm_symbols(&self, mut confirmer: Confirmer<'_>) -> SourceTypes<'a> {
        let mut symbols = match &self.0 {
            FrontEnd::Nvcc(nvcc) => nvcc.list_symbols(),
            FrontEnd::Llvm(llvm) => llvm.list_symbols(),
        };
        // A query's index depends on the order of traversal, which must be the same in both runs.
        symbols.sort();
        let mut types = SourceTypes::default();
        for symbol in symbols {
            if let Some(declared) = self.find_parameters(symbol) {
                let parameters = declared.into_iter().map(|value| confirmer.confirm_value(value));
                types.kernels.insert(symbol, parameters.collect());
            } else if let Some(variable) = self.find_user_variable(symbol) {
                types.variables.insert(symbol, confirmer.confirm_value(variable));
            }
        }
        types
    }

    /// Returns `None` if `symbol` is not a kernel.
    fn find_parameters(&self, symbol: &str) -> Option<Vec<DeclaredValue>> {
        match &self.0 {
            FrontEnd::Nvcc(nvcc) => nvcc.find_parameters(symbol),
            FrontEnd::Llvm(llvm) => llvm.find_parameters(symbol),
        }
    }

    /// Returns `None` if `symbol` is not a user's global variable, as for a string literal.
    fn find_user_variable(&self, symbol: &str) -> Option<DeclaredValue> {
        if symbol.starts_with(LOCAL_SYMBOL_PREFIX) {
            return None;
        }
        let variable = match &self.0 {
            FrontEnd::Nvcc(nvcc) => nvcc.find_variable(symbol)?,
            FrontEnd::Llvm(llvm) => llvm.find_variable(symbol)?,
        };
        let name = demangle_name(symbol);
        if VENDOR_NAME_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) {
            return None;
        }
        Some(variable)
    }
}
