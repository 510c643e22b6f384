//! Checks that the templates that build.rs instantiates are kernels. Compilers accept any function.

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::configure::Module;

/// `interface` is the module's interface as JSON.
pub(super) fn check_instantiated_kernels(module: &Module, interface: &str) -> Result<()> {
    for source in &module.sources {
        let Some(instantiation) = &source.instantiation else { continue };
        let interface: Value = serde_json::from_str(interface)?;
        if interface["archs"].as_array().is_none_or(Vec::is_empty) {
            continue;
        }
        let kernels = interface["kernels"].as_object().into_iter().flatten();
        let kernel_templates: Vec<_> = kernels
            .filter_map(|(_, kernel)| kernel["cpp_name"].as_str()?.split_once('<'))
            .map(|(template, _)| strip_scopes(template))
            .collect();
        for template in instantiation.iter_templates() {
            ensure!(
                kernel_templates.contains(&strip_scopes(template)),
                "`instantiate` names `{template}`, but {} has no instance of a `__global__` \
                 function template with that name",
                source.path.display()
            );
        }
    }
    Ok(())
}

/// A `using` directive or an inline namespace lets build.rs omit a template's scopes.
fn strip_scopes(name: &str) -> &str {
    name.rsplit("::").next().unwrap_or(name)
}
