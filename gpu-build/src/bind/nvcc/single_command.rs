//! Single-command mode: compiles each source in one nvcc job, if the plan is not replayed.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};

use super::plan::{CompilePlan, DEVICE_CODE, FatbinEntry, IntermediateName, PREPROCESSED, STUBS};
use super::type_queries;
use crate::bind::context::Context;
use crate::bind::driver::Driver;
use crate::bind::step::{ActionGroup, Step};
use crate::bind::unit_files::UnitFiles;
use crate::bind::{abi, flags};
use crate::cache::CachePolicy;
use crate::configure::{Language, OutputKind, Pass, Variant};
use crate::graph::{Action, FileType};
use crate::job::{DeclarationFiles, Job, JobGraph};
use crate::options::Settings;
use crate::target::Kind;
use crate::target::arch::CodeKind;
use crate::util::invocation::Invocation;

pub(super) struct SingleCommandDriver<'a> {
    variant: &'a Variant,
    /// Has all arguments except those that name a source's files.
    nvcc: Invocation,
    fatbin_entries: Vec<FatbinEntry>,
    /// The host compiler writes one next to each file that it preprocesses. MSVC writes none.
    depfiles: BTreeSet<IntermediateName>,
    /// The passes whose declaration files are read.
    reflected_passes: Vec<Pass>,
}

impl<'a> SingleCommandDriver<'a> {
    /// `plan` is the dry run of `nvcc`.
    pub(super) fn new(nvcc: Invocation, plan: &CompilePlan, context: Context<'a>) -> Result<Self> {
        let config = context.config;
        ensure!(
            config.mode.is_linked_into_crate(),
            "single-command mode supports only `embed` and `compile`"
        );
        ensure!(
            has_uniform_settings(context),
            "single-command mode takes no options from `for_arch`, `device` or `host`, except host flags"
        );
        let settings = context.resolve_settings(&context.get_first_pass());
        let host_flags = collect_host_flags(plan, context)?;

        let mut nvcc = nvcc.arg("--keep").args(flags::format_include_flags(&settings));
        let mut depfiles = BTreeSet::new();
        if config.package.is_for_msvc() {
            nvcc = nvcc.args(format_msvc_flags(&settings, &host_flags));
        } else {
            nvcc = nvcc.args(format_shell_flags(&settings, host_flags, context)?);
            let stems = plan.iter_intermediates().filter_map(|name| name.strip_suffix(".ii"));
            depfiles.extend(stems.map(|stem| format!("{stem}.d")));
        }
        let is_reflected = config.mode.output_kind == OutputKind::Modules;
        let reflected_passes = if is_reflected { context.list_passes() } else { Vec::new() };
        Ok(Self {
            variant: context.variant,
            nvcc,
            fatbin_entries: plan.fatbin_entries.clone(),
            depfiles,
            reflected_passes,
        })
    }

    /// Returns the path of the intermediate `name` of a device pass.
    fn get_pass_path(&self, pass: &Pass, files: UnitFiles<'_>, name: &str) -> Option<PathBuf> {
        let virtual_arch = self.variant.get_virtual_arch(pass.get_arch()?);
        let mut entries = self.fatbin_entries.iter();
        // nvcc puts the arch in the name only if there are several.
        if entries.all(|entry| self.variant.get_virtual_arch(&entry.arch) == virtual_arch) {
            Some(get_intermediate_path(files, name))
        } else {
            Some(get_intermediate_path(files, &format!("{virtual_arch}.{name}")))
        }
    }

    fn find_fatbin_entry(&self, action: &Action<'_>) -> Option<&FatbinEntry> {
        let code_kind = match action.output {
            FileType::Assembly => CodeKind::Ptx,
            FileType::Object | FileType::Ir => CodeKind::Binary,
            _ => return None,
        };
        let arch = action.side.get_arch()?.with_code_kind(code_kind);
        self.fatbin_entries.iter().find(|entry| entry.arch == arch)
    }
}

impl Driver for SingleCommandDriver<'_> {
    fn select_step(&self, _: &Action<'_>) -> Step {
        Step::All
    }

    fn add_jobs(&self, group: &ActionGroup<'_>, job_graph: &mut JobGraph) -> Result<()> {
        let files = group.files;
        let mut nvcc = self
            .nvcc
            .clone()
            .path_arg("--keep-dir=", &get_keep_directory(files))
            .args(files.list_source_args())
            .path_arg("--output-file=", &group.output);
        if group.get_source().path.extension().is_none_or(|extension| extension != "cu") {
            nvcc = nvcc.arg("--x=cu");
        }
        let mut depfiles: Vec<_> =
            self.depfiles.iter().map(|name| get_intermediate_path(files, name)).collect();
        if depfiles.is_empty() {
            let depfile = files.get_path(None, "d");
            nvcc = nvcc.args(["-MD", "-MT", "code", "-MF"]).path_arg("", &depfile);
            depfiles.push(depfile);
        }

        let mut job = Job { cache_policy: CachePolicy::Never, depfiles, ..group.create_job(nvcc) };
        for entry in &self.fatbin_entries {
            job.outputs.push(get_intermediate_path(files, &entry.name));
        }
        for pass in &self.reflected_passes {
            for name in [DEVICE_CODE, STUBS, PREPROCESSED, "ptx"] {
                let path = self.get_pass_path(pass, files, name);
                job.outputs.extend(path.filter(|path| !job.outputs.contains(path)));
            }
        }
        job_graph.add_job(job);
        Ok(())
    }

    fn get_output_path(&self, action: &Action<'_>, files: UnitFiles<'_>) -> PathBuf {
        match self.find_fatbin_entry(action) {
            Some(entry) => get_intermediate_path(files, &entry.name),
            None => action
                .get_pass()
                .filter(|_| action.output == FileType::Assembly)
                .and_then(|pass| self.get_pass_path(&pass, files, "ptx"))
                .unwrap_or_else(|| files.get_action_path(action)),
        }
    }

    fn get_declaration_files(&self, pass: &Pass, files: UnitFiles<'_>) -> Option<DeclarationFiles> {
        Some(DeclarationFiles::Nvcc {
            device: self.get_pass_path(pass, files, DEVICE_CODE)?,
            stubs: self.get_pass_path(pass, files, STUBS)?,
            preprocessed: self.get_pass_path(pass, files, PREPROCESSED)?,
        })
    }

    fn create_query_job(&self, group: &ActionGroup<'_>, job_graph: &mut JobGraph) -> Option<Job> {
        let pass = group.step.get_pass()?;
        let virtual_arch = self.variant.get_virtual_arch(pass.get_arch()?);
        let main_file = group.get_pass_path(type_queries::MAIN_FILE_EXTENSION);
        let nvcc = self
            .nvcc
            .clone()
            .without_prefixes(&["-gencode="])
            .replace_arg("-fatbin", "-ptx")
            .arg(super::format_gencode_flag(&virtual_arch, self.variant))
            .arg(format!("-Xcudafe={}", type_queries::FRONT_END_FLAGS.join(",")))
            .path_arg("--keep-dir=", &get_keep_directory(group.files))
            .path_arg("", &main_file)
            .path_arg("--output-file=", &main_file.with_extension("ptx"));
        let preprocessed = self.get_pass_path(pass, group.files, PREPROCESSED)?;
        let mut job = group.create_job(nvcc);
        type_queries::add_main_file(&mut job, main_file, preprocessed, group, job_graph);
        Some(job)
    }
}

fn get_keep_directory(files: UnitFiles<'_>) -> PathBuf {
    files.get_path(None, "kept")
}

fn get_intermediate_path(files: UnitFiles<'_>, name: &str) -> PathBuf {
    let main_path = files.get_main_path();
    let stem = main_path.file_stem().unwrap_or_default().display();
    get_keep_directory(files).join(format!("{stem}.{name}"))
}

/// Whether one run of nvcc can take the options of every pass.
fn has_uniform_settings(context: Context<'_>) -> bool {
    let resolve =
        |pass: &Pass| Settings { host_flags: Vec::new(), ..context.resolve_settings(pass) };
    let first_settings = resolve(&context.get_first_pass());
    context.list_passes().iter().all(|pass| resolve(pass) == first_settings)
}

/// Returns the flags from `cc`, followed by those of the `host` scope.
fn collect_host_flags(plan: &CompilePlan, context: Context<'_>) -> Result<Vec<String>> {
    if !context.config.mode.has_host_side {
        return Ok(Vec::new());
    }
    let machine = context.get_machine();
    let program = machine.find_host_compiler(Language::Cpp)?.program;
    let mut flags = machine.find_offload_host_compiler(&program, Language::Cpp)?.flags;
    abi::check_nvcc_host_flags(&flags, &plan.list_preprocessor_args(), context)?;
    flags.extend(context.resolve_settings(&Pass::Host).host_flags);
    Ok(flags)
}

/// Quotes the defines and `host_flags` so that nvcc's shell passes them on unchanged.
fn format_shell_flags(
    settings: &Settings,
    mut host_flags: Vec<String>,
    context: Context<'_>,
) -> Result<Vec<String>> {
    let config = context.config;
    host_flags.push("-MD".to_owned());
    host_flags.extend(flags::format_file_prefix_maps(context));
    let sources =
        config.iter_sources().filter(|source| source.language == Language::Gpu(Kind::Cuda));
    for path in sources.map(|source| &source.path).chain(&settings.includes) {
        ensure_shell_safe(&path.to_string_lossy())?;
    }
    ensure_shell_safe(&config.package.root.to_string_lossy())?;
    for flag in &host_flags {
        ensure_shell_safe(flag)?;
    }
    if let Some(flag) = settings.flags.iter().find(|flag| flag.contains(['$', '`'])) {
        bail!(
            "nvcc passes {flag} to a shell, which would expand it; use `define`, or remove $ and `"
        );
    }

    let mut flags: Vec<_> =
        settings.defines.iter().map(|define| format!("-D{}", escape_define(define))).collect();
    flags.extend(host_flags.iter().map(|flag| format!("-Xcompiler='{flag}'")));
    Ok(flags)
}

fn ensure_shell_safe(text: &str) -> Result<()> {
    ensure!(
        !text.contains(['$', '`', '"', '\'', '\\', ',']),
        "{text} contains a character that nvcc or its shell interprets; \
         remove $, `, \\, quotes and commas"
    );
    Ok(())
}

/// nvcc removes one level of backslashes, and puts the result between a shell's double quotes.
fn escape_define(define: &str) -> String {
    let mut escaped = String::new();
    for character in define.chars() {
        escaped += match character {
            ',' | '"' => r"\",
            '$' | '`' => r"\\",
            '\\' => r"\\\",
            _ => "",
        };
        escaped.push(character);
    }
    escaped
}

/// `host_flags` come from `cc`, and so select the C runtime that Rust links.
fn format_msvc_flags(settings: &Settings, host_flags: &[String]) -> Vec<String> {
    let mut flags = Vec::new();
    for define in &settings.defines {
        flags.push(format!("-D{}", define.replace(',', r"\,").replace('"', r#"\""#)));
    }
    // CCCL rejects MSVC's traditional preprocessor.
    flags.push("-Xcompiler=/Zc:preprocessor".to_owned());
    flags.extend(host_flags.iter().map(|flag| format!("-Xcompiler={flag}")));
    flags
}
