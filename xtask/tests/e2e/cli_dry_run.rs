//! `cargo xtask phases` and `cargo xtask jobs`.

use std::collections::BTreeSet;
use std::process::Command;

use serde_json::Value;
use xtask::tools;

use crate::support::*;

/// The flags that select the last phase. Without one, the driver links.
const STOP_FLAGS: [&str; 4] = ["-E", "-S", "-c", ""];

/// Creates an xtask command from the whitespace-separated `args`.
fn create_cli_command(package: &Package, args: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_xtask"));
    command.current_dir(&package.root).args(args.split_whitespace()).env("HIPCXX", tools::CLANG);
    command
}

/// Runs xtask with `args` and `--format=json`, and parses its output.
fn capture_json(package: &Package, args: &str) -> Result<Vec<Value>> {
    let mut command = create_cli_command(package, args);
    let stdout = tools::capture_stdout(command.arg("--format=json"))?;
    Ok(serde_json::from_str(&stdout)?)
}

/// Asserts that `phases` prints the same actions as `clang -ccc-print-phases`. Returns its output.
fn assert_phases_match_clang(package: &Package, args: &str) -> Result<String> {
    let mut clang = tools::create_command(tools::CLANG)?;
    clang.current_dir(&package.root).args(["--driver-mode=gcc", "-ccc-print-phases", "-w"]);
    clang.args(args.split_whitespace());
    let clang_stderr = String::from_utf8(tools::capture_output(&mut clang)?.stderr)?;
    let tree_characters = [' ', '+', '-', '|'];
    let expected_lines: Vec<_> =
        clang_stderr.lines().map(|line| line.trim_start_matches(tree_characters)).collect();

    // The empty environment shows that `phases` needs no toolchain.
    let mut command = create_cli_command(package, &format!("phases {args}"));
    let phases = tools::capture_stdout(command.env_clear())?;
    let actual_lines: Vec<_> = phases.lines().collect();
    assert_eq!(actual_lines, expected_lines, "{args}");
    Ok(phases)
}

/// Compares the phases for `args` with clang's, for each offload side and last phase.
fn assert_phases_match_clang_in_every_mode(package: &Package, args: &str) -> Result<()> {
    for stop_flag in STOP_FLAGS {
        let args = format!("{args} {stop_flag}");
        assert_phases_match_clang(package, &args)?;
        let phases = assert_phases_match_clang(package, &format!("{args} --cuda-host-only"))?;
        assert!(!phases.contains("device"), "unexpected device action:\n{phases}");
        let phases = assert_phases_match_clang(package, &format!("{args} --cuda-device-only"))?;
        assert!(!phases.contains("host"), "unexpected host action:\n{phases}");
    }
    Ok(())
}

fn create_package_with_empty_sources(name: &str) -> Result<Package> {
    let package = Package::new(name)?;
    for file_name in ["a.cu", "b.cu", "a.hip", "b.hip", "c.c", "d.cpp", "cudatests.cu"] {
        package.write_file(file_name, "")?;
    }
    Ok(package)
}

/// Returns whether `job` only assists with an action that another job executes.
fn is_auxiliary_job(job: &Value) -> bool {
    let auxiliary_tools = ["describe", "locate", "retarget", "write-queries"];
    let outputs = job["outputs"].to_string();
    auxiliary_tools.iter().any(|tool| job["tool"] == *tool)
        || outputs.contains("types.ll")
        || outputs.contains(".pch")
}

/// Returns the space-separated phases that one run of `tool` executes.
fn get_expected_phases(tool: &str) -> &'static str {
    match tool {
        "cicc" => "compiler backend",
        "ptxas" => "assembler",
        "fatbinary" | "clang-offload-bundler" => "linker",
        tools::CLANG => "preprocessor compiler backend assembler linker",
        "wrapper" => "wrapper",
        "ar" => "archiver",
        _host_compiler => "preprocessor",
    }
}

/// Returns the tool and action ids of each job. Omits `query-types` jobs, which are planned but
/// skipped if the source needs no query.
fn summarize_jobs(jobs: &[Value]) -> BTreeSet<String> {
    jobs.iter()
        .filter(|job| job["tool"] != "query-types")
        .map(|job| format!("{} {}", job["tool"], job["actions"]))
        .collect()
}

#[test]
fn phases_match_clang_for_cuda_and_hip() -> Result<()> {
    let package = create_package_with_empty_sources("phases")?;
    for (extension, [first_arch, second_arch, third_arch]) in
        [("cu", ["sm_90", "sm_35", "sm_80"]), ("hip", ["gfx90a", "gfx1030", "gfx906"])]
    {
        let one_arch = format!("--offload-arch={first_arch}");
        let two_archs = format!("{one_arch} --cuda-gpu-arch={second_arch}");
        let three_archs = format!("{two_archs} {one_arch} --offload-arch={third_arch}");
        for arch_flags in [one_arch, two_archs, three_archs] {
            for inputs in [format!("a.{extension}"), format!("b.{extension} a.{extension}")] {
                let args = format!("{inputs} {arch_flags}");
                assert_phases_match_clang_in_every_mode(&package, &args)?;
            }
        }
    }
    Ok(())
}

#[test]
fn phases_match_clang_for_mixed_inputs_and_default_archs() -> Result<()> {
    let package = create_package_with_empty_sources("phases-mixed")?;
    let args = "cudatests.cu --cuda-gpu-arch=sm_35 --cuda-gpu-arch=sm_37 -lcuda -lcudart \
                --target=powerpc64le-unknown-linux-gnu";
    let phases = assert_phases_match_clang(&package, args)?;
    assert_contains(&phases, "23: linker, {20, 21, 22}, image");
    for inputs in
        ["c.c a.cu -lm d.cpp", "-lm a.hip c.c", "c.c d.cpp", "-x hip a.cu", "-x cuda a.cu"]
    {
        for mode_flags in ["", "-c", "-S", "-E", "--cuda-host-only", "-c -save-temps"] {
            assert_phases_match_clang(&package, &format!("{inputs} {mode_flags}"))?;
        }
    }
    assert_phases_match_clang(&package, "a.cu c.c -lm --cuda-device-only")?;
    Ok(())
}

#[test]
fn phases_match_clang_for_rdc_and_openmp() -> Result<()> {
    let package = create_package_with_empty_sources("phases-linked")?;
    let host_triple = if cfg!(target_arch = "x86_64") {
        "x86_64-pc-linux-gnu"
    } else {
        "aarch64-unknown-linux-gnu"
    };
    for args in [
        "a.hip -fgpu-rdc",
        "b.hip a.hip -fgpu-rdc --offload-arch=gfx90a,gfx1030",
        "a.cu b.cu -fgpu-rdc --offload-arch=sm_80,sm_90",
        &format!("c.c d.cpp -lm -fopenmp -fopenmp-targets={host_triple}"),
        "c.c -fopenmp --offload-arch=sm_80",
        "d.cpp -fopenmp -fopenmp-targets=nvptx64-nvidia-cuda --offload-arch=sm_90,sm_80",
        "d.cpp c.c -fopenmp --offload-arch=sm_90,gfx906,sm_80,gfx1030",
    ] {
        for side_flag in ["", "--offload-host-only", "--offload-device-only"] {
            for stop_flag in STOP_FLAGS {
                assert_phases_match_clang(&package, &format!("{args} {side_flag} {stop_flag}"))?;
            }
        }
    }
    assert_phases_match_clang(&package, "a.hip c.c -lm b.hip -fgpu-rdc")?;
    assert_phases_match_clang(&package, "c.c -fopenmp")?;
    Ok(())
}

#[test]
fn consecutive_actions_collapse_into_one_job_where_possible() -> Result<()> {
    let package = create_package_with_empty_sources("collapsing")?;
    for (args, expected_action_ids) in [
        // The host job skips the offload action 11, so it depends on the bundle, action 10.
        ("a.hip -c", "[4,5,6,7,8][10][1,2,12,13]"),
        ("a.hip -c -save-temps", "[1][4][5][6][7][8][10][2][12][13]"),
        ("a.cu -c --offload-arch=sm_90", "[1][2][4][5,6][7][10][12,13]"),
        // The device job reads the host IR, so action 2 is the last of its job.
        ("c.c -c -fopenmp --offload-arch=gfx90a", "[1,2][4,5,7][9][11,12]"),
        ("c.c -lm", "[1,2,3,4][6]"),
        ("c.c -c -save-temps", "[1][2,3][4]"),
    ] {
        let mut jobs = capture_json(&package, &format!("jobs {args}"))?;
        jobs.retain(|job| job["tool"] != "check-parameters");
        let action_ids: String = jobs.iter().map(|job| job["actions"].to_string()).collect();
        assert_eq!(action_ids, expected_action_ids, "{args}");
    }
    Ok(())
}

#[test]
fn embed_executes_exactly_the_printed_actions() -> Result<()> {
    let package = create_embed_package("jobs-ran", &format_kernel_source("k"), "")?;
    package.write_file("h.hip", "")?;
    write_embed_build(&package, r#".files(["k.cu", "h.hip"]).arch("sm_80 sm_100 gfx906 gfx90a")"#)?;
    let executed_jobs = package.prepare_cargo("build").expect_success()?.read_jobs()?;
    let args = "--embed k.cu h.hip --offload-arch=sm_80,sm_100,gfx906,gfx90a";
    let printed_actions = capture_json(&package, &format!("phases {args}"))?;

    let mut executed_actions = Vec::new();
    for job in executed_jobs.iter().filter(|job| !is_auxiliary_job(job)) {
        let mut phases = Vec::new();
        for action_id in job["actions"].as_array().unwrap() {
            let action = &printed_actions[action_id.as_u64().unwrap() as usize];
            assert_eq!(action["source"], job["source"]);
            if !action["arch"].is_null() {
                assert_eq!(job["archs"], Value::from([action["arch"].clone()]));
            }
            phases.push(action["phase"].as_str().unwrap());
            executed_actions.push(action);
        }
        assert_eq!(phases.join(" "), get_expected_phases(job["tool"].as_str().unwrap()), "{job}");
    }
    executed_actions.sort_by_key(|action| action["id"].as_u64());
    let expected_actions: Vec<_> = printed_actions
        .iter()
        .filter(|action| action["phase"] != "input" && action["phase"] != "offload")
        .collect();
    assert_eq!(executed_actions, expected_actions);

    let printed_jobs = capture_json(&package, &format!("jobs {args}"))?;
    assert_eq!(summarize_jobs(&printed_jobs), summarize_jobs(&executed_jobs));
    Ok(())
}

#[test]
fn device_only_jobs_stop_at_requested_phase() -> Result<()> {
    let package = Package::new("jobs-stop")?;
    let list_outputs = |args: &str| -> Result<String> {
        let jobs = capture_json(&package, &format!("jobs --cuda-device-only {args}"))?;
        let paths = jobs.iter().filter_map(|job| job["outputs"][0].as_str());
        let file_names: Vec<_> = paths.filter_map(|path| path.rsplit('/').next()).collect();
        Ok(file_names.join(" "))
    };
    let stem = "a-cuda-nvptx64-nvidia-cuda-sm_90";
    assert_eq!(list_outputs("a.cu --offload-arch=sm_90 -S")?, format!("{stem}.ii {stem}.ptx"));
    assert_contains(&list_outputs("a.cu --offload-arch=sm_90")?, &format!(".ptx {stem}.cubin"));
    let stem = "a-hip-amdgcn-amd-amdhsa";
    assert_eq!(list_outputs("a.hip -E")?, format!("{stem}-gfx906.hipi"));
    assert_eq!(list_outputs("a.hip")?, format!("{stem}-gfx906.hsaco {stem}.hipfb"));
    Ok(())
}

#[test]
fn dot_output_renders_with_escaped_file_names() -> Result<()> {
    let package = Package::new("dot")?;
    for (subcommand, expected_edge_count) in [("phases", 11), ("jobs", 15)] {
        let args = format!("{subcommand} --embed --offload-arch=sm_90 --format=dot");
        let mut command = create_cli_command(&package, &args);
        let graph = tools::capture_stdout(command.arg(r#"a\N"]&lt;.cu"#))?;
        let graph_path = package.write_file("graph.dot", graph)?;
        let mut dot = tools::create_command("dot")?;
        let svg = tools::capture_stdout(dot.arg("-Tsvg").arg(graph_path))?;
        assert_contains(&svg, r"a\N&quot;]&amp;lt;.cu");
        assert_eq!(svg.matches("class=\"edge\"").count(), expected_edge_count, "{subcommand}");
    }
    Ok(())
}

#[test]
fn invalid_command_line_is_rejected() -> Result<()> {
    let package = Package::new("usage")?;
    for (args, expected) in [
        ("phases --embed", "name at least one"),
        ("phases a.cu --cuda-host-only --cuda-device-only", "both host-only and device-only"),
        ("phases a.cu --embed -S", "give only one of"),
        ("phases a.cu --embed --offload-arch", "--offload-arch needs a value"),
        ("jobs a.cu --embed --format=svg", "unknown format `svg`"),
        ("jobs a.cu --embed --bogus", "unknown option --bogus"),
        ("bogus", "unknown command `bogus`"),
    ] {
        let error = tools::run_command(&mut create_cli_command(&package, args)).unwrap_err();
        assert_contains(&error.to_string(), expected);
    }
    Ok(())
}
