//! Inputs that do not appear in the compiler's depfile are tracked too.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::process::Command;
use std::time::Duration;

use xtask::tools;

use crate::support::*;

/// Creates a package that prints the `VALUE` that `preamble` defines in the source `file`.
fn create_value_package(
    name: &str,
    file: &str,
    preamble: &str,
    builder_calls: &str,
) -> Result<Package> {
    let package = create_launcher_package(name, "")?;
    package
        .write_file(file, format!("{preamble}\nextern \"C\" int launch() {{ return VALUE; }}"))?;
    package.write_build_script(&format!(
        r#"Build::new().file("{file}"){builder_calls}.compile("kernels");"#
    ))?;
    Ok(package)
}

/// Runs the package with `env_vars` and returns its stdout.
fn run_program(package: &Package, env_vars: &[(&str, &str)]) -> Result<String> {
    let mut cargo = package.prepare_cargo("run");
    cargo.command.envs(env_vars.iter().copied());
    Ok(cargo.expect_success()?.stdout)
}

/// Checks that an edit to the response file `flags/inner` triggers a rebuild.
fn assert_tracks_response_file(package: &Package, env_vars: &[(&str, &str)]) -> Result<()> {
    for value in ["1", "2"] {
        package.write_file("flags/inner", format!("-DVALUE={value}"))?;
        assert_eq!(run_program(package, env_vars)?, value, "{env_vars:?}");
    }
    Ok(())
}

#[test]
fn nested_response_files_are_tracked() -> Result<()> {
    let package = create_value_package("response-files", "a.cpp", "", "")?;
    package.write_file("outer", "@flags/inner")?;
    assert_tracks_response_file(&package, &[("CXXFLAGS", "@outer"), ("HOST_CXXFLAGS", "-O1")])?;
    assert_tracks_response_file(&package, &[("CPPFLAGS", "@outer")])?;
    assert_tracks_response_file(&package, &[("CXX", "g++ @outer")])?;

    let default_value = "#ifndef VALUE\n#define VALUE 0\n#endif";
    let package = create_value_package(
        "response-files-host-side",
        "k.cu",
        default_value,
        r#".arch("compute_80")"#,
    )?;
    package.write_file("outer", "@flags/inner")?;
    assert_tracks_response_file(&package, &[("CXXFLAGS", "@outer")])?;

    let builder_calls = r#".arch("compute_80").flag("--options-file=outer")"#;
    let package = create_value_package("response-files-nvcc", "k.cu", "", builder_calls)?;
    package.write_file("outer", "--options-file flags/inner")?;
    assert_tracks_response_file(&package, &[])?;

    let builder_calls = r#".arch("gfx90a").flag("--config=flags/outer.cfg")"#;
    let package = create_value_package("response-files-clang", "k.hip", "", builder_calls)?;
    package.write_file("flags/outer.cfg", "@inner")?;
    assert_tracks_response_file(&package, &[])
}

#[test]
fn clang_default_config_file_is_tracked() -> Result<()> {
    let package =
        create_value_package("clang-cfg", "a.cpp", "#ifndef VALUE\n#define VALUE 0\n#endif", "")?;
    // clang searches the directory of its canonical path, so this must be a copy, not a symlink.
    let clang = package.write_file("bin/clang++", "")?;
    fs::copy(which::which(tools::CLANG)?, &clang)?;
    package.write_file("bin/common", "-DVALUE=2")?;
    let cxx_variable = ("CXX", &*clang.to_string_lossy());
    for (file, flags, expected) in [
        ("clang++.cfg", "-DVALUE=1", "1"),
        ("clang++.cfg", "@common", "2"),
        ("common", "-DVALUE=3", "3"),
    ] {
        package.write_file(&format!("bin/{file}"), flags)?;
        assert_eq!(run_program(&package, &[cxx_variable])?, expected);
    }
    assert_eq!(run_program(&package, &[cxx_variable, ("CLANG_NO_DEFAULT_CONFIG", "1")])?, "0");
    Ok(())
}

#[test]
fn changed_prefix_map_triggers_recompile() -> Result<()> {
    let package =
        create_value_package("prefix-map", "k/k.cu", "#define VALUE sizeof __FILE__", "")?;
    for (directory, expected_size) in [("a", "7"), ("abc", "9")] {
        package.write_build_script(&format!(
            r#"Build::new().file("k/k.cu").arch("compute_80").flag("-Xcompiler")
                .flag("-ffile-prefix-map=k={directory}").compile("kernels");"#
        ))?;
        assert_eq!(run_program(&package, &[])?, expected_size);
    }
    Ok(())
}

#[test]
fn gcc_ignores_stale_precompiled_header() -> Result<()> {
    let package = create_value_package("gch", "a.cpp", "#include \"h.h\"", "")?;
    package.write_file("h.h", "#define VALUE 1")?;
    tools::run_command(Command::new("g++").current_dir(&package.root).args(["-fPIC", "h.h"]))?;
    assert_eq!(run_program(&package, &[])?, "1");
    package.write_file("h.h", "#define VALUE 2")?;
    assert_eq!(run_program(&package, &[])?, "2");
    Ok(())
}

#[test]
fn duplicate_pragma_once_header_is_tracked() -> Result<()> {
    // gcc treats `#pragma once` headers with equal contents and mtimes as one file.
    let package = create_value_package(
        "duplicate-headers",
        "a.cpp",
        "#include \"x/h.h\"\n#include \"y/all.h\"",
        "",
    )?;
    let format_header = |value: u32| format!("#pragma once\n#undef VALUE\n#define VALUE {value}\n");
    package.write_file("y/all.h", "#include \"h.h\"")?;
    let mtime = package.write_file("x/h.h", format_header(1))?.metadata()?.modified()?;
    let compile_with_copy = |text: &str, mtime| {
        File::open(package.write_file("y/h.h", text)?)?.set_modified(mtime)?;
        touch_build_script(&package)?;
        count_tool_runs("c++", &package.prepare_cargo("run").expect_success()?)
    };
    let commented_header = format_header(1).replace("once", "once // no longer a duplicate");
    for (text, new_mtime) in
        [(format_header(1), mtime - Duration::from_secs(9)), (commented_header, mtime)]
    {
        package.clear_cache()?;
        assert_eq!(compile_with_copy(&format_header(1), mtime)?, 1);
        assert_eq!(compile_with_copy(&text, new_mtime)?, 1);
    }
    package.write_file("y/h.h", format_header(2))?;
    assert_eq!(run_program(&package, &[])?, "2");
    Ok(())
}

#[test]
fn headers_that_become_duplicates_are_included_once() -> Result<()> {
    let preamble = "#include \"x.h\"\n#include \"y.h\"\n#define VALUE __COUNTER__";
    let package = create_value_package("new-duplicate-headers", "a.cpp", preamble, "")?;
    let header = "#pragma once\nstatic_assert(__COUNTER__ >= 0, \"\");\n";
    let mtime = package.write_file("x.h", header)?.metadata()?.modified()?;
    let run_with_copy = |text: &str, mtime| {
        File::open(package.write_file("y.h", text)?)?.set_modified(mtime)?;
        touch_build_script(&package)?;
        run_program(&package, &[])
    };
    let commented_header = header.replace("once", "once // not a duplicate yet");
    for (text, old_mtime) in [(header, mtime - Duration::from_secs(9)), (&commented_header, mtime)]
    {
        package.clear_cache()?;
        assert_eq!(run_with_copy(text, old_mtime)?, "2", "{text}");
        assert_eq!(run_with_copy(header, mtime)?, "1", "{text}");
    }
    Ok(())
}

#[test]
fn dangling_symlink_shadows_header_once_its_target_exists() -> Result<()> {
    let package =
        create_value_package("dangling", "a.cpp", "#include <h.h>", r#".includes(["x", "y"])"#)?;
    package.write_file("y/h.h", "#define VALUE 1")?;
    symlink("../generated/h.h", package.write_file("x/other", "")?.with_file_name("h.h"))?;
    assert_eq!(run_program(&package, &[])?, "1");
    package.write_file("generated/h.h", "#define VALUE 2")?;
    touch_build_script(&package)?;
    assert_eq!(run_program(&package, &[])?, "2");
    Ok(())
}

#[test]
fn assembler_include_in_raw_string_is_read_in_every_build() -> Result<()> {
    let preamble = r#"asm(R"(.include "value.s")"); extern "C" int VALUE;"#;
    let package = create_value_package("raw-include", "a.cpp", preamble, "")?;
    for value in ["1", "2"] {
        package
            .write_file("value.s", format!(".data\n.globl VALUE\nVALUE: .long {value}\n.text\n"))?;
        touch_build_script(&package)?;
        assert_eq!(run_program(&package, &[])?, value);
    }
    Ok(())
}

#[test]
fn coverage_object_contains_its_own_out_dir() -> Result<()> {
    let package = create_value_package("coverage", "a.cpp", "#define VALUE 1", "")?;
    for codegen_units in [1, 2] {
        let args =
            format!("check --config=profile.dev.package.coverage.codegen-units={codegen_units}");
        let build = package.prepare_cargo(&args).env("CXXFLAGS", "--coverage").expect_success()?;
        let archive = fs::read(build.get_kernels_directory().join("libkernels.a"))?;
        assert!(String::from_utf8_lossy(&archive).contains(&*build.out_dir.to_string_lossy()));
    }
    Ok(())
}

#[test]
fn tool_in_prefix_directory_is_tracked() -> Result<()> {
    let preamble =
        r#"asm(".data\n.globl VALUE\nVALUE: .long DEFSYM\n.text"); extern "C" int VALUE;"#;
    let package = create_value_package("tool-prefix-directory", "a.cpp", preamble, "")?;
    let assembler = which::which("as")?;
    for flags in ["-Btools", "-B tools", "--prefix=tools"] {
        for value in ["1", "2"] {
            let shell_code = format!("exec {} --defsym DEFSYM={value} \"$@\"", assembler.display());
            write_mock_tool(&package, "tools/as", &shell_code)?;
            assert_eq!(run_program(&package, &[("CXXFLAGS", flags)])?, value, "{flags}");
        }
    }
    Ok(())
}

#[test]
fn compiler_report_in_package_causes_no_rebuild_loop() -> Result<()> {
    let package = create_value_package("compiler-report", "a.cpp", "#define VALUE 1", "")?;
    let run_build =
        || package.prepare_cargo("run").env("CXXFLAGS", "-fopt-info-all=report").expect_success();
    package.write_file("report", "")?;
    assert_eq!(count_tool_runs("c++", &run_build()?)?, 1);
    assert_eq!(count_tool_runs("c++", &run_build()?)?, 0);
    assert!(!run_build()?.has_run_build_script());
    Ok(())
}

#[test]
fn compiler_variable_accepts_multiple_arguments() -> Result<()> {
    let package =
        create_value_package("host-commands", "a.cpp", "#include <h.h>", r#".include("x")"#)?;
    package.write_file("x/h.h", "#define VALUE 1")?;
    assert_eq!(run_program(&package, &[("CXX", "env g++")])?, "1");
    Ok(())
}

#[test]
fn forced_include_with_clang_precompiled_header_builds() -> Result<()> {
    let package =
        create_value_package("user-clang-pch", "a.cpp", "#include <h.h>", r#".include("x")"#)?;
    package.write_file("x/h.h", "#define VALUE 1")?;
    let mut clang = Command::new(tools::CLANG);
    clang.current_dir(&package.root).args("-fPIC -x c++-header x/h.h -o x/h.h.pch".split(' '));
    clang.arg(format!("--target={}-unknown-linux-gnu", std::env::consts::ARCH));
    tools::run_command(&mut clang)?;
    assert_eq!(
        run_program(&package, &[("CXX", tools::CLANG), ("CXXFLAGS", "-Werror -include x/h.h")])?,
        "1"
    );
    Ok(())
}

#[test]
fn sanitized_build_has_current_line_numbers() -> Result<()> {
    let source = "struct P { int a; }; __global__ void k(P p, int* out) { *out = p.a; }";
    let package = create_launcher_package("sanitized", r#".arch("sm_80")"#)?;
    let build_artifacts = |text: &str| {
        package.write_file("k.cu", text)?;
        let cargo = package.prepare_cargo("check").env("CXXFLAGS", "-fsanitize=address");
        read_artifacts(&cargo.expect_success()?.get_kernels_directory())
    };
    build_artifacts(source)?;
    let shifted_source = format!("// A line.\n{source}");
    let incremental_artifacts = build_artifacts(&shifted_source)?;
    package.clear_cache()?;
    assert!(incremental_artifacts == build_artifacts(&shifted_source)?);
    Ok(())
}

#[test]
fn verbose_assembly_quotes_current_comment() -> Result<()> {
    let package = Package::new("verbose-asm")?;
    package.write_build_script(
        r#"Build::new().files(["a.cpp", "b.cpp"]).emit("kernels", gpu_build::Stop::Assembly);"#,
    )?;
    package.write_file("src/main.rs", "fn main() {}")?;
    package.write_file("b.cpp", "")?;
    for comment in ["// old", "// new"] {
        package.write_file("a.cpp", format!("int f() {{ return 1; }} {comment}\n"))?;
        let build =
            package.prepare_cargo("check").env("CXXFLAGS", "-fverbose-asm").expect_success()?;
        let artifacts = read_artifacts(&build.get_kernels_directory())?;
        let assembly: Vec<_> = artifacts.into_values().flatten().collect();
        assert_contains(&String::from_utf8(assembly)?, comment);
    }
    Ok(())
}

#[test]
fn compile_with_profile_use_is_never_cached() -> Result<()> {
    let package = create_value_package("profile-use", "a.cpp", "#define VALUE 1", "")?;
    for _ in 0..2 {
        touch_build_script(&package)?;
        let build =
            package.prepare_cargo("check").env("CXXFLAGS", "-fprofile-use").expect_success()?;
        assert_eq!(count_tool_runs("c++", &build)?, 1);
    }
    Ok(())
}

#[test]
fn cargo_watches_nvcc_profile() -> Result<()> {
    let package =
        create_embed_package("nvcc-profile", &format_kernel_source("k"), r#".arch("compute_80")"#)?;
    let build = package.prepare_cargo("check").expect_success()?;
    assert_contains(&read_cargo_directives(&build)?, "/nvcc.profile\n");
    Ok(())
}

#[test]
fn file_named_like_library_flag_is_not_watched() -> Result<()> {
    let package = create_embed_package(
        "library-name",
        &format_kernel_source("k"),
        r#".arch("compute_80").flag("-llog")"#,
    )?;
    package.write_file("log", "")?;
    let directives = read_cargo_directives(&package.prepare_cargo("check").expect_success()?)?;
    assert_contains(&directives, "k.cu\n");
    assert!(!directives.contains("log\n"), "{directives}");
    Ok(())
}
