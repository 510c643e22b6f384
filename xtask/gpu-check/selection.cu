// Each image has a different kernel, which identifies the image that the driver loaded.
#if __CUDA_ARCH__ == 750
extern "C" __global__ void only_75() {}
#elif __CUDA_ARCH__ == 800
extern "C" __global__ void only_80() {}
#elif defined(__CUDA_ARCH_FEAT_SM90_ALL)
extern "C" __global__ void only_90a() {}
#else
extern "C" __global__ void only_90() {}
#endif
