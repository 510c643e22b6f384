//! The Rust types of pointer members.

use std::fs;

use crate::support::*;

const SOURCE: &str = r#"
struct Declared;
struct Tensor { float4* data; int length; };
struct Node;
struct List { Node* head; const float* weights; };
struct Node { List children; };
struct Params {
    const float* __restrict__ input;
    void* scratch;
    const Tensor* tensors;
    int* outputs[2];
    float** table;
    float (*rows)[4];
    Declared* declared;
    List* list;
    void (*callback)(Tensor*);
};
extern "C" __global__ void by_params(Params params) { params.tensors->data->x = *params.input; }
extern "C" __global__ void by_node(Node node) { *(float*)node.children.weights = 1; }"#;

const ASSERTIONS: &str = "
    use kernels::{DevicePointer, DevicePointerMut, Void, k::*};
    let params = Params::default();
    let _: DevicePointer<f32> = params.input;
    let _: DevicePointerMut<Void> = params.scratch;
    let _: DevicePointer<Tensor> = params.tensors;
    let _: [DevicePointerMut<i32>; 2] = params.outputs;
    let _: DevicePointerMut<u64> = params.table;
    let _: DevicePointerMut<[f32; 4]> = params.rows;
    let _: DevicePointerMut<Void> = params.declared;
    let _: DevicePointerMut<Void> = params.list;
    let _: u64 = params.callback;
    let _: DevicePointerMut<float4> = Tensor::default().data;
    let _: DevicePointerMut<Void> = Node::default().children.head;
    let _: DevicePointer<f32> = Node::default().children.weights;";

#[test]
fn pointer_members_are_typed_with_each_compiler() -> Result<()> {
    for (name, archs) in [("cuda", "sm_80"), ("hip", "gfx90a"), ("both", "sm_80 gfx90a")] {
        let builder_calls = format!(".arch({archs:?})");
        let package =
            create_embed_package(&format!("pointer-fields-{name}"), SOURCE, &builder_calls)?;
        package.write_main(ASSERTIONS)?;
        package.prepare_cargo("check").expect_success()?;
    }
    Ok(())
}

#[test]
fn signatures_file_specifies_pointer_member_by_type_or_as_address() -> Result<()> {
    let name = "pointer-fields-listed";
    let package = create_embed_package(name, SOURCE, r#".arch("sm_80").signatures("api.json")"#)?;
    package.write_main(ASSERTIONS)?;
    package.prepare_cargo("check").env("GPU_BUILD_WRITE_SIGNATURES", name).expect_success()?;
    let signatures = fs::read_to_string(package.root.join("api.json"))?;
    let check_with_field = |field: &str| -> Result<_> {
        package.write_file("api.json", signatures.replace("input: *const f32", field))?;
        Ok(package.prepare_cargo("check"))
    };

    let stderr = check_with_field("input: *const i32")?.expect_failure()?;
    assert_contains(&stderr, "in field `input` of `Params`");

    package.write_main("let _: u64 = kernels::k::Params::default().input;")?;
    check_with_field("input: u64")?.expect_success().map(drop)
}
