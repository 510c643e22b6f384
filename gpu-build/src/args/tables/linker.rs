//! The arguments of the device linkers: nvlink and ld.

use super::row;
use crate::args::ArgClass;
use crate::args::Effect::*;
use crate::args::ValueKind::*;
use crate::args::spec::{ArgSpec, Syntax};

#[rustfmt::skip]
pub(in crate::args) static LINKER: &[ArgSpec] = &[
    row!(JoinedOrSeparate, ["-L"], [HasPathValue(LibraryDirectory)]),
    row!(EqualsOrSeparate, ["--library-path"], [HasPathValue(LibraryDirectory)]),
    row!(JoinedOrSeparate, ["-l"], [HasPathValue(Library)]),
    row!(EqualsOrSeparate, ["--library"], [HasPathValue(Library)]),
    row!(Joined, ["-Map"], [HasPathValue(OutputFile)]),
];
