// The search's counting on a GPU. It mirrors cpu.py, and `Backend` in search.py defines the results.
// A job is one parent of one fit. Each kernel has a flat range of `threads`, and none shares memory or waits for
// another, so the same source runs one thread at a time on a CPU.

typedef long long Int;
typedef unsigned long long Word;

#define NONE (-1)
#define TILE 8     // jobs counted together, so that a condition's word is fetched once for all of them
#define CHUNK 512  // words that a thread counts
#define THREAD(name) \
    const Int name = (Int)blockIdx.x * blockDim.x + threadIdx.x; \
    if (name >= threads) return

__device__ inline double m_estimate(Int p, Int n, double m, double boost) { return (p + boost) / (p + n + m); }

__device__ inline Word matching(const Word* passing, Int words, const int* rule, Int width, Int word, Word rows) {
    for (Int place = 0; place < width; place++)
        if (rule[place] != NONE) rows &= passing[rule[place] * words + word];
    return rows;
}

// rows[job, word]: the training rows left that the job's parent matches.
extern "C" __global__ void match(
    Int threads, const Word* passing, Int conditions, Int words, const Word* training, const Word* left,
    const Int* fold_of, const Int* fit_of_job, const int* parents, Int width, Word* rows
) {
    THREAD(thread);
    const Int job = thread / words, word = thread % words, fit = fit_of_job[job], fold = fold_of[fit];
    const Word start = left[fit * words + word] & training[fold * words + word];
    rows[thread] = matching(passing + fold * conditions * words, words, parents + job * width, width, word, start);
}

// counts[job, condition, class]. `by_word` is `passing` with conditions innermost, so a warp's reads coalesce.
extern "C" __global__ void count(
    Int threads, const Word* __restrict__ by_word, Int conditions, Int words, Int positive_words,
    const Int* fold_of, const Int* fit_of_job, Int tiles, const Word* __restrict__ rows, int* counts
) {
    THREAD(thread);
    const Int condition = thread % conditions, job = thread / conditions % tiles * TILE;
    const Int first = thread / conditions / tiles * CHUNK, end = first + CHUNK < words ? first + CHUNK : words;
    const Int split = positive_words < first ? first : positive_words > end ? end : positive_words;
    const Word* column = by_word + fold_of[fit_of_job[job]] * words * conditions + condition;
    for (int side = 0; side < 2; side++) {
        int sums[TILE] = {0};
        for (Int word = side ? split : first; word < (side ? end : split); word++) {
            const Word bits = column[word * conditions];
#pragma unroll
            for (int member = 0; member < TILE; member++)
                sums[member] += __popcll(bits & rows[(job + member) * words + word]);
        }
#pragma unroll
        for (int member = 0; member < TILE; member++)
            if (sums[member]) atomicAdd(counts + ((job + member) * conditions + condition) * 2 + side, sums[member]);
    }
}

// offers[job, chain]: the chain's best condition. The last condition passes every row, so it counts the parent.
extern "C" __global__ void offer(
    Int threads, const int* counts, Int conditions, const int* starts, Int chains, const Int* fold_of,
    const double* m_of, const Int* fit_of_job, const double* boost_of_job, int* offers
) {
    THREAD(thread);
    const Int job = thread / chains, fit = fit_of_job[job];
    const int* start = starts + fold_of[fit] * (chains + 1) + thread % chains;
    const int* own = counts + job * conditions * 2;
    int best = NONE, best_p = 0;
    double best_score = -1;
    for (int condition = start[0]; condition < start[1]; condition++) {
        const int p = own[2 * condition], n = own[2 * condition + 1];
        const double score = m_estimate(p, n, m_of[fit], boost_of_job[job]);
        if (p && n < own[2 * conditions - 1] && (score > best_score || (score == best_score && p > best_p)))
            best = condition, best_p = p, best_score = score;
    }
    offers[thread] = best;
}

// found[asked, rank, (parent, condition, positives, negatives)], which starts as NONE.
extern "C" __global__ void rank(
    Int threads, const int* counts, Int conditions, const int* offers, Int chains, const double* m_of,
    const Int* beam_of, const Int* fit_of_job, const double* boost_of_job, const Int* first_job, const Int* sizes,
    Int widest, Int* found
) {
    THREAD(asked);
    const Int fit = fit_of_job[first_job[asked]], beam = beam_of[fit];
    const double m = m_of[fit], boost = boost_of_job[first_job[asked]];
    Int* best = found + asked * widest * 4;
    Int size = 0;
    for (Int parent = 0; parent < sizes[asked]; parent++)
        for (Int chain = 0, job = first_job[asked] + parent; chain < chains; chain++) {
            const Int condition = offers[job * chains + chain];
            if (condition == NONE) continue;
            const Int p = counts[(job * conditions + condition) * 2], n = counts[(job * conditions + condition) * 2 + 1];
            const double score = m_estimate(p, n, m, boost);
            Int place = size;
            for (; place > 0; place--) {
                const Int* above = best + (place - 1) * 4;
                const double theirs = m_estimate(above[2], above[3], m, boost);
                if (theirs > score || (theirs == score && above[2] >= p)) break;
            }
            if (place == beam || (place && best[place * 4 - 2] == p && best[place * 4 - 1] == n)) continue;
            if (size < beam) size++;
            for (Int cell = size * 4 - 1; cell >= (place + 1) * 4; cell--) best[cell] = best[cell - 4];
            best[place * 4] = parent, best[place * 4 + 1] = condition, best[place * 4 + 2] = p, best[place * 4 + 3] = n;
        }
}

// counts[asked, (training, held out), class], with `lanes` threads for each rule.
extern "C" __global__ void cover(
    Int threads, const Word* passing, Int conditions, Int words, Int positive_words, const Word* training, Word* left,
    const Int* fold_of, const Int* fits, const int* rules, Int width, Int lanes, Int take, int* counts
) {
    THREAD(thread);
    const Int asked = thread / lanes, fit = fits[asked], fold = fold_of[fit];
    int sums[4] = {0};
    for (Int word = thread % lanes; word < words; word += lanes) {
        Word* rest = left + fit * words + word;
        const Word rows = matching(passing + fold * conditions * words, words, rules + asked * width, width, word, *rest);
        const int side = word >= positive_words;
        sums[side] += __popcll(rows & training[fold * words + word]);
        sums[2 + side] += __popcll(rows & ~training[fold * words + word]);
        if (take) *rest ^= rows;
    }
    for (int cell = 0; cell < 4; cell++)
        if (sums[cell]) atomicAdd(counts + asked * 4 + cell, sums[cell]);
}
