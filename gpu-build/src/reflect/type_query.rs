//! Evaluates constant expressions, such as `sizeof` and `offsetof`, with a C++ front end.
//!
//! Each query is an explicit instantiation whose base class is an undefined template, so the front
//! end prints the values in an error message. This needs no code generation and is exempt from
//! access control, and a query that does not compile does not affect the others.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Write;

use super::demangle::ANONYMOUS_SCOPE;
use super::type_expression::{format_member_offset, format_type_name, format_typedef};

const RESULT_TEMPLATE: &str = "gpu_build_result<";

/// Precedes the values in the diagnostics of older nvcc versions, which do not name the result.
const INSTANTIATION_PREFIX: &str = "gpu_build_query<I, A, B> [with ";

/// Precedes the values in the type of a query from [`format_array_query`].
const ARRAY_RESULT_PREFIX: &str = "char (*)[";

/// The index of the last query in the source. Its result shows that the front end reached the end.
const SENTINEL_INDEX: usize = 0;

/// `__decltype` is also available before C++11.
const DECLTYPE_MACRO: &str = "#ifndef _MSC_VER\n#define decltype __decltype\n#endif\n";

/// If the language standard in use rejects a declaration, only the queries that need it fail.
const PRELUDE: &str = "\
template <int, unsigned long long, unsigned long long> struct gpu_build_result;
template <int I, unsigned long long A, unsigned long long B>
struct gpu_build_query : gpu_build_result<I, A, B> {};
template <class T> struct gpu_build_type { typedef T type; };
template <class T> gpu_build_type<T> gpu_build_deduce(T*);
template <class C> char (&gpu_build_class_align(int C::*))[__alignof(C)];
template <class P> struct gpu_build_element {
    typedef decltype(gpu_build_deduce(*(P*)0)) deduced;
    typedef typename deduced::type type;
};
template <class T> struct gpu_build_element<T&> { typedef T type; };
template <class T> struct gpu_build_element<T&&> { typedef T type; };
";

/// Reduces a front end's `diagnostics` to the query results. Returns `None` if the front end
/// stopped before the last query.
pub(crate) fn extract_results(diagnostics: &str) -> Option<String> {
    let mut results = String::new();
    let mut has_sentinel = false;
    for QueryResult { index, values: [first, second] } in parse_results(diagnostics) {
        has_sentinel |= index == SENTINEL_INDEX;
        results += &format!("{RESULT_TEMPLATE}{index}, {first}, {second}>\n");
    }
    has_sentinel.then_some(results)
}

/// Returns the values of each query by its index. `results` is the output of [`extract_results`].
pub(super) fn index_results(results: &str) -> HashMap<usize, [u64; 2]> {
    parse_results(results).map(|result| (result.index, result.values)).collect()
}

/// Formats a query that is also valid C: an initialization whose error message shows the `index`
/// and the values of the `expressions` as array lengths, each plus 1. `index` must not be 0.
pub(super) fn format_array_query(index: usize, expressions: [&str; 2]) -> String {
    let [first, second] = expressions;
    format!("char (*gpu_build_query{index})[{index} + 1][({first}) + 1][({second}) + 1] = 0.5;\n")
}

/// Returns the source to compile after the translation unit, for `code` with array queries.
pub(super) fn format_array_source(code: &str) -> String {
    let sentinel = format_array_query(SENTINEL_INDEX, ["0", "0"]);
    format!("{code}{sentinel}")
}

/// The queries about one translation unit, and their results once a front end has run.
///
/// A caller runs the same code twice: without results to collect the queries, and then with them.
#[derive(Default)]
pub(super) struct TypeQueries {
    /// The C++ source of the queries so far.
    source: String,
    indices_by_key: HashMap<String, usize>,
    aliases_by_spelling: HashMap<String, String>,
    results_by_index: HashMap<usize, [u64; 2]>,
}

/// The size and alignment of a type, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct TypeLayout {
    pub(super) size: u64,
    pub(super) align: u64,
}

impl TypeQueries {
    /// `results` is the output of [`extract_results`], or empty.
    pub(super) fn with_results(results: &str) -> Self {
        Self { results_by_index: index_results(results), ..Self::default() }
    }

    /// Returns a type expression for `spelling`, which may contain [`ANONYMOUS_SCOPE`].
    pub(super) fn resolve_spelling(&mut self, spelling: &str) -> String {
        if !spelling.contains(ANONYMOUS_SCOPE) {
            return spelling.to_owned();
        }
        if let Some(alias) = self.aliases_by_spelling.get(spelling) {
            return alias.clone();
        }
        let alias = format!("gpu_build_alias{}", self.aliases_by_spelling.len());
        self.source += &format_typedef(spelling, &alias);
        self.aliases_by_spelling.insert(spelling.to_owned(), alias.clone());
        alias
    }

    /// Returns `None` if `type_expression` does not name a complete type.
    pub(super) fn query_layout(&mut self, type_expression: &str) -> Option<TypeLayout> {
        let name = format_type_name(type_expression);
        self.evaluate_layout(&name, &format!("__alignof({name})"))
    }

    /// Returns the layout of a struct, class or union. A typedef's own alignment is ignored.
    pub(super) fn query_record_layout(&mut self, record_expression: &str) -> Option<TypeLayout> {
        let name = format_type_name(record_expression);
        self.evaluate_layout(&name, &format!("sizeof(gpu_build_class_align((int {name}::*)0))"))
    }

    pub(super) fn query_size(&mut self, type_expression: &str) -> Option<u64> {
        self.evaluate_integer(&format!("sizeof({})", format_type_name(type_expression)))
    }

    pub(super) fn query_offset(&mut self, record_expression: &str, member: &str) -> Option<u64> {
        self.evaluate_integer(&format_member_offset(record_expression, member))
    }

    /// Whether any of the integer constant `expressions` compiles. `key` identifies the query, so
    /// `expressions` may be empty in the run with results.
    pub(super) fn query_any_compiles(
        &mut self,
        key: String,
        expressions: impl IntoIterator<Item = String>,
    ) -> bool {
        let next_index = self.get_next_index();
        let index = *self.indices_by_key.entry(key).or_insert(next_index);
        if index == next_index {
            for (ordinal, expression) in expressions.into_iter().enumerate() {
                self.append_query(index, &format!("{expression}, {ordinal}"));
            }
        }
        self.results_by_index.contains_key(&index)
    }

    /// Returns the source to compile after the translation unit, which is empty if there are no
    /// queries. `declarations` are inserted before the queries.
    pub(super) fn into_source(mut self, declarations: &str) -> String {
        if self.indices_by_key.is_empty() {
            return String::new();
        }
        self.append_query(SENTINEL_INDEX, "sizeof(char), 0");
        let code = format!("{PRELUDE}{declarations}{}", self.source);
        // The translation unit's macros are still defined, but these names are already expanded.
        let undefs = undefine_identifiers(&code);
        // nvcc's front end stops at `#error`, before it instantiates function templates.
        format!("{undefs}{DECLTYPE_MACRO}{code}#error end of queries\n")
    }

    fn evaluate_layout(&mut self, type_name: &str, align_expression: &str) -> Option<TypeLayout> {
        let [size, align] =
            self.evaluate_pair(format!("sizeof({type_name}), {align_expression}"))?;
        let is_consistent = align.is_power_of_two() && size.is_multiple_of(align);
        is_consistent.then_some(TypeLayout { size, align })
    }

    fn evaluate_integer(&mut self, expression: &str) -> Option<u64> {
        let [value, _] = self.evaluate_pair(format!("{expression}, 0"))?;
        Some(value)
    }

    /// `arguments` are two integer constant expressions, separated by a comma.
    fn evaluate_pair(&mut self, arguments: String) -> Option<[u64; 2]> {
        let index = match self.indices_by_key.get(&arguments) {
            Some(index) => *index,
            None => {
                let index = self.get_next_index();
                self.append_query(index, &arguments);
                self.indices_by_key.insert(arguments, index);
                index
            }
        };
        self.results_by_index.get(&index).copied()
    }

    fn get_next_index(&self) -> usize {
        SENTINEL_INDEX + 1 + self.indices_by_key.len()
    }

    fn append_query(&mut self, index: usize, arguments: &str) {
        writeln!(self.source, "template struct gpu_build_query<{index}, {arguments}>;")
            .expect("writing to a String cannot fail");
    }
}

/// Returns an `#undef` line for each identifier in `code`.
pub(super) fn undefine_identifiers(code: &str) -> String {
    let identifiers: BTreeSet<_> = code
        .split(|character: char| !character.is_alphanumeric() && character != '_')
        .filter(|token| token.starts_with(|first: char| !first.is_ascii_digit()))
        .collect();
    identifiers.iter().flat_map(|identifier| ["#undef ", identifier, "\n"]).collect()
}

struct QueryResult {
    index: usize,
    values: [u64; 2],
}

fn parse_results(text: &str) -> impl Iterator<Item = QueryResult> {
    parse_template_results(text).chain(parse_array_results(text))
}

fn parse_array_results(text: &str) -> impl Iterator<Item = QueryResult> {
    text.split(ARRAY_RESULT_PREFIX).skip(1).filter_map(|rest| {
        let mut values = rest
            .split(']')
            .map(|length| length.trim_start_matches('[').parse::<u64>().ok()?.checked_sub(1));
        let index = values.next()??.try_into().ok()?;
        Some(QueryResult { index, values: [values.next()??, values.next()??] })
    })
}

fn parse_template_results(text: &str) -> impl Iterator<Item = QueryResult> {
    let instantiations = text.split(INSTANTIATION_PREFIX).skip(1);
    text.split(RESULT_TEMPLATE).skip(1).chain(instantiations).filter_map(|rest| {
        let (arguments, _) = rest.split_once(['>', ']'])?;
        let mut numbers = arguments.split(',').map(|argument| {
            let literal = argument.split_once('=').map_or(argument, |(_, value)| value);
            literal.trim().trim_end_matches(['U', 'L'])
        });
        let index = numbers.next()?.parse().ok()?;
        let first = numbers.next()?.parse().ok()?;
        let second = numbers.next()?.parse().ok()?;
        Some(QueryResult { index, values: [first, second] })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const DIAGNOSTICS: &str = r#"
        q(3): error: incomplete type "gpu_build_result<1, 8ULL, 4ULL>" is not allowed
          template struct gpu_build_query<1, sizeof(A), __alignof(A)>;
        q(4): error: incomplete type "gpu_build_result<2, <error-constant>, 0ULL>" is not allowed
        q:5:17: error: implicit instantiation of undefined template 'gpu_build_result<3, 12, 0>'
    "#;

    #[test]
    fn failed_query_does_not_affect_other_results() {
        let results = extract_results(&format!("{DIAGNOSTICS} 'gpu_build_result<0, 1, 0>'"));
        let mut queries = TypeQueries::with_results(&results.unwrap());
        assert_eq!(queries.query_layout("A"), Some(TypeLayout { size: 8, align: 4 }));
        assert_eq!(queries.query_offset("A", "missing"), None);
        assert_eq!(queries.query_offset("A", "member"), Some(12));
        assert_eq!(queries.query_layout("A"), Some(TypeLayout { size: 8, align: 4 }));
    }

    #[test]
    fn results_are_read_from_the_instantiation_context_of_cuda_12_0() {
        let diagnostics = r#"
            q(3): error: incomplete type is not allowed
              detected during instantiation of class "gpu_build_query<I, A, B> [with I=1, A=16ULL, B=8ULL]"
              detected during instantiation of class "gpu_build_query<I, A, B> [with I=0, A=1ULL, B=0ULL]"
        "#;
        let mut queries = TypeQueries::with_results(&extract_results(diagnostics).unwrap());
        assert_eq!(queries.query_layout("A"), Some(TypeLayout { size: 16, align: 8 }));
    }

    #[test]
    fn diagnostics_without_the_sentinel_result_are_rejected() {
        assert_eq!(extract_results(DIAGNOSTICS), None);
    }
}
