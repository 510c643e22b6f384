extern "C" __global__ void do_nothing(size_t n, float a, const float* x, float* y) {}
