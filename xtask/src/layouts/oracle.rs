//! The expected layouts, which are read from device assembly without using gpu-build.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use super::probe::{self, LayoutValues};

pub(super) struct DeviceLayouts {
    /// The results of `sizeof`, `alignof` and `offsetof`.
    values: LayoutValues,
    /// The size of each struct as a kernel parameter, by name. Only PTX declares these.
    pub(super) parameter_sizes: BTreeMap<String, u64>,
}

impl DeviceLayouts {
    /// Parses the `assembly` of [`probe::generate_device_probe`].
    pub(super) fn from_assembly(assembly: &str) -> Self {
        Self {
            values: probe::parse_values(assembly),
            parameter_sizes: assembly.lines().filter_map(parse_parameter_declaration).collect(),
        }
    }

    pub(super) fn get_value(&self, key: &str) -> Result<u64> {
        let value = self.values.get(key).copied();
        value.with_context(|| format!("the device assembly has no value for `{key}`"))
    }
}

/// Returns `S3` and 24 for the PTX declaration `.param .align 8 .b8 _Z1k2S3_param_0[24]`.
fn parse_parameter_declaration(line: &str) -> Option<(String, u64)> {
    let (symbol, size) = line.split_once("_param_0[")?;
    let (_, struct_index) = symbol.rsplit_once('S')?;
    let size = size.strip_suffix(']')?.parse().ok()?;
    Some((format!("S{struct_index}"), size))
}
