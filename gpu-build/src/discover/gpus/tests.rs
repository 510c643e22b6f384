use std::{env, process};

use super::*;
use crate::target::arch;

type Variables<'a> = &'a [(&'a str, &'a str)];

/// A GPU that CUDA 13 does not support, followed by one that it does.
const NVIDIA_SMI_OUTPUT: &str = "6.1, GPU-aaaa-1111\n8.6, GPU-bbbb-2222\n";

fn parse_archs(names: &str) -> Vec<Arch> {
    arch::split_list(names).map(|name| Arch::parse(name).unwrap()).collect()
}

fn select_nvidia_gpus(supported_archs: &str, env: &Env) -> String {
    let gpus: Vec<_> = NVIDIA_SMI_OUTPUT.lines().filter_map(parse_nvidia_gpu).collect();
    arch::list_names(&select_gpus(Kind::Cuda, &gpus, &parse_archs(supported_archs), env)).join(" ")
}

/// Detects a CPU, a gfx1031 with a UUID, and a gfx90c, whose node sorts first as text.
fn select_amd_gpus(test_name: &str, supported_archs: &str, variables: Variables<'_>) -> String {
    let directory = env::temp_dir().join(format!("gpu-build-{test_name}-{}", process::id()));
    for (node, version, id) in [("0", 0, 0), ("2", 100_301, 0xab), ("10", 90_012, 0)] {
        fs::create_dir_all(directory.join(node)).unwrap();
        let properties = format!("simd_count 4\ngfx_target_version {version}\nunique_id {id}\n");
        fs::write(directory.join(node).join("properties"), properties).unwrap();
    }
    let env = Env::new(variables.iter().copied());
    let gpus = detect_amd_gpus(&directory, &env);
    fs::remove_dir_all(&directory).unwrap();
    arch::list_names(&select_gpus(Kind::Hip, &gpus, &parse_archs(supported_archs), &env)).join(" ")
}

#[test]
fn unsupported_nvidia_gpu_is_omitted_only_if_hidden() {
    const DEVICES: &str = "CUDA_VISIBLE_DEVICES";
    const PCI_ORDER: (&str, &str) = ("CUDA_DEVICE_ORDER", "PCI_BUS_ID");
    let cases: [(Variables<'_>, &str); 8] = [
        (&[], "sm_61 sm_86"),
        (&[(DEVICES, "0")], "sm_86"),
        (&[(DEVICES, "0, 1")], "sm_61 sm_86"),
        (&[(DEVICES, "0,-1,1")], "sm_86"),
        (&[(DEVICES, "1"), PCI_ORDER], "sm_86"),
        (&[(DEVICES, "0"), PCI_ORDER], "sm_61 sm_86"),
        (&[(DEVICES, "GPU-bb")], "sm_86"),
        (&[(DEVICES, "GPU-aa")], "sm_61 sm_86"),
    ];
    for (variables, expected) in cases {
        let env = Env::new(variables.iter().copied());
        assert_eq!(select_nvidia_gpus("sm_75 sm_80", &env), expected, "{variables:?}");
    }
}

#[test]
fn visibility_is_not_tracked_if_every_gpu_is_supported() {
    let env = Env::new([("CUDA_VISIBLE_DEVICES", "0")]);
    assert_eq!(select_nvidia_gpus("sm_61 sm_86", &env), "sm_61 sm_86");
    assert!(env.list_tracked_variables().is_empty());
}

#[test]
fn unsupported_amd_gpu_is_omitted_only_if_hidden() {
    let cases: [(Variables<'_>, &str); 5] = [
        (&[], "gfx1031 gfx90c"),
        (&[("HIP_VISIBLE_DEVICES", "0")], "gfx1031"),
        (&[("CUDA_VISIBLE_DEVICES", "0")], "gfx1031"),
        (&[("ROCR_VISIBLE_DEVICES", "GPU-00000000000000ab")], "gfx1031"),
        (&[("ROCR_VISIBLE_DEVICES", "1,0"), ("HIP_VISIBLE_DEVICES", "0")], "gfx1031 gfx90c"),
    ];
    for (variables, expected) in cases {
        assert_eq!(select_amd_gpus("hidden-gpu", "gfx1031", variables), expected, "{variables:?}");
    }
}

#[test]
fn gfx_version_override_replaces_detected_arch() {
    const ALL_NODES: (&str, &str) = ("HSA_OVERRIDE_GFX_VERSION", "10.3.0");
    let cases: [(Variables<'_>, &str); 3] = [
        (&[ALL_NODES], "gfx1030 gfx1030"),
        (&[ALL_NODES, ("HSA_OVERRIDE_GFX_VERSION_10", "9.0.10")], "gfx1030 gfx90a"),
        (&[("HSA_OVERRIDE_GFX_VERSION", "10.3")], "gfx1031 gfx90c"),
    ];
    for (variables, expected) in cases {
        assert_eq!(select_amd_gpus("gfx-override", "", variables), expected, "{variables:?}");
    }
}
