// Kernels whose results show whether a launch form took effect.
#include <cooperative_groups.h>
#include <cuda.h>

// After the grid synchronizes, every block sees the count of all blocks.
extern "C" __global__ void count_blocks(unsigned* count, unsigned* out) {
    if (threadIdx.x == 0) atomicAdd(count, 1);
    cooperative_groups::this_grid().sync();
    if (threadIdx.x == 0) out[blockIdx.x] = *static_cast<volatile unsigned*>(count);
}

extern "C" __global__ void use_last_shared_word(unsigned word_count, unsigned* out) {
    extern __shared__ volatile unsigned words[];
    words[word_count - 1] = word_count;
    *out = words[word_count - 1];
}

extern "C" __global__ void __launch_bounds__(64) increment(const float* in, float* out) {
    out[threadIdx.x] = in[threadIdx.x] + 1;
}

extern "C" __global__ void sum_vector(const float4* in, float* out) {
    *out = in->x + in->y + in->z + in->w;
}

#if __CUDA_ARCH__ >= 900
extern "C" __global__ void read_cluster_size(unsigned* out) {
    *out = cooperative_groups::this_cluster().num_blocks();
}

// Writes its result long after it has allowed the next kernel to start.
extern "C" __global__ void produce_late(float* out) {
    cudaTriggerProgrammaticLaunchCompletion();
    __nanosleep(1000000);
    *out = 20;
}

extern "C" __global__ void consume(const float* in, float* out) {
    cudaGridDependencySynchronize();
    *out = *static_cast<const volatile float*>(in) + 1;
}

// Copies the 16 elements from index 16 with the tensor memory accelerator. The first parameter
// makes the compiler pad the second.
extern "C" __global__ void load_tile(char, const __grid_constant__ CUtensorMap map, float* out) {
    __shared__ alignas(128) float tile[16];
    __shared__ alignas(8) unsigned long long barrier;
    const unsigned tile_address = __cvta_generic_to_shared(tile);
    const unsigned barrier_address = __cvta_generic_to_shared(&barrier);
    asm volatile(
        "{ .reg .pred is_complete;\n"
        "mbarrier.init.shared::cta.b64 [%0], 1;\n"
        "fence.proxy.async.shared::cta;\n"
        "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], 64;\n"
        "cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes"
        " [%1], [%2, {%3}], [%0];\n"
        "wait: mbarrier.try_wait.parity.shared::cta.b64 is_complete, [%0], 0;\n"
        "@!is_complete bra wait; }"
        :
        : "r"(barrier_address), "r"(tile_address), "l"(&map), "r"(16)
        : "memory");
    for (int index = 0; index < 16; index++) out[index] = tile[index];
}
#endif
