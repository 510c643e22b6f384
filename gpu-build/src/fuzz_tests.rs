//! Property tests that run the parsers on mutated input. A panic fails them too.

use std::path::Path;

use crate::discover::dry_run::{self, NvccPlan};
use crate::reflect::{Declarations, DeviceCode};
use crate::target::arch::{self, Arch, ArchRequest};

const MUTATION_COUNT: usize = 2000;

/// Boundary values and special characters that replace a token's text.
const EDGE_CASES: [&str; 7] = ["0", "18446744073709551615", "4294967296", "é", "\n", "\"", "-1"];

/// A linear congruential generator. Its seed is fixed, so a failure is reproducible.
struct Random {
    state: u64,
}

impl Random {
    fn next_below(&mut self, limit: usize) -> usize {
        self.state = self.state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.state >> 33) as usize % limit
    }
}

/// Yields copies of `sample` that are truncated, or have tokens deleted, inserted or replaced.
fn generate_mutations(sample: &str) -> impl Iterator<Item = String> {
    let original: Vec<_> =
        sample.split_inclusive(|character: char| !character.is_alphanumeric()).collect();
    let mut random = Random { state: 1 };
    (0..MUTATION_COUNT).map(move |_| mutate_tokens(&original, &mut random))
}

fn mutate_tokens(original: &[&str], random: &mut Random) -> String {
    let mut tokens: Vec<_> = original.iter().map(|token| token.to_string()).collect();
    let edit_count = 1 + random.next_below(4);
    for _ in 0..edit_count {
        let index = random.next_below(tokens.len());
        match random.next_below(8) {
            0 => tokens.truncate(index + 1),
            1 | 2 => tokens[index].clear(),
            3 | 4 => tokens.insert(index, original[random.next_below(original.len())].to_owned()),
            _ => {
                let replacement = EDGE_CASES[random.next_below(EDGE_CASES.len())];
                let delimiter = tokens[index].trim_start_matches(char::is_alphanumeric);
                tokens[index] = format!("{replacement}{delimiter}");
            }
        }
    }
    tokens.concat()
}

#[test]
fn parsed_arch_round_trips_through_its_name() {
    let mut parsed_count = 0;
    for text in generate_mutations("sm_90a,8.6+PTX;86-real gfx90a:xnack+:sramecc- gfx10-3-generic")
    {
        for request in arch::parse_list(&text).unwrap_or_default() {
            if let ArchRequest::Exact(arch) = request {
                assert_eq!(Arch::parse(&arch.to_string()).unwrap(), arch, "{text}");
                parsed_count += 1;
            }
        }
    }
    assert!(parsed_count > 500, "only {parsed_count} archs were parsed");
}

/// Contains the characters that a shell or a dry run's syntax treats specially.
const ARGUMENT: &str = r#"#$ -DNAME="a b" x=1 C:\dir\ $TOP/'c' `d`"#;

#[test]
fn nvcc_dry_run_lines_are_classified_and_preserved() {
    for text in generate_mutations(ARGUMENT) {
        let text = text.replace('\n', " ");
        let command = format!("cicc {text}");
        let message = format!("warning: {text}");
        let output = format!("#$ TOP={text}\n#$ {command}\n{message}\n");

        let plan = NvccPlan::parse(&output);
        assert_eq!(plan.variables, [("TOP".to_owned(), text)], "{output}");
        assert_eq!(plan.commands, [command], "{output}");
        assert_eq!(plan.messages, [message], "{output}");
    }
}

/// Quotes `argument` as `clang -###` does.
fn quote_argument(argument: &str) -> String {
    let escaped = argument.replace('\\', "\\\\").replace('"', "\\\"").replace('$', "\\$");
    format!("\"{escaped}\"")
}

#[test]
fn clang_dry_run_arguments_round_trip_through_quoting() {
    for text in generate_mutations(ARGUMENT) {
        let argument = text.replace('\n', " ");
        let quoted = quote_argument(&argument);
        let output =
            format!("warning: {quoted}\n \"/clang\" \"-cc1\" {quoted} \"k.cu\"\n (in-process)\n");

        let commands = dry_run::parse_clang_commands(&output, Path::new("."));
        let [command] = &commands[..] else { panic!("expected 1 command in {output}") };
        assert_eq!(command.program, Path::new("/clang"), "{output}");
        assert_eq!(command.args, ["-cc1", &argument, "k.cu"], "{output}");
    }
}

#[test]
fn corrupt_clang_dry_run_is_parsed_or_rejected_without_a_panic() {
    let mut rejected_count = 0;
    for output in generate_mutations(" \"/clang\" \"-cc1\" \"a\\\"b\"\n") {
        let commands = dry_run::parse_clang_commands(&output, Path::new("."));
        rejected_count += usize::from(commands.is_empty());
    }
    assert!((1..MUTATION_COUNT).contains(&rejected_count), "{rejected_count} were rejected");
}

const PTX: &str = "\
.global .align 4 .b8 v[16];
.visible .entry k(
.param .align 8 .b8 a[32],
.param .u64 b
)
.maxntid 16, 8, 1
{
}";

/// The sizes in the parameter table of `PTX`.
const SLOT_SIZES: [u64; 2] = [32, 8];

const LOWERED_C: &str = "\
enum E { A = 1, B };
typedef struct S T;
#pragma pack(2)
struct S { int a: 3; enum E e; struct S *next; char c[2][4]; union { long l; } u; } \
__attribute__((__aligned__(8)));
#pragma pack()
__device__ __var_used__ int v[4];
__global__ __var_used__ void k(T s, const void (*f)(int)) { }
";

const STUBS: &str = "__cudaRegisterEntry(__T0, ((void ( *)(struct S, enum E *))k), k, (-1));";

const LLVM_IR: &str = r#"define amdgpu_kernel void @k(
!1 = distinct !DISubprogram(name: "k", type: !2)
!2 = !DISubroutineType(types: !3)
!3 = !{null, !4, !7}
!4 = distinct !DICompositeType(tag: DW_TAG_structure_type, name: "S", size: 256, align: 64, elements: !5)
!5 = !{!6}
!6 = !DIDerivedType(tag: DW_TAG_member, name: "x", baseType: !8, size: 256, offset: 0)
!7 = !DIDerivedType(tag: DW_TAG_pointer_type, baseType: !4, size: 64)
!8 = !DICompositeType(tag: DW_TAG_array_type, baseType: !7, elements: !9)
!9 = !{!10}
!10 = !DISubrange(count: 4)
"#;

const QUERY_RESULTS: &str = "gpu_build_result<1, 32, 8> gpu_build_result<2, 8, 8>";

fn parse_ptx(ptx: &str) -> anyhow::Result<DeviceCode> {
    DeviceCode::parse(&Arch::parse("compute_80").unwrap(), ptx.as_bytes())
}

/// Checks that the kernel in `PTX` gets parameters with `SLOT_SIZES`, regardless of `declarations`.
#[track_caller]
fn check_parameter_sizes(declarations: &Declarations<'_>, mutated_input: &str) {
    let types = declarations.confirm_types(QUERY_RESULTS);
    let symbols = parse_ptx(PTX).unwrap().list_symbols(Some(&types), "");
    let parameters = symbols[0].parameters.iter().flatten();
    let sizes: Vec<_> = parameters.map(|parameter| parameter.ty.get_size()).collect();
    assert_eq!(sizes, SLOT_SIZES, "{mutated_input}");
}

#[test]
fn parameter_sizes_match_the_image_for_corrupt_lowered_c() {
    for lowered_c in generate_mutations(LOWERED_C) {
        check_parameter_sizes(&Declarations::from_nvcc(&lowered_c, STUBS), &lowered_c);
    }
}

#[test]
fn parameter_sizes_match_the_image_for_corrupt_stubs() {
    for stubs in generate_mutations(STUBS) {
        check_parameter_sizes(&Declarations::from_nvcc(LOWERED_C, &stubs), &stubs);
    }
}

#[test]
fn parameter_sizes_match_the_image_for_corrupt_debug_information() {
    for ir in generate_mutations(LLVM_IR) {
        check_parameter_sizes(&Declarations::from_llvm(&ir), &ir);
    }
}

#[test]
fn corrupt_ptx_is_parsed_or_rejected_without_a_panic() {
    let types = Declarations::from_llvm(LLVM_IR).confirm_types(QUERY_RESULTS);
    let mut parsed_count = 0;
    for ptx in generate_mutations(PTX) {
        if let Ok(code) = parse_ptx(&ptx) {
            code.list_symbols(Some(&types), "");
            parsed_count += 1;
        }
    }
    assert!((1..MUTATION_COUNT).contains(&parsed_count), "{parsed_count} mutations were parsed");
}
