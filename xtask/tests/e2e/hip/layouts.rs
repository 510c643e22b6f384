//! ROCm's directory layouts, reproduced with the files of the current toolchain.

use std::path::{Path, PathBuf};

use xtask::setup::HipToolchain;

use crate::support::*;

const TOOLCHAIN: HipToolchain = HipToolchain::CURRENT;

/// Where a layout has its parts, relative to its directory.
struct Layout {
    name: &'static str,
    /// The script that runs clang.
    compiler: &'static str,
    resource_dir: &'static str,
    root: &'static str,
    device_libraries: &'static str,
    /// The variables that select the layout, with their relative paths.
    variables: &'static [(&'static str, &'static str)],
    /// Whether only the script's flags lead to the root and the device libraries.
    has_wrapper_flags: bool,
}

const ROCM_6: Layout = Layout {
    name: "rocm-6",
    compiler: "rocm/lib/llvm/bin/clang++",
    resource_dir: "rocm/lib/llvm/lib/clang/21",
    root: "rocm",
    device_libraries: "rocm/amdgcn/bitcode",
    variables: &[("ROCM_PATH", "rocm")],
    has_wrapper_flags: false,
};

const LAYOUTS: [Layout; 9] = [
    ROCM_6,
    Layout {
        name: "rocm-7",
        device_libraries: "rocm/lib/llvm/lib/clang/21/lib/amdgcn/bitcode",
        ..ROCM_6
    },
    Layout {
        name: "rocm-core",
        compiler: "rocm/core-7.9/lib/llvm/bin/clang++",
        resource_dir: "rocm/core-7.9/lib/llvm/lib/clang/21",
        root: "rocm/core-7.9",
        device_libraries: "rocm/core-7.9/lib/llvm/amdgcn/bitcode",
        ..ROCM_6
    },
    Layout {
        name: "wheel",
        compiler: "venv/bin/amdclang++",
        resource_dir: "venv/site-packages/_rocm_sdk_core/lib/llvm/lib/clang/21",
        root: "venv/site-packages/_rocm_sdk_core",
        device_libraries: "venv/site-packages/_rocm_sdk_core/lib/llvm/amdgcn/bitcode",
        variables: &[("HIPCXX", "venv/bin/amdclang++")],
        has_wrapper_flags: false,
    },
    Layout {
        name: "debian-13",
        compiler: "usr/bin/clang++-21",
        resource_dir: "usr/lib/llvm-21/lib/clang/21",
        root: "usr",
        device_libraries: "usr/lib/llvm-21/lib/clang/21/amdgcn/bitcode",
        variables: &[("HIPCXX", "usr/bin/clang++-21")],
        has_wrapper_flags: false,
    },
    Layout {
        name: "fedora",
        compiler: "usr/lib64/rocm/llvm/bin/clang++",
        resource_dir: "usr/lib64/rocm/llvm/lib/clang/21",
        root: "usr",
        device_libraries: "usr/lib64/rocm/llvm/lib/clang/21/amdgcn/bitcode",
        variables: &[("ROCM_PATH", "usr")],
        has_wrapper_flags: false,
    },
    Layout {
        name: "conda",
        compiler: "env/bin/clang++",
        resource_dir: "env/lib/clang/21",
        root: "env",
        device_libraries: "env/lib/amdgcn/bitcode",
        variables: &[("HIPCXX", "env/bin/clang++")],
        has_wrapper_flags: false,
    },
    Layout {
        name: "hipcc-variable",
        device_libraries: "elsewhere",
        variables: &[("ROCM_PATH", "rocm"), ("DEVICE_LIB_PATH", "elsewhere")],
        ..ROCM_6
    },
    Layout {
        name: "wrapper",
        compiler: "wrapper/bin/clang++",
        resource_dir: "llvm/lib/clang/21",
        root: "clr",
        device_libraries: "device-libs",
        variables: &[("HIPCXX", "wrapper/bin/clang++")],
        has_wrapper_flags: true,
    },
];

/// Creates `layout` in a subdirectory of the package, and returns that directory.
fn create_layout(package: &Package, layout: &Layout) -> Result<PathBuf> {
    let directory = package.root.join(layout.name);
    let add_symlink = |path: String, target: PathBuf| {
        write_symlink(package, &format!("{}/{path}", layout.name), target)
    };
    let rocm = TOOLCHAIN.get_rocm_root();
    let clang = TOOLCHAIN.get_compiler();
    add_symlink(format!("{}/include/hip", layout.root), rocm.join("include/hip"))?;
    add_symlink(format!("{}/share/hip", layout.root), rocm.join("share/hip"))?;
    add_symlink(layout.device_libraries.to_owned(), rocm.join("lib/amdgcn/bitcode"))?;
    let clang_headers = clang.with_file_name("../lib/clang/21/include");
    add_symlink(format!("{}/include", layout.resource_dir), clang_headers)?;

    let format_flag = |flag, path| format!("'{flag}={}'", directory.join(path).display());
    let mut flags = vec![format_flag("-resource-dir", layout.resource_dir)];
    if layout.has_wrapper_flags {
        flags.push(format_flag("--rocm-path", layout.root));
        flags.push(format_flag("--rocm-device-lib-path", layout.device_libraries));
    }
    let script = format!("exec '{}' {} \"$@\"", clang.display(), flags.join(" "));
    write_mock_tool(package, &format!("{}/{}", layout.name, layout.compiler), &script)?;
    Ok(directory)
}

#[test]
fn headers_and_device_libraries_are_found_in_each_layout() -> Result<()> {
    let package = Package::new("rocm-layouts")?;
    package.write_file("k.hip", "__attribute__((global)) void k(float* x) { *x = sinf(*x); }")?;
    write_embed_build(&package, r#".file("k.hip").arch("gfx942")"#)?;
    for layout in &LAYOUTS {
        let directory = create_layout(&package, layout)?;
        let mut cargo = package.prepare_cargo("check").env("HIPCXX", "");
        for (name, path) in layout.variables {
            cargo = cargo.env(name, directory.join(path));
        }
        let jobs = cargo.expect_success()?.read_jobs()?;
        let compile_job = jobs.iter().find(|job| job["outputs"].to_string().contains(".hsaco"));
        let command = compile_job.expect("expected a compile job")["command"].to_string();
        for (flag, path) in [
            ("", layout.compiler),
            ("--rocm-path=", layout.root),
            ("--rocm-device-lib-path=", layout.device_libraries),
        ] {
            assert_contains(&command, &format_json_arg(flag, &directory.join(path)));
        }
    }
    Ok(())
}

fn format_json_arg(flag: &str, path: &Path) -> String {
    format!("\"{flag}{}\"", path.display())
}
