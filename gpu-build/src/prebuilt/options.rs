//! Describes a build's options as text, which is part of the stored format.
//!
//! The structs are destructured without `..`, so that a new option does not compile until it is
//! described or explicitly ignored.

use std::collections::BTreeMap;
use std::iter;
use std::path::Path;

use anyhow::{Result, bail, ensure};

use super::record::{Table, Unit};
use super::roots::Roots;
use crate::args::{Dialect, Setting};
use crate::configure::{Config, Language, LinkOptions, Module, Pass, Source, Variant, VariantId};
use crate::options::Settings;
use crate::target::arch::Arch;

pub(super) const TARGET_OPTION: &str = "target";

/// The options that follow from the target, and do not affect the API.
pub(super) const PLATFORM_OPTIONS: [&str; 3] = [TARGET_OPTION, "C++ library", "C runtime"];

/// One source in one language.
pub(super) struct UnitRef<'a> {
    pub(super) source: &'a Source,
    pub(super) variant_id: VariantId,
    variant: &'a Variant,
}

/// Lists the units of `config` by their names in a record.
pub(super) fn list_units<'a>(
    config: &'a Config,
    roots: &Roots<'_>,
) -> BTreeMap<String, UnitRef<'a>> {
    let mut units = BTreeMap::new();
    for module in &config.modules {
        for source in &module.sources {
            for &variant_id in &source.variants {
                let variant = &config.variants[variant_id];
                let language = match variant.language {
                    Language::C => "c",
                    language => language.get_kind().map_or("c++", |kind| kind.as_str()),
                };
                let name = format!("{} as {language}", describe_source(module, source, roots));
                units.insert(name, UnitRef { source, variant_id, variant });
            }
        }
    }
    units
}

pub(super) fn describe_build(config: &Config, link: &LinkOptions, roots: &Roots<'_>) -> Table {
    let Config {
        package,
        mode,
        modules,
        generates_bindings,
        embeds_ptx,
        signatures_path,
        cuda,
        // It is the name of the variants' directory.
        name: _,
        // `describe_unit` covers the options in these. The rest locates the toolchain.
        variants: _,
        link_variants: _,
        hip: _,
        openmp: _,
        // These do not affect the outputs.
        skip_variable: _,
        execution: _,
        prebuilt: _,
    } = config;

    let switches = [
        ("compile", mode.has_host_side),
        ("rdc", mode.is_relocatable),
        ("lto", mode.has_lto),
        ("generate_bindings", *generates_bindings),
        ("embed_ptx", *embeds_ptx),
        ("uncompressed", cuda.vendor.no_compression),
        ("cuda_with_clang", cuda.get_clang().is_some()),
    ];
    let mut sources = Vec::new();
    for module in modules {
        sources.extend(module.sources.iter().map(|source| describe_source(module, source, roots)));
    }
    let enabled_switches = switches.iter().filter(|(_, is_enabled)| *is_enabled);
    let cpp_library = link.cpp_stdlib.rsplit('=').next().filter(|_| mode.has_host_side);
    let has_static_crt = mode.has_host_side && package.is_for_windows() && package.has_static_crt;
    let entries = [
        ("settings", enabled_switches.map(|(name, _)| (*name).to_owned()).collect()),
        ("signatures", signatures_path.iter().map(|path| describe_path(path, roots)).collect()),
        ("sources", sources),
        (TARGET_OPTION, vec![package.target.clone()]),
        ("C runtime", Vec::from_iter(has_static_crt.then(|| "static".to_owned()))),
        ("C++ library", Vec::from_iter(cpp_library.map(str::to_owned))),
    ];
    let entries = entries.into_iter().filter(|(_, values)| !values.is_empty());
    entries.map(|(name, values)| (name.to_owned(), values)).collect()
}

/// Describes the options of the host pass, and of each pass of `archs` that differs from the last.
pub(super) fn describe_unit(unit: &UnitRef<'_>, archs: &[Arch], roots: &Roots<'_>) -> Unit {
    let mut options = Table::new();
    let mut previous_values = Vec::new();
    for pass in iter::once(Pass::Host).chain(archs.iter().cloned().map(Pass::Device)) {
        let mut values = describe_settings(unit.variant.resolve_settings(&pass), roots);
        if let Some(arch) = pass.get_arch().filter(|arch| unit.variant.is_cross_assembled(arch)) {
            values.push(format!("virtual_arch {}", unit.variant.get_virtual_arch(arch)));
        }
        if values != previous_values {
            let name = pass.get_arch().map_or("host".to_owned(), Arch::to_string);
            options.insert(name, values.clone());
            previous_values = values;
        }
    }
    if let Some(instantiation) = &unit.source.instantiation {
        options.insert("instances".to_owned(), instantiation.list_instance_names());
    }
    Unit { archs: archs.to_vec(), options }
}

/// Fails with the first value in which the tables differ. `subject` is what they describe.
pub(super) fn ensure_equal(recorded: &Table, actual: &Table, subject: &str) -> Result<()> {
    for name in recorded.keys().chain(actual.keys()) {
        // An absent pass has the options of the previous one, so it differs from an empty one.
        let has_same_presence = recorded.contains_key(name) == actual.contains_key(name);
        let [recorded, actual] =
            [recorded, actual].map(|table| table.get(name).map_or(&[][..], Vec::as_slice));
        let index = iter::zip(recorded, actual).take_while(|(left, right)| left == right).count();
        let format_value = |values: &[String]| {
            values.get(index).map_or("nothing".to_owned(), |value| format!("{value:?}"))
        };
        if recorded != actual {
            bail!(
                "{subject} has {} in {name:?}, where the variant has {}",
                format_value(actual),
                format_value(recorded)
            );
        }
        ensure!(has_same_presence, "{subject} differs in whether its options apply to {name:?}");
    }
    Ok(())
}

fn describe_settings(settings: Settings, roots: &Roots<'_>) -> Vec<String> {
    let Settings {
        includes,
        defines,
        flags,
        host_flags,
        standard,
        fast_math,
        line_info,
        device_debug,
        max_registers,
        per_thread_default_stream,
        // The configure stage has moved it to `standard`.
        c_standard: _,
        // A finished result is faster still, and has no warnings.
        fast_compile: _,
        warnings_into_errors: _,
    } = settings;

    let mut values = Vec::new();
    values.extend(includes.iter().map(|path| format!("include {}", describe_path(path, roots))));
    values.extend(defines.iter().map(|define| format!("define {define}")));
    for (name, flags) in [("flag", flags), ("host_flag", host_flags)] {
        for arg in Dialect::Any.parse_args(&flags) {
            let format_token = |token: &String| match arg.get_setting() {
                Some(Setting::HostCompiler) => None,
                Some(Setting::Define) => Some(format!("{name} {token}")),
                _ => Some(format!("{name} {}", roots.to_portable_flag(token))),
            };
            values.extend(arg.tokens.iter().filter_map(format_token));
        }
    }
    values.extend(standard.map(|standard| format!("std {standard}")));
    values.extend(max_registers.map(|count| format!("max_registers {count}")));
    for (name, value) in [
        ("fast_math", fast_math),
        ("line_info", line_info),
        ("device_debug", device_debug),
        ("per_thread_default_stream", per_thread_default_stream),
    ] {
        values.extend(value.map(|value| format!("{name} {value}")));
    }
    values
}

fn describe_source(module: &Module, source: &Source, roots: &Roots<'_>) -> String {
    let path = describe_path(&source.path, roots);
    // The name of a private module can depend on an absolute path.
    match module.is_public.then_some(&module.name).or(source.disambiguator.as_ref()) {
        Some(name) => format!("{path} in module {name}"),
        None => path,
    }
}

fn describe_path(path: &Path, roots: &Roots<'_>) -> String {
    roots.to_portable_path(path).unwrap_or_else(|| path.display().to_string())
}
