//! Parses the top-level declarations in PTX, which compilers write at the start of a line.

use std::iter;
use std::str::Lines;

use anyhow::{Context, Result};

use super::{CodeMetadata, Kernel, Slot, Variable};

pub(super) fn parse_ptx(ptx: &str) -> Result<CodeMetadata> {
    let mut metadata = CodeMetadata::default();
    let mut lines = ptx.lines();
    while let Some(line) = lines.next() {
        if !line.starts_with('.') {
            continue;
        }
        let line = line.trim_start_matches(".visible ").trim_start_matches(".weak ");
        if let Some(first_line) = line.strip_prefix(".entry ") {
            if let Some(kernel) = parse_kernel_header(first_line, &mut lines)? {
                metadata.kernels.push(kernel);
            }
        } else if (line.starts_with(".global ") || line.starts_with(".const "))
            && let Some(DataDeclaration { name, size, .. }) = DataDeclaration::parse(line)
        {
            metadata.variables.push(Variable { symbol: name.to_owned(), size });
        }
    }
    Ok(metadata)
}

/// Consumes `lines` up to the kernel's body. Returns `None` for a declaration without a body.
fn parse_kernel_header<'a>(first_line: &'a str, lines: &mut Lines<'a>) -> Result<Option<Kernel>> {
    let (symbol, rest) = first_line.split_once('(').unwrap_or((first_line, ""));
    let mut kernel = Kernel { symbol: symbol.trim().to_owned(), ..Kernel::default() };
    for line in iter::once(rest).chain(lines).map(str::trim) {
        if line.starts_with('{') {
            return Ok(Some(kernel));
        }
        if line.ends_with(';') && !line.starts_with(".pragma") {
            break;
        }
        if line.starts_with(".param ") {
            let slot = parse_parameter(line, kernel.slots.last()).with_context(|| {
                format!("cannot parse the parameter `{line}` of the kernel `{}`", kernel.symbol)
            })?;
            kernel.slots.push(slot);
        } else if let Some(dimensions) = line.strip_prefix(".maxntid ") {
            kernel.resources.max_thread_count = multiply_dimensions(dimensions);
        }
    }
    Ok(None)
}

/// PTX has no offsets: each parameter follows the previous one at its own alignment.
fn parse_parameter(line: &str, previous: Option<&Slot>) -> Option<Slot> {
    let DataDeclaration { size, align, .. } = DataDeclaration::parse(line)?;
    let previous_end = match previous {
        Some(slot) => slot.offset.checked_add(slot.size)?,
        None => 0,
    };
    Some(Slot { offset: previous_end.checked_next_multiple_of(align)?, size })
}

/// Returns the product of a list such as `16, 8, 1`.
fn multiply_dimensions(dimensions: &str) -> Option<u64> {
    let mut product = 1_u64;
    for dimension in dimensions.split(',') {
        product = product.checked_mul(dimension.trim().parse().ok()?)?;
    }
    Some(product)
}

/// A parameter or variable, such as `.param .align 8 .b8 name[80],` or `.global .u32 name = 3;`.
struct DataDeclaration<'a> {
    name: &'a str,
    size: u64,
    align: u64,
}

impl<'a> DataDeclaration<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let tokens: Vec<_> = line.split(['=', ',', ';']).next()?.split_whitespace().collect();
        let type_index = tokens.iter().position(|token| parse_type_size(token).is_some())?;
        let element_size = parse_type_size(tokens[type_index])?;

        // An `.align` after the type applies to the pointee.
        let before_type = &tokens[..type_index];
        let align = match before_type.iter().skip_while(|token| **token != ".align").nth(1) {
            Some(align) => align.parse().ok()?,
            None => element_size,
        };

        let declarator = tokens.last()?;
        let (name, length) = declarator.split_once('[').unwrap_or((declarator, "1"));
        let length = length.trim_end_matches(']').parse().ok()?;
        Some(Self { name, size: element_size.checked_mul(length)?, align })
    }
}

/// Returns the size in bytes of a type such as `.u32`.
fn parse_type_size(token: &str) -> Option<u64> {
    let bit_count: u64 =
        token.strip_prefix('.')?.strip_prefix(['b', 'u', 's', 'f'])?.parse().ok()?;
    Some(bit_count / 8)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn definitions_of_any_linkage_are_parsed_and_declarations_are_skipped() {
        let ptx = ".const .align 4 .b8 table[16] = {1, 2};\n.entry later(\n.param .u8 p\n);\n\
                   .visible .entry first(\n\t.param .u8 a,\n\t.param .u64 .ptr .align 1 b,\n\
                   \t.param .align 16 .b8 c[32]\n)\n.maxntid 16, 8, 1\n{\n// .entry comment(\n}\n\
                   .func helper()\n.extern .entry external();\n.entry _Z6secondv()\n{\n}";
        let metadata = parse_ptx(ptx).unwrap();
        let [first, second] = &metadata.kernels[..] else { panic!("{metadata:?}") };
        assert_eq!([&first.symbol, &second.symbol], ["first", "_Z6secondv"]);
        assert_eq!(
            first.slots,
            [(0, 1), (8, 8), (16, 32)].map(|(offset, size)| Slot { offset, size })
        );
        assert_eq!(first.resources.max_thread_count, Some(128));
        assert_eq!(metadata.variables, [Variable { symbol: "table".to_owned(), size: 16 }]);
    }
}
