//! Converts the flags that change the action graph into the equivalent builder settings: `archs`,
//! `kind`, `rdc`, `lto` and `keep_intermediates`.

use std::mem;

use anyhow::{Context, Result, bail, ensure};

use super::Env;
use super::flags::{ArchFlags, FlagOrigin, NvccVariables, parse_language_kind};
use crate::args::{Arg, Dialect, GraphOption};
use crate::options::{BuildSpec, Input, Options, Scope};
use crate::target::Kind;
use crate::target::arch::CrossAssembly;

/// Returns `spec` with those flags replaced by settings.
pub(super) fn convert_to_settings(spec: &BuildSpec, env: &Env) -> Result<BuildSpec> {
    let mut spec = spec.clone();
    let mut switches = Switches::default();
    let mut shared = SourceSettings::default();
    shared.extract_from_options(&mut spec.options, &FlagOrigin::BUILD, &mut switches)?;
    // Outside a vendor's scope, `-x` also applies to the `.cu` files.
    spec.kinds.extend_from_slice(&shared.kinds);
    for (method, options) in [
        ("cuda", &mut spec.cuda.options),
        ("hip", &mut spec.hip.options),
        ("openmp_options", &mut spec.openmp.options),
    ] {
        let origin = FlagOrigin::BUILD.enter_method(method);
        shared.extract_from_options(options, &origin, &mut switches)?;
    }

    for (input, file) in &mut spec.inputs {
        let mut settings = SourceSettings::default();
        settings.extract_from_options(&mut file.options, &get_file_origin(input), &mut switches)?;
        file.archs.extend(settings.archs);
        file.cross_assemblies.extend(settings.cross_assemblies);
        file.kinds.extend(settings.kinds);
        file.default_kinds.clone_from(&shared.kinds);
    }
    spec.archs.extend(shared.archs);
    spec.cuda.vendor.cross_assemblies = shared.cross_assemblies;

    spec.keep_intermediates |= switches.keeps_intermediates || has_keep_variable(&spec, env);
    let rdc_origin = switches.rdc_flag.or_else(|| spec.rdc.then(|| "`rdc(true)`".to_owned()));
    if let (Some(rdc_origin), Some(flag)) = (&rdc_origin, &switches.no_rdc_flag) {
        bail!("{flag} contradicts {rdc_origin}; `rdc` applies to the whole build, so remove one");
    }
    spec.rdc = rdc_origin.is_some();
    if let Some(flag) = switches.lto_flag {
        ensure!(spec.rdc, "{flag} requires a device link; call `rdc(true)`, or remove the flag");
        spec.cuda.vendor.lto = true;
    }
    Ok(spec)
}

/// The settings that apply to the whole build, whichever scope has the flag.
#[derive(Default)]
struct Switches {
    /// Describes a flag that enables rdc and is the last rdc flag of its list.
    rdc_flag: Option<String>,
    /// Describes a flag that disables rdc and is the last rdc flag of its list.
    no_rdc_flag: Option<String>,
    keeps_intermediates: bool,
    /// Describes a flag that enables LTO.
    lto_flag: Option<String>,
}

/// The settings that apply to the sources whose options have the flag.
#[derive(Default)]
struct SourceSettings {
    archs: Vec<String>,
    cross_assemblies: Vec<CrossAssembly>,
    kinds: Vec<Kind>,
}

impl SourceSettings {
    /// Removes the graph flags from every scope except `host`.
    fn extract_from_options(
        &mut self,
        options: &mut Options,
        origin: &FlagOrigin,
        switches: &mut Switches,
    ) -> Result<()> {
        let args = Dialect::Any.parse_args(&mem::take(&mut options.settings.flags));
        let arch_flags = ArchFlags::parse(&args, origin)?;
        self.archs.extend(arch_flags.archs);
        self.cross_assemblies.extend(arch_flags.cross_assemblies);
        if arch_flags.has_lto {
            switches.lto_flag = Some(format!("an `lto_` arch from {origin}"));
        }
        match args.iter().rev().find_map(|arg| Some((arg, arg.get_rdc_value()?))) {
            Some((arg, true)) => switches.rdc_flag = Some(origin.describe_flag(arg)),
            Some((arg, false)) => switches.no_rdc_flag = Some(origin.describe_flag(arg)),
            None => {}
        }
        for arg in args {
            let is_converted = self
                .convert_arg(&arg, origin, switches)
                .with_context(|| format!("{} is invalid", origin.describe_flag(&arg)))?;
            if !is_converted {
                options.settings.flags.extend(arg.tokens);
            }
        }
        for (scope, nested_options) in &mut options.scopes {
            if *scope != Scope::Host {
                self.extract_from_options(nested_options, &origin.enter_scope(scope), switches)?;
            }
        }
        Ok(())
    }

    /// Returns false if `arg` is for the compiler.
    fn convert_arg(
        &mut self,
        arg: &Arg,
        origin: &FlagOrigin,
        switches: &mut Switches,
    ) -> Result<bool> {
        let Some(option) = arg.get_graph_option() else { return Ok(false) };
        match option {
            GraphOption::Language => match parse_language_kind(arg.require_value()?) {
                Some(kind) => self.kinds.push(kind),
                None => return Ok(false),
            },
            GraphOption::Rdc | GraphOption::NoRdc | GraphOption::RdcValue => {
                ensure!(arg.get_rdc_value().is_some(), "expected `true` or `false`");
            }
            GraphOption::DeviceLto => switches.lto_flag = Some(origin.describe_flag(arg)),
            GraphOption::KeepIntermediates => switches.keeps_intermediates = true,
            GraphOption::Threads => _ = arg.require_value()?,
            GraphOption::Redundant
            | GraphOption::GenerateCode
            | GraphOption::VirtualArch
            | GraphOption::CodeArchs
            | GraphOption::OffloadArch => {}
        }
        Ok(true)
    }
}

fn get_file_origin(input: &Input) -> FlagOrigin {
    match input {
        Input::File(path) => FlagOrigin::from_file(path),
        Input::Glob(pattern) => FlagOrigin::BUILD.enter_method(format!("glob_with({pattern:?})")),
        Input::Library(_) => FlagOrigin::BUILD,
    }
}

fn has_keep_variable(spec: &BuildSpec, env: &Env) -> bool {
    let variables = NvccVariables::from_env(&spec.cuda, env);
    let mut args = variables.iter_lists().flat_map(|list| Dialect::Nvcc.parse_args(&list.tokens));
    args.any(|arg| arg.get_graph_option() == Some(GraphOption::KeepIntermediates))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn convert_flags(command_line: &str) -> Result<BuildSpec> {
        let mut spec = BuildSpec::default();
        spec.options.settings.flags = command_line.split(' ').map(str::to_owned).collect();
        convert_to_settings(&spec, &Env::new([("PATH", "")]))
    }

    #[test]
    fn only_graph_flags_are_removed() {
        let spec = convert_flags("-O3 -arch sm_80 --verbose -c -t2 --threads 0 -Werror -v -w");
        let spec = spec.unwrap();
        assert_eq!(spec.archs, ["sm_80"]);
        assert_eq!(spec.options.settings.flags, ["-O3", "-Werror", "-w"]);
    }

    #[test]
    fn rdc_and_lto_flags_become_settings() {
        let get_switches = |flags: &str| {
            let spec = convert_flags(flags).unwrap();
            assert!(spec.options.settings.flags.is_empty());
            (spec.rdc, spec.cuda.vendor.lto)
        };
        assert_eq!(["-rdc true", "-dc", "-fgpu-rdc"].map(get_switches), [(true, false); 3]);
        let disabling_flags = ["-rdc=false", "-dc -dw", "-fgpu-rdc -fno-gpu-rdc"];
        assert_eq!(disabling_flags.map(get_switches), [(false, false); 3]);
        let lto_flags = ["-rdc=true -dlto", "-lto -dc", "-dc -gencode=arch=compute_80,code=lto_80"];
        assert_eq!(lto_flags.map(get_switches), [(true, true); 3]);
    }

    #[test]
    fn save_temps_becomes_keep_intermediates() {
        let spec = convert_flags("-save-temps=obj").unwrap();
        assert!(spec.keep_intermediates && spec.options.settings.flags.is_empty());

        let env = Env::new([("NVCC_APPEND_FLAGS", "--keep")]);
        assert!(convert_to_settings(&BuildSpec::default(), &env).unwrap().keep_intermediates);
    }

    #[test]
    fn forwarded_flags_are_not_extracted() {
        let flags = "-Xptxas -v --ptxas-options=-v --compiler-options -arch --future-options -v";
        assert_eq!(convert_flags(flags).unwrap().options.settings.flags.join(" "), flags);
    }

    #[test]
    fn invalid_graph_flag_is_reported_with_its_origin() {
        for (flags, expected) in [
            ("-rdc=1", "the flag `-rdc=1` from `flag` in build.rs is invalid: expected `true`"),
            ("-dlto", "the flag `-dlto` from `flag` in build.rs requires a device link"),
            ("-arch=lto_80", "an `lto_` arch from `flag` in build.rs requires a device link"),
        ] {
            let message = format!("{:#}", convert_flags(flags).unwrap_err());
            assert!(message.starts_with(expected), "{message}");
        }
    }
}
