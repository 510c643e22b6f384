//! Compiler caches that are configured for other tools do not break a build.

use crate::support::*;

#[test]
fn cudacxx_may_have_a_compiler_cache_and_flags() -> Result<()> {
    let source = format_kernel_source("NAME");
    let package = create_embed_package("cudacxx-command", &source, r#".arch("sm_80")"#)?;
    let command = format!("ccache \"{}\" -DNAME=renamed", find_nvcc()?.display());
    let cargo = package.prepare_cargo("run").env("NVCC", "").env("CUDACXX", command);
    assert_eq!(cargo.expect_success()?.stdout, "k::renamed sm_80 compute_80\n");
    Ok(())
}

#[test]
fn old_sccache_is_skipped_as_rustc_wrapper_and_rejected_as_launcher() -> Result<()> {
    let source = format_kernel_source("k");
    let package = create_embed_package("old-sccache", &source, r#".arch("sm_80")"#)?;
    // A mock of that version, which supports rustc but not nvcc's steps.
    let shell_code = r#"case "$1" in
        --version) echo sccache 0.8.2;;
        *rustc) exec "$@";;
        *) echo 'Compiler not supported' >&2; exit 2;;
        esac"#;
    let sccache = write_mock_tool(&package, "bin/sccache", shell_code)?;

    let cargo = package.prepare_cargo("build").env("GPU_BUILD_LAUNCHER", &sccache);
    let expected = "GPU_BUILD_LAUNCHER names sccache 0.8, which cannot run `cicc`";
    assert_contains(&cargo.expect_failure()?, expected);

    let build = package.prepare_cargo("run").env("RUSTC_WRAPPER", &sccache).expect_success()?;
    assert_eq!(build.stdout, "k::k sm_80 compute_80\n");
    Ok(())
}
