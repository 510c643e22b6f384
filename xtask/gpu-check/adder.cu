extern __device__ int total;

extern "C" __global__ void add_to_total(int amount) { total += amount; }
