//! A launch configuration with attributes.

use ::std::vec::Vec;

use super::backend::{LaunchAttribute, LaunchConfig};

/// The `config` of a launch: a `LaunchConfig`, [`LaunchOptions`], or a reference to either.
#[diagnostic::on_unimplemented(
    message = "expected a `LaunchConfig` or `LaunchOptions` for `config`, found `{Self}`"
)]
pub trait LaunchSpec {
    #[doc(hidden)]
    fn as_parts(&self) -> (&LaunchConfig, &[LaunchAttribute]);
}

/// A `LaunchConfig` with launch attributes. Every typed launch accepts it as `config`.
#[derive(Clone, Debug)]
#[must_use]
pub struct LaunchOptions {
    config: LaunchConfig,
    attributes: Vec<LaunchAttribute>,
}

impl LaunchOptions {
    /// Creates options with no attributes.
    pub fn new(config: LaunchConfig) -> Self {
        Self { config, attributes: Vec::new() }
    }

    /// Makes the launch cooperative, so that the kernel can synchronize its whole grid. The grid
    /// must have at most [`compute_max_cooperative_blocks`](super::Kernel::compute_max_cooperative_blocks).
    pub fn with_cooperative_launch(self) -> Self {
        self.with_attribute(LaunchAttribute::create_cooperative())
    }

    /// Adds `attribute`, which replaces an earlier one of the same kind.
    pub(super) fn with_attribute(mut self, attribute: LaunchAttribute) -> Self {
        self.attributes.retain(|existing| !existing.is_same_kind(&attribute));
        self.attributes.push(attribute);
        self
    }
}

impl LaunchSpec for LaunchConfig {
    #[inline]
    fn as_parts(&self) -> (&LaunchConfig, &[LaunchAttribute]) {
        (self, &[])
    }
}

impl LaunchSpec for LaunchOptions {
    #[inline]
    fn as_parts(&self) -> (&LaunchConfig, &[LaunchAttribute]) {
        (&self.config, &self.attributes)
    }
}

#[diagnostic::do_not_recommend]
impl<S: LaunchSpec> LaunchSpec for &S {
    fn as_parts(&self) -> (&LaunchConfig, &[LaunchAttribute]) {
        S::as_parts(self)
    }
}
