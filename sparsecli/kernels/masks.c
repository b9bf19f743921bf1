/* Sums over the marked cells of a tensor, by table look-up. See masks.py. */
#include "kernel.h"

/* A word has 8 groups of 4 marks. Its table, 16 sums a group, fits in the nearest cache for a STRIP of columns. */
enum { GROUPS = 8, MARKS = 4, WORD = GROUPS * MARKS, SUBSETS = 1 << MARKS, VECTORS = 4, STRIP = VECTORS * FLOAT_LANES };

typedef struct {
    FloatVector part[VECTORS];
} Strip;

static inline void copy_strip(float *target, const float *source, Size used) {
    if (used == STRIP) memcpy(target, source, sizeof(Strip));
    else memcpy(target, source, used * sizeof(float));
}

/* The sum of each subset of each four rows. */
static void tabulate(const float *rows, Size count, Size width, Size used, Strip *table) {
    for (Size k = 0; k < count; k++) {
        Strip *sums = table + k / MARKS * SUBSETS, row = {0};
        copy_strip((float *)&row, rows + k * width, used);
        for (Size bit = 1 << k % MARKS, subset = 0; subset < bit; subset++)
            for (int v = 0; v < VECTORS; v++) sums[bit + subset].part[v] = sums[subset].part[v] + row.part[v];
    }
}

KERNEL(masked_sums, "int64[w,i,j] float[j,p] float[k,p] out float[i,p]") {
    const float *across = call->array[1], *along = call->array[2];
    float *sums = call->array[3];
    Size slices = call->length['i'], fibres = call->length['j'], length = call->length['k'];
    Size width = call->length['p'];
    Strip *table = SCRATCH(Strip, GROUPS * SUBSETS);
    Strip *factors = SCRATCH(Strip, fibres), *totals = SCRATCH(Strip, slices);
    for (Size column = 0; column < width; column += STRIP) {
        const uint64_t *words = call->array[0];
        Size used = MIN(STRIP, width - column);
        for (Size j = 0; j < fibres; j++) copy_strip((float *)(factors + j), across + j * width + column, used);
        memset(totals, 0, slices * sizeof(Strip));
        for (Size first = 0; first < MIN(length, WORD * call->length['w']); first += WORD) {
            Size count = MIN(WORD, length - first), groups = (count + MARKS - 1) / MARKS;
            tabulate(along + first * width + column, count, width, used, table);
            for (Size i = 0; i < slices; i++) {
                Strip total = totals[i];
                for (Size j = 0; j < fibres; j++) {
                    uint64_t word = *words++;
                    if (!word) continue;
                    Strip sum = table[word % SUBSETS];
#pragma GCC unroll 8
                    for (int group = 1; group < GROUPS; group++) {
                        if (group >= groups) break;
                        const Strip *entry = table + group * SUBSETS + (word >> MARKS * group) % SUBSETS;
                        for (int v = 0; v < VECTORS; v++) sum.part[v] += entry->part[v];
                    }
                    for (int v = 0; v < VECTORS; v++) total.part[v] += sum.part[v] * factors[j].part[v];
                }
                totals[i] = total;
            }
        }
        for (Size i = 0; i < slices; i++) copy_strip(sums + i * width + column, (float *)(totals + i), used);
    }
    return 0;
}
