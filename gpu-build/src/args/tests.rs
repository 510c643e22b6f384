use std::path::Path;

use super::*;

fn split_tokens(command_line: &str) -> Vec<String> {
    command_line.split(' ').map(str::to_owned).collect()
}

fn select_tokens(command_line: &str, is_selected: fn(ArgClass) -> bool) -> String {
    let args = Dialect::Gcc.parse_args(&split_tokens(command_line)).into_iter();
    let tokens: Vec<_> =
        args.filter(|arg| is_selected(arg.class)).flat_map(|arg| arg.tokens).collect();
    tokens.join(" ")
}

#[test]
fn every_spelling_selects_its_own_row() {
    for dialect in [Dialect::Gcc, Dialect::Nvcc, Dialect::Linker, Dialect::Ptxas] {
        for spec in dialect.iter_specs() {
            for spelling in spec.spellings {
                let token = match spec.syntax {
                    spec::Syntax::JoinedNumber => format!("{spelling}1"),
                    spec::Syntax::AnyPrefix => format!("--tool{spelling}"),
                    _ => spelling.to_string(),
                };
                let actual = dialect.find_match(&token).unwrap();
                assert!(std::ptr::eq(actual.spec, spec), "another row shadows {spelling}");
                assert_eq!(actual.spelling, *spelling);
            }
        }
    }
}

/// An end-to-end test checks that the list has every option of the installed toolkits.
#[test]
fn every_option_of_nvcc_has_a_row() {
    for line in include_str!("../../snapshots/nvcc-options.txt").lines() {
        // The help omits the values of these two options.
        let has_value = [" VALUE", " -MF", " -qpp-config"].iter().any(|end| line.ends_with(end));
        for name in line.split(' ').filter(|name| name.starts_with('-')) {
            let args = Dialect::Nvcc.parse_args(&split_tokens(&format!("{name} next")));
            let is_listed = args[0].spelling == name || args[0].has_effect(Effect::Forwards);
            assert!(is_listed, "args/tables/nvcc.rs has no row for {name}");
            assert_eq!(args[0].has_separate_value(), has_value, "{name}");
        }
    }
}

#[test]
fn merged_tables_preserve_the_settings_of_each_table() {
    let get_settings = |arg: Arg| (arg.get_graph_option(), arg.get_setting());
    for dialect in [Dialect::Gcc, Dialect::Nvcc] {
        for spelling in dialect.iter_specs().flat_map(|spec| spec.spellings) {
            let expected = get_settings(dialect.parse_token(spelling));
            assert_eq!(get_settings(Dialect::Any.parse_token(spelling)), expected, "{spelling}");
        }
    }
}

#[test]
fn flags_of_cargo_profiles_are_host_only() {
    let flags = "-O3 -g -gdwarf-4 -ffunction-sections -fdata-sections -fPIC -w -Wall \
                 -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer -flto=thin -mcmodel=large";
    assert_eq!(select_tokens(flags, |class| class != ArgClass::HostOnly), "");
}

#[test]
fn separate_value_belongs_to_its_option() {
    let flags = "-D -mavx -mllvm -march=x -Wp,-DA -mavx2 -mno-wavefrontsize64 -fshort-enums -I a";
    assert_eq!(select_tokens(flags, ArgClass::affects_abi), "-mavx2 -fshort-enums");
    let preprocessor_flags = select_tokens(flags, |class| class == ArgClass::Preprocessor);
    assert_eq!(preprocessor_flags, "-D -mavx -Wp,-DA -I a");
}

#[test]
fn longest_spelling_decides() {
    let records_lines = |flag| Dialect::Gcc.has_effect([flag], Effect::RecordsLines);
    assert_eq!(
        ["-g3", "-g0", "-Wall", "-Wno-error"].map(records_lines),
        [true, false, true, false]
    );
    assert_eq!(Dialect::Any.parse_token("-lineinfo").get_setting(), Some(Setting::LineInfo));
    assert_eq!(Dialect::Any.parse_token("-lm").get_value_kind(), Some(ValueKind::Library));
}

#[test]
fn response_files_expand_recursively_up_to_a_limit() {
    let read_file = |path: &str| match path {
        "outer" => Some("-DA @inner @missing".to_owned()),
        "inner" => Some("-I 'a b'".to_owned()),
        "cycle" => Some("@cycle".to_owned()),
        _ => None,
    };
    let args = Dialect::Gcc.parse_expanded_args(&split_tokens("@outer @cycle"), read_file);
    let tokens: Vec<_> = args.into_iter().flat_map(|arg| arg.tokens).collect();
    assert_eq!(tokens, ["-DA", "-I", "a b", "@missing", "@cycle"]);
}

#[test]
fn flag_without_its_separate_value_is_incomplete() {
    let get_setting = |flag| parse_complete_flag(flag)?.get_setting();
    assert_eq!(get_setting("--maxrregcount=32"), Some(Setting::MaxRegisters));
    assert_eq!(get_setting("-G"), Some(Setting::DeviceDebug));
    assert_eq!(["--maxrregcount", "-std", "-D"].map(get_setting), [None; 3]);
}

#[test]
fn side_files_matter_only_after_preprocessing() {
    let check = |command_line| has_auxiliary_files(&split_tokens(command_line));
    assert_eq!(["-c --coverage", "-c -gsplit-dwarf", "-fprofile-use=a"].map(check), [true; 3]);
    assert_eq!(["-E --coverage", "-c -g", "-fprofile-use=a.profdata"].map(check), [false; 3]);
}

#[test]
fn flag_values_are_found_through_forwarding_flags() {
    let flags = split_tokens("-Xlinker -L -Xlinker a -Wl,--library=b -Bc -fopt-info-all=d");
    let values = flag_values::find_flag_values(&flags, Path::new("/"));
    let actual: Vec<_> = values.iter().map(|value| (value.kind.unwrap(), &*value.text)).collect();
    let expected = [
        (ValueKind::LibraryDirectory, "a"),
        (ValueKind::Library, "b"),
        (ValueKind::InputDirectory, "c"),
        (ValueKind::OutputFile, "d"),
    ];
    assert_eq!(actual, expected);
}
