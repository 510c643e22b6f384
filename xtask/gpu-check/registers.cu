// Uses more than 48 registers, unless the build sets a limit.
extern "C" __global__ void reverse_values(volatile float* x) {
    float values[48];
#pragma unroll
    for (int i = 0; i < 48; i++) values[i] = x[i * threadIdx.x];
#pragma unroll
    for (int i = 0; i < 48; i++) x[i] = values[47 - i] / x[0];
}
