// The search's counting on a GPU. `Backend` in search.py defines the results, which equal those of cpu.py.
// A job is one parent of one fit. Counting every condition for every job is a product of two matrices of bits.

typedef long long Int;
typedef unsigned long long Word;

#define NONE (-1)
#define BLOCK 128   // threads
#define WARP 32     // threads
#define TILE 64     // jobs, and conditions, that a warp counts together
#define CHUNK 1024  // words that a warp counts or matches
#define THREAD(name) \
    const Int name = (Int)blockIdx.x * BLOCK + threadIdx.x; \
    if (name >= threads) return

struct alignas(16) Pair { Word low, high; };
struct Offer { double score; int positives, place; };

__device__ inline Int least(Int one, Int other) { return one < other ? one : other; }

__device__ inline Pair pair_at(const Word* words) { return *(const Pair*)words; }

__device__ inline Pair both(Pair one, Pair other) { return {one.low & other.low, one.high & other.high}; }

__device__ inline int ones(Pair bits) { return __popcll(bits.low) + __popcll(bits.high); }

__device__ inline Pair matching(const Word* passing, Int words, const int* rule, Int width, Int word, Pair rows) {
    for (Int place = 0; place < width; place++)
        if (rule[place] != NONE) rows = both(rows, pair_at(passing + rule[place] * words + word));
    return rows;
}

// rows[job, word]: the training rows left that the job's parent matches. All jobs take a chunk before any takes the
// next, so that the conditions stay in the cache.
extern "C" __global__ void match(
    Int threads, const Word* __restrict__ passing, Int conditions, Int words, const Word* __restrict__ training,
    const Word* __restrict__ left, const Int* fold_of, const Int* fit_of_job, Int jobs, const int* __restrict__ parents,
    Int width, Word* __restrict__ rows
) {
    THREAD(thread);
    const Int job = thread / WARP % jobs, first = thread / WARP / jobs * CHUNK, fit = fit_of_job[job], fold = fold_of[fit];
    for (Int word = first + thread % WARP * 2; word < least(first + CHUNK, words); word += WARP * 2) {
        const Pair start = both(pair_at(left + fit * words + word), pair_at(training + fold * words + word));
        *(Pair*)(rows + job * words + word) =
            matching(passing + fold * conditions * words, words, parents + job * width, width, word, start);
    }
}

// Each thread of a warp sums 8 jobs by 16 conditions of the tile. The tensor cores fix which.
__device__ inline int job_in_tile(int lane, int down) { return down * 8 + lane / 4; }

__device__ inline int condition_in_tile(int lane, int across) { return across / 2 * 8 + lane % 4 * 2 + across % 2; }

#if __CUDA_ARCH__ >= 800 && !defined(NO_TENSOR_CORES)

#ifdef __CUDACC__
// The warp adds the product of 16 jobs and 8 conditions over 256 rows.
__device__ inline void multiply(int* upper_sums, int* lower_sums, Word upper, Word lower, Word condition) {
    asm("mma.sync.aligned.m16n8k256.row.col.s32.b1.b1.s32.and.popc {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+r"(upper_sums[0]), "+r"(upper_sums[1]), "+r"(lower_sums[0]), "+r"(lower_sums[1])
        : "r"((unsigned)upper), "r"((unsigned)lower), "r"((unsigned)(upper >> 32)), "r"((unsigned)(lower >> 32)),
          "r"((unsigned)condition), "r"((unsigned)(condition >> 32)));
}
#endif

// The order of the rows does not matter to a count, so a thread loads 16 adjacent bytes of each bitmap.
__device__ inline void count_tile(
    const Word* rows, const Word* passing, Int last_condition, Int words, Int first, Int end, int lane, int sums[8][16]
) {
    for (Int word = first + lane % 4 * 2; word < end; word += 8) {
        Pair jobs[8];
#pragma unroll
        for (int down = 0; down < 8; down++) jobs[down] = pair_at(rows + job_in_tile(lane, down) * words + word);
#pragma unroll
        for (int across = 0; across < 16; across += 2) {
            const Pair bits = pair_at(passing + least(across * 4 + lane / 4, last_condition) * words + word);
#pragma unroll
            for (int down = 0; down < 8; down += 2)
                multiply(sums[down] + across, sums[down + 1] + across, jobs[down].low, jobs[down + 1].low, bits.low);
#pragma unroll
            for (int down = 0; down < 8; down += 2)
                multiply(sums[down] + across, sums[down + 1] + across, jobs[down].high, jobs[down + 1].high, bits.high);
        }
    }
}

#else

__device__ inline void count_tile(
    const Word* rows, const Word* passing, Int last_condition, Int words, Int first, Int end, int lane, int sums[8][16]
) {
    for (Int word = first; word < end; word += 2) {
        Pair jobs[8];
#pragma unroll
        for (int down = 0; down < 8; down++) jobs[down] = pair_at(rows + job_in_tile(lane, down) * words + word);
#pragma unroll
        for (int across = 0; across < 16; across++) {
            const Pair bits = pair_at(passing + least(condition_in_tile(lane, across), last_condition) * words + word);
#pragma unroll
            for (int down = 0; down < 8; down++) sums[down][across] += ones(both(bits, jobs[down]));
        }
    }
}

#endif

// counts[job, condition] over the words from `start` to `stop`, which hold one class. A tile's jobs share a fold.
extern "C" __global__ void __launch_bounds__(BLOCK) count(
    Int threads, const Word* __restrict__ passing, Int conditions, Int words, Int start, Int stop, const Int* fold_of,
    const Int* fit_of_job, Int jobs, const Word* __restrict__ rows, int* counts
) {
    THREAD(thread);
    const int lane = thread % WARP;
    const Int warp = thread / WARP, wide = (conditions + TILE - 1) / TILE, high = jobs / TILE;
    const Int condition = warp % wide * TILE, job = warp / wide % high * TILE, first = start + warp / wide / high * CHUNK;
    const Int last_condition = conditions - 1 - condition;
    passing += (fold_of[fit_of_job[job]] * conditions + condition) * words;
    int sums[8][16] = {};
    count_tile(rows + job * words, passing, last_condition, words, first, least(first + CHUNK, stop), lane, sums);
#pragma unroll
    for (int down = 0; down < 8; down++) {
        int* own = counts + (job + job_in_tile(lane, down)) * conditions + condition;
#pragma unroll
        for (int across = 0; across < 16; across++)
            if (condition_in_tile(lane, across) <= last_condition)
                atomicAdd(own + condition_in_tile(lane, across), sums[down][across]);
    }
}

__device__ inline Offer no_offer() { return {-1, 0, NONE}; }

__device__ inline bool beats(Offer one, Offer other) {
    return one.score > other.score || (one.score == other.score && one.positives > other.positives);
}

// offers[job, chain]: the chain's best condition, as its place among the counts of all jobs. The last condition passes
// every row, so it counts the parent.
extern "C" __global__ void offer(
    Int threads, const int* positives, const int* negatives, Int conditions, const int* starts, Int chains,
    const Int* fold_of, const double* m_of, const Int* fit_of_job, const double* boost_of_job, Offer* offers
) {
    THREAD(thread);
    const Int job = thread / chains, fit = fit_of_job[job], own = job * conditions;
    const int* start = starts + fold_of[fit] * (chains + 1) + thread % chains;
    Offer best = no_offer();
    for (int place = own + start[0]; place < own + start[1]; place++) {
        const int p = positives[place], n = negatives[place];
        const Offer extension = {(p + boost_of_job[job]) / (p + n + m_of[fit]), p, place};
        if (p && n < negatives[own + conditions - 1] && beats(extension, best)) best = extension;
    }
    offers[thread] = best;
}

__device__ inline Offer better(Offer one, Offer other) {
    return beats(one, other) || (!beats(other, one) && one.place < other.place) ? one : other;
}

// found[asked, rank, (parent, condition, positives, negatives)]. A block serves a fit. Each rank takes the best offer
// that the rank before beats, which leaves out those with equal counts.
extern "C" __global__ void rank(
    Int threads, const int* negatives, Int conditions, const Offer* offers, Int chains, const Int* beam_of,
    const Int* fit_of_job, const Int* first_job, const Int* sizes, Int widest, Int* found
) {
    __shared__ Offer best[BLOCK];
    const Int asked = blockIdx.x, job = first_job[asked], own = threadIdx.x;
    Offer last = {2, 0, NONE};
    for (Int rank = 0; rank < beam_of[fit_of_job[job]]; rank++) {
        Offer mine = no_offer();
        for (Int at = job * chains + own; at < (job + sizes[asked]) * chains; at += BLOCK)
            if (beats(last, offers[at])) mine = better(mine, offers[at]);
        best[own] = mine;
        __syncthreads();
        for (int half = BLOCK / 2; half; half /= 2) {
            if (own < half) best[own] = better(best[own], best[own + half]);
            __syncthreads();
        }
        last = best[0];
        __syncthreads();
        if (last.place == NONE) return;
        if (own) continue;
        Int* row = found + (asked * widest + rank) * 4;
        row[0] = last.place / conditions - job, row[1] = last.place % conditions;
        row[2] = last.positives, row[3] = negatives[last.place];
    }
}

// counts[asked, (training, held out), class], with `lanes` threads for each rule.
extern "C" __global__ void cover(
    Int threads, const Word* passing, Int conditions, Int words, Int positive_words, const Word* training, Word* left,
    const Int* fold_of, const Int* fits, const int* rules, Int width, Int lanes, Int take, int* counts
) {
    THREAD(thread);
    const Int asked = thread / lanes, fit = fits[asked], fold = fold_of[fit];
    int sums[4] = {};
    for (Int word = thread % lanes * 2; word < words; word += lanes * 2) {
        Pair* rest = (Pair*)(left + fit * words + word);
        const Pair rows = matching(passing + fold * conditions * words, words, rules + asked * width, width, word, *rest);
        const int side = word >= positive_words, seen = ones(both(rows, pair_at(training + fold * words + word)));
        sums[side] += seen, sums[2 + side] += ones(rows) - seen;
        if (take) *rest = {rest->low ^ rows.low, rest->high ^ rows.high};
    }
    for (int cell = 0; cell < 4; cell++)
        if (sums[cell]) atomicAdd(counts + asked * 4 + cell, sums[cell]);
}
