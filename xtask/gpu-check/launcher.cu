static __device__ int result;

namespace {
__global__ void compute_square(int x) { result = x * x; }
}

// Returns x * x, or the negated CUDA error code.
extern "C" int launch_square(int x) {
    compute_square<<<1, 1>>>(x);
    int squared = 0;
    cudaError_t status = cudaGetLastError();
    if (status == cudaSuccess) status = cudaMemcpyFromSymbol(&squared, result, sizeof squared);
    return status == cudaSuccess ? squared : -static_cast<int>(status);
}
