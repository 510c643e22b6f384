//! A list of flags, and the setting that it comes from.

use std::fmt;
use std::path::Path;

use crate::args::Arg;
use crate::options::Scope;

#[derive(Clone, Debug)]
pub(crate) struct FlagList {
    pub(crate) origin: FlagOrigin,
    pub(crate) tokens: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum FlagOrigin {
    /// The builder methods whose closures contain the call of `flag`, outermost first.
    Builder(Vec<String>),
    Variable(&'static str),
    ResponseFile {
        path: String,
        parent: Box<FlagOrigin>,
    },
}

impl FlagOrigin {
    /// A call of `flag` on the `Build` itself.
    pub(in crate::configure) const BUILD: Self = Self::Builder(Vec::new());

    pub(in crate::configure) fn from_file(path: &Path) -> Self {
        Self::BUILD.enter_method(format!("file_with({path:?})"))
    }

    /// Returns the origin of a flag in the closure of `method`, which is called at this origin.
    pub(in crate::configure) fn enter_method(&self, method: impl Into<String>) -> Self {
        let mut origin = self.clone();
        if let Self::Builder(methods) = &mut origin {
            methods.push(method.into());
        }
        origin
    }

    pub(in crate::configure) fn enter_scope(&self, scope: &Scope) -> Self {
        match scope {
            Scope::Host => self.enter_method("host"),
            Scope::Device => self.enter_method("device"),
            Scope::Arch(arch) => self.enter_method(format!("for_arch({arch:?})")),
            Scope::Kind(kind) => self.enter_method(kind.as_str()),
        }
    }

    /// Returns the subject of an error message about `arg`.
    pub(in crate::configure) fn describe_flag(&self, arg: &Arg) -> String {
        format!("the flag `{}` from {self}", arg.tokens.join(" "))
    }
}

impl fmt::Display for FlagOrigin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Builder(methods) => {
                f.write_str("`flag`")?;
                for method in methods.iter().rev() {
                    write!(f, " in `{method}`")?;
                }
                f.write_str(" in build.rs")
            }
            Self::Variable(name) => f.write_str(name),
            Self::ResponseFile { path, parent } => {
                write!(f, "the response file {path} (from {parent})")
            }
        }
    }
}
