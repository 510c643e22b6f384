//! The `extern "C"` host functions of a library, with their types.
//!
//! The host compiler describes them in the debug information of the object that is linked, so most
//! sources need no further run of a compiler:
//!
//! 1. `exports` lists the object's functions, and `dwarf` parses their descriptions.
//! 2. `queries` asks the compiler for the alignments of the records that they use, if any.
//! 3. `layouts` decides what Rust can represent, and `convert` builds the source's interface.
//! 4. `merge` combines all sources, and applies the signatures file.

mod compare;
mod convert;
mod cpp_names;
mod definitions;
mod dwarf;
mod exports;
mod json;
mod layouts;
mod members;
mod merge;
mod model;
mod primitives;
mod queries;

use anyhow::{Context, Result, ensure};
use object::{BinaryFormat, File, Object};

pub(crate) use definitions::HostDefinitions;
pub(crate) use model::HostInterface;

use convert::Converter;
use dwarf::DebugInfo;
use exports::Subprogram;
use layouts::Layouts;

/// The functions of one host object.
pub(crate) struct HostObject<'a> {
    /// Sorted, so that the names of types do not depend on the order of the symbol table.
    symbols: Vec<&'a str>,
    /// `None` if there are no `symbols`, or for MSVC, which does not write DWARF.
    debug_info: Option<DebugInfo>,
}

impl<'a> HostObject<'a> {
    pub(crate) fn parse(bytes: &'a [u8]) -> Result<Self> {
        const LTO_ERROR: &str = "the object contains no machine code; remove the host flag -flto";
        let object = File::parse(bytes).context(LTO_ERROR)?;
        ensure!(object.symbol_by_name("__gnu_lto_slim").is_none(), LTO_ERROR);
        let mut symbols = exports::list_symbols(&object);
        if symbols.is_empty() {
            return Ok(Self { symbols, debug_info: None });
        }
        symbols.sort_unstable();
        let debug_info = DebugInfo::parse(&object).context("cannot parse the debug information")?;
        ensure!(
            debug_info.is_some() || object.format() == BinaryFormat::Coff,
            "the object has no debug information; remove the flag that disables or strips it"
        );
        Ok(Self { symbols, debug_info })
    }

    /// Returns the source to compile after the translation unit, which is empty if the debug
    /// information suffices.
    pub(crate) fn format_queries(&self) -> String {
        let functions = self.list_functions().into_iter().filter_map(|(_, function)| function);
        queries::format_queries(&functions.collect::<Vec<_>>())
    }

    /// `query_results` are those of [`Self::format_queries`]. `source` is the portable path of the
    /// object's source.
    pub(crate) fn create_interface(&self, query_results: &str, source: &str) -> HostInterface {
        let mut converter = Converter::new(Layouts::new(query_results));
        for (symbol, subprogram) in self.list_functions() {
            converter.add_function(symbol, subprogram, source);
        }
        converter.into_interface()
    }

    fn list_functions(&self) -> Vec<(&'a str, Option<Subprogram<'_>>)> {
        match &self.debug_info {
            Some(info) => exports::match_subprograms(&self.symbols, info),
            None => self.symbols.iter().map(|symbol| (*symbol, None)).collect(),
        }
    }
}
