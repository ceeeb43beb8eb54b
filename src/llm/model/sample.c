// Drawing a token from logits, on the host.
#include <math.h>
#include <stdlib.h>

#include "generate.h"

typedef struct {
    float logit;
    int32_t token;
} candidate;

// SplitMix64, as a fraction below 1.
static double next_uniform(uint64_t *state) {
    uint64_t bits = *state += 0x9e3779b97f4a7c15u;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9u;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebu;
    return (double)((bits ^ bits >> 31) >> 11) * 0x1p-53;
}

static bool is_likelier(candidate a, candidate b) {
    return a.logit > b.logit || (a.logit == b.logit && a.token < b.token);
}

static void sift_down(candidate *heap, int32_t count, int32_t place) {
    candidate moved = heap[place];
    for (int32_t child; (child = 2 * place + 1) < count; place = child) {
        if (child + 1 < count && is_likelier(heap[child + 1], heap[child])) child++;
        if (!is_likelier(heap[child], moved)) break;
        heap[place] = heap[child];
    }
    heap[place] = moved;
}

// Extends the sorted run at the end of `all` to its `rank`th likeliest, and gives that one. Only the
// few that matter get sorted, which is far cheaper than sorting a vocabulary.
static candidate ranked(candidate *all, int32_t count, int32_t *sorted, int32_t rank) {
    for (; *sorted <= rank; ++*sorted) {
        int32_t last = count - 1 - *sorted;
        candidate best = all[0];
        all[0] = all[last];
        sift_down(all, last, 0);
        all[last] = best;
    }
    return all[count - 1 - rank];
}

static double weight(const td_llm_options *options, candidate one, candidate best) {
    return one.logit == best.logit ? 1 : expf((float)((one.logit - best.logit) / options->temperature));
}

// A logit that at least `wanted` of them reach: the least of the maxima of that many stretches. Few do, so
// the heap is small.
static float lower_bound(const float *logits, int32_t count, int32_t wanted) {
    int32_t length = count / wanted;
    float bound = INFINITY;
    for (const float *stretch = logits; stretch < logits + (size_t)wanted * length; stretch += length) {
        float most = -INFINITY;
        for (int32_t i = 0; i < length && most < bound; i++)
            if (stretch[i] > most) most = stretch[i];
        if (most < bound) bound = most;
    }
    return bound;
}

int32_t tdi_llm_sample(td_llm_options *options, const float *logits, int32_t vocabulary) {
    candidate *all = vocabulary > 0 ? malloc(vocabulary * sizeof *all) : NULL;
    if (!all) return -1;
    int32_t kept = options->top_k > 0 && options->top_k < vocabulary ? options->top_k : vocabulary;
    if (options->temperature <= 0) kept = 1;
    float bound = lower_bound(logits, vocabulary, kept);
    int32_t count = 0, sorted = 0;
    for (int32_t i = 0; i < vocabulary; i++)
        if (logits[i] >= bound) all[count++] = (candidate){logits[i], i};
    for (int32_t i = count / 2; i-- > 0;) sift_down(all, count, i);

    candidate best = ranked(all, count, &sorted, 0);
    double total = 0;
    for (int32_t i = 0; i < kept; i++)
        total += weight(options, kept < count ? ranked(all, count, &sorted, i) : all[i], best);
    if (options->top_p > 0 && options->top_p < 1) {
        double enough = options->top_p * total;
        int32_t most = kept;
        for (total = 0, kept = 0; kept < most && total < enough; kept++)
            total += weight(options, ranked(all, count, &sorted, kept), best);
    }
    if (options->min_p > 0) {
        int32_t most = kept;
        for (total = 0, kept = 0; kept < most; kept++) {
            double share = weight(options, ranked(all, count, &sorted, kept), best);
            if (share < options->min_p) break;
            total += share;
        }
    }

    double rest = next_uniform(&options->seed) * total;
    candidate drawn = best;
    for (int32_t i = 0; i < kept && rest >= 0; i++) {
        drawn = ranked(all, count, &sorted, i);
        rest -= weight(options, drawn, best);
    }
    free(all);
    return drawn.token;
}

bool tdi_llm_has_penalty(const td_llm_options *options) {
    return (options->repetition_penalty != 0 && options->repetition_penalty != 1) ||
           options->presence_penalty != 0 || options->frequency_penalty != 0;
}

bool tdi_llm_penalize(const td_llm_options *options, float *logits, int32_t vocabulary, const int32_t *tokens,
                      int32_t count, int32_t reply) {
    if (!tdi_llm_has_penalty(options)) return true;
    enum { UNSEEN, IN_PROMPT, IN_REPLY };
    uint8_t *seen = calloc(vocabulary, 1);
    if (!seen) return false;
    float factor = options->repetition_penalty != 0 ? (float)options->repetition_penalty : 1;
    int32_t window = options->penalty_window;
    for (int32_t i = window && window < count ? count - window : 0; i < count; i++) {
        int32_t token = tokens[i];
        if (seen[token] == UNSEEN)
            logits[token] = logits[token] < 0 ? logits[token] * factor : logits[token] / factor;
        if (i >= reply)
            logits[token] -= (float)(options->frequency_penalty +
                                     (seen[token] == IN_REPLY ? 0 : options->presence_penalty));
        seen[token] = i >= reply ? IN_REPLY : IN_PROMPT;
    }
    free(seen);
    return true;
}
