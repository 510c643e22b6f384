//! The user's `-L` and `-l` flags in a device link, which runs in the work directory.

use crate::args::{Arg, Dialect, ValueKind};
use crate::util::invocation::Invocation;

/// Makes each `-L` absolute, so that `linker` can run in any directory.
pub(super) fn resolve_library_dirs(mut linker: Invocation) -> Invocation {
    let args = Dialect::Linker.parse_args(&linker.args);
    let directories = list_values(&args, ValueKind::LibraryDirectory);
    linker.args.clear();
    for arg in args {
        match (arg.get_value_kind(), &arg.value) {
            (Some(ValueKind::LibraryDirectory), _) => {}
            (Some(ValueKind::Library), Some(name)) if arg.has_separate_value() => {
                linker = linker.args(["-l", name]);
            }
            (Some(ValueKind::Library), Some(name)) => linker = linker.arg(format!("-l{name}")),
            _ => linker = linker.args(arg.tokens),
        }
    }
    for directory in directories {
        let absolute_path = linker.working_directory.join(directory);
        linker = linker.path_arg("-L", &absolute_path);
    }
    linker
}

/// Returns only the `-L` and `-l` flags.
pub(super) fn select_library_flags(flags: &[String]) -> Vec<String> {
    let args = Dialect::Linker.parse_args(flags);
    let directories = list_values(&args, ValueKind::LibraryDirectory);
    let libraries = list_values(&args, ValueKind::Library);
    let mut flags: Vec<_> = directories.iter().map(|directory| format!("-L{directory}")).collect();
    flags.extend(libraries.iter().map(|name| format!("-l{name}")));
    flags
}

/// Returns the joined values of `kind`, followed by the separate ones.
fn list_values(args: &[Arg], kind: ValueKind) -> Vec<String> {
    let mut args: Vec<_> = args.iter().filter(|arg| arg.get_value_kind() == Some(kind)).collect();
    args.sort_by_key(|arg| arg.has_separate_value());
    args.into_iter().filter_map(|arg| arg.value.clone()).collect()
}
