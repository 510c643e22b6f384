//! Uses the ported candle-kernels through its original public API.

use std::hint::black_box;

use candle_kernels as kernels;

fn main() {
    for module in [
        kernels::AFFINE,
        kernels::BINARY,
        kernels::CAST,
        kernels::CONV,
        kernels::FILL,
        kernels::INDEXING,
        kernels::QUANTIZED,
        kernels::REDUCE,
        kernels::SORT,
        kernels::TERNARY,
        kernels::UNARY,
    ] {
        let id = kernels::ALL_IDS[module.index()];
        let kernel_count = module.ptx().matches(".entry ").count();
        assert!(module.ptx().contains("\n.target sm_80"), "{id:?} has no PTX for sm_80");
        assert!(kernel_count > 0, "the PTX of {id:?} has no kernels");
        println!("{id:?}: {kernel_count} kernels in {} bytes of PTX", module.ptx().len());
    }
    assert!(kernels::AFFINE.ptx().contains(".entry affine_bf16("));

    // The linker must find one function from each directory of the library.
    black_box([
        kernels::ffi::moe_gemm_wmma as *const (),
        kernels::ffi::launch_mmq_gguf_q4_0 as *const (),
        kernels::ffi::launch_mmvq_gguf_q4_0_bf16_plain as *const (),
    ]);
}
