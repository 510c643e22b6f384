//! `GPU_BUILD_CACHE=off` reuses nothing, and `GPU_BUILD_PLAIN` runs the vendor's compiler driver.

use xtask::vendor;

use crate::support::*;

const SOURCE: &str = "struct Pair { char a; int b; };\n\
    extern \"C\" __global__ void k(Pair* pair) { pair->b = 7 * pair->a; }\n";

/// Returns the JSON of each executed command that has `file` as an argument.
fn list_commands(build: &BuildResult, file: &str) -> Result<Vec<String>> {
    let commands = build.read_jobs()?.into_iter().map(|job| job["command"].to_string());
    Ok(commands.filter(|command| command.contains(&format!("\"{file}\""))).collect())
}

#[test]
fn disabled_cache_reruns_every_job_and_skips_launcher() -> Result<()> {
    let package = create_embed_package("cache-off", SOURCE, BOTH_VENDORS)?;
    let job_count = package.prepare_cargo("check").expect_success()?.read_jobs()?.len();
    let launcher = write_mock_tool(&package, "launcher", "exit 1")?;
    for _ in 0..2 {
        touch_build_script(&package)?;
        let cargo = package.prepare_cargo("check").env("GPU_BUILD_CACHE", "off");
        let build = cargo.env("GPU_BUILD_LAUNCHER", &launcher).expect_success()?;
        assert_eq!(build.read_jobs()?.len(), job_count);
        assert!(!build.out_dir.join("gpu-build-cache/kernels/gpu-build-v1").exists());
    }
    Ok(())
}

#[test]
fn plain_mode_builds_identical_module_with_one_driver_run() -> Result<()> {
    let package =
        create_embed_package("plain-modules", SOURCE, r#".arch("sm_80 sm_86 gfx906 gfx90a")"#)?;
    package.write_main("let _ = kernels::k::Pair { a: 1, b: 2 };")?;
    let disassemble_images = |build: &BuildResult| {
        let code_object = vendor::extract_code_object(&build.executable, "gfx90a")?;
        let amd_code = vendor::disassemble_amd_code_object(&code_object)?;
        let nvidia_code = vendor::disassemble_sass(&[&build.executable])?;
        anyhow::Ok((nvidia_code, amd_code))
    };
    let expected = disassemble_images(&package.prepare_cargo("build").expect_success()?)?;
    let build = package.prepare_cargo("build").env("GPU_BUILD_PLAIN", "1").expect_success()?;
    assert!(disassemble_images(&build)? == expected);
    assert_eq!(count_tool_runs("nvcc", &build)?, 1);
    assert_eq!(count_tool_runs("cicc", &build)?, 0);
    let commands = list_commands(&build, "k.cu")?;
    assert!(
        commands.iter().any(|command| command.contains("=gfx906") && command.contains(".hipfb"))
    );
    assert!(!commands.concat().contains("pch\",\"-Xclang"), "{commands:?}");
    assert_eq!(count_tool_runs("clang-offload-bundler", &build)?, 0);
    Ok(())
}

#[test]
fn plain_mode_builds_each_library_object_with_one_driver_run() -> Result<()> {
    let clang_cuda_calls = format!(r#".arch("sm_80"){}"#, vendor::format_clang_cuda_call());
    for (name, file, builder_calls) in [
        ("nvcc", "k.cu", r#".arch("sm_80")"#),
        ("hip", "k.cu", r#".arch("gfx90a")"#),
        ("clang", "k.cu", &clang_cuda_calls),
        ("openmp", "k.c", r#".arch("host").openmp(true)"#),
    ] {
        let package = create_launcher_package(&format!("plain-library-{name}"), "")?;
        package.write_file("k.cu", format!("{SOURCE}extern \"C\" int launch() {{ return 7; }}"))?;
        package.write_file(
            "k.c",
            "int launch() { int x;\n#pragma omp target map(x)\nx = 7;\nreturn x; }",
        )?;
        package.write_build_script(&format!(
            r#"Build::new().file("{file}"){builder_calls}.compile("kernels");"#
        ))?;
        let cargo = package.prepare_cargo("run").env("OMP_TARGET_OFFLOAD", "mandatory");
        let build = cargo.env("GPU_BUILD_PLAIN", "1").expect_success()?;
        assert_eq!(build.stdout, "7");
        assert!(!build.stderr.contains("GPU_BUILD_PLAIN"), "{}", build.stderr);
        let commands = list_commands(&build, file)?;
        let object_commands: Vec<_> = commands
            .iter()
            .filter(|command| command.contains("-host-x86_64-unknown-linux-gnu.o\""))
            .collect();
        assert_eq!(object_commands.len(), 1, "{commands:?}");
        for flag in ["-cc1", "--cuda-host-only"] {
            assert!(!object_commands[0].contains(flag), "{}", object_commands[0]);
        }
        assert!(!package.get_cache_directory().exists());
    }
    Ok(())
}

#[test]
fn plain_mode_runs_unshared_steps_for_per_arch_options() -> Result<()> {
    let builder_calls =
        r#".arch("sm_80 sm_86").for_arch("sm_86", |arch| arch.define("UNUSED", None))"#;
    let package = create_embed_package("plain-steps", SOURCE, builder_calls)?;
    assert_eq!(count_tool_runs("cicc", &package.prepare_cargo("check").expect_success()?)?, 1);
    let build = package.prepare_cargo("check").env("GPU_BUILD_PLAIN", "1").expect_success()?;
    assert_eq!(count_tool_runs("cicc", &build)?, 2);
    assert_eq!(count_tool_runs("retarget", &build)?, 0);
    assert_contains(&build.stderr, "runs the driver's steps separately");
    Ok(())
}
