#include "grid.cuh"

// Adds the elements of x to *total: first per thread, then per block, then across blocks.
template <typename T>
__device__ void sum(size_t n, const T* x, T* total) {
    __shared__ T partial[kBlockSize];

    T thread_sum = 0;
    for (size_t i = grid_index(); i < n; i += grid_stride()) {
        thread_sum += x[i];
    }
    partial[threadIdx.x] = thread_sum;

    for (unsigned stride = kBlockSize / 2; stride > 0; stride /= 2) {
        __syncthreads();
        if (threadIdx.x < stride) {
            partial[threadIdx.x] += partial[threadIdx.x + stride];
        }
    }
    if (threadIdx.x == 0) {
        atomicAdd(total, partial[0]);
    }
}

#define SUM_KERNEL(name, T)                                           \
    extern "C" __global__ void name(size_t n, const T* x, T* total) { \
        sum(n, x, total);                                             \
    }

SUM_KERNEL(sum_f32, float)
SUM_KERNEL(sum_u32, unsigned)
