//! Bounds the recursion of the type resolvers.

use std::cell::Cell;

/// A type that is nested more deeply than this in a parameter's type is opaque.
pub(in crate::reflect) const MAX_DEPTH: usize = 64;

#[derive(Default)]
pub(in crate::reflect) struct DepthLimit {
    depth: Cell<usize>,
}

impl DepthLimit {
    /// Calls `resolve` one level deeper. Returns `None` without calling it at [`MAX_DEPTH`].
    pub(in crate::reflect) fn run_nested<T>(
        &self,
        resolve: impl FnOnce() -> Option<T>,
    ) -> Option<T> {
        let depth = self.depth.get();
        if depth >= MAX_DEPTH {
            return None;
        }
        self.depth.set(depth + 1);
        let result = resolve();
        self.depth.set(depth);
        result
    }
}
