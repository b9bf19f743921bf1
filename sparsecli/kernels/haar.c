/* The undecimated Haar transform of periodic planes, a row at a time. haar.py has the references. */
#include "kernel.h"

typedef struct {
    Size rows, columns, band_stride;
    float *low, *high; /* Rows of twice the length, so that a shift needs no wrapping. */
    float *coarse[2];  /* Planes, for the levels in turn. */
} Planes;

static Planes planes_of(Call *call) {
    Size rows = call->length['r'], columns = call->length['c'];
    return (Planes){rows, columns, call->length['p'] * rows * columns, SCRATCH(float, 2 * columns),
                    SCRATCH(float, 2 * columns), {SCRATCH(float, rows * columns), SCRATCH(float, rows * columns)}};
}

/* The sum and the difference of a row and the one `shift` below it. Returns the shift along the row. */
static inline Size split_rows(const Planes *planes, const float *plane, Size row, Size shift, float gain) {
    Size columns = planes->columns;
    const float *upper = plane + row * columns, *lower = plane + (row + shift) % planes->rows * columns;
    float *restrict low = planes->low, *restrict high = planes->high;
    for (Size c = 0; c < columns; c++) low[c] = gain * (upper[c] + lower[c]), high[c] = gain * (upper[c] - lower[c]);
    shift %= columns;
    for (Size c = 0; c < shift; c++) low[columns + c] = low[c], high[columns + c] = high[c];
    return shift;
}

/* target[c] += here[c] + before[c − shift]. */
static inline void add_shifted(float *restrict target, const float *here, const float *before, Size shift, Size columns) {
    for (Size c = 0; c < shift; c++) target[c] += here[c] + before[c - shift + columns];
    for (Size c = shift; c < columns; c++) target[c] += here[c] + before[c - shift];
}

static void synthesise_plane(const Planes *planes, const float *bands, Size levels, float *image) {
    Size rows = planes->rows, columns = planes->columns, stride = planes->band_stride;
    float *low = planes->low, *high = planes->high;
    const float *coarse = bands + 3 * levels * stride;
    for (Size level = levels - 1; level >= 0; level--) {
        const float *across = bands + 3 * level * stride, *down = across + stride, *mixed = down + stride;
        float *finer = level ? planes->coarse[level % 2] : image;
        Size shift = (Size)1 << level;
        memset(finer, 0, sizeof(float) * rows * columns);
        for (Size row = 0; row < rows; row++) {
#pragma omp simd
            for (Size c = 0; c < columns; c++) {
                Size i = row * columns + c;
                float low_here = coarse[i] + across[i], low_ahead = coarse[i] - across[i];
                float high_here = down[i] + mixed[i], high_ahead = down[i] - mixed[i];
                low[c] = 0.25f * (low_here + high_here), low[columns + c] = 0.25f * (low_ahead + high_ahead);
                high[c] = 0.25f * (low_here - high_here), high[columns + c] = 0.25f * (low_ahead - high_ahead);
            }
            add_shifted(finer + row * columns, low, low + columns, shift % columns, columns);
            add_shifted(finer + (row + shift) % rows * columns, high, high + columns, shift % columns, columns);
        }
        coarse = finer;
    }
}

KERNEL(haar_analysis, "float[p,r,c] out float[b,p,r,c]") {
    Planes planes = planes_of(call);
    Size columns = planes.columns, size = planes.rows * columns, stride = planes.band_stride;
    Size levels = (call->length['b'] - 1) / 3;
    const float *low = planes.low, *high = planes.high;
    for (Size first = 0; first < stride; first += size) {
        const float *finer = (const float *)call->array[0] + first;
        for (Size level = 0; level < levels; level++) {
            float *across = (float *)call->array[1] + 3 * level * stride + first, *down = across + stride;
            float *mixed = down + stride, *coarse = level == levels - 1 ? mixed + stride : planes.coarse[level % 2];
            for (Size row = 0; row < planes.rows; row++) {
                Size shift = split_rows(&planes, finer, row, (Size)1 << level, 0.25f);
#pragma omp simd
                for (Size c = 0; c < columns; c++) {
                    Size i = row * columns + c;
                    coarse[i] = low[c] + low[c + shift], across[i] = low[c] - low[c + shift];
                    down[i] = high[c] + high[c + shift], mixed[i] = high[c] - high[c + shift];
                }
            }
            finer = coarse;
        }
    }
    return 0;
}

KERNEL(haar_synthesis, "float[b,p,r,c] out float[p,r,c]") {
    Planes planes = planes_of(call);
    for (Size first = 0; first < planes.band_stride; first += planes.rows * planes.columns)
        synthesise_plane(&planes, (const float *)call->array[0] + first, (call->length['b'] - 1) / 3,
                         (float *)call->array[1] + first);
    return 0;
}

/* Arguments: images, penalty, the share of a multiplier that is kept, shares, multipliers, their synthesis. */
KERNEL(haar_shrink, "float[p,r,c] number number float[s,p,r,c] out float[b,p,r,c] out float[p,r,c]") {
    Planes planes = planes_of(call);
    Size columns = planes.columns, size = planes.rows * columns, stride = planes.band_stride;
    Size levels = MIN((call->length['b'] - 1) / 3, (call->length['s'] - 1) / 4);
    const float *low = planes.low, *high = planes.high, kept = call->number[2];
    for (Size first = 0; first < stride; first += size) {
        const float *finer = (const float *)call->array[0] + first, *shares = (const float *)call->array[3] + first;
        float *multipliers = (float *)call->array[4] + first;
        for (Size level = 0; level < levels; level++) {
            float *across = multipliers + 3 * level * stride, *down = across + stride, *mixed = down + stride;
            const float *share = shares + 4 * level * stride;
            float *coarse = planes.coarse[level % 2], gain = level ? 0.25f : 0.25f * call->number[1];
            for (Size row = 0; row < planes.rows; row++) {
                Size shift = split_rows(&planes, finer, row, (Size)1 << level, gain);
#pragma omp simd
                for (Size c = 0; c < columns; c++) {
                    Size i = row * columns + c;
                    float x = low[c] - low[c + shift] + across[i], y = high[c] + high[c + shift] + down[i];
                    float coupling = share[2 * stride + i];
                    across[i] = kept * across[i] + share[i] * x + coupling * y;
                    down[i] = kept * down[i] + share[stride + i] * y + coupling * x;
                    mixed[i] = kept * mixed[i] + share[3 * stride + i] * (high[c] - high[c + shift] + mixed[i]);
                    coarse[i] = low[c] + low[c + shift];
                }
            }
            finer = coarse;
        }
        float *last = multipliers + 3 * levels * stride;
        const float *share = shares + 4 * levels * stride;
        for (Size i = 0; i < size; i++) last[i] = kept * last[i] + share[i] * (finer[i] + last[i]);
        synthesise_plane(&planes, multipliers, levels, (float *)call->array[5] + first);
    }
    return 0;
}
