//! Generates random C++ structs, with one kernel for each.

use super::compiler::Compiler;
use crate::random::SeededRng;

/// Limits nesting, so that no struct exceeds the 4,096 bytes of kernel parameters after padding.
const MAX_NESTED_SIZE: usize = 200;
const ESTIMATED_SCALAR_SIZE: usize = 16;

const PRELUDE: &str = "\
struct Empty {};
struct Empty2 {};
struct alignas(16) AlignedEmpty {};
typedef unsigned __int128 limb;
typedef int __attribute__((aligned(1))) unaligned_int;
enum class Small : unsigned char { Zero };
";

const EMPTY_TYPES: [&str; 3] = ["Empty", "Empty2", "AlignedEmpty"];

const SCALAR_TYPES: [&str; 16] = [
    "bool",
    "char",
    "unsigned char",
    "short",
    "int",
    "unsigned",
    "long",
    "long long",
    "float",
    "double",
    "long double",
    "__int128",
    "limb",
    "unaligned_int",
    "Small",
    "void*",
];

/// nvcc's code for a struct with such a member can contradict its own `sizeof`.
const NVCC_MISCOMPILED_SCALARS: [&str; 2] = ["long double", "unaligned_int"];

/// The structs and kernels of one source file.
pub(super) struct Sample {
    pub(super) structs: Vec<Struct>,
    pub(super) definitions: String,
    /// nvcc fails or runs out of memory on some uses of `[[no_unique_address]]`. If this is set, a
    /// struct has at most one such member, which is not its first, and the struct is never nested.
    restricts_overlap: bool,
}

#[derive(Default)]
pub(super) struct Struct {
    pub(super) name: String,
    /// Includes inherited members. Excludes bit-fields, which `offsetof` does not accept.
    pub(super) members: Vec<Member>,
    pub(super) has_bit_field: bool,
    /// Whether it contains one of [`NVCC_MISCOMPILED_SCALARS`], at any depth.
    pub(super) has_miscompiled_scalar: bool,
    /// Whether it, a base or a member is packed, at any depth.
    pub(super) has_packing: bool,
    /// Whether it, a base or a member has a base, at any depth.
    pub(super) has_inheritance: bool,
    /// If false, its kernel takes a pointer to it.
    pub(super) is_passed_by_value: bool,
    estimated_size: usize,
}

#[derive(Clone)]
pub(super) struct Member {
    pub(super) name: String,
    /// A member without data can overlap another member, so it may have no Rust field.
    pub(super) has_data: bool,
    /// Whether the member has the attribute `[[no_unique_address]]`.
    may_overlap: bool,
}

/// Generates the structs `S0`, `S1` and so on. Equal arguments give equal samples.
pub(super) fn generate_sample(seed: u64, struct_count: usize, compiler: Compiler) -> Sample {
    let mut rng = SeededRng(seed);
    let mut sample = Sample {
        structs: Vec::new(),
        definitions: PRELUDE.to_owned(),
        restricts_overlap: matches!(compiler, Compiler::Nvcc),
    };
    for index in 0..struct_count {
        sample.add_struct(format!("S{index}"), &mut rng);
        sample.structs[index].is_passed_by_value = rng.generate_below(2) == 0;
    }
    sample
}

impl Sample {
    pub(super) fn to_source(&self) -> String {
        let kernels: String = self.structs.iter().map(generate_kernel).collect();
        format!("{}{kernels}", self.definitions)
    }

    fn add_struct(&mut self, name: String, rng: &mut SeededRng) {
        let mut new_struct = Struct { name: name.clone(), ..Struct::default() };
        let mut bases = Vec::new();
        if rng.generate_below(5) == 0 {
            bases.push(*rng.choose_element(&EMPTY_TYPES));
        }
        if let Some(base) = self.choose_nested_struct(rng)
            && rng.generate_below(4) == 0
        {
            bases.push(&base.name);
            new_struct.inherit_members(base);
        }

        let mut body = String::new();
        for index in 0..rng.generate_below(6) {
            body += &self.add_member(&mut new_struct, index, rng);
        }
        // A constructor allows a derived struct to reuse the tail padding.
        if rng.generate_below(4) == 0 {
            body += &format!("__host__ __device__ {name}() {{}} ");
        }

        let separator = if bases.is_empty() { "" } else { ":" };
        let name_and_body = format!("{name} {separator} {} {{ {body}}};", bases.join(", "));
        let attribute_choice = rng.generate_below(12);
        new_struct.has_packing |= matches!(attribute_choice, 1 | 2);
        self.definitions += &match attribute_choice {
            0 => format!("struct alignas(32) {name_and_body}\n"),
            1 => format!("struct __attribute__((packed)) {name_and_body}\n"),
            2 => format!("#pragma pack(push, 2)\nstruct {name_and_body}\n#pragma pack(pop)\n"),
            _ => format!("struct {name_and_body}\n"),
        };
        self.structs.push(new_struct);
    }

    /// Adds a random member to `parent` and returns its declaration.
    fn add_member(&self, parent: &mut Struct, index: usize, rng: &mut SeededRng) -> String {
        let name = format!("{}_{index}", parent.name.to_lowercase());
        let scalar_type = *rng.choose_element(&SCALAR_TYPES);
        let nested_struct = self.choose_nested_struct(rng);
        let is_overlap_allowed =
            !self.restricts_overlap || (index > 0 && !parent.has_overlapping_member());

        let mut member = Member { name: name.clone(), has_data: true, may_overlap: false };
        let mut estimated_size = ESTIMATED_SCALAR_SIZE;
        let declaration = match (rng.generate_below(24), nested_struct) {
            (0, _) => {
                parent.has_bit_field = true;
                let width = 1 + rng.generate_below(20);
                return format!("unsigned {name} : {width}; ");
            }
            (1 | 2, _) if is_overlap_allowed => {
                member.has_data = false;
                member.may_overlap = true;
                format!("[[no_unique_address]] {} {name}; ", rng.choose_element(&EMPTY_TYPES))
            }
            (3..=5, _) => {
                member.has_data = false;
                format!("{} {name}; ", rng.choose_element(&EMPTY_TYPES))
            }
            (6, _) => format!("alignas(16) {scalar_type} {name}; "),
            (7..=9, _) => {
                estimated_size = 3 * ESTIMATED_SCALAR_SIZE;
                let dimensions = rng.choose_element(&["[3]", "[2][1]"]);
                format!("{scalar_type} {name}{dimensions}; ")
            }
            (10..=13, Some(nested_struct)) => {
                member.has_data = nested_struct.has_data();
                parent.has_miscompiled_scalar |= nested_struct.has_miscompiled_scalar;
                parent.has_packing |= nested_struct.has_packing;
                parent.has_inheritance |= nested_struct.has_inheritance;
                estimated_size = 2 * nested_struct.estimated_size.max(32);
                let dimensions = rng.choose_element(&["", "", "[2]"]);
                format!("{} {name}{dimensions}; ", nested_struct.name)
            }
            _ => format!("{scalar_type} {name}; "),
        };
        parent.estimated_size += estimated_size;
        parent.has_miscompiled_scalar |=
            NVCC_MISCOMPILED_SCALARS.iter().any(|ty| declaration.contains(ty));
        parent.members.push(member);
        declaration
    }

    /// Chooses an existing struct as a base or member type. Returns `None` for an unsuitable
    /// choice.
    fn choose_nested_struct(&self, rng: &mut SeededRng) -> Option<&Struct> {
        let index = rng.generate_below(self.structs.len() + 1);
        let candidate = self.structs.get(index)?;
        let has_restricted_member = self.restricts_overlap && candidate.has_overlapping_member();
        if has_restricted_member || candidate.estimated_size >= MAX_NESTED_SIZE {
            return None;
        }
        Some(candidate)
    }
}

impl Struct {
    pub(super) fn has_overlapping_member(&self) -> bool {
        self.members.iter().any(|member| member.may_overlap)
    }

    fn has_data(&self) -> bool {
        self.has_bit_field || self.members.iter().any(|member| member.has_data)
    }

    fn inherit_members(&mut self, base: &Struct) {
        self.members.clone_from(&base.members);
        self.has_bit_field = base.has_bit_field;
        self.has_miscompiled_scalar = base.has_miscompiled_scalar;
        self.has_packing = base.has_packing;
        self.has_inheritance = true;
        self.estimated_size = base.estimated_size;
    }
}

fn generate_kernel(cpp_struct: &Struct) -> String {
    let name = &cpp_struct.name;
    if cpp_struct.is_passed_by_value {
        format!("__global__ void k{name}({name} value) {{}}\n")
    } else {
        format!("__global__ void k{name}({name}* pointer) {{ pointer[0] = pointer[1]; }}\n")
    }
}
