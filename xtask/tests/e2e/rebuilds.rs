//! Cargo reruns the build script if and only if the result could differ.

use std::fs;
use std::process::Command;

use xtask::tools;

use crate::support::*;

/// Returns the path, mtime and size of each file in the package.
fn list_files(package: &Package) -> Result<String> {
    tools::capture_stdout(Command::new("find").arg(&package.root).args(["-printf", "%p %T@ %s\n"]))
}

#[test]
fn arch_specific_header_is_watched() -> Result<()> {
    let source = "#if __CUDA_ARCH__ == 800\n#include <ampere.h>\n#endif\n\
                  #ifdef __gfx90a__\n#include \"odd $#name/amd.h\"\n#endif";
    let builder_calls = r#".arch("sm_80 sm_90 gfx906 gfx90a").flag("-isystem").flag("system")"#;
    let package = create_embed_package("headers", source, builder_calls)?;
    package.write_file("system/ampere.h", format_kernel_source("a1"))?;
    package.write_file("odd $#name/amd.h", format_kernel_source("b1"))?;
    let run_program = || package.prepare_cargo("run").expect_success();
    assert_eq!(run_program()?.stdout, "k::a1 sm_80 compute_80\nk::b1 gfx90a\n");
    assert!(!run_program()?.has_run_build_script());

    package.write_file("system/ampere.h", format_kernel_source("a2"))?;
    let build = run_program()?;
    assert!(build.has_run_build_script());
    assert_eq!(build.stdout, "k::a2 sm_80 compute_80\nk::b1 gfx90a\n");
    package.write_file("odd $#name/amd.h", format_kernel_source("b2"))?;
    assert_eq!(run_program()?.stdout, "k::a2 sm_80 compute_80\nk::b2 gfx90a\n");
    fs::remove_file(package.root.join("system/ampere.h"))?;
    assert_contains(&package.prepare_cargo("run").expect_failure()?, "ampere.h: No such file");
    Ok(())
}

#[test]
fn build_does_not_modify_source_tree_and_second_build_is_no_op() -> Result<()> {
    let package = create_embed_package("no-op", "#include \"generated.h\"", "")?;
    package.write_build_script(&format!(
        r#"let out_dir = std::env::var("OUT_DIR").unwrap();
        std::thread::sleep(std::time::Duration::from_millis(50));
        std::fs::write(format!("{{out_dir}}/generated.h"), {:?}).unwrap();
        let out_dir_alias = out_dir.replace("/build/", "/deps/../build/");
        Build::new().file("k.cu").includes([".", &out_dir_alias]){BOTH_VENDORS}.embed("kernels");"#,
        format_kernel_source("generated")
    ))?;
    // The first cargo command updates `Cargo.lock`.
    package.prepare_cargo("check").expect_success()?;
    let files_before = list_files(&package)?;
    let build = package.prepare_cargo("run").env("GPU_BUILD_ARCHS", "sm_90").expect_success()?;
    assert!(build.has_run_build_script());
    assert_eq!(build.stdout, "k::generated sm_90 compute_90 gfx90a\n");
    assert_eq!(list_files(&package)?, files_before);

    let second_build =
        package.prepare_cargo("build").env("GPU_BUILD_ARCHS", "sm_90").expect_success()?;
    assert!(!second_build.stderr.contains("Compiling no-op"), "{}", second_build.stderr);
    Ok(())
}

#[test]
fn environment_variables_of_gpu_build_and_compilers_are_watched() -> Result<()> {
    let source = "#if __has_include(<extra.h>)\n#include <extra.h>\n#endif\n".to_owned()
        + &format_kernel_source("k");
    let package = create_embed_package("variables", &source, r#".arch("sm_80")"#)?;
    package.write_file("extra-include/extra.h", format_kernel_source("extra"))?;
    // Each call adds a variable to those of the previous calls.
    let mut env_vars: Vec<(&str, &str)> = Vec::new();
    let mut run_with_env = |name, value| {
        env_vars.push((name, value));
        let mut cargo = package.prepare_cargo("run");
        cargo.command.envs(env_vars.iter().copied());
        cargo.expect_success().map(|build| build.stdout)
    };
    assert_eq!(run_with_env("UNRELATED", "1")?, "k::k sm_80 compute_80\n");
    assert_eq!(run_with_env("CUDA_COMPUTE_CAP", "86")?, "k::k sm_86 compute_86\n");
    assert_eq!(run_with_env("CUDAARCHS", "75-real;89-virtual")?, "k::k sm_75 compute_89\n");
    assert_eq!(run_with_env("GPU_BUILD_ARCHS", "compute_75")?, "k::k compute_75\n");
    assert_eq!(run_with_env("NVCC_APPEND_FLAGS", "-Dextra=renamed -DUNUSED")?, "k::k compute_75\n");
    assert_contains(&run_with_env("CPATH", "extra-include")?, "k::renamed");
    assert_contains(&run_with_env("NVCC_APPEND_FLAGS", "-Dextra=again")?, "k::again");
    assert_eq!(run_with_env("GPU_BUILD_KINDS", "hip")?, "");
    Ok(())
}

#[test]
fn compilers_and_response_files_are_watched() -> Result<()> {
    let builder_calls = r#".arch("sm_80 gfx90a")
        .cuda(|cuda| cuda.host_compiler("bin/g++").flag("--options-file=empty,flags"))
        .hip(|hip| hip.compiler("bin/clang++"))"#;
    let macros = "#define JOIN(a, b) a##b\n#define PASTE(a, b) JOIN(a, b)\n";
    let source = macros.to_owned() + &format_kernel_source("PASTE(A, B)");
    let package = create_embed_package("compilers", &source, builder_calls)?;
    let write_wrapper = |path, compiler: &str, name: &str| {
        write_mock_tool(&package, path, &format!("exec {compiler} -DA={name} \"$@\""))
    };
    write_wrapper("bin/g++", "c++", "gcc1")?;
    write_wrapper("bin/clang++", tools::CLANG, "clang1")?;
    package.write_file("empty", "-DUNUSED")?;
    package.write_file("flags", "-DB=_x")?;
    let run_program = || package.prepare_cargo("run").expect_success().map(|build| build.stdout);
    assert_eq!(run_program()?, "k::clang1B gfx90a\nk::gcc1_x sm_80 compute_80\n");

    write_wrapper("bin/g++", "c++", "gcc2")?;
    assert_contains(&run_program()?, "k::gcc2_x");
    write_wrapper("bin/clang++", tools::CLANG, "clang2")?;
    assert_contains(&run_program()?, "k::clang2B");
    package.write_file("flags", "-DB=_y")?;
    assert_contains(&run_program()?, "k::gcc2_y");
    Ok(())
}

#[test]
fn nvcc_subtools_and_toolkit_symlink_are_watched() -> Result<()> {
    let package = create_embed_package(
        "watched-toolkit-symlink",
        &format_kernel_source("k"),
        r#".arch("sm_80")"#,
    )?;
    let nvcc = find_nvcc()?;
    let toolkit_directory = nvcc.ancestors().nth(2).unwrap();
    write_symlink(&package, "cuda", toolkit_directory)?;
    let run_build = || {
        let cargo = package.prepare_cargo("build").env("NVCC", "");
        cargo.env("CUDA_PATH", package.root.join("cuda")).expect_success()
    };
    let directives = read_cargo_directives(&run_build()?)?;
    for tool in ["nvcc", "cicc", "ptxas", "fatbinary", "libdevice"] {
        let watches_tool = |line: &str| line.contains("rerun-if-changed=") && line.ends_with(tool);
        assert!(directives.lines().any(watches_tool), "{tool} is not watched");
    }
    assert!(!run_build()?.has_run_build_script());

    write_symlink(&package, "cuda", toolkit_directory)?;
    assert!(run_build()?.has_run_build_script());
    Ok(())
}

#[test]
fn script_that_handles_an_error_reruns_after_the_fix() -> Result<()> {
    let package = create_embed_package("try-embed", "#include \"broken.h\"", "")?;
    package.write_file("broken.h", "#error broken")?;
    package.write_build_script(
        r#"let result = Build::new().file("k.cu").arch("sm_80").try_embed("kernels");
        println!("cargo::rustc-env=BUILT={}", result.is_ok());"#,
    )?;
    package.write_file("src/main.rs", r#"fn main() { print!(env!("BUILT")); }"#)?;
    let run_without_toolkit =
        || package.prepare_cargo("run").env("NVCC", "/missing").expect_success();
    assert_eq!(run_without_toolkit()?.stdout, "false");
    assert!(!run_without_toolkit()?.has_run_build_script());

    assert_eq!(package.prepare_cargo("run").expect_success()?.stdout, "false");
    package.write_file("broken.h", "")?;
    assert_eq!(package.prepare_cargo("run").expect_success()?.stdout, "true");
    Ok(())
}

#[test]
fn symlink_retargeted_to_older_files_triggers_rebuild() -> Result<()> {
    let builder_calls =
        r#".arch("sm_80").include("include").cuda(|cuda| cuda.compiler("bin/nvcc"))"#;
    let package = create_embed_package("older-symlink-target", "#include <name.h>", builder_calls)?;
    package.write_file("old/name.h", format_kernel_source("old"))?;
    package.write_file("new/name.h", format_kernel_source("newer"))?;
    let wrapper_code = format!("exec '{}' -Dold=other \"$@\"", find_nvcc()?.display());
    let other_nvcc = write_mock_tool(&package, "other/nvcc", &wrapper_code)?;
    write_symlink(&package, "include", "new")?;
    write_symlink(&package, "bin/nvcc", find_nvcc()?)?;
    assert_contains(&package.prepare_cargo("run").expect_success()?.stdout, "k::new");
    write_symlink(&package, "include", "old")?;
    assert_contains(&package.prepare_cargo("run").expect_success()?.stdout, "k::old");
    write_symlink(&package, "bin/nvcc", other_nvcc)?;
    assert_contains(&package.prepare_cargo("run").expect_success()?.stdout, "k::other");
    Ok(())
}

#[test]
fn host_only_header_is_watched() -> Result<()> {
    for (name, builder_calls) in [
        ("cuda", r#".arch("sm_80")"#),
        ("hip", r#".arch("gfx90a")"#),
        ("plain", r#".arch("sm_80").flag("-MD")"#),
    ] {
        let package = create_launcher_package(&format!("host-header-{name}"), builder_calls)?;
        package.write_file(
            "k.cu",
            "#if !__CUDA_ARCH__ && !__HIP_DEVICE_COMPILE__\n#include \"host.h\"\n#endif",
        )?;
        for value in ["1", "2"] {
            package
                .write_file("host.h", format!("extern \"C\" int launch() {{ return {value}; }}"))?;
            assert_eq!(package.prepare_cargo("run").expect_success()?.stdout, value);
        }
        assert!(!package.prepare_cargo("run").expect_success()?.has_run_build_script());
    }
    Ok(())
}

#[test]
fn symlinked_include_parent_and_symlinked_source_are_watched() -> Result<()> {
    let package = Package::new("nested-symlinks")?;
    for version in ["v1", "v2"] {
        package.write_file(
            &format!("vendor/{version}/include/h.h"),
            format_kernel_source(&format!("header_{version}")),
        )?;
        package.write_file(
            &format!("{version}.cu"),
            "#include <h.h>\n".to_owned() + &format_kernel_source(version),
        )?;
    }
    write_embed_build(
        &package,
        r#".file("src/k.cu").include("vendor/lib/include").arch("compute_80")"#,
    )?;
    write_symlink(&package, "vendor/lib", "v1")?;
    write_symlink(&package, "src/k.cu", "../v1.cu")?;
    package.prepare_cargo("check").expect_success()?;
    for (symlink_path, target, expected_kernel) in
        [("vendor/lib", "v2", "header_v2"), ("src/k.cu", "../v2.cu", "\"v2\"")]
    {
        write_symlink(&package, symlink_path, target)?;
        let manifest = package.prepare_cargo("check").expect_success()?.read_manifest()?;
        assert_contains(&manifest.to_string(), expected_kernel);
    }
    Ok(())
}
