// Just enough of CUDA for a C++ compiler to run search.cu, one thread after another.
#define __global__
#define __device__
#define __popcll __builtin_popcountll

static struct { unsigned x; } blockIdx, blockDim, threadIdx;
static void atomicAdd(int* total, int amount) { *total += amount; }

#include "search.cu"

// Every argument is a pointer or a 64-bit integer, and a kernel ignores those beyond its own.
extern "C" void launch(void (*kernel)(Int, Int, Int, Int, Int, Int, Int, Int, Int, Int, Int, Int, Int, Int), Int block, Int* a) {
    blockDim.x = block;
    for (blockIdx.x = (a[0] + block - 1) / block; blockIdx.x--;)  // backwards, since a GPU promises no order
        for (threadIdx.x = 0; threadIdx.x < block; threadIdx.x++)
            kernel(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11], a[12], a[13]);
}
