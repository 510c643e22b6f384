//! `cargo build` detects every input change, and the next build does not rerun the build script.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::time::{Duration, SystemTime};

use xtask::scratch;

use crate::support::*;

/// The location of the target directory. Cargo cannot watch a directory that contains it.
#[derive(Clone, Copy, Debug, PartialEq)]
enum TargetLocation {
    InPackage,
    OutsidePackage,
}

/// Runs `test` on one package per [`TargetLocation`]. Its program prints the `VALUE` that
/// `preamble` defines in the source at `source_path`.
fn run_for_each_location(
    name: &str,
    source_path: &str,
    preamble: &str,
    builder_calls: &str,
    test: impl Fn(&Package) -> Result<()>,
) -> Result<()> {
    for location in [TargetLocation::InPackage, TargetLocation::OutsidePackage] {
        let package = create_package(name, location)?;
        package.write_file(source_path, format_source(preamble))?;
        package.write_build_script(&format!(
            r#"Build::new().file("{source_path}"){builder_calls}.compile("kernels");"#
        ))?;
        test(&package)?;
    }
    Ok(())
}

fn create_package(name: &str, location: TargetLocation) -> Result<Package> {
    let package = create_launcher_package(&format!("{name}-{location:?}").to_lowercase(), "")?;
    fs::remove_file(package.root.join("k.cu"))?;
    if location == TargetLocation::InPackage {
        // All packages share one target directory, so that gpu-build is compiled once.
        fs::create_dir_all(scratch::get_target_directory())?;
        symlink(scratch::get_target_directory(), package.root.join("target"))?;
    }
    Ok(package)
}

fn format_source(preamble: &str) -> String {
    format!("{preamble}\nextern \"C\" int launch() {{ return VALUE; }}\n")
}

/// Returns whether `cargo build` runs the build script.
fn reruns_build_script(package: &Package) -> Result<bool> {
    Ok(package.prepare_cargo("build").expect_success()?.has_run_build_script())
}

/// Checks that the program prints `expected`, and that the next build is a no-op.
#[track_caller]
fn assert_value(package: &Package, expected: u32) -> Result<()> {
    assert_eq!(package.prepare_cargo("run").expect_success()?.stdout, expected.to_string());
    assert!(!reruns_build_script(package)?, "the build script reran without a change");
    Ok(())
}

/// Replaces `path` by renaming a file that is older than any build, and is outside the package.
fn replace_with_older_file(package: &Package, path: &str, contents: &str) -> Result<()> {
    let backup = package.get_cache_directory().with_extension("backup");
    fs::create_dir_all(backup.with_file_name(""))?;
    fs::write(&backup, contents)?;
    File::open(&backup)?.set_modified(SystemTime::now() - Duration::from_secs(3600))?;
    fs::create_dir_all(package.root.join(path).with_file_name(""))?;
    Ok(fs::rename(backup, package.root.join(path))?)
}

#[test]
fn source_replaced_by_older_file_triggers_rebuild() -> Result<()> {
    let builder_calls = r#".arch("compute_80")"#;
    run_for_each_location(
        "older-source",
        "kernels/k.cu",
        "#define VALUE 1",
        builder_calls,
        |package| {
            package.write_file("kernels/.pytest_cache/CACHEDIR.TAG", "")?;
            assert_value(package, 1)?;
            replace_with_older_file(package, "kernels/k.cu", &format_source("#define VALUE 2"))?;
            assert_value(package, 2)
        },
    )
}

#[test]
fn new_shadowing_or_probed_header_triggers_rebuild() -> Result<()> {
    let preamble =
        "#include \"h.h\"\n#if __has_include(\"probed.h\")\n#undef VALUE\n#define VALUE 4\n#endif";
    run_for_each_location(
        "new-header",
        "k.cpp",
        preamble,
        r#".includes(["a/b", "c"])"#,
        |package| {
            for (path, value) in [("c/h.h", 1), ("a/b/h.h", 2), ("h.h", 3), ("probed.h", 4)] {
                package.write_file(path, format!("#define VALUE {value}"))?;
                assert_value(package, value)?;
            }
            Ok(())
        },
    )
}

#[test]
fn retargeted_symlink_in_header_path_triggers_rebuild() -> Result<()> {
    let preamble = r#"#include "include/file.h"
        namespace nested {
        #include "include/directory/h.h"
        }
        namespace top {
        #include "top/h.h"
        }
        #define VALUE (FILE_VALUE + nested::value + top::value)"#;
    run_for_each_location("retargeted", "k.cpp", preamble, "", |package| {
        for version in [1, 2] {
            package.write_file(
                &format!("v{version}/file.h"),
                format!("#define FILE_VALUE {version}"),
            )?;
            package
                .write_file(&format!("v{version}/h.h"), format!("const int value = {version};"))?;
        }
        let symlinks =
            [("include/file.h", "../v1/file.h"), ("include/directory", "../v1"), ("top", "v1")];
        for (path, target) in symlinks {
            write_symlink(package, path, target)?;
        }
        assert_value(package, 3)?;
        for (value, (path, target)) in (4..).zip(symlinks) {
            write_symlink(package, path, target.replace("v1", "v2"))?;
            assert_value(package, value)?;
        }
        Ok(())
    })
}

#[test]
fn edited_template_read_by_build_script_triggers_rebuild() -> Result<()> {
    for location in [TargetLocation::InPackage, TargetLocation::OutsidePackage] {
        let package = create_package("template", location)?;
        package.write_build_script(
            r#"let source = std::env::var("OUT_DIR").unwrap() + "/generated.cpp";
            std::fs::write(&source, std::fs::read("k.template").unwrap()).unwrap();
            Build::new().file(source).compile("kernels");"#,
        )?;
        for value in [1, 2] {
            package.write_file("k.template", format_source(&format!("#define VALUE {value}")))?;
            assert_value(&package, value)?;
        }
    }
    Ok(())
}

#[test]
fn ignored_files_git_directory_and_nested_packages_trigger_no_rebuild() -> Result<()> {
    run_for_each_location("ignored", "src/k.cpp", "#define VALUE 1", "", |package| {
        let write_files = || {
            for path in ["run.log", ".git/index", "crates/other/Cargo.toml"] {
                package.write_file(path, "")?;
            }
            anyhow::Ok(())
        };
        package.write_file(".gitignore", "*.log\n")?;
        write_files()?;
        assert_value(package, 1)?;
        write_files()?;
        assert!(!reruns_build_script(package)?);
        Ok(())
    })
}

#[test]
fn retargeted_symlink_to_large_directory_triggers_rebuild() -> Result<()> {
    let package = create_package("large-symlink", TargetLocation::InPackage)?;
    package.write_file("k.cpp", format_source("#include <h.h>"))?;
    package.write_build_script(
        r#"Build::new().file("k.cpp").include("library/include").compile("kernels");"#,
    )?;
    for value in [1, 2] {
        package.write_file(
            &format!("../large-{value}/include/h.h"),
            format!("#define VALUE {value}"),
        )?;
    }
    for index in 0..11_000 {
        package.write_file(&format!("../large-1/tests/{}/{index}", index % 10), "")?;
    }
    for value in [1, 2] {
        write_symlink(&package, "library", format!("../large-{value}"))?;
        assert_value(&package, value)?;
    }
    Ok(())
}

#[test]
fn new_header_deep_in_large_include_directory_triggers_rebuild() -> Result<()> {
    let package = create_package("large-include", TargetLocation::OutsidePackage)?;
    let preamble = "#define HEADER(directory) <directory/new.h>\n\
                    #if __has_include(HEADER(deep))\n#define VALUE 2\n#else\n#define VALUE 1\n#endif";
    package.write_file("k.cpp", format_source(preamble))?;
    package.write_build_script(
        r#"Build::new().file("k.cpp").include("../large-headers").compile("kernels");"#,
    )?;
    drop(fs::remove_file(package.root.join("../large-headers/deep/new.h")));
    for index in 0..11_000 {
        package.write_file(&format!("../large-headers/deep/{}/{index}", index % 10), "")?;
    }
    assert_value(&package, 1)?;
    package.write_file("../large-headers/deep/new.h", "")?;
    assert_value(&package, 2)
}

#[test]
fn edited_incbin_file_outside_package_triggers_rebuild() -> Result<()> {
    let preamble = r#"#define INCBIN(file) asm(".data\n.globl VALUE\nVALUE: .incbin \"" file "\"\n.text")
        #define DIRECTORY "../incbin-data"
        INCBIN(DIRECTORY "/byte"); extern "C" char VALUE;"#;
    run_for_each_location("incbin", "k.cpp", preamble, "", |package| {
        for value in [1, 2] {
            package.write_file("../incbin-data/byte", [value])?;
            assert_value(package, value.into())?;
        }
        Ok(())
    })
}

#[test]
fn new_header_probed_through_macro_triggers_rebuild() -> Result<()> {
    let preamble = "#define HAS_HEADER __has_include\n#define QUOTE(name) #name\n\
                #if HAS_HEADER(QUOTE(first.h))\n#define VALUE 3\n\
                #elif HAS_HEADER(QUOTE(deep/second.h))\n#define VALUE 2\n\
                #else\n#define VALUE 1\n#endif";
    run_for_each_location("macro-probe", "k.cpp", preamble, r#".include("include")"#, |package| {
        for (path, value) in
            [("include/deep/other.h", 1), ("include/deep/second.h", 2), ("first.h", 3)]
        {
            package.write_file(path, "")?;
            assert_value(package, value)?;
        }
        // The result remains cached as long as no file is added.
        touch_build_script(package)?;
        assert_eq!(package.prepare_cargo("build").expect_success()?.read_jobs()?.len(), 0);
        Ok(())
    })
}

#[test]
fn replaced_header_outside_package_triggers_rebuild() -> Result<()> {
    let builder_calls = r#".include("../external/library/include")"#;
    run_for_each_location("external", "k.cpp", "#include <h.h>", builder_calls, |package| {
        let external_directory = package.root.with_file_name("external");
        drop(fs::remove_dir_all(&external_directory));
        package.write_file("../external/library/include/h.h", "#define VALUE 1")?;
        package.write_file("../external/other/include/h.h", "#define VALUE 3")?;
        assert_value(package, 1)?;
        replace_with_older_file(package, "../external/library/include/h.h", "#define VALUE 2")?;
        assert_value(package, 2)?;
        fs::rename(external_directory.join("library"), external_directory.join("old"))?;
        fs::rename(external_directory.join("other"), external_directory.join("library"))?;
        assert_value(package, 3)
    })
}

#[test]
fn rename_in_unscanned_directory_triggers_rebuild() -> Result<()> {
    let package = Package::from_directory("unscanned/crates/unscanned", "unscanned", "0.1.0")?;
    let preamble =
        "#include \"../../shared/h.h\"\n#include \"root.h\"\n#define VALUE (SHARED + ROOT)";
    package.write_file("src/k.cpp", format_source(preamble))?;
    package
        .write_build_script(r#"Build::new().file("src/k.cpp").include(".").compile("kernels");"#)?;
    let main_source =
        r#"unsafe extern "C" { safe fn launch() -> i32; } fn main() { print!("{}", launch()); }"#;
    package.write_file("src/main.rs", main_source)?;
    let get_sibling_path = |name: &str| package.root.with_file_name(name);
    drop(fs::remove_dir_all(get_sibling_path("old")));
    for (path, contents) in [
        (".git/index", ""),
        ("root.h", "#define ROOT 10"),
        ("../shared/h.h", "#define SHARED 1"),
        ("../backup/h.h", "#define SHARED 2"),
        ("../other/src/lib.rs", ""),
    ] {
        package.write_file(path, contents)?;
    }
    assert_value(&package, 11)?;

    package.write_file("../other/src/lib.rs", "// Edited.")?;
    package.write_file(".git/index.lock", "")?;
    assert!(!reruns_build_script(&package)?, "cargo scanned a subdirectory");

    fs::rename(get_sibling_path("shared"), get_sibling_path("old"))?;
    fs::rename(get_sibling_path("backup"), get_sibling_path("shared"))?;
    assert_value(&package, 12)?;
    replace_with_older_file(&package, "root.h", "#define ROOT 20")?;
    assert_value(&package, 22)
}

/// Each macro in the kernel is defined by a file that an [`Operation`] changes.
const RANDOM_SOURCE: &str = "#include \"a.h\"\n#include <file_symlink.h>\n#include <directory_symlink/c.h>\n\
    #include <renamed/d.h>\n#define HAS __has_include\n\
    #if HAS(<probed.h>)\n#define E 1\n#else\n#define E 0\n#endif\n\
    __global__ void k(volatile int* x) { *x = A; *x = B; *x = C; *x = D; *x = E; *x = FLAG; *x = __LINE__; }\n";

#[derive(Clone, Copy, Debug)]
enum Operation {
    EditHeader,
    AddComment,
    RenameOlderFile,
    RenameDirectory,
    RetargetFileSymlink,
    RetargetDirectorySymlink,
    ToggleShadowingHeader,
    ToggleProbedHeader,
    ChangeFlag,
}

/// Deletes the header at `path` if it exists. Otherwise creates it, defining `A` as `value`.
fn toggle_header(package: &Package, path: &str, value: usize) -> Result<()> {
    if package.root.join(path).exists() {
        fs::remove_file(package.root.join(path))?;
    } else {
        package.write_file(path, format!("#define A {value}"))?;
    }
    Ok(())
}

/// `value` must be unique to this call, and `versions/{value}` must be older than the first build.
fn apply_operation(package: &Package, operation: Operation, value: usize) -> Result<()> {
    match operation {
        Operation::EditHeader => {
            package.write_file("last/a.h", format!("#define A {value}"))?;
        }
        Operation::AddComment => {
            package.write_file("k.cu", "//\n".repeat(value) + RANDOM_SOURCE)?;
        }
        Operation::RenameOlderFile => {
            replace_with_older_file(package, "last/renamed/d.h", &format!("#define D {value}"))?;
        }
        Operation::RenameDirectory => {
            let destination = package.root.join("last/renamed");
            drop(fs::remove_dir_all(&destination));
            fs::rename(package.root.join(format!("versions/{value}")), destination)?;
        }
        Operation::RetargetFileSymlink => {
            write_symlink(package, "last/file_symlink.h", format!("../versions/{value}/b.h"))?;
        }
        Operation::RetargetDirectorySymlink => {
            write_symlink(package, "last/directory_symlink", format!("../versions/{value}"))?;
        }
        Operation::ToggleShadowingHeader => {
            toggle_header(package, ["a.h", "first/a.h"][value % 2], value)?;
        }
        Operation::ToggleProbedHeader => toggle_header(package, "last/probed.h", value)?,
        Operation::ChangeFlag => {
            package.write_file("flag", format!("-DFLAG={value}"))?;
        }
    }
    Ok(())
}

fn check_random_operations(arch: &str, location: TargetLocation, seed: u64) -> Result<()> {
    use Operation::*;
    let initial_operations = [
        AddComment,
        EditHeader,
        RenameDirectory,
        RetargetFileSymlink,
        RetargetDirectorySymlink,
        ChangeFlag,
    ];
    let mut operations = Vec::from(initial_operations);
    operations.extend([RenameOlderFile, ToggleProbedHeader, ToggleProbedHeader]);
    operations.extend([ToggleShadowingHeader; 3]);

    let package = create_package("random-operations", location)?;
    for value in 0..initial_operations.len() + operations.len() {
        for name in ["b", "c", "d"] {
            let definition = format!("#define {} {value}", name.to_uppercase());
            package.write_file(&format!("versions/{value}/{name}.h"), definition)?;
        }
    }
    // Cargo then watches these directories only through the paths of the included headers.
    package.write_file(".gitignore", "/first\n/last\n/versions\n")?;
    package.write_file("src/main.rs", "fn main() {}")?;
    package.write_build_script(&format!(
        r#"println!("cargo::rerun-if-env-changed=CLEAN_BUILD_ID");
        let flag = std::fs::read_to_string("flag").unwrap();
        Build::new().file("k.cu").includes(["first", "last"]).flag(flag).arch("{arch}").embed("kernels");"#
    ))?;
    for (value, operation) in initial_operations.into_iter().enumerate() {
        apply_operation(&package, operation, value)?;
    }
    package.prepare_cargo("build").expect_success()?;

    let mut rng = SeededRng(seed);
    let package_name = package.root.file_name().unwrap().display();
    for value in (initial_operations.len()..).take(operations.len()) {
        let operation = operations.swap_remove(rng.generate_below(operations.len()));
        apply_operation(&package, operation, value)?;
        let incremental_build = package.prepare_cargo("build").expect_success()?;
        let actual = read_artifacts(&incremental_build.get_kernels_directory())?;
        assert!(!reruns_build_script(&package)?, "{operation:?}, step {value}");

        // A different profile has its own `OUT_DIR` and its own cargo fingerprint.
        let args = format!("check --config=profile.dev.package.{package_name}.codegen-units=1");
        let cargo = package.prepare_cargo(&args).env("GPU_BUILD_CACHE", "off");
        let clean_build = cargo.env("CLEAN_BUILD_ID", value.to_string()).expect_success()?;
        assert!(clean_build.has_run_build_script());
        let expected = read_artifacts(&clean_build.get_kernels_directory())?;
        assert!(actual == expected, "{operation:?}, step {value}");
    }
    Ok(())
}

#[test]
fn incremental_nvcc_build_matches_clean_build_after_random_operations() -> Result<()> {
    check_random_operations("compute_80", TargetLocation::InPackage, 1)
}

#[test]
fn incremental_clang_build_matches_clean_build_after_random_operations() -> Result<()> {
    check_random_operations("gfx90a", TargetLocation::OutsidePackage, 2)
}
