//! Memoizes the records that a type resolver has parsed, and keeps pointer members from making a
//! type cyclic.
//!
//! The *pointer depth* of a type is the length of its longest chain of pointer members, which is
//! unbounded if the chain reaches a cycle. It does not depend on the order of parsing.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use super::DeclaredType;
use crate::reflect::types::Type;

/// A pointer member points to `void` if its pointee has at least this pointer depth.
const MAX_POINTER_DEPTH: usize = 4;

#[derive(Default)]
pub(in crate::reflect) struct RecordCache<'a> {
    records: RefCell<HashMap<&'a str, DeclaredType>>,
    /// An unfinished record has the maximum depth, because reaching it again closes a cycle.
    pointer_depths: RefCell<HashMap<&'a str, usize>>,
    /// The pointer depth of the type that is being resolved, so far.
    current_depth: Cell<usize>,
    is_in_record: Cell<bool>,
    is_in_member_pointee: Cell<bool>,
}

impl<'a> RecordCache<'a> {
    pub(in crate::reflect) fn get_or_parse(
        &self,
        key: &'a str,
        parse_record: impl FnOnce() -> DeclaredType,
    ) -> DeclaredType {
        let known_depth = self.pointer_depths.borrow().get(key).copied().unwrap_or(0);
        self.raise_depth(known_depth);
        if self.is_discarded(known_depth) {
            return DeclaredType::Unknown;
        }
        if let Some(record) = self.records.borrow().get(key) {
            return record.clone();
        }
        // This placeholder ends the recursion if corrupt input makes a record contain itself.
        self.records.borrow_mut().insert(key, DeclaredType::Unknown);
        self.pointer_depths.borrow_mut().insert(key, MAX_POINTER_DEPTH);
        let (record, depth) = self.measure_depth(&self.is_in_record, parse_record);
        self.raise_depth(depth);
        self.pointer_depths.borrow_mut().insert(key, depth);
        if self.is_discarded(depth) {
            // It may lack a member whose type is an unfinished record.
            self.records.borrow_mut().remove(key);
        } else {
            self.records.borrow_mut().insert(key, record.clone());
        }
        record
    }

    /// Calls `resolve` for the pointee of a pointer. For a member, the result can be `void`.
    pub(in crate::reflect) fn resolve_pointee(
        &self,
        resolve: impl FnOnce() -> DeclaredType,
    ) -> DeclaredType {
        if !self.is_in_record.get() {
            return resolve();
        }
        let (pointee, depth) = self.measure_depth(&self.is_in_member_pointee, resolve);
        self.raise_depth(depth + 1);
        if depth < MAX_POINTER_DEPTH { pointee } else { DeclaredType::Exact(Type::Void) }
    }

    /// Calls `resolve` with `flag` set, and also returns the pointer depth of its result.
    fn measure_depth(
        &self,
        flag: &Cell<bool>,
        resolve: impl FnOnce() -> DeclaredType,
    ) -> (DeclaredType, usize) {
        let outer_flag = flag.replace(true);
        let outer_depth = self.current_depth.replace(0);
        let ty = resolve();
        flag.set(outer_flag);
        (ty, self.current_depth.replace(outer_depth))
    }

    fn raise_depth(&self, depth: usize) {
        self.current_depth.set(self.current_depth.get().max(depth));
    }

    /// Whether [`Self::resolve_pointee`] will replace a record of this `depth` with `void`.
    fn is_discarded(&self, depth: usize) -> bool {
        self.is_in_member_pointee.get() && depth >= MAX_POINTER_DEPTH
    }
}
