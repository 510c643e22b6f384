//! Typed access to JSON values, with errors that name the key.

use std::fmt;

use serde_json::Value;

pub(super) type Result<T> = std::result::Result<T, SchemaError>;

/// A JSON value, and the innermost object key on the path to it.
#[derive(Clone, Copy)]
pub(super) struct JsonNode<'a> {
    pub(super) key: &'a str,
    pub(super) value: &'a Value,
}

/// A JSON value that does not have the expected type or syntax.
#[derive(Debug)]
pub(super) struct SchemaError {
    key: String,
    expected: &'static str,
    actual: String,
}

impl<'a> JsonNode<'a> {
    pub(super) fn from_root(value: &'a Value) -> Self {
        Self { key: "", value }
    }

    /// Returns the member `key` of an object. A missing member is null.
    pub(super) fn get_member(self, key: &'a str) -> Self {
        Self { key, value: &self.value[key] }
    }

    /// Returns the element at `index` of an array. A missing element is null.
    pub(super) fn get_element(self, index: usize) -> Self {
        Self { key: self.key, value: &self.value[index] }
    }

    pub(super) fn is_true(self) -> bool {
        *self.value == true
    }

    pub(super) fn parse_bool(self) -> Result<bool> {
        self.value.as_bool().ok_or_else(|| self.create_error("a boolean"))
    }

    pub(super) fn parse_usize(self) -> Result<usize> {
        let number = self.value.as_u64().and_then(|number| usize::try_from(number).ok());
        number.ok_or_else(|| self.create_error("an unsigned integer"))
    }

    pub(super) fn parse_string(self) -> Result<String> {
        self.parse_syntax("a string", |text| Some(text.to_owned()))
    }

    /// Parses a string with `parse_text`. `expected` describes the syntax, for the error message.
    pub(super) fn parse_syntax<T>(
        self,
        expected: &'static str,
        parse_text: impl FnOnce(&str) -> Option<T>,
    ) -> Result<T> {
        self.value.as_str().and_then(parse_text).ok_or_else(|| self.create_error(expected))
    }

    /// Returns `None` for null, and parses any other value with `parse_value`.
    pub(super) fn parse_optional<T>(
        self,
        parse_value: impl FnOnce(Self) -> Result<T>,
    ) -> Result<Option<T>> {
        if self.value.is_null() {
            return Ok(None);
        }
        parse_value(self).map(Some)
    }

    pub(super) fn parse_array<T>(
        self,
        parse_element: impl Fn(Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let elements = self.value.as_array().ok_or_else(|| self.create_error("an array"))?;
        elements.iter().map(|value| parse_element(Self { key: self.key, value })).collect()
    }

    pub(super) fn parse_object<T, C: FromIterator<T>>(
        self,
        parse_member: impl Fn(Self) -> Result<T>,
    ) -> Result<C> {
        let members = self.value.as_object().ok_or_else(|| self.create_error("an object"))?;
        members.iter().map(|(key, value)| parse_member(Self { key, value })).collect()
    }

    pub(super) fn create_error(self, expected: &'static str) -> SchemaError {
        let actual = match self.value {
            Value::Array(_) => "an array".to_owned(),
            Value::Object(_) => "an object".to_owned(),
            scalar => scalar.to_string(),
        };
        SchemaError { key: self.key.to_owned(), expected, actual }
    }
}

impl fmt::Display for SchemaError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "expected {} in `{}`, found {}", self.expected, self.key, self.actual)
    }
}
