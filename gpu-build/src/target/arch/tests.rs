use super::*;

/// Parses `text` and returns the canonical names of its elements, separated by spaces.
fn normalize_list(text: &str) -> String {
    let format_request = |request| match request {
        ArchRequest::Exact(arch) => arch.to_string(),
        keyword => format!("{keyword:?}"),
    };
    let names: Vec<_> = parse_list(text).unwrap().into_iter().map(format_request).collect();
    names.join(" ")
}

fn is_older(first: &str, second: &str) -> bool {
    Arch::parse(first).unwrap().is_older_than(&Arch::parse(second).unwrap())
}

#[test]
fn parse_list_accepts_nvcc_cmake_and_pytorch_syntax() {
    assert_eq!(normalize_list("sm_86, 86;8.6  SM_86 sm86 86-real"), ["sm_86"; 6].join(" "));
    assert_eq!(normalize_list("SM_90A 120f 10.0a"), "sm_90a sm_120f sm_100a");
    assert_eq!(normalize_list("compute_90 86-virtual"), "compute_90 compute_86");
    assert_eq!(normalize_list("8.6+PTX"), "sm_86 compute_86");
}

#[test]
fn parse_list_accepts_keywords() {
    assert_eq!(normalize_list(" native;ALL,all-major,"), "Native All AllMajor");
}

#[test]
fn parse_list_canonicalizes_amd_target_ids() {
    assert_eq!(normalize_list("GFX90A gfx1030 gfx11-generic"), "gfx90a gfx1030 gfx11-generic");
    assert_eq!(normalize_list("gfx90a:xnack+:sramecc-"), "gfx90a:sramecc-:xnack+");
}

#[test]
fn parse_error_quotes_invalid_name() {
    let invalid_names = "sm_ sm_8 8.10 8. sm_90b sm_+90 ampere gfx gfx9 gfx90z gfx90a:xnack \
                         gfx90a:foo+ gfx90a:xnack+:xnack- gfx-generic gfxé1 sm_99999999999";
    for name in invalid_names.split(' ') {
        let message = parse_list(name).unwrap_err().to_string();
        assert!(message.starts_with(&format!("`{name}` is not a GPU arch")), "{message}");
    }
}

#[test]
fn parse_error_suggests_valid_name() {
    for (name, expected) in [
        ("sm-86", "sm_86"),
        ("SM_8_6", "sm_86"),
        ("860", "sm_86"),
        ("8.6.0", "sm_86"),
        ("sm_8", "sm_80"),
        ("sm_80a", "sm_80"),
        ("sm_90b", "sm_90"),
        ("compute86", "compute_86"),
        ("gfx_90a", "gfx90a"),
        ("gfx90a:xnack", "gfx90a"),
        ("Hopper", "sm_90"),
        ("navite", "native"),
    ] {
        let message = parse_list(name).unwrap_err().to_string();
        assert!(message.ends_with(&format!("did you mean `{expected}`?")), "{message}");
    }
}

#[test]
fn is_older_than_compares_versions_numerically() {
    assert!(is_older("sm_90", "sm_100"));
    assert!(is_older("gfx90a", "gfx1030"));
    assert!(is_older("gfx908", "gfx90a"));
    assert!(is_older("gfx10-3-generic", "gfx1100"));
}

#[test]
fn is_older_than_ignores_code_kind_and_suffix() {
    assert!(!is_older("compute_90", "sm_90a"));
}

#[test]
fn is_older_than_is_false_across_vendors() {
    assert!(!is_older("sm_75", "gfx1030"));
}
