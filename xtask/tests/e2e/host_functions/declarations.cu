// Host functions whose declarations need more than a mapping of scalars. It compiles as CUDA and HIP.
#include <assert.h>
#include <stdarg.h>
#include <stdint.h>
#include <string>
#ifdef __HIP__
#include <hip/hip_fp16.h>
#define cudaStream_t hipStream_t
#else
#include <cuda_fp16.h>
#endif

// Device code gets no declaration.
extern "C" __global__ void kernel(float* out) { *out = 1; }
extern "C" __global__ void empty_kernel() {}
extern "C" __device__ int device_function(int x) { return x; }

// Neither do functions that Rust cannot link to.
int mangled(int x) { return x; }
static int internal(int x) { return x; }
extern "C" inline int inlined(int x) { return x; }

namespace kernels {
__global__ void reset() {}
__global__ void launch(float* out) {
#if defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__)
    *out = 1;
#endif
}
}  // namespace kernels
extern "C" void reset() { kernels::reset<<<1, 1>>>(); }
extern "C" void launch(const __half* __restrict__ in, float4* out, __half2* pairs, cudaStream_t stream) {
    assert(in);
    kernels::launch<<<1, 1, 0, stream>>>(&out->x);
}

#define DEFINE_ADD(T) extern "C" T add_##T(T left, T right) { return left + right; }
DEFINE_ADD(float)
DEFINE_ADD(int64_t)

extern "C" int type(int in) { return inlined(internal(in)); }
extern "C" __host__ __device__ int twice(const int& x) { return 2 * x; }

extern "C" int sum_variadic(int count, ...) {
    va_list arguments;
    va_start(arguments, count);
    int sum = 0;
    while (count--) sum += va_arg(arguments, int);
    va_end(arguments);
    return sum;
}

namespace list {
enum class Sign : int8_t { Minus = -1, Plus = 1 };
struct Header { Sign sign; };
struct Node : Header {
    const Node* next;
    union { int value; float unused; };
};
typedef void (*Visitor)(int value, void* context);
extern "C" void visit(const Node* node, Visitor visitor, void* context) {
    for (; node; node = node->next) visitor((int)node->sign * node->value, context);
}
}  // namespace list

// Only a query shows that its alignment is 1.
struct __attribute__((packed)) Packed { int first, second; };
struct Flags { unsigned low : 4, high : 4; };
struct Undefined;
extern "C" void use_pointers(Packed* packed, Flags* flags, Undefined* undefined, const float (*rows)[3]) {}
struct Session { std::string name; };
extern "C" Session* open_session(const char* name) { return new Session{name}; }
extern "C" size_t close_session(Session* session) {
    size_t length = session->name.size();
    delete session;
    return length;
}

// Rust would pass these in other registers than C++ does.
struct Owner { int handle; ~Owner() {} };
extern "C" int take_owner(Owner owner) { return owner.handle; }
extern "C" int take_flags(Flags flags) { return flags.low; }
extern "C" long double return_long_double() { return 1; }

#if __CUDA_ARCH__ >= 530 || defined(__HIP_DEVICE_COMPILE__)
extern "C" int guarded() { return 1; }
extern "C" int missing() { return 1; }
#else
extern "C" int guarded() { return 0; }
#endif
