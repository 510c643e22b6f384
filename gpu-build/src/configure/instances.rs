//! Validates the template instances that build.rs requests, and generates the C++ that creates
//! them.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::{BuildMode, Language, Package};
use crate::options::Instance;

/// The punctuation of types and constant expressions. It excludes every character that can start a
/// literal, a directive, a block, a digraph or a trigraph, or end a statement.
const ARGUMENT_PUNCTUATION: &str = " _:,.<>()[]*&|^~!=+-/";

/// The instances of one source's templates.
///
/// A template can be instantiated only after its definition. So the compiler's main file is a
/// generated one, and the source precedes it as a forced include.
#[derive(Debug)]
pub(crate) struct Instantiation {
    /// The source, as the argument of `-include`.
    pub(crate) include_path: PathBuf,
    instances: Vec<Instance>,
}

impl Instantiation {
    /// Returns `None` if `instances` is empty.
    pub(super) fn new(
        instances: Vec<Instance>,
        path: &Path,
        language: Language,
        mode: BuildMode,
        package: &Package,
    ) -> Result<Option<Self>> {
        if instances.is_empty() {
            return Ok(None);
        }
        validate_source(path, language, mode)
            .and_then(|()| instances.iter().try_for_each(validate_instance))
            .with_context(|| format!("in `instantiate` for {}", path.display()))?;
        // Unlike gcc and clang, MSVC does not search the working directory for a forced include.
        let include_path =
            if package.is_for_msvc() { package.root.join(path) } else { path.to_owned() };
        Ok(Some(Self { include_path, instances }))
    }

    pub(crate) fn iter_templates(&self) -> impl Iterator<Item = &str> {
        self.instances.iter().map(|instance| instance.template.as_str())
    }

    pub(crate) fn list_instance_names(&self) -> Vec<String> {
        let format_name = |Instance { template, arguments }: &_| format!("{template}<{arguments}>");
        self.instances.iter().map(format_name).collect()
    }

    /// Returns a host function that takes the address of each instance. Unlike an explicit
    /// instantiation, that needs no parameter list, and is valid if the source has the instance
    /// too.
    pub(crate) fn format_main_file(&self) -> String {
        let declaration = "void gpu_build_instantiate(const void** gpu_build_kernel)";
        let mut text = format!("{declaration};\n{declaration} {{\n#line 1 \"instantiate\"\n");
        for Instance { template, arguments } in &self.instances {
            let address = format!("&{template}<{arguments} >");
            text += &format!("*gpu_build_kernel++ = reinterpret_cast<const void*>({address});\n");
        }
        text + "}\n"
    }
}

fn validate_source(path: &Path, language: Language, mode: BuildMode) -> Result<()> {
    ensure!(
        matches!(language, Language::Gpu(_)) && !mode.has_host_side,
        "expected a CUDA or HIP source in `embed` or in a device-only `emit`; host code \
         instantiates a template by launching it"
    );
    ensure!(
        !path.to_string_lossy().contains('"'),
        "`-include` cannot take a path that contains a quote; rename the file"
    );
    Ok(())
}

fn validate_instance(Instance { template, arguments }: &Instance) -> Result<()> {
    let is_identifier = |name: &str| {
        name.starts_with(|first: char| !first.is_numeric())
            && name.chars().all(|character| character.is_alphanumeric() || character == '_')
    };
    ensure!(
        template.strip_prefix("::").unwrap_or(template).split("::").all(is_identifier),
        "{template:?} is not a template name; expected a name such as `scale` or `ns::scale`"
    );
    validate_arguments(arguments).with_context(|| {
        format!("{arguments:?} is not a list of template arguments for `{template}`")
    })
}

/// Ensures that `arguments` cannot extend beyond the angle brackets around it.
fn validate_arguments(arguments: &str) -> Result<()> {
    ensure!(!arguments.contains("//") && !arguments.contains("/*"), "it contains a comment");
    let mut closing_brackets = Vec::new();
    for character in arguments.chars() {
        // Inside other brackets, `<` and `>` can be operators.
        let is_nested = closing_brackets.iter().any(|bracket| *bracket != '>');
        match character {
            '<' | '>' if is_nested => {}
            '<' => closing_brackets.push('>'),
            '(' => closing_brackets.push(')'),
            '[' => closing_brackets.push(']'),
            '>' | ')' | ']' => ensure!(
                closing_brackets.pop() == Some(character),
                "`{character}` has no opening bracket; put an operator in parentheses"
            ),
            _ => ensure!(
                character.is_alphanumeric() || ARGUMENT_PUNCTUATION.contains(character),
                "it contains {character:?}; define the argument in the source, and use its name"
            ),
        }
    }
    if let Some(bracket) = closing_brackets.pop() {
        bail!("a closing `{bracket}` is missing; put an operator in parentheses");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn validate(template: &str, arguments: &str) -> Result<(), String> {
        let instance = Instance { template: template.into(), arguments: arguments.into() };
        validate_instance(&instance).map_err(|error| error.root_cause().to_string())
    }

    #[test]
    fn types_and_constant_expressions_are_accepted() {
        for arguments in ["", "const float*, -1", "ns::A<B<int[2]>>", "(1 << 4), (2 > 1), 8 / 2"] {
            assert_eq!(validate("::ns::scale", arguments), Ok(()), "{arguments}");
        }
    }

    #[test]
    fn text_that_would_leave_the_argument_list_is_rejected() {
        for (arguments, expected) in [
            ("float>, &other<int", "`>` has no opening bracket"),
            ("A<(1>)>)", "`)` has no opening bracket"),
            ("1 << 4", "a closing `>` is missing"),
            ("float; int x", "it contains ';'"),
            ("float\n#define A", "it contains '\\n'"),
            ("float \\", "it contains '\\\\'"),
            ("_Pragma(\"once\")", "it contains '\"'"),
            ("float // a", "it contains a comment"),
            ("float /* a", "it contains a comment"),
        ] {
            let message = validate("scale", arguments).unwrap_err();
            assert!(message.starts_with(expected), "{arguments:?}: {message}");
        }
    }

    #[test]
    fn template_must_be_a_qualified_name() {
        for template in ["", "scale<float>", "a b", "a:b", "ns::", "1x"] {
            assert!(validate(template, "float").unwrap_err().contains("is not a template name"));
        }
    }
}
