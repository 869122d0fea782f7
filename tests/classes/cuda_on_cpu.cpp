// Just enough of CUDA for a C++ compiler to run search.cu. A block's threads take turns, and switch at each barrier.
#include <stdint.h>
#include <ucontext.h>

#define __global__
#define __device__
#define __shared__ static
#define __launch_bounds__(threads)
#define __popcll __builtin_popcountll

static struct { unsigned x; } blockIdx, threadIdx;
static void atomicAdd(int* total, int amount) { *total += amount; }
static void __syncthreads();

// The tensor cores' mma.m16n8k256, by the PTX manual's layout: four adjacent threads hold a row or a column between them.
static void multiply(int* upper_sums, int* lower_sums, uint64_t upper, uint64_t lower, uint64_t column) {
    static struct { uint64_t upper, lower, column; } held[1024];
    held[threadIdx.x] = {upper, lower, column};
    __syncthreads();
    const int own_rows = threadIdx.x / 4 * 4, first_column = threadIdx.x / 32 * 32 + threadIdx.x % 4 * 8;
    for (int across = 0; across < 2; across++)
        for (int part = 0; part < 4; part++) {
            upper_sums[across] += __popcll(held[own_rows + part].upper & held[first_column + across * 4 + part].column);
            lower_sums[across] += __popcll(held[own_rows + part].lower & held[first_column + across * 4 + part].column);
        }
    __syncthreads();
}

#include "search.cu"

// Every argument is a pointer or a 64-bit integer, and a kernel ignores those beyond its own.
static void (*kernel)(Int, Int, Int, Int, Int, Int, Int, Int, Int, Int, Int, Int, Int, Int);
static Int* a;
static void run() { kernel(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11], a[12], a[13]); }

static ucontext_t scheduler, contexts[BLOCK];
static char stacks[BLOCK][1 << 16];
static bool waiting[BLOCK];

static void __syncthreads() {
    waiting[threadIdx.x] = true;
    swapcontext(contexts + threadIdx.x, &scheduler);
}

static void start() {
    ucontext_t* context = contexts + threadIdx.x;
    getcontext(context);
    context->uc_stack = {stacks[threadIdx.x], 0, sizeof stacks[0]};
    context->uc_link = &scheduler;
    makecontext(context, run, 0);
    swapcontext(&scheduler, context);
}

extern "C" void launch(decltype(kernel) function, Int* arguments) {
    kernel = function, a = arguments;
    for (blockIdx.x = (a[0] + BLOCK - 1) / BLOCK; blockIdx.x--;) {  // backwards, since a GPU promises no order
        threadIdx.x = 0;
        start();
        bool more = waiting[0];  // if the first thread meets no barrier, none does, and switching is slow
        for (threadIdx.x = 1; threadIdx.x < BLOCK; threadIdx.x++) more ? start() : run();
        while (more)
            for (threadIdx.x = 0, more = false; threadIdx.x < BLOCK; threadIdx.x++)
                if (waiting[threadIdx.x]) {
                    waiting[threadIdx.x] = false, more = true;
                    swapcontext(&scheduler, contexts + threadIdx.x);
                }
    }
}
