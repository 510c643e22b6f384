//! Parses the flags that select archs: `-gencode`, `-arch`, `-code` and `--offload-arch`.

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::FlagOrigin;
use crate::args::{Arg, GraphOption};
use crate::target::arch::{self, Arch, CrossAssembly};

/// The prefix of an arch whose code stays IR until the device link.
const LTO_PREFIX: &str = "lto_";

/// nvcc's and the shell's ways to group a list of archs.
const GROUPING_CHARACTERS: [char; 5] = ['[', ']', '"', '\'', '\\'];

/// What the arch flags in one list of flags request.
#[derive(Default)]
pub(in crate::configure) struct ArchFlags {
    /// Each element is a valid argument of `arch`.
    pub(in crate::configure) archs: Vec<String>,
    /// Those of `archs` that are not assembled from their own PTX.
    pub(in crate::configure) cross_assemblies: Vec<CrossAssembly>,
    pub(in crate::configure) has_lto: bool,
}

impl ArchFlags {
    /// Ignores the `args` that do not select archs.
    pub(in crate::configure) fn parse(args: &[Arg], origin: &FlagOrigin) -> Result<Self> {
        let find_last = |option| args.iter().rfind(|arg| arg.get_graph_option() == Some(option));
        let virtual_arch_arg = find_last(GraphOption::VirtualArch);
        let has_code_archs = find_last(GraphOption::CodeArchs).is_some();

        let mut flags = Self::default();
        for arg in args {
            let result = match (arg.get_graph_option(), virtual_arch_arg) {
                (Some(GraphOption::GenerateCode), _) => flags.add_gencode(arg),
                (Some(GraphOption::CodeArchs), Some(arch_arg)) => flags.add_pair(arch_arg, arg),
                (Some(GraphOption::CodeArchs), None) => {
                    Err(anyhow!("it requires `-arch` in the same list of flags"))
                }
                (Some(GraphOption::VirtualArch), Some(last)) if has_code_archs && arg == last => {
                    continue;
                }
                (Some(option), _) if option.selects_archs() => flags.add_arch_list(arg),
                _ => continue,
            };
            result.with_context(|| format!("{} is invalid", origin.describe_flag(arg)))?;
        }
        Ok(flags)
    }

    fn add_arch_list(&mut self, arg: &Arg) -> Result<()> {
        for name in arch::split_list(&get_ungrouped_value(arg)?) {
            let name = self.replace_lto_prefix(name, "sm_");
            arch::parse_list(&name)?;
            self.archs.push(name);
        }
        Ok(())
    }

    /// For `-arch` together with `-code`.
    fn add_pair(&mut self, arch_arg: &Arg, code_arg: &Arg) -> Result<()> {
        let virtual_arch = get_ungrouped_value(arch_arg)?;
        let code_archs = get_ungrouped_value(code_arg)?;
        arch::split_list(&code_archs).try_for_each(|name| self.add_code_arch(&virtual_arch, name))
    }

    /// The value has the form `arch=compute_80,code=[sm_80,compute_80]`, in either order.
    fn add_gencode(&mut self, arg: &Arg) -> Result<()> {
        let value = get_ungrouped_value(arg)?;
        let mut virtual_archs = Vec::new();
        let mut code_archs = Vec::new();
        for field in arch::split_list(&value) {
            match field.split_once('=') {
                Some(("arch", name)) => virtual_archs.push(name),
                Some(("code", name)) => code_archs.push(name),
                None if !code_archs.is_empty() => code_archs.push(field),
                _ => bail!("expected `arch=…,code=…`, found `{field}`"),
            }
        }
        let (&[virtual_arch], [_, ..]) = (&virtual_archs[..], &code_archs[..]) else {
            bail!("expected `arch=…,code=…`, found `{value}`");
        };
        code_archs.into_iter().try_for_each(|name| self.add_code_arch(virtual_arch, name))
    }

    fn add_code_arch(&mut self, virtual_name: &str, code_name: &str) -> Result<()> {
        let ptx = Arch::parse(&self.replace_lto_prefix(virtual_name, "compute_"))?;
        ensure!(ptx.is_ptx(), "expected a virtual arch such as compute_80, found {ptx}");
        let requested = Arch::parse(&self.replace_lto_prefix(code_name, "sm_"))?;
        let code = arch::resolve_code_arch(&ptx, &requested)
            .with_context(|| format!("{requested} cannot be generated from {ptx}"))?;
        self.archs.push(code.to_string());
        if code.to_binary() != ptx.to_binary() {
            self.cross_assemblies.push(CrossAssembly { ptx, binary: code });
        }
        Ok(())
    }

    /// Converts `lto_80` to an ordinary arch name, and records that it requests LTO.
    fn replace_lto_prefix(&mut self, name: &str, prefix: &str) -> String {
        let Some(version) = name.strip_prefix(LTO_PREFIX) else { return name.to_owned() };
        self.has_lto = true;
        format!("{prefix}{version}")
    }
}

fn get_ungrouped_value(arg: &Arg) -> Result<String> {
    Ok(arg.require_value()?.replace(GROUPING_CHARACTERS, ""))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::args::Dialect;

    /// Returns the archs, each cross assembly as `ptx>binary`, and `lto`; or else the error.
    fn parse_flags(command_line: &str) -> String {
        let tokens: Vec<_> = command_line.split(' ').map(str::to_owned).collect();
        let origin = FlagOrigin::Variable("FLAGS");
        let flags = match ArchFlags::parse(&Dialect::Any.parse_args(&tokens), &origin) {
            Ok(flags) => flags,
            Err(error) => return format!("{error:#}"),
        };
        let mut parts = flags.archs;
        for CrossAssembly { ptx, binary } in flags.cross_assemblies {
            parts.push(format!("{ptx}>{binary}"));
        }
        if flags.has_lto {
            parts.push("lto".to_owned());
        }
        parts.join(" ")
    }

    #[test]
    fn every_spelling_of_an_arch_flag_is_parsed() {
        for (flags, expected) in [
            ("-O3 -gencode arch=compute_80,code=sm_80", "sm_80"),
            ("-gencode=code=sm_90a,arch=compute_90a", "sm_90a"),
            ("-gencode=arch=compute_80,code=[sm_80,compute_80]", "sm_80 compute_80"),
            (r#"--generate-code=arch=compute_80,code=\"compute_80,sm_80\""#, "compute_80 sm_80"),
            ("-arch=sm_80 --gpu-architecture native", "sm_80 native"),
            ("-code=sm_80 -arch compute_80", "sm_80"),
            ("--offload-arch=gfx90a,gfx906", "gfx90a gfx906"),
        ] {
            assert_eq!(parse_flags(flags), expected, "{flags}");
        }
    }

    #[test]
    fn code_arch_has_the_meaning_that_nvcc_gives_it() {
        for (value, expected) in [
            ("compute_100f,code=sm_100", "sm_100f"),
            ("compute_100f,code=sm_103", "sm_103f compute_100f>sm_103f"),
            ("compute_100f,code=sm_100a", "sm_100a compute_100f>sm_100a"),
            ("compute_80,code=[sm_80,sm_86]", "sm_80 sm_86 compute_80>sm_86"),
            ("compute_90,code=sm_90a", "sm_90a compute_90>sm_90a"),
            ("compute_80,code=lto_80", "sm_80 lto"),
            ("lto_80,code=lto_80", "sm_80 lto"),
        ] {
            assert_eq!(parse_flags(&format!("-gencode=arch={value}")), expected, "{value}");
        }
        assert_eq!(parse_flags("-arch=lto_80"), "sm_80 lto");
    }

    #[test]
    fn pair_that_nvcc_rejects_is_rejected() {
        for (ptx, code) in [
            ("compute_86", "sm_80"),
            ("compute_80", "compute_86"),
            ("compute_90a", "sm_90"),
            ("compute_100f", "sm_120"),
            ("compute_100f", "compute_100"),
            ("compute_80", "gfx90a"),
        ] {
            let flag = format!("-gencode=arch={ptx},code={code}");
            let expected = format!(
                "the flag `{flag}` from FLAGS is invalid: {code} cannot be generated from {ptx}"
            );
            assert_eq!(parse_flags(&flag), expected);
        }
    }

    #[test]
    fn malformed_value_is_rejected() {
        for (flags, expected) in [
            ("-gencode=sm_80", "expected `arch=…,code=…`, found `sm_80`"),
            ("-gencode=arch=compute_80", "expected `arch=…,code=…`, found `arch=compute_80`"),
            ("-gencode=arch=sm_80,code=sm_80", "expected a virtual arch"),
            ("-code=sm_86", "it requires `-arch` in the same list"),
            ("-arch=sm80x", "`sm80x` is not a GPU arch"),
            ("-arch", "the flag `-arch` from FLAGS is invalid: it has no value"),
        ] {
            let error = parse_flags(flags);
            assert!(error.contains(expected), "{error}");
        }
    }
}
