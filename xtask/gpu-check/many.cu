// Instantiates enough kernels for the load time of the module to be measurable.
template <int N>
__global__ void apply_sine(float* x) {
#pragma unroll
    for (int i = 0; i < 16; ++i) x[i] = sinf(x[i + N]) * N;
}

template <int... Ns>
void* const kernel_addresses[] = {reinterpret_cast<void*>(apply_sine<Ns>)...};

void* const* retained_kernels =
    kernel_addresses<1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16>;
