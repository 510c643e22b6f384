//! Rejects the flags that a build cannot honor.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use anyhow::{Result, bail};

use super::{FlagList, FlagOrigin};
use crate::args::{Arg, Dialect, Effect, GraphOption, Restriction, ValueKind};
use crate::configure::{BuildMode, OutputKind};
use crate::target::Kind;

/// Checks the flags of one variant.
pub(in crate::configure) struct FlagChecker<'a> {
    mode: BuildMode,
    package_root: &'a Path,
    uses_nvcc: bool,
    visited_response_files: HashSet<String>,
    /// The kind that `-x` may name without effect: that of the variant, if the build has no C or
    /// C++ file.
    pub(in crate::configure) redundant_kind: Option<Kind>,
    /// Describes the first flag that only nvcc's driver implements, and not its steps.
    pub(in crate::configure) driver_flag: Option<String>,
}

impl<'a> FlagChecker<'a> {
    pub(in crate::configure) fn new(
        mode: BuildMode,
        package_root: &'a Path,
        uses_nvcc: bool,
    ) -> Self {
        Self {
            mode,
            package_root,
            uses_nvcc,
            visited_response_files: HashSet::new(),
            redundant_kind: None,
            driver_flag: None,
        }
    }

    /// For the flags of nvcc or clang.
    pub(in crate::configure) fn check_gpu_flags(&mut self, list: &FlagList) -> Result<()> {
        let dialect = if self.uses_nvcc { Dialect::Nvcc } else { Dialect::Gcc };
        for (arg, origin) in self.expand_args(list, dialect) {
            let problem = self.find_restriction(&arg).or_else(|| self.find_conflict(&arg, &origin));
            reject_if_some(problem, &arg, &origin)?;
            if arg.has_effect(Effect::RequiresDriver) {
                self.driver_flag.get_or_insert_with(|| origin.describe_flag(&arg));
            }
            if self.uses_nvcc && arg.has_effect(Effect::ForwardsToHost) {
                let value = arg.value.unwrap_or_default();
                let tokens = value.split([',', ' ', '"']).map(str::to_owned).collect();
                self.check_host_flags(&FlagList { origin, tokens })?;
            } else if self.uses_nvcc && arg.spelling.is_empty() {
                // With `-forward-unknown-to-host-compiler`, the host compiler gets this argument.
                self.check_host_flags(&FlagList { origin, tokens: arg.tokens })?;
            }
        }
        Ok(())
    }

    pub(in crate::configure) fn check_host_flags(&mut self, list: &FlagList) -> Result<()> {
        for (arg, origin) in self.expand_args(list, Dialect::Gcc) {
            let mut problem = self.find_restriction(&arg);
            if self.uses_nvcc && self.mode.has_host_side && arg.has_effect(Effect::EnablesLto) {
                problem = Some(
                    "enables link-time optimization of nvcc's host code, whose embedded fatbins \
                     would then define the same symbol; remove it, or set it only for C and C++ \
                     files with `file_with`",
                );
            }
            reject_if_some(problem, &arg, &origin)?;
        }
        Ok(())
    }

    /// Returns the arguments of `list`, followed by those of the response files that it names.
    fn expand_args(&mut self, list: &FlagList, dialect: Dialect) -> Vec<(Arg, FlagOrigin)> {
        let mut expanded_args = Vec::new();
        for arg in dialect.parse_args(&list.tokens) {
            if arg.get_value_kind() == Some(ValueKind::ResponseFile) {
                for path in arg.value.iter().flat_map(|value| value.split(',')) {
                    if let Some(file_list) = self.read_response_file(path, &list.origin) {
                        expanded_args.extend(self.expand_args(&file_list, dialect));
                    }
                }
            }
            expanded_args.push((arg, list.origin.clone()));
        }
        expanded_args
    }

    /// Returns `None` if the file was already read, or is invalid, which the compiler reports.
    fn read_response_file(&mut self, path: &str, parent: &FlagOrigin) -> Option<FlagList> {
        if !self.visited_response_files.insert(path.to_owned()) {
            return None;
        }
        let tokens = shlex::split(&fs::read_to_string(self.package_root.join(path)).ok()?)?;
        let parent = Box::new(parent.clone());
        Some(FlagList {
            origin: FlagOrigin::ResponseFile { path: path.to_owned(), parent },
            tokens,
        })
    }

    /// Returns why this build cannot have `arg`, as a predicate of the flag with a hint.
    fn find_restriction(&self, arg: &Arg) -> Option<&'static str> {
        Some(match arg.get_restriction()? {
            Restriction::SelectsOutput => {
                "selects the compiler's output, which `embed`, `compile` or `emit` determines; \
                 remove it, and use `emit` for PTX, cubins or preprocessed source"
            }
            Restriction::NamesOutputPath => {
                "sets the location of the compiler's files, which gpu-build determines; remove it, \
                 and find the files through the build's `Output`"
            }
            Restriction::PrintsInformation => {
                "makes the compiler print information instead of compiling; remove it"
            }
            Restriction::ChangesDeviceLink => {
                "changes the device link in a way that gpu-build does not support; remove it, and \
                 call `rdc(true)` to link device code"
            }
            Restriction::EditsArchList => {
                "edits the compiler's list of archs; remove it, and list the archs with `archs`"
            }
            Restriction::OmitsHostSide if self.mode.has_host_side => {
                "omits the host code; remove it, and use `embed`, or `emit` with `device_only`"
            }
            Restriction::OmitsDeviceSide if self.mode.has_device_side => {
                "omits the device code; remove it, and use `emit` with `host_only`"
            }
            Restriction::AddsTileImage if self.mode.output_kind != OutputKind::Library => {
                "enables Tile kernels, which nvcc puts only into host objects; use `compile`, or \
                 replace the flag with `--simt-only` to omit those kernels"
            }
            Restriction::OmitsHostSide
            | Restriction::OmitsDeviceSide
            | Restriction::AddsTileImage => return None,
        })
    }

    /// The graph flags of build.rs are settings by now. Those in variables and response files must
    /// agree with the settings.
    fn find_conflict(&self, arg: &Arg, origin: &FlagOrigin) -> Option<&'static str> {
        let mode = self.mode;
        let is_from_variable = matches!(origin, FlagOrigin::Variable(_));
        match arg.get_graph_option()? {
            // A response file also reaches the device link, where `-x` would apply to the objects.
            GraphOption::Language
                if self.names_redundant_kind(arg) && (is_from_variable || !mode.is_relocatable) =>
            {
                None
            }
            GraphOption::Language => Some(
                "selects a language that cannot apply here; in build.rs, use `kind` in \
                 `file_with`, or the flags `-x cu` and `-x hip`",
            ),
            GraphOption::DeviceLto if !mode.has_lto => {
                Some("requires `lto(true)` in build.rs; enable that, or remove the flag")
            }
            GraphOption::KeepIntermediates if !mode.keeps_intermediates && !is_from_variable => {
                Some(
                    "requires `keep_intermediates(true)` in build.rs; enable that, or remove the flag",
                )
            }
            _ if arg.get_rdc_value().is_some_and(|has_rdc| has_rdc != mode.is_relocatable) => {
                Some("contradicts the `rdc` setting of build.rs; change that, or remove the flag")
            }
            _ => None,
        }
    }

    fn names_redundant_kind(&self, arg: &Arg) -> bool {
        let kind = arg.value.as_deref().and_then(parse_language_kind);
        kind.is_some() && kind == self.redundant_kind
    }
}

/// Returns the kind that the `value` of `-x` names, if any.
pub(in crate::configure) fn parse_language_kind(value: &str) -> Option<Kind> {
    match value.trim_start_matches(['=', ' ']) {
        "cu" | "cuda" => Some(Kind::Cuda),
        "hip" => Some(Kind::Hip),
        _ => None,
    }
}

fn reject_if_some(problem: Option<&str>, arg: &Arg, origin: &FlagOrigin) -> Result<()> {
    match problem {
        Some(problem) => bail!("{} {problem}", origin.describe_flag(arg)),
        None => Ok(()),
    }
}
