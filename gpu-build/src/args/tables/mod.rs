//! One table per tool. The longest matching spelling selects the row, so row order is irrelevant.
//!
//! An argument without a row has the class `Unknown` and no effects, and reaches the tool
//! unchanged.

mod gcc;
mod linker;
mod nvcc;
mod ptxas;

pub(super) use gcc::GCC;
pub(super) use linker::LINKER;
pub(super) use nvcc::NVCC;
pub(super) use ptxas::PTXAS;

/// `row!(syntax, [spellings], [effects])`, with the class first where the table has classes.
macro_rules! row {
    ($syntax:ident, $spellings:tt, $effects:tt) => {
        row!(Unknown, $syntax, $spellings, $effects)
    };
    ($class:ident, $syntax:ident, $spellings:tt, $effects:tt) => {
        ArgSpec {
            class: ArgClass::$class,
            syntax: Syntax::$syntax,
            spellings: &$spellings,
            effects: &$effects,
        }
    };
}
use row;
