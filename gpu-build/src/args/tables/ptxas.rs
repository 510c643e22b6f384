//! The arguments of `ptxas`, which users forward to it through nvcc or clang.

use super::row;
use crate::args::ArgClass;
use crate::args::Effect::*;
use crate::args::Setting::*;
use crate::args::spec::{ArgSpec, Syntax};

#[rustfmt::skip]
pub(in crate::args) static PTXAS: &[ArgSpec] = &[
    row!(EqualsOrSeparate, ["-maxrregcount", "--maxrregcount"], [EquivalentTo(MaxRegisters)]),
    row!(Joined,
        ["-v", "--verbose", "-w", "--warn", "-Werror", "--disable-warnings", "-suppress",
         "--suppress", "-g", "--device-debug", "-lineinfo", "--generate-line-info",
         "--dont-merge-basicblocks", "--return-at-end"], [OnlyAddsDiagnostics]),
];
