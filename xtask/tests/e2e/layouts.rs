//! Seeded property test: for random structs and parameter lists, the Rust layout equals that of the
//! CUDA and HIP compilers.

use std::fmt::Write;
use std::path::Path;

use xtask::{tools, vendor};

use crate::support::*;

const SEED: u64 = 0x5EED;
const STRUCT_COUNT: usize = 25;
const KERNEL_COUNT: usize = 40;

/// The C++ and Rust names of each built-in type.
const BUILTIN_TYPES: [(&str, &str); 14] = [
    ("bool", "bool"),
    ("signed char", "i8"),
    ("unsigned char", "u8"),
    ("short", "i16"),
    ("unsigned short", "u16"),
    ("int", "i32"),
    ("unsigned", "u32"),
    ("long long", "i64"),
    ("unsigned long", "u64"),
    ("size_t", "usize"),
    ("float", "f32"),
    ("double", "f64"),
    ("float2", "float2"),
    ("int4", "int4"),
];

/// The start of the generated `main`. `parameter_table!` computes the offset and size of each type
/// in a parameter list.
const MAIN_PRELUDE: &str = "
    use kernels::{DevicePointer, DevicePointerMut, k::*};
    use std::mem::offset_of;
    macro_rules! parameter_table { ($($ty:ty),*) => {{
        let mut end = 0_usize;
        [$((size_of::<$ty>(), align_of::<$ty>())),*].map(|(size, alignment)| {
            let offset = end.next_multiple_of(alignment);
            end = offset + size;
            (offset, size)
        })
    }} }
";

struct TypeNames {
    cpp: String,
    rust: String,
}

/// Generates a GPU source with the structs `S{index}` and the kernels `k{index}`.
struct SourceGenerator {
    rng: SeededRng,
    /// The number of fields in each struct.
    field_counts: Vec<usize>,
    /// The comma-separated Rust parameter types of each kernel.
    rust_parameter_lists: Vec<String>,
    source: String,
}

impl SourceGenerator {
    fn new(seed: u64) -> Self {
        Self {
            rng: SeededRng(seed),
            field_counts: Vec::new(),
            rust_parameter_lists: Vec::new(),
            source: "__device__ const void* sink;\n".to_owned(),
        }
    }

    /// Returns a built-in type or a previously added struct.
    fn choose_type(&mut self) -> TypeNames {
        if !self.field_counts.is_empty() && self.rng.generate_below(4) == 0 {
            let name = format!("S{}", self.rng.generate_below(self.field_counts.len()));
            return TypeNames { cpp: name.clone(), rust: name };
        }
        let (cpp, rust) = *self.rng.choose_element(&BUILTIN_TYPES);
        TypeNames { cpp: cpp.to_owned(), rust: rust.to_owned() }
    }

    fn choose_parameter_type(&mut self) -> TypeNames {
        let TypeNames { cpp, rust } = self.choose_type();
        match self.rng.generate_below(6) {
            0 => TypeNames { cpp: format!("{cpp}*"), rust: format!("DevicePointerMut<{rust}>") },
            1 => TypeNames { cpp: format!("const {cpp}*"), rust: format!("DevicePointer<{rust}>") },
            _ => TypeNames { cpp, rust },
        }
    }

    fn add_struct(&mut self) {
        let field_count = self.rng.generate_below(5);
        let mut fields = String::new();
        for index in 0..field_count {
            let declarator = match self.rng.generate_below(5) {
                0 | 1 => format!("f{index}"),
                2 => format!("*f{index}"),
                3 => format!("f{index}[3]"),
                _ => format!("f{index}[2][1]"),
            };
            fields += &format!("{} {declarator}; ", self.choose_type().cpp);
        }
        let attribute = self.rng.choose_element(&["", "", "", "alignas(16)"]);
        let name = format!("S{}", self.field_counts.len());
        self.source += &format!("struct {attribute} {name} {{ {fields}}};\n");
        // A by-value parameter gives the struct a Rust type even if no random kernel uses it.
        self.source += &format!("__global__ void use_struct({name}) {{}}\n");
        self.field_counts.push(field_count);
    }

    fn add_kernel(&mut self) {
        let parameter_count = 1 + self.rng.generate_below(9);
        let mut cpp_parameters = Vec::new();
        let mut rust_types = Vec::new();
        for index in 0..parameter_count {
            let type_names = self.choose_parameter_type();
            cpp_parameters.push(format!("{} p{index}", type_names.cpp));
            rust_types.push(type_names.rust);
        }
        // Compilers lower a parameter differently if its address is taken.
        let body = format!("sink = &p{};", self.rng.generate_below(parameter_count));
        let name = format!("k{}", self.rust_parameter_lists.len());
        let parameters = cpp_parameters.join(", ");
        self.source += &format!("extern \"C\" __global__ void {name}({parameters}) {{ {body} }}\n");
        self.rust_parameter_lists.push(rust_types.join(", "));
    }

    /// Returns a `main` body that prints the parameter table of each kernel, and C++
    /// `static_assert` declarations for the Rust layout of each struct.
    fn format_main_body(&self) -> Result<String> {
        let mut body = MAIN_PRELUDE.to_owned();
        for (index, types) in self.rust_parameter_lists.iter().enumerate() {
            writeln!(body, "let _: fn({types}) -> _ = arguments::k{index};")?;
            writeln!(body, r#"println!("k{index} {{:?}}", parameter_table!({types}));"#)?;
        }
        for (struct_index, &field_count) in self.field_counts.iter().enumerate() {
            let name = format!("S{struct_index}");
            let mut print_assertion = |cpp_expression: String, rust_expression: String| {
                let template = format!("static_assert({cpp_expression} == {{}}, \"\");");
                writeln!(body, "println!({template:?}, {rust_expression});")
            };
            print_assertion(format!("sizeof({name})"), format!("size_of::<{name}>()"))?;
            print_assertion(format!("alignof({name})"), format!("align_of::<{name}>()"))?;
            for field_index in 0..field_count {
                let args = format!("{name}, f{field_index}");
                print_assertion(format!("offsetof({args})"), format!("offset_of!({args})"))?;
            }
        }
        Ok(body)
    }
}

/// The kernel metadata of one image, as printed by the vendor's tool.
struct MetadataDump {
    text: String,
    kernel_separator: &'static str,
    offset_label: &'static str,
    size_label: &'static str,
}

impl MetadataDump {
    fn read_image(executable: &Path, arch: &str) -> Result<Self> {
        if arch.starts_with("gfx") {
            let mut readelf = tools::create_command("llvm-readelf-19")?;
            readelf.arg("-n").arg(vendor::extract_code_object(executable, arch)?);
            return Ok(Self {
                text: tools::capture_stdout(&mut readelf)?,
                kernel_separator: "\n  - ",
                offset_label: ".offset",
                size_label: " .size",
            });
        }
        let mut cuobjdump = tools::create_command("cuobjdump")?;
        cuobjdump.args(["-elf", "-arch", arch]).arg(executable);
        Ok(Self {
            text: tools::capture_stdout(&mut cuobjdump)?,
            kernel_separator: "\n.nv.info.",
            offset_label: "Offset ",
            size_label: "Size ",
        })
    }

    /// Returns the offset and size of each parameter of `kernel_name`, sorted by offset.
    fn parse_parameter_table(&self, kernel_name: &str) -> Vec<(u64, u64)> {
        let cuda_prefix = format!("{kernel_name}\n");
        let amd_symbol = format!(" {kernel_name}.kd\n");
        let mut entries = self.text.split(self.kernel_separator).skip(1);
        let entry = entries
            .find(|entry| entry.starts_with(&cuda_prefix) || entry.contains(&amd_symbol))
            .unwrap();
        let offsets = parse_labeled_numbers(entry, self.offset_label);
        let sizes = parse_labeled_numbers(entry, self.size_label);
        let mut table: Vec<_> = offsets.into_iter().zip(sizes).collect();
        table.sort_unstable();
        table
    }
}

/// Returns the hexadecimal or decimal number after each occurrence of `label` in `text`.
fn parse_labeled_numbers(text: &str, label: &str) -> Vec<u64> {
    let parse_number = |remainder: &str| {
        let token = remainder.trim_start_matches([' ', ':']).split_whitespace().next()?;
        match token.strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16).ok(),
            None => token.parse().ok(),
        }
    };
    text.split(label).skip(1).filter_map(parse_number).collect()
}

#[test]
fn random_parameter_lists_match_image_layout() -> Result<()> {
    let mut generator = SourceGenerator::new(SEED);
    for _ in 0..STRUCT_COUNT {
        generator.add_struct();
    }
    for _ in 0..KERNEL_COUNT {
        generator.add_kernel();
    }
    let source = &generator.source;

    for arch in ["sm_80", "gfx90a"] {
        let builder_calls = format!(".arch({arch:?})");
        let package = create_embed_package(&format!("random-{arch}"), source, &builder_calls)?;
        package.write_main(&generator.format_main_body()?)?;
        let build = package.prepare_cargo("run").expect_success()?;
        let (static_asserts, rust_tables): (Vec<_>, Vec<_>) =
            build.stdout.lines().partition(|line| line.starts_with("static_assert"));

        let metadata = MetadataDump::read_image(&build.executable, arch)?;
        let mut image_tables = Vec::new();
        for index in 0..KERNEL_COUNT {
            let name = format!("k{index}");
            image_tables.push(format!("{name} {:?}", metadata.parse_parameter_table(&name)));
        }
        assert_eq!(rust_tables, image_tables, "{arch}");

        // Parameter tables have no field offsets, so the GPU compiler checks the struct layouts.
        let static_asserts = static_asserts.join("\n");
        package.write_file("k.cu", format!("#include <stddef.h>\n{source}{static_asserts}"))?;
        package.prepare_cargo("check").expect_success()?;
    }
    Ok(())
}
