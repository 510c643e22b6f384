//! Unusual sources, paths and options.

use std::os::unix::fs::symlink;
use std::process::Command;

use xtask::vendor;

use crate::support::*;

/// A C string literal that nvcc would split at the comma, and that its shell would expand or
/// execute.
const SHELL_METACHARACTERS: &str = r#""a,b $HOME `touch ran` $(touch ran) \"q\" \\ 'é'""#;

#[test]
fn define_is_passed_to_every_compiler_unchanged() -> Result<()> {
    let source = format!(
        "constexpr bool are_equal(const char* a, const char* b) {{ return *a == *b && (!*a || are_equal(a + 1, b + 1)); }}\n\
         static_assert(are_equal(TEXT, {SHELL_METACHARACTERS}) && BARE == 1, \"changed\");\n{}",
        format_kernel_source("k")
    );
    let builder_calls =
        format!(r#"{BOTH_VENDORS}.define("TEXT", {SHELL_METACHARACTERS:?}).define("BARE", None)"#);
    // `-MD` selects the fallback that runs nvcc as one job.
    for (name, extra_calls) in
        [("defines", ""), ("defines-plain", r#".cuda(|cuda| cuda.flag("-MD"))"#)]
    {
        let package = create_embed_package(name, &source, &(builder_calls.clone() + extra_calls))?;
        assert_eq!(
            package.prepare_cargo("run").expect_success()?.stdout,
            "k::k sm_80 compute_80 gfx90a\n"
        );
        assert!(!package.root.join("ran").exists());
    }
    Ok(())
}

#[test]
fn nvcc_fallback_rejects_unsupported_options() -> Result<()> {
    for (builder_calls, expected_error) in [
        (r#".flag("-DX=$(touch ran)")"#, "-DX=$(touch ran) to a shell, which would expand it"),
        (r#".include("a,b")"#, "a,b contains a character that nvcc or its shell interprets"),
        (
            r#".for_arch("sm_90", |arch| arch.define("X", None))"#,
            "takes no options from `for_arch`",
        ),
    ] {
        let package = create_embed_package(
            "nvcc-fallback-rejected",
            "",
            &format!(r#".arch("sm_80 sm_90").flag("-MD"){builder_calls}"#),
        )?;
        assert_contains(&package.prepare_cargo("check").expect_failure()?, expected_error);
        assert!(!package.root.join("ran").exists());
    }
    Ok(())
}

#[test]
fn options_apply_to_all_compilers_or_to_one() -> Result<()> {
    let source = "#include \"name.h\"\nstatic_assert(__cplusplus / 100 == YEAR, \"\");\n";
    let builder_calls = r#".arch("sm_80 gfx90a").std("c++14").flag("-DSHARED=int")
        .cuda(|cuda| cuda.include("nvidia").define("YEAR", "2014").flag("--expt-relaxed-constexpr"))
        .hip(|hip| hip.include("amd").std("c++17").define("YEAR", "2017").flag("--offload-compress"))"#;
    let package =
        create_embed_package("scopes", &format!("{source}SHARED shared;"), builder_calls)?;
    package.write_file("nvidia/name.h", format_kernel_source("nvidia"))?;
    package.write_file("amd/name.h", format_kernel_source("amd"))?;
    let build = package.prepare_cargo("run").expect_success()?;
    assert_eq!(build.stdout, "k::amd gfx90a\nk::nvidia sm_80 compute_80\n");
    assert!(vendor::read_section(&build.executable, ".hip_fatbin")?.starts_with(b"CCOB"));
    assert!(!build.stderr.contains("warning"), "{}", build.stderr);
    Ok(())
}

#[test]
fn sources_with_unusual_names_and_encodings_build() -> Result<()> {
    let package = Package::from_directory("odd, $HOME #é", "odd-names", "0.1.0")?;
    let unusual_path = "a b,$x`y`#é'\"/2d-conv \"`*$x,.cu";
    package.write_file(unusual_path, "#include \"in.h\"\n")?;
    package.write_file("in,clude $x/in.h", format_kernel_source("odd"))?;
    package.write_file(
        "type.cu",
        format!("\u{feff}// Windows\r\n{}", format_kernel_source("saved").replace('\n', "\r\n")),
    )?;
    package.write_file(
        "type.hip",
        format!("#include <hip/hip_runtime.h>\n{}", format_kernel_source("same_stem")),
    )?;
    package.write_file("Empty.cu", "")?;
    let files = [unusual_path, "type.cu", "type.hip", "./type.cu", "src/../type.cu", "Empty.cu"];
    let builder_calls = r#".include("in,clude $x").cuda(|cuda| cuda.flag("-lineinfo"))"#;
    write_embed_build(&package, &format!(".files({files:?}){builder_calls}{BOTH_VENDORS}"))?;
    package.write_main(&format!(
        "{LIST_KERNELS}
        assert!(kernels::r#type::MODULE.hip_image().is_some());
        assert!(kernels::Empty::MODULE.cuda_image().is_some());"
    ))?;
    assert_eq!(
        package.prepare_cargo("run").expect_success()?.stdout,
        "_2d_conv_____x_::odd sm_80 compute_80 gfx90a\n\
         type::same_stem gfx90a\n\
         type::saved sm_80 compute_80\n"
    );
    assert!(!package.prepare_cargo("build").expect_success()?.has_run_build_script());
    Ok(())
}

#[test]
fn symlinked_external_and_read_only_sources_build() -> Result<()> {
    let package = Package::new("read-only")?;
    let external_package = Package::new("read-only-outside")?;
    let symlink_target = external_package.write_file("real.cu", "#include \"sibling.h\"\n")?;
    let absolute_path =
        external_package.write_file("absolute.cu", format_kernel_source("absolute"))?;
    external_package.write_file("relative.cu", format_kernel_source("relative"))?;
    package.write_file("sibling.h", format_kernel_source("from_sibling"))?;
    symlink(&symlink_target, package.root.join("symlink.cu"))?;
    write_embed_build(
        &package,
        &format!(
            r#".files(["symlink.cu", {absolute_path:?}, "../read-only-outside/relative.cu"]){BOTH_VENDORS}"#
        ),
    )?;
    package.prepare_cargo("check").expect_success()?;

    let run_build = || {
        let mut cargo = package
            .prepare_cargo("run")
            .env("GPU_BUILD_CACHE_DIR", "")
            .env("XDG_CACHE_HOME", &external_package.root);
        // root bypasses file permissions, but not a read-only mount.
        let shell_code = r#"for directory in "$1" "$2"; do mount --bind -o ro "$directory" "$directory"; done; shift 2; exec "$@""#;
        cargo.wrap_with(
            Command::new("unshare")
                .args(["-Urm", "sh", "-ec", shell_code, "sh"])
                .args([&package.root, &external_package.root]),
        );
        cargo.expect_success()
    };
    let build = run_build()?;
    let kernels = ["symlink::from_sibling", "absolute::absolute", "relative::relative"];
    assert_eq!(
        build.stdout,
        kernels.map(|name| format!("{name} sm_80 compute_80 gfx90a\n")).concat()
    );
    assert_contains(&build.stderr, "cannot use the cache in");
    assert!(!run_build()?.has_run_build_script());
    external_package.write_file("real.cu", format_kernel_source("edited"))?;
    assert_contains(&run_build()?.stdout, "symlink::edited ");
    Ok(())
}

#[test]
fn untrackable_file_name_is_rejected() -> Result<()> {
    let package = Package::new("unwatchable")?;
    for (name, expected_error) in [
        ("a\\b.hip", "with a slash for its backslash"),
        ("a\ncargo::rustc-cfg=x.hip", "without control characters"),
    ] {
        package.write_file(name, "")?;
        write_embed_build(&package, &format!(r#".file({name:?}).arch("gfx90a")"#))?;
        assert_contains(&package.prepare_cargo("check").expect_failure()?, expected_error);
    }
    package.write_file("a\tb.h", "")?;
    package.write_file("k.cu", "#include \"a\tb.h\"")?;
    write_embed_build(&package, r#".file("k.cu").arch("sm_80")"#)?;
    assert_contains(
        &package.prepare_cargo("check").expect_failure()?,
        "without control characters",
    );
    Ok(())
}

#[test]
fn deeply_nested_type_is_opaque() -> Result<()> {
    let format_struct = |depth: usize| format!("struct S{} {{ S{depth} inner; }};\n", depth + 1);
    let source = format!(
        "struct S0 {{ int x; }};\n{}__global__ void shallow(S20 s, int* out) {{ *out = *(int*)&s; }}\n\
         extern \"C\" __global__ void deep(S500 s, int {}p) {{ *(int*)p = *(int*)&s; }}",
        (0..500).map(format_struct).collect::<String>(),
        "*".repeat(200)
    );
    for arch in ["sm_80", "gfx90a"] {
        let package =
            create_embed_package(&format!("nesting-{arch}"), &source, &format!(".arch({arch:?})"))?;
        let manifest = package.prepare_cargo("check").expect_success()?.read_manifest()?;
        let interface = &manifest["modules"][0]["interface"];
        assert!(interface["types"]["S20"]["fields"].is_array(), "{interface}");
        assert!(interface["types"]["S400"].is_null(), "{interface}");
        assert!(interface["kernels"]["deep"]["parameters"].is_array());
    }
    Ok(())
}
