// Each kernel writes its arguments to `out` as doubles.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <stdint.h>

enum class Mode : uint8_t { Off, On = 200 };
struct Empty {};
struct Inner { char c; double grid[2]; };
struct Outer { bool flag; Inner inner; const float* address; short last; };
struct __attribute__((packed)) Packed { char c; int i; };
union Number { int i; float f; };

template <class... Values>
__device__ void write_values(double* out, Values... values) {
    ((*out++ = static_cast<double>(values)), ...);
}

extern "C" __global__ void echo_scalars(double* out, bool a, int8_t b, uint16_t c, int d,
                                        int64_t e, float f, double g, size_t h, Mode mode) {
    write_values(out, a, b, c, d, e, f, g, h, static_cast<int>(mode));
}

extern "C" __global__ void echo_small_types(double* out, __half h, __nv_bfloat16 b,
                                            __nv_fp8_e4m3 f, float4 v) {
    write_values(out, __half2float(h), __bfloat162float(b), static_cast<float>(f), v.x, v.w);
}

extern "C" __global__ void echo_structs(double* out, Empty, Packed packed, Outer outer,
                                        Number number) {
    write_values(out, packed.i, outer.flag, outer.inner.grid[1], outer.address[1], outer.last,
                 number.i);
}

extern "C" __global__ void echo_pointers(double* out, const float* in, const void* untyped,
                                         const int* null) {
    write_values(out, in[0], *static_cast<const float*>(untyped), null == nullptr);
}

namespace ns {
template <class T>
__global__ void double_value(double* out, T value) { write_values(out, 2 * value); }
template __global__ void double_value<int>(double*, int);
}

__constant__ float table[2];
__device__ int counter = 40;

extern "C" __global__ void echo_globals(double* out) { write_values(out, table[1], ++counter); }

// The layout of `Params` in nvcc's lowered C differs from its layout in device code.
struct Params { Empty activation; bool transpose; float alpha; unsigned __int128 limb; };
struct Item { int key; Empty activation; };

extern "C" __global__ void echo_empty_members(double* out, Params params, const Item* items) {
    write_values(out, params.transpose, params.alpha, static_cast<uint64_t>(params.limb >> 64),
                 items[1].key);
}
