#include "grid.cuh"

// c = a * b for row-major matrices: a is m x k, b is k x n. Each block computes one tile of c, and
// stages the tiles of a and b in shared memory so that it reads each element once.
extern "C" __global__ void matmul(size_t m, size_t n, size_t k, const float* a, const float* b,
                                  float* c) {
    __shared__ float a_tile[kTile][kTile];
    __shared__ float b_tile[kTile][kTile];

    const unsigned x = threadIdx.x;
    const unsigned y = threadIdx.y;
    const size_t row = size_t{blockIdx.y} * kTile + y;
    const size_t column = size_t{blockIdx.x} * kTile + x;

    float sum = 0;
    for (size_t start = 0; start < k; start += kTile) {
        a_tile[y][x] = row < m && start + x < k ? a[row * k + start + x] : 0;
        b_tile[y][x] = start + y < k && column < n ? b[(start + y) * n + column] : 0;
        __syncthreads();
        for (unsigned i = 0; i < kTile; ++i) {
            sum += a_tile[y][i] * b_tile[i][x];
        }
        __syncthreads();
    }
    if (row < m && column < n) {
        c[row * n + column] = sum;
    }
}
