// Launch dimensions and indexing functions that the kernels share.
#pragma once

// The block size that the reduction requires. It must be a power of two.
constexpr unsigned kBlockSize = 256;

// The matrix product requires blocks of kTile x kTile threads.
constexpr unsigned kTile = 16;

// Returns this thread's index in a one-dimensional grid.
__device__ inline size_t grid_index() {
    return size_t{blockIdx.x} * blockDim.x + threadIdx.x;
}

// Returns the number of threads in a one-dimensional grid, which is the step of a grid-stride loop.
__device__ inline size_t grid_stride() {
    return size_t{gridDim.x} * blockDim.x;
}
