//! Compiler caches: ccache, and sccache with a Redis server on loopback.

use std::ffi::OsString;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;

use anyhow::Context;
use xtask::process::ChildProcess;
use xtask::sccache::{self, Server};
use xtask::{tools, vendor};

use crate::support::*;

struct Redis {
    /// Dropping it kills the server.
    _process: ChildProcess,
    address: String,
}

impl Redis {
    fn start_server() -> Result<Self> {
        let port = sccache::find_free_port()?.to_string();
        let mut server = tools::create_command("redis-server")?;
        server.args(["--bind", "127.0.0.1", "--port", &port, "--save", ""]);
        let mut process = ChildProcess::spawn(&mut server)?;
        let log = BufReader::new(&mut process);
        let is_ready = |line: &String| line.contains("Ready to accept connections");
        log.lines().map_while(Result::ok).find(is_ready).context("Redis did not start")?;
        Ok(Self { _process: process, address: format!("tcp://127.0.0.1:{port}") })
    }
}

/// The device images and sccache counters of one build.
struct MachineResult {
    nvidia_image: Vec<u8>,
    amd_image: Vec<u8>,
    request_count: u64,
    hit_count: u64,
}

/// Builds with empty local caches and a new sccache server that stores its results in `redis`.
fn build_on_new_machine(redis: &Redis, header_value: u32) -> Result<MachineResult> {
    let source = "#include \"value.h\"\n__global__ void k(int* out) { *out = VALUE; }\n";
    let package = create_embed_package("shared-redis", source, BOTH_VENDORS)?;
    package.write_file("value.h", format!("#define VALUE {header_value}\n"))?;
    let server = Server::new("shared-redis-sccache", Some(&redis.address))?;
    // If `RUSTC_WRAPPER` were set for cargo, sccache would count rustc invocations too.
    package.write_build_script(&format!(
        r#"unsafe {{ std::env::set_var("RUSTC_WRAPPER", {:?}) }};
        Build::new().file("k.cu"){BOTH_VENDORS}.embed("kernels");"#,
        server.executable
    ))?;
    let mut cargo = package.prepare_cargo("build");
    cargo.command.envs(server.env_vars.iter().cloned());
    let build = cargo.expect_success()?;
    assert!(!build.stderr.contains("warning"), "{}", build.stderr);
    Ok(MachineResult {
        nvidia_image: vendor::read_section(&build.executable, ".nv_fatbin")?,
        amd_image: vendor::read_section(&build.executable, ".hip_fatbin")?,
        request_count: server.read_counter("compile_requests")?,
        hit_count: server.read_counter("cache_hits")?,
    })
}

#[test]
fn second_machine_gets_device_code_from_shared_sccache() -> Result<()> {
    let redis = Redis::start_server()?;
    let first = build_on_new_machine(&redis, 1)?;
    // One request each for cicc, ptxas and clang.
    assert_eq!(first.request_count, 3);
    assert_eq!(first.hit_count, 0);

    let second = build_on_new_machine(&redis, 1)?;
    assert_eq!(second.request_count, 3);
    assert_eq!(second.hit_count, 3);
    assert!(second.nvidia_image == first.nvidia_image, "the cached NVIDIA image differs");
    assert!(second.amd_image == first.amd_image, "the cached AMD image differs");

    let edited = build_on_new_machine(&redis, 2)?;
    assert!(edited.nvidia_image != first.nvidia_image, "stale NVIDIA image after a header edit");
    assert!(edited.amd_image != first.amd_image, "stale AMD image after a header edit");
    Ok(())
}

/// Builds each of `versions` of `k.cu` in order with `env_vars`. Checks that the last build equals
/// one with an empty cache and without `env_vars`.
fn assert_matches_uncached_build(
    package: &Package,
    env_vars: &[(&str, OsString)],
    versions: &[&str],
) -> Result<()> {
    let build_artifacts = |env_vars: &[(&str, OsString)]| {
        let mut cargo = package.prepare_cargo("check");
        cargo.command.envs(env_vars.iter().cloned());
        read_artifacts(&cargo.expect_success()?.get_kernels_directory())
    };
    let mut actual = Artifacts::new();
    for version in versions {
        package.write_file("k.cu", version)?;
        actual = build_artifacts(env_vars)?;
    }
    package.clear_cache()?;
    touch_build_script(package)?;
    assert!(actual == build_artifacts(&[])?, "{env_vars:?}");
    Ok(())
}

/// Creates a symlink named `compiler_name` to `ccache`, and returns its absolute path.
fn create_masquerade_symlink(
    package: &Package,
    ccache: &Path,
    compiler_name: &str,
) -> Result<OsString> {
    let relative_path = format!("masquerade/{compiler_name}");
    write_symlink(package, &relative_path, ccache)?;
    Ok(package.root.join(relative_path).into())
}

/// Returns the environment variables that make a build use `server` as its launcher.
fn get_launcher_env(server: &Server) -> Vec<(&'static str, OsString)> {
    let mut env_vars = server.env_vars.clone();
    env_vars.push(("GPU_BUILD_LAUNCHER", server.executable.clone().into()));
    env_vars
}

const LINE_NUMBER_SOURCE: &str = "__global__ void k(int* out) { *out = __builtin_LINE(); }\n\
    extern \"C\" int launch() { return __builtin_LINE(); }\n";

#[test]
fn moved_lines_miss_in_sccache() -> Result<()> {
    let server = Server::new("lines-sccache", None)?;
    let package = create_launcher_package("sccache-lines", r#".arch("gfx90a")"#)?;
    let versions = [LINE_NUMBER_SOURCE, &format!("// A line.\n{LINE_NUMBER_SOURCE}")];
    assert_matches_uncached_build(&package, &get_launcher_env(&server), &versions)?;
    assert_eq!(server.read_counter("cache_misses")?, 2);
    Ok(())
}

#[test]
fn lto_build_with_sccache_matches_uncached_build() -> Result<()> {
    let server = Server::new("lto-sccache", None)?;
    let builder_calls = r#".arch("sm_80").rdc(true).cuda(|cuda| cuda.lto(true))"#;
    let package = create_launcher_package("sccache-lto", builder_calls)?;
    assert_matches_uncached_build(&package, &get_launcher_env(&server), &[LINE_NUMBER_SOURCE])
}

#[test]
fn sccache_hashes_user_extra_files() -> Result<()> {
    let server = Server::new("extra-sccache", None)?;
    let package =
        create_embed_package("sccache-extra", &format_kernel_source("k"), r#".arch("gfx90a")"#)?;
    for (contents, expected_miss_count) in [("old", 1), ("old", 1), ("new", 2)] {
        package.clear_cache()?;
        touch_build_script(&package)?;
        let extra_file = package.write_file("toolchain-version", contents)?;
        let mut cargo = package.prepare_cargo("check").env("SCCACHE_EXTRAFILES", extra_file);
        cargo.command.envs(get_launcher_env(&server));
        cargo.expect_success()?;
        assert_eq!(server.read_counter("cache_misses")?, expected_miss_count);
    }
    Ok(())
}

#[test]
fn ccache_returns_no_host_object_with_stale_image() -> Result<()> {
    let format_source = |value: u32| {
        format!(
            "__global__ void k(int* out) {{\n#ifdef __HIP_DEVICE_COMPILE__\n*out = {value};\n#endif\n}}\n"
        )
    };
    let ccache = tools::find_program("ccache")?;
    let package = create_launcher_package("ccache-hip", r#".arch("gfx90a")"#)?;
    for ccache_setting in [
        ("GPU_BUILD_LAUNCHER", ccache.clone().into()),
        ("HIPCXX", create_masquerade_symlink(&package, &ccache, tools::CLANG)?),
    ] {
        let env_vars = [("CCACHE_DIR", package.root.join("ccache").into()), ccache_setting];
        assert_matches_uncached_build(
            &package,
            &env_vars,
            &[&format_source(1), &format_source(2)],
        )?;
    }
    Ok(())
}

#[test]
fn ccache_base_directory_causes_no_rebuild_loop() -> Result<()> {
    let package = create_launcher_package("ccache-base", r#".arch("sm_80")"#)?;
    let compiler = create_masquerade_symlink(&package, &tools::find_program("ccache")?, "g++")?;
    // A new entry in the package root would rerun the script once.
    fs::create_dir(package.root.join("ccache"))?;
    let run_build = || {
        package
            .prepare_cargo("check")
            .env("CXX", &compiler)
            .env("CCACHE_DIR", package.root.join("ccache"))
            .env("CCACHE_BASEDIR", xtask::get_workspace_root())
            .expect_success()
    };
    assert!(run_build()?.has_run_build_script());
    assert!(!run_build()?.has_run_build_script());
    Ok(())
}

#[test]
fn changed_device_library_misses_in_sccache() -> Result<()> {
    let server = Server::new("libraries-sccache", None)?;
    let source = "__global__ void k(float* x) { *x = __ocml_sin_f32(*x); }";
    let builder_calls = r#".arch("gfx90a").hip(|hip| hip.device_lib_path("bitcode"))"#;
    let package = create_embed_package("replaced-library", source, builder_calls)?;
    let [_, library_flag, _] = vendor::get_rocm_flags();
    let (_, library_directory) = library_flag.split_once('=').context("expected `--flag=value`")?;
    for entry in fs::read_dir(library_directory)? {
        let entry = entry?;
        let contents = fs::read(entry.path())?;
        package.write_file(&format!("bitcode/{}", entry.file_name().display()), contents)?;
    }
    for (value, expected_bits) in [("3.0", "0x40400000"), ("5.0", "0x40a00000")] {
        let ir =
            format!("define linkonce_odr float @__ocml_sin_f32(float %x) {{ ret float {value} }}");
        package.write_file("ocml.ll", format!("target triple = \"amdgcn-amd-amdhsa\"\n{ir}"))?;
        let mut assembler = tools::create_command("llvm-as-19")?;
        assembler.current_dir(&package.root).args(["ocml.ll", "-o", "bitcode/ocml.bc"]);
        tools::run_command(&mut assembler)?;
        let mut cargo = package.prepare_cargo("build");
        cargo.command.envs(get_launcher_env(&server));
        let code_object =
            vendor::extract_code_object(&cargo.expect_success()?.executable, "gfx90a")?;
        assert_contains(&vendor::disassemble_amd_code_object(&code_object)?, expected_bits);
    }
    assert_eq!(server.read_counter("compile_requests")?, 2);
    Ok(())
}
