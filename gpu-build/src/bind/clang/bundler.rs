//! Adapts the `clang-offload-bundler` command of a dry run to the files of a build.

use std::path::Path;

use crate::bind::step::ArchFile;
use crate::target::arch::Arch;
use crate::util::invocation::Invocation;
use crate::util::os;

/// The error for a dry run that does not end with the bundler.
pub(super) const NO_BUNDLE_ERROR: &str =
    "with these flags clang creates no offload bundle; remove any flag that selects another output";

pub(super) struct Bundler {
    /// Has no inputs or output.
    command: Invocation,
    /// The arch of each bundle entry, in the order of the inputs. The host's entry is `None`.
    entries: Vec<Option<Arch>>,
}

impl Bundler {
    /// Returns `None` unless the last of a dry run's `commands` runs the bundler.
    pub(super) fn from_dry_run(commands: &[Invocation]) -> Option<Self> {
        let command = commands.last()?;
        let entry_ids = command.args.iter().find_map(|arg| arg.strip_prefix("-targets="))?;
        let parse_arch = |entry_id: &str| Arch::parse(&entry_id[entry_id.find("gfx")?..]).ok();
        Some(Self {
            command: command.clone().without_prefixes(&["-input=", "-output="]),
            entries: entry_ids.split(',').map(parse_arch).collect(),
        })
    }

    pub(super) fn list_archs(&self) -> Vec<Arch> {
        self.entries.iter().flatten().cloned().collect()
    }

    /// Without a `host_input`, the host's entry is empty.
    pub(super) fn create_command(
        &self,
        arch_inputs: &[ArchFile],
        host_input: Option<&Path>,
        output: &Path,
    ) -> Invocation {
        let host_input = host_input.unwrap_or(Path::new(os::NULL_DEVICE));
        let mut command = self.command.clone();
        for entry in &self.entries {
            let arch_input = arch_inputs.iter().find(|input| Some(&input.arch) == entry.as_ref());
            command =
                command.path_arg("-input=", arch_input.map_or(host_input, |input| &input.path));
        }
        command.path_arg("-output=", output)
    }
}
