//! gpu-build in dependency graphs that other people control.

use std::fs;

use serde_json::Value;
use xtask::tools;

use crate::support::*;

/// Returns a `[build-dependencies]` entry for the lowest allowed version of each of our dependencies.
fn list_lowest_dependencies() -> Result<Vec<String>> {
    let mut cargo = tools::create_cargo_command();
    cargo.current_dir(xtask::get_workspace_root());
    cargo.args(["metadata", "--no-deps", "--format-version=1"]);
    let metadata: Value = serde_json::from_str(&tools::capture_stdout(&mut cargo)?)?;

    let mut entries = Vec::new();
    for package in metadata["packages"].as_array().unwrap() {
        if !package["name"].as_str().unwrap().starts_with("gpu-build") {
            continue;
        }
        for dependency in package["dependencies"].as_array().unwrap() {
            if dependency["kind"].is_null() && dependency["optional"] == false {
                let name = dependency["name"].as_str().unwrap();
                let requirement = dependency["req"].as_str().unwrap().trim_start_matches('^');
                let components: Vec<_> = requirement.split('.').chain(["0", "0"]).take(3).collect();
                let version = components.join(".");
                entries.push(format!(
                    "{name} = {{ version = '={version}', default-features = false }}"
                ));
            }
        }
    }
    entries.sort();
    entries.dedup();
    Ok(entries)
}

/// Writes a package named `forked` whose function `launch` calls a launcher named `launcher`.
fn create_fork(directory: &str, launcher: &str) -> Result<Package> {
    let package = Package::from_directory(directory, "forked", "0.1.0")?;
    let child_launch = format!(
        "#if defined __CUDACC_RDC__ && !defined __HIP__\n\
         __global__ void {launcher}_parent(int* out) {{ fill<<<1, 1>>>(out); }}\n#endif\n"
    );
    package.write_file("k.cu", format_launcher_source(launcher) + &child_launch)?;
    package.write_build_script(&format!(
        r#"Build::new().file("k.cu"){BOTH_VENDORS}.rdc(cfg!(feature = "rdc")).compile("kernels");"#
    ))?;
    package.append_to_manifest("[features]\nrdc = []")?;
    let source = format!(
        r#"unsafe extern "C" {{ safe fn {launcher}() -> i32; }} pub fn launch() -> i32 {{ {launcher}() }}"#
    );
    package.write_file("src/lib.rs", source)?;
    Ok(package)
}

#[test]
fn lowest_dependency_versions_build_same_outputs() -> Result<()> {
    let package = create_embed_package("lowest-versions", &format_kernel_source("k"), "")?;
    package.write_file("launch.cu", format_launcher_source("launch"))?;
    package.write_file("host.cpp", "")?;
    package.write_build_script(&format!(
        r#"Build::new().file("k.cu").signatures("kernels.json"){BOTH_VENDORS}.embed("kernels");
        Build::new().files(["launch.cu", "host.cpp"]).arch("sm_80").compile("launch");"#
    ))?;
    let build_outputs = || -> Result<(String, Artifacts)> {
        let cargo = package.prepare_cargo("run").env("GPU_BUILD_CACHE", "off");
        let build = cargo.env("GPU_BUILD_WRITE_SIGNATURES", "lowest-versions").expect_success()?;
        assert_eq!(build.stdout, "k::k sm_80 compute_80 gfx90a\n");
        let signatures = fs::read_to_string(package.root.join("kernels.json"))?;
        fs::remove_file(package.root.join("kernels.json"))?;
        Ok((signatures, read_artifacts(&build.get_kernels_directory())?))
    };
    let (expected_signatures, expected_artifacts) = build_outputs()?;

    // This feature changes the order of every JSON object in the build script.
    let entries = list_lowest_dependencies()?.join("\n");
    let entries =
        entries.replace("serde_json = {", "serde_json = { features = ['preserve_order'],");
    let manifest = fs::read_to_string(package.root.join("Cargo.toml"))?;
    let table = "[build-dependencies]\n";
    package.write_file("Cargo.toml", manifest.replace(table, &format!("{table}{entries}\n")))?;
    fs::remove_file(package.root.join("Cargo.lock"))?;
    package.fetch_dependencies()?;
    let (signatures, artifacts) = build_outputs()?;
    assert_eq!(signatures, expected_signatures);
    for (file_name, bytes) in artifacts.iter().filter(|(name, _)| *name != "manifest.json") {
        assert!(*bytes == expected_artifacts[file_name], "{file_name:?} differs");
    }
    Ok(())
}

#[test]
fn fork_links_beside_upstream() -> Result<()> {
    let upstream = create_fork("forked-upstream", "upstream")?;
    commit_directory(&upstream.root)?;
    let upstream_entry =
        format!("upstream = {{ package = 'forked', git = 'file://{}' }}", upstream.root.display());
    let fork = create_fork("forked-fork", "fork")?;
    // The fork's link search path then contains upstream's directories too.
    let manifest = fs::read_to_string(fork.root.join("Cargo.toml"))?;
    fork.write_file(
        "Cargo.toml",
        manifest.replace("[features]", &format!("{upstream_entry}\n[features]")),
    )?;

    let application = Package::new("forked-application")?;
    application.append_to_manifest(&upstream_entry)?;
    application.append_to_manifest("fork = { package = 'forked', path = '../forked-fork' }")?;
    application.append_to_manifest("[features]\nrdc = ['fork/rdc', 'upstream/rdc']")?;
    application.write_file(
        "src/main.rs",
        r#"fn main() { assert_eq!(fork::launch(), upstream::launch()); print!("{}", fork::launch()); }"#,
    )?;
    application.fetch_dependencies()?;
    // 101 is `hipErrorInvalidDevice`.
    for (kind, expected_status) in [("cuda", CUDA_NO_DRIVER_STATUS), ("hip", "101")] {
        for args in ["run", "run --features=rdc"] {
            let cargo = application.prepare_cargo(args).env("GPU_BUILD_KINDS", kind);
            let build = hide_gpus(&application, cargo)?.expect_success()?;
            assert_eq!(build.stdout, expected_status, "{kind}: {args}");
            if kind == "cuda" {
                let mut cuobjdump = tools::create_command("cuobjdump")?;
                let images = tools::capture_stdout(cuobjdump.arg("-lelf").arg(build.executable))?;
                assert!(images.matches("sm_80.cubin").count() >= 2, "{images}");
            }
        }
    }
    Ok(())
}
