__device__ int multiply_by_three(int x) { return 3 * x; }
