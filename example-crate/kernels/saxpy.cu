#include "grid.cuh"

// y = a * x + y
extern "C" __global__ void saxpy(size_t n, float a, const float* x, float* y) {
    for (size_t i = grid_index(); i < n; i += grid_stride()) {
        y[i] = a * x[i] + y[i];
    }
}
