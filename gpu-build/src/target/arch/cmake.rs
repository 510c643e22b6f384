//! Parses a list of archs with the meaning that CMake gives `CUDA_ARCHITECTURES`.

use anyhow::Result;

use super::{ArchRequest, CodeKind, parse_list, split_list};

/// CMake's false constants, with which it adds no archs.
const FALSE_VALUES: [&str; 7] = ["0", "off", "no", "false", "n", "ignore", "notfound"];

#[derive(Default)]
pub(crate) struct CmakeArchs {
    pub(crate) requests: Vec<ArchRequest>,
    /// Whether an element has the suffix `-real`, which asks for no PTX.
    pub(crate) excludes_ptx: bool,
}

impl CmakeArchs {
    /// A number without a suffix requests machine code, and PTX too if `allows_ptx`. An element that
    /// is not in CMake's syntax has the same meaning as in any other list.
    pub(crate) fn parse(text: &str, allows_ptx: bool) -> Result<Self> {
        let lowercase_text = text.to_ascii_lowercase();
        if FALSE_VALUES.contains(&lowercase_text.as_str()) || text.ends_with("-NOTFOUND") {
            return Ok(Self::default());
        }
        let mut archs = Self::default();
        for token in split_list(&lowercase_text) {
            let requests = parse_list(token)?;
            let is_number = token.trim_end_matches(['a', 'f']).parse::<u32>().is_ok();
            if is_number
                && allows_ptx
                && let [ArchRequest::Exact(arch)] = &requests[..]
            {
                archs.requests.push(ArchRequest::Exact(arch.with_code_kind(CodeKind::Ptx)));
            }
            archs.requests.extend(requests);
            archs.excludes_ptx |= token.ends_with("-real");
        }
        Ok(archs)
    }
}
