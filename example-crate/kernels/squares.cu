#include "grid.cuh"

static __global__ void fill_squares(size_t n, unsigned* out) {
    for (size_t i = grid_index(); i < n; i += grid_stride()) {
        out[i] = static_cast<unsigned>(i * i);
    }
}

// Sets out[i] = i * i for each i < n, where out is in host memory. Returns null on success, or the
// CUDA runtime's error message.
extern "C" const char* squares(size_t n, unsigned* out) {
    const size_t byte_count = n * sizeof *out;
    unsigned* device_out = nullptr;
    cudaError_t status = cudaMalloc(&device_out, byte_count);
    if (status == cudaSuccess) {
        fill_squares<<<32, kBlockSize>>>(n, device_out);
        status = cudaGetLastError();
    }
    if (status == cudaSuccess) {
        status = cudaMemcpy(out, device_out, byte_count, cudaMemcpyDeviceToHost);
    }
    cudaFree(device_out);
    return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}
