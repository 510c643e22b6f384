//! A packaged crate builds on a machine that has no GPU compiler.

use std::path::Path;
use std::process::Command;

use xtask::setup::CUDA;
use xtask::{tools, vendor};

use super::*;

const BUILD_SCRIPT: &str = r#"
    let out_dir = std::env::var("OUT_DIR").unwrap();
    std::fs::write(format!("{out_dir}/generated.h"), "constexpr int GENERATED = 1;\n").unwrap();
    let mut build = Build::new();
    build.include(out_dir).include(std::env::var("DEPENDENCY_INCLUDE").unwrap());
    build.prebuilt_dir("prebuilt").archs(["sm_80", "gfx90a"]);
    let modules = build.clone().file("k.cu").embed("kernels");
    let library = build.file("launch.cu").rdc(true).generate_bindings(true).compile("launchers");
    println!("cargo::rustc-env=IS_PREBUILT={}", modules.is_prebuilt() && library.is_prebuilt());"#;

const MAIN_SOURCE: &str = r#"
    mod kernels { gpu_build_macros::include_kernels!("kernels"); }
    mod launchers { gpu_build_macros::include_kernels!("launchers"); }
    fn main() {
        std::hint::black_box(kernels::MODULES);
        let kernel = kernels::k::MODULE.kernel("k").unwrap();
        print!("{} {}", kernel.archs().join(" "), unsafe { launchers::ffi::get_length(c"four".as_ptr()) });
    }"#;

/// Runs `cargo package` on `author`, and extracts the result into `user` with CRLF line endings.
fn publish_package(author: &Package, user: &Package) -> Result<()> {
    let manifest = fs::read_to_string(author.root.join("Cargo.toml"))?;
    author.write_file("Cargo.toml", manifest.replace("{ path =", "{ version = '0.1', path ="))?;
    let mut cargo = tools::create_cargo_command();
    cargo.current_dir(&author.root).args([
        "package",
        "--offline",
        "--no-verify",
        "--exclude-lockfile",
    ]);
    // The scratch directory is ignored by the enclosing repository.
    commit_directory(&author.root)?;
    tools::run_command(cargo.arg("--target-dir").arg(user.root.join("packaging")))?;

    let mut tar = Command::new("tar");
    tar.current_dir(&user.root).args(["-xmf", "packaging/package/prebuilt-published-0.1.0.crate"]);
    tools::run_command(tar.args(["--strip-components=1", "--exclude=Cargo.toml"]))?;
    let mut find = Command::new("find");
    find.current_dir(&user.root).args(["(", "-name", "*.cu", "-o", "-name", "*.json", ")"]);
    tools::run_command(find.args(["-exec", "sed", "-i", r"s/$/\r/", "{}", "+"]))
}

/// Returns a directory of `package` that contains nothing but symlinks to `file_names` in `source`.
fn link_runtime(package: &Package, source: &Path, file_names: &[&str]) -> Result<PathBuf> {
    let directory = format!(".runtime/{}", file_names[0]);
    for name in file_names {
        write_symlink(package, &format!("{directory}/{name}"), source.join(name))?;
    }
    Ok(package.root.join(directory))
}

#[test]
fn packaged_crate_builds_with_only_runtime_library() -> Result<()> {
    let author = Package::from_directory("prebuilt-published", "prebuilt-published", "0.1.0")?;
    let user = Package::from_directory("prebuilt-published-user", "prebuilt-published", "0.1.1")?;
    let includes = "#include <generated.h>\n#include <dependency.h>\n";
    author.write_file("k.cu", includes.to_owned() + &format_kernel_source("k"))?;
    let host_function = "#include <string>\n\
        extern \"C\" int get_length(const char* text) { launch(); return std::string(text).size(); }\n";
    author.write_file("launch.cu", format_launcher_source("launch") + host_function)?;
    author.write_build_script(BUILD_SCRIPT)?;
    author.write_file("src/main.rs", MAIN_SOURCE)?;
    let header = "constexpr int DEPENDENCY = 2;\n";
    let author_header = author.write_file("../prebuilt-published-a/dependency.h", header)?;
    let user_header = user.write_file("../prebuilt-published-b/dependency.h", header)?;

    let mut source_artifacts = Vec::new();
    for kind in ["cuda", "hip"] {
        let cargo = prepare_write(&author).env("GPU_BUILD_KINDS", kind);
        let build =
            cargo.env("DEPENDENCY_INCLUDE", author_header.with_file_name("")).expect_success()?;
        let mut artifacts = read_artifacts(&build.get_kernels_directory())?;
        artifacts.remove(std::ffi::OsStr::new("manifest.json"));
        let copy = author.root.join(format!("../prebuilt-published-a/{kind}"));
        fs::copy(build.executable, &copy)?;
        source_artifacts.push((artifacts, copy));
    }
    publish_package(&author, &user)?;

    let cuda_libraries = CUDA.get_directory().join("nvidia/cu13/lib");
    let runtime = link_runtime(&user, &cuda_libraries, &["libcudart_static.a", "libcudart.so.13"])?;
    let expected_outputs = [("cuda", "sm_80 compute_80 4"), ("hip", "gfx90a 4")];
    let prepare_user_build = |args: &str, kind: &str| {
        let cargo = remove_compilers(user.prepare_cargo(args)).env("GPU_BUILD_KINDS", kind);
        cargo.env("DEPENDENCY_INCLUDE", user_header.with_file_name(""))
    };
    for ((kind, expected), (artifacts, executable)) in
        expected_outputs.into_iter().zip(source_artifacts)
    {
        let cargo = prepare_user_build("run", kind).env("LIBRARY_PATH", &runtime);
        let build = hide_gpus(&user, cargo)?.expect_success()?;
        assert!(is_prebuilt(&build)?);
        assert_eq!(build.stdout, expected);
        for (file_name, bytes) in artifacts {
            let actual = fs::read(build.get_kernels_directory().join(&file_name))?;
            assert!(actual == bytes, "{file_name:?} differs from the source build's");
        }
        let section_name = if kind == "cuda" { ".nv_fatbin" } else { ".hip_fatbin" };
        let code = vendor::read_section(&build.executable, section_name)?;
        assert!(
            !code.is_empty()
                && code.len() == vendor::read_section(&executable, section_name)?.len()
        );
    }

    // docs.rs has no runtime either, and the API needs no signatures file.
    let build = prepare_user_build("check", "cuda").env("DOCS_RS", "1").expect_success()?;
    assert!(is_prebuilt(&build)?);
    assert_eq!(build.read_manifest()?["is_skipped"], true);

    fs::write(&user_header, "constexpr int DEPENDENCY = 3;\n")?;
    assert_contains(
        &prepare_user_build("check", "cuda").expect_failure()?,
        "dependency.h has changed",
    );
    Ok(())
}

/// The fixture is what users have published, so it must never be regenerated.
#[test]
fn variant_of_format_version_1_is_used() -> Result<()> {
    let package = create_prebuilt_package("prebuilt-version-1", "compute_80")?;
    let fixture = xtask::get_workspace_root().join("xtask/tests/e2e/fixtures/prebuilt-v1");
    fs::create_dir(package.root.join("prebuilt"))?;
    let mut copy_command = Command::new("cp");
    tools::run_command(
        copy_command.arg("-R").arg(fixture).arg(package.root.join("prebuilt/kernels")),
    )?;
    package.write_main(LIST_KERNELS)?;
    let build = remove_compilers(package.prepare_cargo("run")).expect_success()?;
    assert_eq!(build.stdout, "k::k compute_80\n");
    assert_contains(&dump_ptx(&build.executable)?, ".entry k(");
    Ok(())
}
