//! Compares the types of two interfaces, whose Rust names are independent of each other.

use std::collections::HashSet;

use anyhow::{Context, Result, bail, ensure};

use super::model::{Definition, Enum, HostInterface, Record, Signature, Type, TypeKind};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Strictness {
    /// For two sources of one build.
    Identical,
    /// For a signatures file, which must also match other toolkits and versions. Their stream types
    /// and enumerators differ.
    Compatible,
}

pub(super) struct Comparer<'a> {
    expected: &'a HostInterface,
    actual: &'a HostInterface,
    strictness: Strictness,
    /// The pairs of names that are equal unless an enclosing comparison fails. This ends cycles.
    assumed_pairs: HashSet<(&'a str, &'a str)>,
}

impl<'a> Comparer<'a> {
    /// The comparer must not be used again after it has returned an error.
    pub(super) fn new(
        expected: &'a HostInterface,
        actual: &'a HostInterface,
        strictness: Strictness,
    ) -> Self {
        Self { expected, actual, strictness, assumed_pairs: HashSet::new() }
    }

    pub(super) fn compare_signatures(
        &mut self,
        expected: &'a Signature,
        actual: &'a Signature,
    ) -> Result<()> {
        let [expected_count, actual_count] = [expected, actual].map(format_parameter_count);
        ensure!(
            expected_count == actual_count,
            "expected {expected_count} parameters, found {actual_count}"
        );
        for (index, (expected, parameter)) in
            expected.parameters.iter().zip(&actual.parameters).enumerate()
        {
            // A parameter may be renamed, but not moved.
            let name = &expected.name;
            let actual_index = actual.parameters.iter().position(|other| other.name == *name);
            if let Some(actual_index) = actual_index.filter(|actual_index| *actual_index != index) {
                bail!("expected parameter `{name}` at index {index}, found it at {actual_index}");
            }
            self.compare_types(&expected.ty, &parameter.ty)
                .with_context(|| format!("in parameter `{name}`"))?;
        }
        match (&expected.result, &actual.result) {
            (None, None) => Ok(()),
            (Some(expected), Some(actual)) => {
                self.compare_types(expected, actual).context("in the return type")
            }
            (Some(expected), None) => bail!("expected the return type `{expected}`, found `void`"),
            (None, Some(actual)) => bail!("expected the return type `void`, found `{actual}`"),
        }
    }

    /// `expected` and `actual` are keys of the interfaces' `types`, or primitives.
    pub(super) fn compare_names(&mut self, expected: &'a str, actual: &'a str) -> Result<()> {
        match (self.expected.types.get(expected), self.actual.types.get(actual)) {
            (None, None) if expected == actual => Ok(()),
            (Some(_), Some(_)) if !self.assumed_pairs.insert((expected, actual)) => Ok(()),
            (Some(expected), Some(actual)) => self.compare_definitions(expected, actual),
            _ => bail!("expected `{expected}`, found `{actual}`"),
        }
    }

    fn compare_types(&mut self, expected: &'a Type, actual: &'a Type) -> Result<()> {
        match (expected, actual) {
            (Type::Named(expected), Type::Named(actual)) => self.compare_names(expected, actual),
            (
                Type::Pointer { pointee: expected, is_const: is_expected_const },
                Type::Pointer { pointee: actual, is_const },
            ) if is_const == is_expected_const => self.compare_types(expected, actual),
            (
                Type::Array { element: expected, length: expected_length },
                Type::Array { element: actual, length },
            ) if length == expected_length => self.compare_types(expected, actual),
            _ => bail!("expected `{expected}`, found `{actual}`"),
        }
    }

    fn compare_definitions(
        &mut self,
        expected: &'a Definition,
        actual: &'a Definition,
    ) -> Result<()> {
        use TypeKind::{Callback, Incomplete, Stream};
        let has_same_name = expected.cpp_name == actual.cpp_name;
        let is_lenient = self.strictness == Strictness::Compatible;
        let result = match (&expected.kind, &actual.kind) {
            (Stream, Stream) if has_same_name || is_lenient => Ok(()),
            (Callback(expected), Callback(actual)) => self.compare_signatures(expected, actual),
            (TypeKind::Enum(expected), TypeKind::Enum(actual)) if has_same_name || is_lenient => {
                self.compare_enums(expected, actual)
            }
            (TypeKind::Record(expected), TypeKind::Record(actual)) if has_same_name => {
                self.compare_records(expected, actual)
            }
            // A source can use a pointer to a record that only another source defines.
            (Incomplete, Incomplete | TypeKind::Record(_)) | (TypeKind::Record(_), Incomplete)
                if has_same_name =>
            {
                Ok(())
            }
            _ => bail!("expected `{}`, found `{}`", expected.cpp_name, actual.cpp_name),
        };
        result.with_context(|| format!("in `{}`", actual.cpp_name))
    }

    fn compare_enums(&mut self, expected: &'a Enum, actual: &'a Enum) -> Result<()> {
        self.compare_types(&expected.integer, &actual.integer)?;
        ensure!(
            self.strictness == Strictness::Compatible || expected == actual,
            "the enumerators differ"
        );
        for (name, expected_value) in &expected.enumerators {
            if let Some((_, value)) = actual.enumerators.iter().find(|(other, _)| other == name) {
                ensure!(
                    value == expected_value,
                    "expected `{name}` = {expected_value}, found {value}"
                );
            }
        }
        Ok(())
    }

    fn compare_records(&mut self, expected: &'a Record, actual: &'a Record) -> Result<()> {
        let [expected_layout, actual_layout] = [expected, actual].map(format_layout);
        ensure!(
            expected_layout == actual_layout,
            "expected {expected_layout}, found {actual_layout}"
        );
        for (expected, actual) in expected.fields.iter().zip(&actual.fields) {
            ensure!(
                expected.name == actual.name && expected.offset == actual.offset,
                "expected field `{}` at offset {}, found `{}` at offset {}",
                expected.name,
                expected.offset,
                actual.name,
                actual.offset
            );
            self.compare_types(&expected.ty, &actual.ty)
                .with_context(|| format!("in field `{}`", expected.name))?;
        }
        Ok(())
    }
}

fn format_parameter_count(signature: &Signature) -> String {
    let suffix = if signature.is_variadic { " or more" } else { "" };
    format!("{}{suffix}", signature.parameters.len())
}

fn format_layout(record: &Record) -> String {
    let Record { size, align, is_union, is_packed: _, fields } = record;
    let keyword = if *is_union { "union" } else { "struct" };
    format!("a {keyword} with size {size}, alignment {align} and {} fields", fields.len())
}
