//! The register spills that `ptxas` prints, which a cubin does not record.

use std::collections::HashMap;
use std::fmt::Write;

/// Precedes the function's symbol in the output of `--warn-on-spills`.
const WARNING_MARKER: &str = "Registers are spilled to local memory in function '";

/// Precedes the function's symbol in the output of `--verbose`.
const VERBOSE_MARKER: &str = "Function properties for ";

/// The first line of a report, so that one without spills is not empty.
const HEADER: &str = "symbol spill_store_bytes";

/// The spill stores of a module's functions.
pub(crate) struct SpillReport<'a> {
    bytes_by_symbol: HashMap<&'a str, u64>,
}

impl<'a> SpillReport<'a> {
    /// Parses the result of [`create_report`]. Returns `None` for any other text.
    pub(crate) fn parse(text: &'a str) -> Option<Self> {
        let parse_row = |row: &'a str| {
            let (symbol, bytes) = row.split_once(' ')?;
            Some((symbol, bytes.parse().ok()?))
        };
        let rows = text.strip_prefix(HEADER)?.lines();
        Some(Self { bytes_by_symbol: rows.filter_map(parse_row).collect() })
    }

    pub(crate) fn get_spilled_bytes(&self, symbol: &str) -> u64 {
        self.bytes_by_symbol.get(symbol).copied().unwrap_or(0)
    }
}

/// Extracts the spills from the output of `ptxas` with `--warn-on-spills` or `--verbose`.
pub(crate) fn create_report(ptxas_output: &str) -> String {
    let mut report = format!("{HEADER}\n");
    for marker in [WARNING_MARKER, VERBOSE_MARKER] {
        for (symbol, bytes) in ptxas_output.split(marker).skip(1).filter_map(parse_entry) {
            let _ = writeln!(report, "{symbol} {bytes}");
        }
    }
    report
}

pub(crate) fn is_spill_warning(line: &str) -> bool {
    line.contains(WARNING_MARKER)
}

pub(crate) fn is_verbose_line(line: &str) -> bool {
    line.starts_with("ptxas info") || line.contains(" bytes stack frame,")
}

/// `entry` is the text that follows a marker.
fn parse_entry(entry: &str) -> Option<(&str, &str)> {
    let symbol = entry.split(['\'', '\r', '\n']).next()?;
    let (before_unit, _) = entry.split_once(" bytes spill stores")?;
    Some((symbol, before_unit.rsplit(' ').next()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn warnings_and_verbose_output_give_same_spills() {
        let warnings = "ptxas warning : Registers are spilled to local memory in function 'heavy', \
                        128 bytes spill stores, 64 bytes spill loads\n";
        let verbose = "ptxas info    : Function properties for light\n    \
                       0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads\n\
                       ptxas info    : Function properties for heavy\n    \
                       144 bytes stack frame, 128 bytes spill stores, 64 bytes spill loads\n";
        for output in [warnings, verbose] {
            let text = create_report(output);
            let report = SpillReport::parse(&text).unwrap();
            assert_eq!(["heavy", "light"].map(|name| report.get_spilled_bytes(name)), [128, 0]);
        }
    }

    #[test]
    fn silent_ptxas_differs_from_missing_report() {
        assert!(SpillReport::parse(&create_report("")).is_some());
        assert!(SpillReport::parse("").is_none());
    }
}
