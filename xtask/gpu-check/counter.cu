__device__ int total = 1;
