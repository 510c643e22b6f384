//! Checks the code samples, links and environment variable table of the README and the docs.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use xtask::get_workspace_root;
use xtask::setup::CUTLASS;

use crate::support::*;

/// The declarations that the samples use.
const SAXPY_SOURCE: &str = r#"
namespace ns { struct Params { int n; }; }
__constant__ float table[2];
extern "C" __global__ void saxpy(size_t n, float a, const float* x, float* y) { *y = table[n]; }
struct Job { const float* input; float* output; };
extern "C" __global__ void run_job(Job job) { *job.output = *job.input; }
extern "C" __global__ void other(ns::Params params) {}"#;

/// The source of both modules in the build `math`.
const MATH_SOURCE: &str = r#"
template <class T, int BlockSize> __global__ void sum(size_t n, const T* x, T* total) {}
template __global__ void sum<float, 256>(size_t, const float*, float*);
extern "C" __global__ void affine_f32(float* x) {}
extern "C" __global__ void cast_f32_u8(size_t n, const float* x, unsigned char* y) {}"#;

const PROGRAM_PRELUDE: &str = r#"
    #![allow(unused)]
    use cudarc::driver::*;
    use std::sync::Arc;
    mod kernels { gpu_build_macros::include_kernels!("kernels", runtime = cudarc); }
    #[derive(Clone, Copy, Debug)]
    #[repr(C)]
    pub struct Params(i32);
    unsafe impl DeviceRepr for Params {}
    fn main() {}"#;

/// The variables that a sample may use without declaring them.
const SAMPLE_PARAMETERS: &str = "context: Arc<CudaContext>, stream: Arc<CudaStream>, \
    config: LaunchConfig, module: kernels::saxpy::Loaded, n: usize, x: CudaSlice<f32>, \
    mut y: CudaSlice<f32>, x_address: u64, y_address: u64";

/// The package of docs/getting-started.md. Each of its files is a code block whose first line is a
/// comment that ends in `saxpy-demo/<path>`.
const DEMO_PACKAGE: &str = "saxpy-demo";

#[test]
fn every_rust_sample_compiles() -> Result<()> {
    let pages = read_all_pages()?;
    let mut samples = list_code_blocks(&pages, "rust");
    // `getting_started_package_builds_as_written` compiles these.
    samples.retain(|block| parse_demo_path(block).is_none());
    // `runtimes::hip` compiles this one.
    samples.retain(|block| !block.contains("cubecl_hip_sys"));
    let is_build_script =
        |block: &&str| block.contains("gpu_build::") || block.contains("build.rs");
    let (script_samples, program_samples): (Vec<_>, Vec<_>) =
        samples.into_iter().partition(is_build_script);
    assert!(script_samples.len() > 10 && program_samples.len() > 5);

    let package = Package::new("docs")?;
    package.add_cudarc()?;
    package.append_to_manifest("half = '2'\nfloat8 = '0.7'")?;
    package.write_main("")?;
    package.fetch_dependencies()?;
    for (name, source) in [("saxpy.cu", SAXPY_SOURCE), ("scale.cu", ""), ("bf16.cu", "")] {
        package.write_file(name, source)?;
    }

    let mut script = String::new();
    for sample in script_samples {
        script += &format!("#[allow(unused)] let _ = || {{\n{sample}}};\n");
    }
    script += r#"Build::new().files(["saxpy.cu", "scale.cu", "bf16.cu"]).arch("sm_80").embed_ptx(true).embed("kernels");"#;
    package.write_file("reduce.cu", MATH_SOURCE)?;
    package.write_file("elementwise.cu", MATH_SOURCE)?;
    script += r#"Build::new().files(["reduce.cu", "elementwise.cu"]).arch("sm_80").embed("math");"#;
    package.write_build_script(&script)?;

    let mut program = PROGRAM_PRELUDE.to_owned();
    for (index, sample) in program_samples.iter().enumerate() {
        program += &format!(
            "\nfn sample_{index}({SAMPLE_PARAMETERS}) -> Result<(), Box<dyn std::error::Error>> \
             {{\n{sample}Ok(()) }}"
        );
    }
    package.write_file("src/main.rs", program)?;
    package.prepare_cargo("check").expect_success().map(drop)
}

#[test]
fn getting_started_package_builds_as_written() -> Result<()> {
    let pages = read_all_pages()?;
    let package = Package::new(DEMO_PACKAGE)?;
    let mut paths = Vec::new();
    for language in ["toml", "cuda", "rust"] {
        for block in list_code_blocks(&pages, language) {
            let Some(path) = parse_demo_path(block) else { continue };
            let contents =
                if path == "Cargo.toml" { use_local_crates(block) } else { block.into() };
            package.write_file(path, contents)?;
            paths.push(path);
        }
    }
    paths.sort_unstable();
    // docs/ci.md adds `tests/kernels.rs`.
    assert_eq!(
        paths,
        ["Cargo.toml", "build.rs", "kernels/saxpy.cu", "src/main.rs", "tests/kernels.rs"]
    );

    // Cargo also links the binary when it builds an integration test.
    let output = package.prepare_cargo("test --test kernels").expect_success()?;
    assert_contains(&output.stdout, "test result: ok. 1 passed");
    assert!(!output.stderr.contains("warning"), "{}", output.stderr);
    Ok(())
}

#[test]
fn relative_links_and_anchors_resolve() -> Result<()> {
    let mut link_count = 0;
    let mut broken_links = Vec::new();
    for page in list_pages()? {
        for target in list_link_targets(&fs::read_to_string(&page)?) {
            if target.contains("://") {
                continue;
            }
            link_count += 1;
            let (path, anchor) = target.split_once('#').unwrap_or((&target, ""));
            let file = if path.is_empty() { page.clone() } else { page.with_file_name(path) };
            let is_valid = if anchor.is_empty() {
                file.exists()
            } else {
                let text = fs::read_to_string(&file).unwrap_or_default();
                list_anchors(&text).iter().any(|candidate| candidate == anchor)
            };
            if !is_valid {
                broken_links.push(format!("{}: {target}", page.display()));
            }
        }
    }
    assert!(link_count > 50, "expected more than 50 relative links, found {link_count}");
    assert!(broken_links.is_empty(), "broken links:\n{}", broken_links.join("\n"));
    Ok(())
}

#[test]
fn third_party_header_recipe_builds_with_cutlass() -> Result<()> {
    let pages = read_all_pages()?;
    let find_file = |language, path: &str| {
        let has_path = |block: &&str| block.lines().next().is_some_and(|line| line.ends_with(path));
        list_code_blocks(&pages, language).into_iter().find(has_path).unwrap()
    };
    let headers = Package::new("cutlass-headers")?;
    let manifest = find_file("toml", "cutlass-headers/Cargo.toml");
    headers.write_file("Cargo.toml", format!("{manifest}[workspace]\n"))?;
    headers.write_file("build.rs", find_file("rust", "cutlass-headers/build.rs"))?;
    headers.write_file("src/lib.rs", "")?;
    symlink(CUTLASS.get_directory().join("cutlass_library/source"), headers.root.join("cutlass"))?;

    let package = Package::new("cutlass-user")?;
    package.append_to_manifest("cutlass-headers = { path = '../cutlass-headers' }")?;
    package.write_file("build.rs", find_file("rust", "my-kernels/build.rs"))?;
    package.write_file(
        "gemm.cu",
        "#include <cutlass/half.h>\n__global__ void k(cutlass::half_t* x) { *x = *x * *x; }",
    )?;
    package.write_main(LIST_KERNELS)?;
    let output = package.prepare_cargo("run").env("GPU_BUILD_ARCHS", "80").expect_success()?;
    assert_eq!(output.stdout, "gemm::k sm_80 compute_80\n");
    Ok(())
}

#[test]
fn every_tracked_variable_is_documented() -> Result<()> {
    let package = create_embed_package("docs-variables", &format_kernel_source("k"), "")?;
    package.write_file("o.c", "")?;
    package.write_build_script(
        r#"Build::new().files(["k.cu", "o.c"]).openmp(true).arch("sm_80 gfx90a").compile("kernels");"#,
    )?;
    let out_dir = package.prepare_cargo("check").expect_success()?.out_dir;
    let directives = fs::read_to_string(out_dir.with_file_name("output"))?;
    // `cc` prints its own variables with one colon. The table omits the per-target spellings.
    let names: Vec<_> = directives
        .lines()
        .filter_map(|line| line.strip_prefix("cargo::rerun-if-env-changed="))
        .filter(|name| !name.contains("linux") && !name.starts_with("HOST_"))
        .collect();
    assert!(names.len() > 20, "{names:?}");
    let table = fs::read_to_string(get_workspace_root().join("docs/environment.md"))?;
    for name in names {
        assert_contains(&table, &format!("`{name}`"));
    }
    Ok(())
}

fn list_pages() -> Result<Vec<PathBuf>> {
    let root = get_workspace_root();
    let mut pages = vec![root.join("README.md"), root.join("CHANGELOG.md")];
    for entry in fs::read_dir(root.join("docs"))? {
        pages.push(entry?.path());
    }
    pages.sort();
    Ok(pages)
}

fn read_all_pages() -> Result<String> {
    list_pages()?.iter().map(|page| Ok(fs::read_to_string(page)?)).collect()
}

fn list_code_blocks<'a>(markdown: &'a str, language: &str) -> Vec<&'a str> {
    let blocks = markdown.split("```").skip(1).step_by(2);
    blocks.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

fn remove_code_blocks(markdown: &str) -> String {
    markdown.split("```").step_by(2).collect()
}

/// Returns the path of `block` within `DEMO_PACKAGE`, if it is a file of that package.
fn parse_demo_path(block: &str) -> Option<&str> {
    let (_, path) = block.lines().next()?.split_once(&format!(" {DEMO_PACKAGE}/"))?;
    Some(path)
}

/// Replaces the two gpu-build dependencies in `manifest` with this checkout's crates.
fn use_local_crates(manifest: &str) -> String {
    let mut result = String::new();
    for line in manifest.lines() {
        match line.split_once(" = ") {
            Some((name @ ("gpu-build" | "gpu-build-macros"), _)) => {
                result += &format!("{name} = {{ path = {:?} }}\n", get_workspace_root().join(name));
            }
            _ => result += &format!("{line}\n"),
        }
    }
    // Without this table, cargo would treat the package as a member of the enclosing workspace.
    result + "[workspace]\n"
}

fn list_link_targets(markdown: &str) -> Vec<String> {
    let prose = remove_code_blocks(markdown);
    let links = prose.split("](").skip(1).filter_map(|remainder| remainder.split_once(')'));
    links.map(|(target, _)| target.to_owned()).collect()
}

/// Returns the anchor that GitHub generates for each heading.
fn list_anchors(markdown: &str) -> Vec<String> {
    let mut anchors = Vec::new();
    for line in remove_code_blocks(markdown).lines().filter(|line| line.starts_with('#')) {
        let mut anchor = line.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        anchor.retain(|character| character.is_alphanumeric() || "-_".contains(character));
        anchors.push(anchor);
    }
    anchors
}
