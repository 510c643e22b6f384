//! The cache reuses results whose inputs are unchanged, and never returns a stale result.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::thread;
use std::time::{Duration, SystemTime};

use serde_json::Value;
use xtask::tools;

use crate::support::*;

/// Runs `cargo run` and forces the build script to rerun.
fn force_rebuild(package: &Package) -> Result<BuildResult> {
    touch_build_script(package)?;
    package.prepare_cargo("run").expect_success()
}

/// Like [`force_rebuild`], with the environment variable `name` set to `path`.
fn force_rebuild_with_env(package: &Package, name: &str, path: &Path) -> Result<BuildResult> {
    touch_build_script(package)?;
    package.prepare_cargo("run").env(name, path).expect_success()
}

/// Returns the space-separated names of the kernels that the program printed.
fn get_kernel_names(build: &BuildResult) -> String {
    let names: Vec<_> =
        build.stdout.lines().filter_map(|line| line.split([':', ' ']).nth(2)).collect();
    names.join(" ")
}

/// Runs `test` on one package per vendor. Header tracking is shared, but the jobs differ.
fn run_for_each_vendor(
    name: &str,
    source: &str,
    builder_calls: &str,
    test: impl Fn(&Package) -> Result<()>,
) -> Result<()> {
    for arch in ["sm_80", "gfx90a"] {
        let builder_calls = format!(".arch({arch:?}){builder_calls}");
        let package = create_embed_package(&format!("{name}-{arch}"), source, &builder_calls)?;
        test(&package)?;
    }
    Ok(())
}

#[test]
fn unusable_cache_directory_falls_back_to_out_dir() -> Result<()> {
    let package = Package::new("no-cache")?;
    write_embed_build(&package, r#".files(["a.cu", "b.cu"]).arch("sm_90")"#)?;
    let world_writable_directory =
        package.write_file("world-writable/gpu-build-v1/file", "")?.with_file_name("");
    fs::set_permissions(&world_writable_directory, fs::Permissions::from_mode(0o777))?;

    for (index, cache_path) in ["build.rs", "world-writable"].into_iter().enumerate() {
        let run_build = || {
            let cargo = package.prepare_cargo("run");
            cargo.env("GPU_BUILD_CACHE_DIR", package.root.join(cache_path)).expect_success()
        };
        package.write_file("a.cu", format_kernel_source("a"))?;
        package.write_file("b.cu", format_kernel_source(&format!("before{index}")))?;
        assert_contains(&run_build()?.stderr, "cannot use the cache in");
        package.write_file("b.cu", format_kernel_source("after"))?;
        let build = run_build()?;
        assert_eq!(get_kernel_names(&build), "a after");
        assert_eq!(count_tool_runs("cicc", &build)?, 1);
    }
    assert!(!package.get_cache_directory().exists());
    assert!(world_writable_directory.join("blobs").read_dir()?.next().is_none());
    Ok(())
}

#[test]
fn edit_with_same_size_and_mtime_is_detected_and_reported() -> Result<()> {
    run_for_each_vendor("same-size", "#include \"h.h\"", "", |package| {
        let header_path = package.write_file("h.h", format_kernel_source("aaa"))?;
        let mtime = header_path.metadata()?.modified()?;
        assert_eq!(get_kernel_names(&force_rebuild(package)?), "aaa");
        package.write_file("h.h", format_kernel_source("bbb"))?;
        File::open(&header_path)?.set_modified(mtime)?;
        let progress_path = package.write_file("progress", "")?;
        let build = force_rebuild_with_env(package, "GPU_BUILD_PROGRESS", &progress_path)?;
        assert_eq!(get_kernel_names(&build), "bbb");

        let jobs = build.read_jobs()?;
        for job in &jobs {
            let reason = job["reason"].as_str().unwrap_or_default();
            assert!(reason.ends_with("h.h changed"), "{job}");
        }
        assert!(jobs[0]["peak_bytes"].as_u64() > Some(1 << 20));
        assert!(jobs[0]["seconds"].as_f64() > Some(0.0));
        let progress_log = fs::read_to_string(progress_path)?;
        assert_eq!(progress_log.matches("h.h changed\n").count(), jobs.len());

        let trace_json = fs::read(build.get_kernels_directory().join("trace.json"))?;
        let trace_events: Vec<Value> = serde_json::from_slice(&trace_json)?;
        assert_eq!(trace_events.len(), jobs.len());
        for event in &trace_events {
            assert_eq!(event["ph"], "X");
            assert!(event["dur"].is_number(), "{event}");
        }

        // Reverting the edit hits the first result.
        package.write_file("h.h", format_kernel_source("aaa"))?;
        let build = force_rebuild(package)?;
        assert_eq!(get_kernel_names(&build), "aaa");
        assert_eq!(build.read_jobs()?.len(), 0);
        Ok(())
    })
}

#[test]
fn header_edited_during_build_is_recompiled_by_next_build() -> Result<()> {
    let package =
        create_embed_package("edited-during-build", "#include \"h.h\"", r#".arch("sm_80")"#)?;
    package.write_file("h.h", format_kernel_source("before"))?;
    package.write_file("next.h", format_kernel_source("after"))?;
    let shell_code =
        "c++ \"$@\" || exit; case \"$*\" in *-MD*) [ ! -e next.h ] || mv next.h h.h;; esac";
    let compiler = write_mock_tool(&package, "bin/g++", shell_code)?;
    for expected in ["before", "after"] {
        let build = force_rebuild_with_env(&package, "NVCC_CCBIN", &compiler)?;
        assert_eq!(get_kernel_names(&build), expected);
    }
    Ok(())
}

#[test]
fn new_file_invalidates_only_if_it_shadows_a_header_or_satisfies_has_include() -> Result<()> {
    let source = "#include <sub/a.h>\n#include \"b.h\"\n\
                  #if __has_include(<two/levels/c.h>)\n#include <two/levels/c.h>\n#endif\n";
    let builder_calls = r#".includes(["missing", "first", "second"])"#;
    run_for_each_vendor("shadowed", source, builder_calls, |package| {
        for (path, kernel_name) in [
            ("second/sub/a.h", "a1"),
            ("second/b.h", "b1"),
            ("first/sub/x.h", "x"),
            ("first/two/levels/x.h", "x"),
        ] {
            package.write_file(path, format_kernel_source(kernel_name))?;
        }
        assert_eq!(get_kernel_names(&force_rebuild(package)?), "a1 b1");
        for path in ["notes.txt", "first/other.h", "second/sub/other.h", "b.h/file"] {
            package.write_file(path, "")?;
        }
        assert!(force_rebuild(package)?.read_jobs()?.is_empty());
        fs::remove_dir_all(package.root.join("b.h"))?;

        for (path, kernel_name, expected) in [
            ("first/sub/a.h", "a2", "a2 b1"),
            ("missing/sub/a.h", "a3", "a3 b1"),
            ("b.h", "b2", "a3 b2"),
            ("first/two/levels/c.h", "c", "a3 b2 c"),
        ] {
            package.write_file(path, format_kernel_source(kernel_name))?;
            assert_eq!(get_kernel_names(&force_rebuild(package)?), expected);
        }
        fs::remove_file(package.root.join("missing/sub/a.h"))?;
        assert_eq!(get_kernel_names(&force_rebuild(package)?), "a2 b2 c");
        Ok(())
    })
}

#[test]
fn has_include_with_macro_operand_detects_new_header() -> Result<()> {
    let source = format!(
        "#define NAME <sub/c.h>\n#if __has_include(NAME)\n{}#endif\n",
        format_kernel_source("found")
    );
    run_for_each_vendor("computed-probe", &source, r#".include("include")"#, |package| {
        package.write_file("include/sub/other.h", "")?;
        assert_eq!(get_kernel_names(&force_rebuild(package)?), "");
        package.write_file("include/sub/c.h", "")?;
        assert_eq!(get_kernel_names(&force_rebuild(package)?), "found");
        Ok(())
    })
}

#[test]
fn replacing_a_wrapped_compiler_invalidates_results() -> Result<()> {
    let source = format_kernel_source("NAME");
    let package = create_embed_package("swapped-compiler", &source, r#".arch("sm_80")"#)?;
    let wrapper_code = format!("exec '{}/real' \"$@\"", package.root.display());
    let wrapper = write_mock_tool(&package, "bin/g++", &wrapper_code)?;
    for name in ["first", "other"] {
        let compiler_code =
            format!("[ \"$1\" != --version ] || echo {name}; exec c++ -DNAME={name} \"$@\"");
        write_mock_tool(&package, "real", &compiler_code)?;
        let build = force_rebuild_with_env(&package, "NVCC_CCBIN", &wrapper)?;
        assert_eq!(get_kernel_names(&build), name);
    }
    Ok(())
}

#[test]
fn overwriting_a_tool_invalidates_results_only_if_its_contents_change() -> Result<()> {
    let source = format_kernel_source("k");
    let package = create_embed_package("copied-compiler", &source, r#".arch("sm_80")"#)?;
    let program = fs::read(tools::find_program("ar")?)?;
    // All three copies have the same size and mtime.
    for (last_byte, expected_run_count) in [(1, 1), (1, 0), (2, 1)] {
        let archiver = package.write_file("ar", [&program[..], &[last_byte]].concat())?;
        fs::set_permissions(&archiver, fs::Permissions::from_mode(0o755))?;
        File::open(&archiver)?.set_modified(SystemTime::UNIX_EPOCH)?;
        let build = force_rebuild_with_env(&package, "AR", &archiver)?;
        assert_eq!(count_tool_runs("ar", &build)?, expected_run_count);
    }
    Ok(())
}

#[test]
fn time_macro_is_expanded_in_every_build() -> Result<()> {
    run_for_each_vendor("clock", "__device__ char build_time[] = __TIME__;", "", |package| {
        let first_artifacts = read_artifacts(&force_rebuild(package)?.get_kernels_directory())?;
        // `__TIME__` has a resolution of one second.
        thread::sleep(Duration::from_secs(1));
        let second_artifacts = read_artifacts(&force_rebuild(package)?.get_kernels_directory())?;
        assert!(first_artifacts != second_artifacts);
        Ok(())
    })
}

/// Writes a `k.cu` with one kernel, and with `host_code` in a host-only branch.
fn write_host_only_code(package: &Package, host_code: &str) -> Result<()> {
    let kernel = format_kernel_source("k");
    package.write_file("k.cu", format!("{kernel}#ifndef __CUDA_ARCH__\n{host_code}\n#endif\n"))?;
    Ok(())
}

#[test]
fn host_only_edit_compiles_no_device_code() -> Result<()> {
    let package = create_launcher_package("host-only-edit", r#".arch("sm_80 sm_90")"#)?;
    write_host_only_code(&package, "extern \"C\" int launch() { return 1; }")?;
    assert_eq!(force_rebuild(&package)?.stdout, "1");
    write_host_only_code(&package, "extern \"C\" int launch() { return 2; }")?;
    let build = force_rebuild(&package)?;
    assert_eq!(build.stdout, "2");
    assert_eq!(count_tool_runs("cicc", &build)?, 0);
    assert_eq!(count_tool_runs("cudafe++", &build)?, 1);
    Ok(())
}

#[test]
fn incbin_in_cuda_host_code_is_read_in_every_build() -> Result<()> {
    let package = create_launcher_package("host-only-incbin", r#".arch("sm_80 sm_90")"#)?;
    let host_code = r#"asm(".data\n.globl byte\nbyte: .incbin \"byte\"\n.text"); extern "C" char byte; extern "C" int launch() { return byte; }"#;
    write_host_only_code(&package, host_code)?;
    for value in [3, 4] {
        package.write_file("byte", [value])?;
        assert_eq!(force_rebuild(&package)?.stdout, value.to_string());
    }
    Ok(())
}

/// The lines that a random edit inserts into a source or the header.
const EDITS: [&str; 6] = [
    "// a comment\n",
    "\n\n",
    "#if __CUDA_ARCH__ == 860\n#undef VALUE\n#define VALUE 7\n#endif\n",
    "#undef F\n#define F sinpif\n",
    "#undef VALUE\n#define VALUE __builtin_LINE()\n",
    "#define NDEBUG\n",
];

/// Two sources and one header.
const EDITED_FILE_COUNT: usize = 3;

/// One seed per file, so that rotating the files by the seed's index applies each edit to each
/// file.
const SEEDS: [u64; EDITED_FILE_COUNT] = [0x5EED, 0xC0FFEE, 0xFACADE];

const EDITS_PER_STEP: usize = 2;

/// The changes between two builds.
#[derive(Debug)]
enum Step {
    Edit(Vec<Edit>),
    /// Adds a header with another `OFFSET` to an earlier include directory.
    ShadowHeader,
}

#[derive(Clone, Debug)]
struct Edit {
    file_index: usize,
    text: &'static str,
}

/// The state of the files of the random edit test.
#[derive(Debug, Default)]
struct EditedFiles {
    /// The lines inserted into `a.cu`, `b.cu` and `h.h`.
    insertions: [String; EDITED_FILE_COUNT],
    /// The `OFFSET` in `first/h.h`, once that file shadows `second/h.h`.
    shadowing_offset: Option<u64>,
}

impl EditedFiles {
    fn write_files(&self, package: &Package) -> Result<()> {
        let kernel = "#include <assert.h>\nstatic __global__ void k(float* x) {\n\
            assert(x); static __device__ int n; auto f = [] { return VALUE; };\n\
            *x = F(*x) + f() + n++ + OFFSET; }\nvoid* kernel_address = (void*)k;\n";
        let [a_lines, b_lines, header_lines] = &self.insertions;
        package.write_file("a.cu", format!("#include <h.h>\n{a_lines}{kernel}"))?;
        package.write_file("b.cu", format!("#include <h.h>\n{b_lines}{kernel}"))?;

        let path = if self.shadowing_offset.is_some() { "first/h.h" } else { "second/h.h" };
        let offset = self.shadowing_offset.unwrap_or(0);
        let header =
            format!("#define OFFSET {offset}\n#define VALUE 1\n#define F sqrtf\n{header_lines}");
        package.write_file(path, header)?;
        Ok(())
    }
}

/// Returns steps that contain each of [`EDITS`] and [`Step::ShadowHeader`] once, in random order.
fn generate_steps(seed_index: usize) -> Vec<Step> {
    let mut rng = SeededRng(SEEDS[seed_index]);
    let mut edits = Vec::new();
    for (edit_index, text) in EDITS.into_iter().enumerate() {
        let edit = Edit { file_index: (edit_index + seed_index) % EDITED_FILE_COUNT, text };
        edits.insert(rng.generate_below(edits.len() + 1), edit);
    }
    let mut steps: Vec<_> =
        edits.chunks(EDITS_PER_STEP).map(|chunk| Step::Edit(chunk.to_vec())).collect();
    steps.insert(rng.generate_below(steps.len() + 1), Step::ShadowHeader);
    steps
}

/// The results of the `embed` call and the `compile` call of the random edit test.
struct BuildSnapshot {
    artifacts: Vec<Artifacts>,
    job_count: usize,
}

fn build_snapshot(package: &Package, cache_directory: &Path) -> Result<BuildSnapshot> {
    touch_build_script(package)?;
    let cargo = package.prepare_cargo("build --config=profile.dev.package.random-edits.debug=true");
    let build = cargo.env("GPU_BUILD_CACHE_DIR", cache_directory).expect_success()?;
    let mut snapshot = BuildSnapshot { artifacts: Vec::new(), job_count: 0 };
    for build_name in ["kernels", "library"] {
        let directory = build.get_kernels_directory().with_file_name(build_name);
        let jobs: Vec<Value> = serde_json::from_slice(&fs::read(directory.join("jobs.json"))?)?;
        snapshot.job_count += jobs.len();
        snapshot.artifacts.push(read_artifacts(&directory)?);
    }
    Ok(snapshot)
}

#[test]
fn incremental_build_matches_clean_build_after_random_edits() -> Result<()> {
    let package = Package::new("random-edits")?;
    package.write_build_script(
        r#"let mut build = Build::new();
        build.includes(["first", "second"]).arch("sm_80 sm_86");
        build.clone().file("a.cu").arch("gfx90a").embed("kernels");
        build.file("b.cu").compile("library");"#,
    )?;
    package.write_main("")?;
    let cache_directory = package.get_cache_directory();
    let mut reused_job_count = 0;

    for (seed_index, seed) in SEEDS.into_iter().enumerate() {
        let mut files = EditedFiles::default();
        files.write_files(&package)?;
        let mut previous = build_snapshot(&package, &cache_directory)?;
        for (step_index, step) in generate_steps(seed_index).into_iter().enumerate() {
            match &step {
                Step::Edit(edits) => {
                    for edit in edits {
                        files.insertions[edit.file_index].push_str(edit.text);
                    }
                }
                Step::ShadowHeader => files.shadowing_offset = Some(seed),
            }
            files.write_files(&package)?;
            let incremental = build_snapshot(&package, &cache_directory)?;
            let empty_cache = cache_directory.join(format!("clean-{seed_index}-{step_index}"));
            let clean = build_snapshot(&package, &empty_cache)?;

            let context = format!("seed {seed:#x}, step {step_index}: {step:?}\n{files:?}");
            assert!(incremental.artifacts == clean.artifacts, "stale artifacts at {context}");
            assert!(incremental.job_count > 0, "no job ran at {context}");
            if matches!(step, Step::ShadowHeader) {
                assert!(clean.artifacts != previous.artifacts, "no effect at {context}");
            }
            reused_job_count += clean.job_count.saturating_sub(incremental.job_count);
            previous = incremental;
        }
        fs::remove_file(package.root.join("first/h.h"))?;
    }
    assert!(reused_job_count > 0, "no incremental build reused a result");
    Ok(())
}

#[test]
fn retargeted_symlink_to_system_header_invalidates_results() -> Result<()> {
    // gcc reports a system header by its canonical path if that is shorter.
    for (symlink_path, first_target, second_target) in [
        ("long-symlink-name", "1", "2"),
        ("long-directory-name/name.h", "../1/name.h", "../2/name.h"),
    ] {
        let source = format!("#include <name.h>\n{}", format_kernel_source("NAME"));
        let package =
            create_embed_package("retargeted-symlink", &source, r#".arch("compute_80")"#)?;
        package.write_file("1/name.h", "#define NAME first\n")?;
        package.write_file("2/name.h", "#define NAME other\n")?;
        package.write_file("long-directory-name/unused.h", "")?;
        let include_directory = package.root.join(symlink_path.trim_end_matches("/name.h"));
        for (target, expected) in [(first_target, "first"), (second_target, "other")] {
            write_symlink(&package, symlink_path, target)?;
            let build = force_rebuild_with_env(&package, "CPLUS_INCLUDE_PATH", &include_directory)?;
            assert_eq!(get_kernel_names(&build), expected, "{symlink_path}");
        }
    }
    Ok(())
}

#[test]
fn flags_added_by_compiler_wrapper_invalidate_results() -> Result<()> {
    let source = format_kernel_source("NAME");
    let package = create_embed_package("wrapper-flags", &source, r#".arch("compute_80")"#)?;
    let wrapper = write_mock_tool(&package, "bin/g++", "exec c++ $EXTRA_FLAGS \"$@\"")?;
    for name in ["first", "other"] {
        touch_build_script(&package)?;
        let cargo = package.prepare_cargo("run").env("NVCC_CCBIN", &wrapper);
        let build = cargo.env("EXTRA_FLAGS", format!("-DNAME={name}")).expect_success()?;
        assert_eq!(get_kernel_names(&build), name);
    }
    Ok(())
}
