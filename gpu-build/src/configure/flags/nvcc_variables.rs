//! The environment variables that contain flags for nvcc.

use std::path::{Path, PathBuf};

use super::{FlagList, FlagOrigin};
use crate::args::Dialect;
use crate::configure::Env;
use crate::options::CudaOptions;
use crate::util::invocation::is_clang;

/// nvcc adds the contents of these to the start and to the end of its command line.
pub(crate) const NVCC_FLAG_VARIABLES: [&str; 2] = ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"];

/// The file stems of the programs that may precede nvcc in a variable.
const COMPILER_CACHES: [&str; 2] = ["ccache", "sccache"];

/// The value of `NVCC` or `CUDACXX`. As in CMake, it is a command line: `ccache nvcc -lineinfo`.
pub(crate) struct NvccCommand {
    pub(crate) variable: &'static str,
    pub(crate) compiler_cache: Option<PathBuf>,
    pub(crate) program: PathBuf,
    flags: Vec<String>,
}

/// The flags that the environment adds to every run of nvcc.
#[derive(Debug, Default)]
pub(crate) struct NvccVariables {
    prepended_lists: Vec<FlagList>,
    appended_lists: Vec<FlagList>,
}

impl NvccCommand {
    pub(crate) fn from_env(env: &Env) -> Option<Self> {
        let read_variable = |variable| Some(Self::parse(variable, env.get_tracked(variable)?));
        // CMake's variable may also name a clang, which build.rs was not written for.
        read_variable("NVCC")
            .or_else(|| read_variable("CUDACXX").filter(|command| !is_clang(&command.program)))
    }

    fn parse(variable: &'static str, value: &str) -> Self {
        // A path may contain spaces without being quoted.
        let tokens =
            if Path::new(value).is_file() { vec![value.to_owned()] } else { split_tokens(value) };
        let (compiler_cache, tokens) = match &tokens[..] {
            [first, _, ..] if is_compiler_cache(&to_path(first)) => {
                (Some(to_path(first)), &tokens[1..])
            }
            tokens => (None, tokens),
        };
        let (program, flags) = match tokens {
            [program, flags @ ..] if flags.first().is_none_or(|flag| flag.starts_with('-')) => {
                (to_path(program), flags.to_vec())
            }
            // Discovery then reports that the whole value is not a program.
            _ => (value.into(), Vec::new()),
        };
        Self { variable, compiler_cache, program, flags }
    }
}

impl NvccVariables {
    pub(crate) fn from_env(cuda: &CudaOptions, env: &Env) -> Self {
        let [prepended_list, appended_list] = NVCC_FLAG_VARIABLES.map(|variable| {
            let tokens = split_tokens(env.get_tracked(variable)?);
            Some(FlagList { origin: FlagOrigin::Variable(variable), tokens })
        });
        let mut prepended_lists = Vec::from_iter(prepended_list);
        if cuda.get_nvcc().is_none()
            && let Some(NvccCommand { variable, flags, .. }) = NvccCommand::from_env(env)
            && !flags.is_empty()
        {
            prepended_lists
                .push(FlagList { origin: FlagOrigin::Variable(variable), tokens: flags });
        }
        Self { prepended_lists, appended_lists: Vec::from_iter(appended_list) }
    }

    pub(crate) fn iter_lists(&self) -> impl Iterator<Item = &FlagList> {
        self.prepended_lists.iter().chain(&self.appended_lists)
    }

    pub(crate) fn iter_tokens(&self) -> impl Iterator<Item = &String> {
        self.iter_lists().flat_map(|list| &list.tokens)
    }

    /// Returns the variables to run nvcc with. They lack the flags that change the action graph,
    /// since gpu-build applies those itself.
    pub(crate) fn to_env_vars(&self) -> Vec<(String, String)> {
        let variable_lists = [&self.prepended_lists, &self.appended_lists];
        let mut env_vars = Vec::new();
        for (variable, lists) in NVCC_FLAG_VARIABLES.into_iter().zip(variable_lists) {
            if lists.is_empty() {
                continue;
            }
            let args = lists.iter().flat_map(|list| Dialect::Nvcc.parse_args(&list.tokens));
            let remaining_args = args.filter(|arg| arg.get_graph_option().is_none());
            let tokens: Vec<_> = remaining_args.flat_map(|arg| arg.tokens).collect();
            env_vars.push((variable.to_owned(), tokens.join(" ")));
        }
        env_vars
    }
}

/// Splits `text` as nvcc splits a variable: at whitespace outside of double quotes, which remain
/// part of the token.
fn split_tokens(text: &str) -> Vec<String> {
    let mut is_quoted = false;
    let is_separator = |character: char| {
        is_quoted ^= character == '"';
        character.is_whitespace() && !is_quoted
    };
    text.split(is_separator).filter(|token| !token.is_empty()).map(str::to_owned).collect()
}

fn to_path(token: &str) -> PathBuf {
    token.trim_matches('"').into()
}

fn is_compiler_cache(program: &Path) -> bool {
    program.file_stem().is_some_and(|stem| COMPILER_CACHES.iter().any(|name| stem == *name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn compiler_variable_is_a_command_line() {
        for (value, compiler_cache, program, flags) in [
            ("nvcc", None, "nvcc", ""),
            ("/bin/ccache nvcc", Some("/bin/ccache"), "nvcc", ""),
            (r#"sccache "/a b/nvcc" -ccbin g++"#, Some("sccache"), "/a b/nvcc", "-ccbin g++"),
            ("distcc nvcc", None, "distcc nvcc", ""),
        ] {
            let command = NvccCommand::parse("CUDACXX", value);
            assert_eq!(command.compiler_cache, compiler_cache.map(PathBuf::from), "{value}");
            assert_eq!(command.program, Path::new(program), "{value}");
            assert_eq!(command.flags.join(" "), flags, "{value}");
        }
    }

    #[test]
    fn nvcc_gets_all_flags_but_the_graph_flags_unchanged() {
        let env = Env::new([
            ("CUDACXX", "nvcc -G -t 2"),
            ("NVCC_PREPEND_FLAGS", "-w"),
            ("NVCC_APPEND_FLAGS", r#"-I"a  b"  -arch sm_86 -Xptxas -v"#),
        ]);
        let env_vars = NvccVariables::from_env(&CudaOptions::default(), &env).to_env_vars();
        let values: Vec<_> = env_vars.iter().map(|(_, value)| value).collect();
        assert_eq!(values, ["-w -G", r#"-I"a  b" -Xptxas -v"#]);
    }
}
