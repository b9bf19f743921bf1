/* The undecimated Haar transform of periodic planes, a row at a time. haar.py has the references. */
#include "kernel.h"

typedef struct {
    Size rows, columns, band_stride;
    float *low, *high; /* Rows of twice the length, so that a shift needs no wrapping. */
} Planes;

static Planes planes_of(Call *call, Size count) {
    Size rows = call->length['r'], columns = call->length['c'];
    return (Planes){rows, columns, count * rows * columns, SCRATCH(float, 2 * columns), SCRATCH(float, 2 * columns)};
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

/* The adjoint of the splits: adds one row of a level's bands to the plane of the level before. */
static inline void merge_row(const Planes *planes, const float *coarse, const float *across, Size row, Size shift,
                             float *finer) {
    Size columns = planes->columns;
    const float *down = across + planes->band_stride, *mixed = down + planes->band_stride;
    float *low = planes->low, *high = planes->high;
#pragma omp simd
    for (Size c = 0; c < columns; c++) {
        Size i = row * columns + c;
        float low_here = coarse[i] + across[i], low_ahead = coarse[i] - across[i];
        float high_here = down[i] + mixed[i], high_ahead = down[i] - mixed[i];
        low[c] = 0.25f * (low_here + high_here), low[columns + c] = 0.25f * (low_ahead + high_ahead);
        high[c] = 0.25f * (low_here - high_here), high[columns + c] = 0.25f * (low_ahead - high_ahead);
    }
    add_shifted(finer + row * columns, low, low + columns, shift % columns, columns);
    add_shifted(finer + (row + shift) % planes->rows * columns, high, high + columns, shift % columns, columns);
}

KERNEL(haar_analysis, "float[p,r,c] out float[b,p,r,c]") {
    Planes planes = planes_of(call, call->length['p']);
    float *in_turn = SCRATCH(float, 2 * planes.rows * planes.columns);
    Size columns = planes.columns, size = planes.rows * columns, stride = planes.band_stride;
    Size levels = (call->length['b'] - 1) / 3;
    const float *low = planes.low, *high = planes.high;
    for (Size first = 0; first < stride; first += size) {
        const float *finer = (const float *)call->array[0] + first;
        for (Size level = 0; level < levels; level++) {
            float *across = (float *)call->array[1] + 3 * level * stride + first, *down = across + stride;
            float *mixed = down + stride, *coarse = level == levels - 1 ? mixed + stride : in_turn + level % 2 * size;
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
    Planes planes = planes_of(call, call->length['p']);
    float *in_turn = SCRATCH(float, 2 * planes.rows * planes.columns);
    Size size = planes.rows * planes.columns, stride = planes.band_stride, levels = (call->length['b'] - 1) / 3;
    for (Size first = 0; first < stride; first += size) {
        const float *bands = (const float *)call->array[0] + first, *coarse = bands + 3 * levels * stride;
        for (Size level = levels - 1; level >= 0; level--) {
            float *finer = level ? in_turn + level % 2 * size : (float *)call->array[1] + first;
            memset(finer, 0, sizeof(float) * size);
            for (Size row = 0; row < planes.rows; row++)
                merge_row(&planes, coarse, bands + 3 * level * stride, row, (Size)1 << level, finer);
            coarse = finer;
        }
    }
    return 0;
}

/* Updates the multipliers from this level on, and overwrites the plane with their synthesis. The coarser levels go
   first, so that each row of multipliers can be merged while it is in cache. `work` has a plane for each level. */
static void shrink_plane(const Planes *planes, float **plane, float **work, Size level, Size levels, float kept,
                         const float *share, float *across) {
    Size rows = planes->rows, columns = planes->columns, stride = planes->band_stride, shift = (Size)1 << level;
    const float *low = planes->low, *high = planes->high, *finer = *plane;
    if (level == levels) {
        for (Size i = 0; i < rows * columns; i++)
            (*plane)[i] = across[i] = kept * across[i] + share[i] * (finer[i] + across[i]);
        return;
    }
    float *down = across + stride, *mixed = down + stride, *coarse = *work;
    for (Size row = 0; row < rows; row++) {
        Size along = split_rows(planes, finer, row, shift, 0.25f);
        for (Size c = 0; c < columns; c++) coarse[row * columns + c] = low[c] + low[c + along];
    }
    shrink_plane(planes, work, work + 1, level + 1, levels, kept, share + 4 * stride, mixed + stride);
    float *merged = memset(work[1], 0, sizeof(float) * rows * columns);
    for (Size row = 0; row < rows; row++) {
        Size along = split_rows(planes, finer, row, shift, 0.25f);
#pragma omp simd
        for (Size c = 0; c < columns; c++) {
            Size i = row * columns + c;
            float x = low[c] - low[c + along] + across[i], y = high[c] + high[c + along] + down[i];
            float coupling = share[2 * stride + i];
            across[i] = kept * across[i] + share[i] * x + coupling * y;
            down[i] = kept * down[i] + share[stride + i] * y + coupling * x;
            mixed[i] = kept * mixed[i] + share[3 * stride + i] * (high[c] - high[c + along] + mixed[i]);
        }
        merge_row(planes, *work, across, row, shift, merged);
    }
    work[1] = *plane, *plane = merged;
}

/* Arguments: images, penalty, the share of a multiplier that is kept, shares, multipliers, their synthesis. */
KERNEL(haar_shrink, "complex[n,r,c] number number float[s,2,n,r,c] out float[b,2,n,r,c] out complex[n,r,c]") {
    Size images = call->length['n'], size = call->length['r'] * call->length['c'];
    Size levels = MIN((call->length['b'] - 1) / 3, (call->length['s'] - 1) / 4);
    Planes planes = planes_of(call, 2 * images);
    float **parts = SCRATCH(float *, levels + 3), penalty = call->number[1];
    for (Size i = 0; i < levels + 3; i++) parts[i] = SCRATCH(float, size);
    for (Size image = 0; image < images; image++) {
        const float *values = (const float *)call->array[0] + 2 * image * size;
        float *out = (float *)call->array[5] + 2 * image * size;
#pragma omp simd
        for (Size i = 0; i < size; i++) parts[0][i] = penalty * values[2 * i], parts[1][i] = penalty * values[2 * i + 1];
        for (Size part = 0; part < 2; part++) {
            Size first = (part * images + image) * size;
            shrink_plane(&planes, parts + part, parts + 2, 0, levels, call->number[2],
                         (const float *)call->array[3] + first, (float *)call->array[4] + first);
        }
#pragma omp simd
        for (Size i = 0; i < size; i++) out[2 * i] = parts[0][i], out[2 * i + 1] = parts[1][i];
    }
    return 0;
}
