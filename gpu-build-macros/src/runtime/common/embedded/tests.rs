//! Tests of image selection, through `Symbol::runs_on_cuda` and `Symbol::runs_on_hip`.

use super::__image_selection::SymbolArchs;
use super::Symbol;

type Archs = &'static [&'static str];

/// Creates a symbol that is in the images for `archs`, in a module built for `module_archs`.
fn create_guarded_symbol(archs: Archs, module_archs: Archs) -> Symbol {
    Symbol {
        name: "kernel",
        declaration: "",
        archs: SymbolArchs { symbol: archs, module: module_archs },
        cuda_symbol: "",
        hip_symbol: "",
    }
}

/// Creates a symbol that is in every image of a module built for `archs`.
fn create_symbol(archs: Archs) -> Symbol {
    create_guarded_symbol(archs, archs)
}

/// Returns the NVIDIA GPUs that `symbol` runs on. `86` denotes compute capability 8.6.
fn list_nvidia_gpus(symbol: Symbol) -> Vec<i32> {
    let gpus = [70, 72, 75, 80, 86, 87, 89, 90, 100, 101, 103, 110, 120, 121];
    gpus.into_iter().filter(|gpu| symbol.runs_on_cuda((gpu / 10, gpu % 10))).collect()
}

#[test]
fn cubin_runs_on_later_minor_versions() {
    assert_eq!(list_nvidia_gpus(create_symbol(&["sm_80"])), [80, 86, 89]);
}

#[test]
fn ptx_runs_on_all_later_gpus() {
    let symbol = create_symbol(&["sm_86", "compute_100"]);
    assert_eq!(list_nvidia_gpus(symbol), [86, 89, 100, 101, 103, 110, 120, 121]);
}

#[test]
fn arch_specific_code_requires_exact_capability() {
    assert_eq!(list_nvidia_gpus(create_symbol(&["sm_100a", "compute_90a"])), [90, 100]);
}

#[test]
fn family_specific_ptx_runs_only_within_its_family() {
    assert_eq!(list_nvidia_gpus(create_symbol(&["compute_100f"])), [100, 103]);
}

#[test]
fn amd_code_runs_on_no_nvidia_gpu() {
    assert!(list_nvidia_gpus(create_symbol(&["gfx90a"])).is_empty());
}

#[test]
fn desktop_and_tegra_cubins_are_incompatible() {
    assert_eq!(list_nvidia_gpus(create_symbol(&["sm_70", "sm_80"])), [70, 75, 80, 86, 89]);
    assert_eq!(list_nvidia_gpus(create_symbol(&["sm_72", "sm_87"])), [72, 87]);
    assert_eq!(list_nvidia_gpus(create_symbol(&["sm_100", "compute_100f"])), [100, 103]);
}

#[test]
fn code_for_sm_101_runs_on_capability_11_0() {
    for archs in [&["sm_101"], &["sm_101a"], &["sm_101f"], &["compute_101a"]] {
        assert_eq!(list_nvidia_gpus(create_symbol(archs)), [101, 110], "{archs:?}");
    }
}

#[test]
fn symbol_runs_only_if_selected_cuda_image_contains_it() {
    let list_gpus =
        |archs, module_archs| list_nvidia_gpus(create_guarded_symbol(archs, module_archs));
    assert_eq!(list_gpus(&["sm_80"], &["sm_80", "sm_86", "compute_86"]), [80]);
    assert_eq!(list_gpus(&["compute_80"], &["compute_80", "compute_89"]), [80, 86, 87]);
    assert_eq!(list_gpus(&["sm_80"], &["sm_80", "compute_86"]), [80, 86, 89]);
    assert_eq!(list_gpus(&["compute_103"], &["sm_100f", "compute_103"]), [110, 120, 121]);
    assert_eq!(list_gpus(&["sm_100"], &["sm_100", "sm_100a"]), [103]);
}

#[test]
fn symbol_runs_only_if_selected_code_object_contains_it() {
    let symbol = create_guarded_symbol(&["gfx11-generic"], &["gfx11-generic", "gfx1100"]);
    assert!(symbol.runs_on_hip("gfx1101"));
    assert!(!symbol.runs_on_hip("gfx1100"));
}

#[test]
fn amd_code_requires_matching_processor_and_features() {
    assert!(create_symbol(&["gfx90a"]).runs_on_hip("gfx90a:sramecc+:xnack-"));
    assert!(create_symbol(&["gfx90a:xnack-"]).runs_on_hip("gfx90a:sramecc+:xnack-"));
    assert!(!create_symbol(&["gfx90a:xnack+"]).runs_on_hip("gfx90a:sramecc+:xnack-"));
    assert!(create_symbol(&["gfx11-generic"]).runs_on_hip("gfx1151"));
    assert!(!create_symbol(&["gfx9-generic", "gfx908", "sm_90"]).runs_on_hip("gfx90a"));
}
