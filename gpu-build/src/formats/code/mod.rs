//! Reads the kernel and variable metadata of compiled device code.

mod amd;
mod cubin;
mod message_pack;
mod ptx;

use anyhow::Result;

use crate::target::arch::Arch;

/// The kernels and variables of one cubin, PTX file or AMD code object.
#[derive(Debug, Default)]
pub(crate) struct CodeMetadata {
    pub(crate) kernels: Vec<Kernel>,
    pub(crate) variables: Vec<Variable>,
}

#[derive(Debug, Default)]
pub(crate) struct Kernel {
    pub(crate) symbol: String,
    /// The parameter table, which the driver uses to copy the arguments of a launch.
    pub(crate) slots: Vec<Slot>,
    pub(crate) resources: ResourceUsage,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Variable {
    pub(crate) symbol: String,
    pub(crate) size: u64,
}

/// The byte range of one parameter in a kernel's argument buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Slot {
    pub(crate) offset: u64,
    pub(crate) size: u64,
}

/// A kernel's resource usage. PTX specifies only `max_threads`.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ResourceUsage {
    /// The launch bound: the maximum number of threads per block.
    pub(crate) max_thread_count: Option<u64>,
    pub(crate) register_count: Option<u64>,
    pub(crate) shared_bytes: Option<u64>,
    pub(crate) spilled_bytes: Option<u64>,
}

/// Parses `code` in the format that `arch` implies.
pub(crate) fn parse_code(arch: &Arch, code: &[u8]) -> Result<CodeMetadata> {
    match arch {
        _ if arch.is_ptx() => ptx::parse_ptx(&String::from_utf8_lossy(code)),
        Arch::Cuda(arch) => cubin::parse_cubin(*arch, code),
        Arch::Amd(_) => amd::parse_code_object(code),
        Arch::Host => Ok(CodeMetadata::default()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn truncated_elf_file_is_an_error() {
        for arch in ["sm_80", "gfx90a"] {
            assert!(parse_code(&Arch::parse(arch).unwrap(), b"\x7fELF truncated").is_err());
        }
    }
}
