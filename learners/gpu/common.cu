// Put before every kernel source. NVRTC has no standard headers, so kernels include only our own files.
#ifndef THREADS
#define THREADS 256  // at most, in a block
#endif
#ifndef CHECK
#define CHECK(condition)  // an assertion, where the tests run kernels on a CPU
#endif
#define WARPS (THREADS / 32)
#define KERNEL extern "C" __global__ void __launch_bounds__(THREADS, 1)
#define DEVICE __device__ __forceinline__
#define ROUTINE __device__ __noinline__
#define NOT_A_NUMBER __longlong_as_double(0x7ff8000000000000LL)
#define INFINITE __longlong_as_double(0x7ff0000000000000LL)

typedef long long i64;

DEVICE i64 thread_id() { return (i64)blockIdx.x * THREADS + threadIdx.x; }

// Every thread of the warp gets the same sum, to the last bit.
DEVICE float warp_sum(float value) {
#pragma unroll
    for (int distance = 16; distance > 0; distance /= 2) value += __shfl_xor_sync(0xffffffffu, value, distance);
    return value;
}

DEVICE float sigmoid(float a) { return 1.0f / (1.0f + expf(-a)); }

