// Runs one-dimensional CUDA kernels on the CPU: a fibre for each thread, one block at a time.
// Not covered: dynamic shared memory, partial masks, races between blocks, and a GPU's rounding.
#pragma once
#include <math.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>

#include <cstring>
#include <functional>

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __noinline__
#define __shared__ static
#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), abort()))

struct alignas(16) float4 { float x, y, z, w; };

struct Dim { unsigned x = 0, y = 0, z = 0; };
static Dim threadIdx, blockIdx, blockDim, gridDim;

namespace emu {
enum State { READY, AT_WARP, AT_BLOCK, DONE };
struct Fibre { jmp_buf place; State state; bool started; char slot[8]; char stack[1 << 16]; };
static Fibre fibres[1024];
static jmp_buf home;
static std::function<void()> body;

// _setjmp and _longjmp switch fibres without the system call that swapcontext makes.
__attribute__((noinline)) static void wait(State state) {
    fibres[threadIdx.x].state = state;
    if (!_setjmp(fibres[threadIdx.x].place)) _longjmp(home, 1);
}

static void live() {
    for (;;) body(), wait(DONE);
}

__attribute__((noinline)) static void resume(Fibre& fibre) {
    if (_setjmp(home)) return;
    if (fibre.started) _longjmp(fibre.place, 1);
    static ucontext_t context;
    getcontext(&context);
    context.uc_stack.ss_sp = fibre.stack, context.uc_stack.ss_size = sizeof fibre.stack;
    makecontext(&context, live, 0);
    fibre.started = true;
    setcontext(&context);
}

// Wakes the threads from low to high, if all that are not done wait in this state.
static bool release(unsigned low, unsigned high, State state) {
    bool any = false;
    for (unsigned t = low; t < high; t++) {
        if (fibres[t].state == state) any = true;
        else if (fibres[t].state != DONE) return false;
    }
    for (unsigned t = low; t < high; t++)
        if (fibres[t].state == state) fibres[t].state = READY;
    return any;
}

template <class T> T shuffle(T value, unsigned lane) {
    memcpy(fibres[threadIdx.x].slot, &value, sizeof value);
    wait(AT_WARP);
    memcpy(&value, fibres[(threadIdx.x & ~31u) + lane].slot, sizeof value);
    wait(AT_WARP);
    return value;
}

// Each warp runs as far ahead as it can. Results that differ with `reverse` show a race. Returns 1 on a deadlock.
static int launch(unsigned grid, unsigned threads, bool reverse, std::function<void()> kernel) {
    body = kernel, gridDim = {grid, 1, 1}, blockDim = {threads, 1, 1};
    for (blockIdx.x = 0; blockIdx.x < grid; blockIdx.x++) {
        for (unsigned t = 0; t < threads; t++) fibres[t].state = READY;
        do {
            for (unsigned k = 0; k < threads; k += 32) {
                const unsigned low = reverse ? threads - 32 - k : k;
                do {
                    for (unsigned j = 0; j < 32; j++) {
                        threadIdx.x = low + (reverse ? 31 - j : j);
                        if (fibres[threadIdx.x].state == READY) resume(fibres[threadIdx.x]);
                    }
                } while (release(low, low + 32, AT_WARP));
            }
        } while (release(0, threads, AT_BLOCK));
        for (unsigned t = 0; t < threads; t++)
            if (fibres[t].state != DONE) return 1;
    }
    return 0;
}
}  // namespace emu

static void __syncthreads() { emu::wait(emu::AT_BLOCK); }
static void __syncwarp() { emu::wait(emu::AT_WARP); }
static double __longlong_as_double(long long bits) { double value; return memcpy(&value, &bits, 8), value; }
static long long __double_as_longlong(double value) { long long bits; return memcpy(&bits, &value, 8), bits; }
static float __int_as_float(int bits) { float value; return memcpy(&value, &bits, 4), value; }
static int __float_as_int(float value) { int bits; return memcpy(&bits, &value, 4), bits; }
template <class T> T __shfl_xor_sync(unsigned, T value, int mask) { return emu::shuffle(value, threadIdx.x % 32 ^ mask); }
template <class T> T atomicAdd(T* at, T value) { T old = *at; *at += value; return old; }
