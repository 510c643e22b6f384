// build.rs renames the external symbols in each build.
__device__ int multiply_by_three(int x);

static __device__ int result;

static __global__ void store_triple(int x) { result = multiply_by_three(x); }

// If NESTED is defined, this launches a child kernel through dynamic parallelism.
extern "C" __global__ void compute_triple(int x, int* out) {
#ifdef NESTED
    store_triple<<<1, 1>>>(x);
#else
    result = multiply_by_three(x);
#endif
    if (out) *out = result;
}

// Returns 3 * x, or the negated CUDA error code.
extern "C" int launch_triple(int x) {
    compute_triple<<<1, 1>>>(x, nullptr);
    int value = 0;
    cudaError_t status = cudaDeviceSynchronize();
    if (status == cudaSuccess) status = cudaMemcpyFromSymbol(&value, result, sizeof value);
    return status == cudaSuccess ? value : -static_cast<int>(status);
}
