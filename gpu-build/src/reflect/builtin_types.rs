//! The vendors' vector and floating-point types. HIP's get CUDA's names, so that both compilers
//! produce the same Rust type.
//!
//! nvcc's lowered C does not define the vector types, so their fields are listed here, and
//! `confirm` checks them.

use super::types::{Field, Fields, Scalar, Type};

/// The only field of a floating-point format that Rust lacks. It spans the whole type.
pub(super) const BITS_FIELD: &str = "bits";

const HIP_VECTOR_TEMPLATE: &str = "HIP_vector_type<";

const VECTOR_FIELDS: [&str; 4] = ["x", "y", "z", "w"];

const VECTOR_ELEMENTS: [VectorElement; 12] = [
    VectorElement::new("char", "char", Scalar::I8),
    VectorElement::new("uchar", "unsigned char", Scalar::U8),
    VectorElement::new("short", "short", Scalar::I16),
    VectorElement::new("ushort", "unsigned short", Scalar::U16),
    VectorElement::new("int", "int", Scalar::I32),
    VectorElement::new("uint", "unsigned int", Scalar::U32),
    VectorElement::new("long", "long", Scalar::I64),
    VectorElement::new("ulong", "unsigned long", Scalar::U64),
    VectorElement::new("longlong", "long long", Scalar::I64),
    VectorElement::new("ulonglong", "unsigned long long", Scalar::U64),
    VectorElement::new("float", "float", Scalar::F32),
    VectorElement::new("double", "double", Scalar::F64),
];

/// Returns CUDA's name for a vendor's type, and any other `name` unchanged.
pub(super) fn canonicalize_name(name: String) -> String {
    let cuda_name = match name.as_str() {
        "_Float16" => "__half",
        "__hip_bfloat16" | "hip_bfloat16" | "__bf16" => "__nv_bfloat16",
        "__hip_bfloat162" => "__nv_bfloat162",
        // AMD's `fnuz` types are different formats, so they keep their names.
        "__hip_fp8_e4m3" => "__nv_fp8_e4m3",
        "__hip_fp8_e5m2" => "__nv_fp8_e5m2",
        _ => return convert_hip_vector_name(&name).unwrap_or(name),
    };
    cuda_name.to_owned()
}

/// Replaces HIP's type names with CUDA's in the template arguments of `name`.
pub(super) fn canonicalize_template_arguments(mut name: String) -> String {
    // At index 0, the vector is the named type itself.
    while let Some(start) = name.find(HIP_VECTOR_TEMPLATE).filter(|start| *start > 0)
        && let Some(length) = name[start..].find('>')
        && let Some(cuda_name) = convert_hip_vector_name(&name[start..=start + length])
    {
        name.replace_range(start..=start + length, &cuda_name);
    }
    name.replace(" >", ">")
        .replace("__hip_bfloat16", "__nv_bfloat16")
        .replace("hip_bfloat16", "__nv_bfloat16")
}

/// Returns the Rust fields of the built-in type with the canonical `name`.
pub(super) fn find_fields(name: &str) -> Option<Vec<Field>> {
    let fields = match name {
        "__half" | "__nv_bfloat16" => create_fields(&[BITS_FIELD], Type::Scalar(Scalar::U16)),
        "__nv_fp8_e4m3" | "__nv_fp8_e5m2" => create_fields(&[BITS_FIELD], Type::Scalar(Scalar::U8)),
        "__half2" => create_fields(&["x", "y"], find_float_format("__half", 2)?),
        "__nv_bfloat162" => create_fields(&["x", "y"], find_float_format("__nv_bfloat16", 2)?),
        "dim3" => create_fields(&["x", "y", "z"], Type::Scalar(Scalar::U32)),
        _ => find_vector_fields(name)?,
    };
    Some(fields)
}

/// Returns the record for the floating-point format with the canonical `name`. Like a scalar, it is
/// aligned to its `size`.
pub(super) fn find_float_format(name: &str, size: u64) -> Option<Type> {
    Some(Type::new_record(name, size, size, Fields::Known(find_fields(name)?)))
}

struct VectorElement {
    /// The name of CUDA's vector types without their length, as in `uint4`.
    cuda_prefix: &'static str,
    /// The first template argument of `HIP_vector_type`.
    cpp_name: &'static str,
    scalar: Scalar,
}

impl VectorElement {
    const fn new(cuda_prefix: &'static str, cpp_name: &'static str, scalar: Scalar) -> Self {
        Self { cuda_prefix, cpp_name, scalar }
    }
}

fn find_vector_fields(name: &str) -> Option<Vec<Field>> {
    // CUDA 13 appends the alignment, as in `double4_32a`.
    let name = name.trim_end_matches("_16a").trim_end_matches("_32a");
    let (prefix, last_digit) = name.split_at_checked(name.len().checked_sub(1)?)?;
    let element = VECTOR_ELEMENTS.iter().find(|element| element.cuda_prefix == prefix)?;
    let length = last_digit.parse().ok().filter(|length| *length > 0)?;
    Some(create_fields(VECTOR_FIELDS.get(..length)?, Type::Scalar(element.scalar)))
}

/// Creates consecutive fields of one type.
fn create_fields(names: &[&str], ty: Type) -> Vec<Field> {
    let create_field = |(index, name): (u64, &&str)| Field {
        name: (*name).to_owned(),
        offset: index * ty.get_size(),
        ty: ty.clone(),
    };
    (0..).zip(names).map(create_field).collect()
}

/// Converts `HIP_vector_type<float, 4u>` to `float4`.
fn convert_hip_vector_name(name: &str) -> Option<String> {
    let (cpp_name, length) = name.strip_prefix(HIP_VECTOR_TEMPLATE)?.split_once(", ")?;
    let element = VECTOR_ELEMENTS.iter().find(|element| element.cpp_name == cpp_name)?;
    let length = length.trim_matches(|character: char| !character.is_ascii_digit());
    Some(format!("{}{length}", element.cuda_prefix))
}
