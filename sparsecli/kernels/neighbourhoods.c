/* A function of each coefficient's local covariance. neighbourhoods.py has the reference. */
#include "kernel.h"

/* A float's bits grow as its logarithm does, so the leading ones index a table with 16 entries an octave. */
enum { FRACTION_BITS = 19 };

static inline float look_up(const float *table, int32_t last, float value) {
    int32_t bits;
    memcpy(&bits, &value, sizeof bits);
    int32_t index = MIN((bits & INT32_MAX) >> FRACTION_BITS, last - 1);
    float fraction = (bits & ((1 << FRACTION_BITS) - 1)) * (1.0f / (1 << FRACTION_BITS));
    return table[index] + fraction * (table[index + 1] - table[index]);
}

/* The sums of first·second over the 3 × 3 neighbourhoods of one row. */
static inline void sum_products(const float *first, const float *second, Size row, Size rows, Size columns,
                                float *restrict padded, float *restrict sums) {
    Size above = (row + rows - 1) % rows * columns, here = row * columns, below = (row + 1) % rows * columns;
    for (Size c = 0; c < columns; c++)
        padded[c + 1] = first[above + c] * second[above + c] + first[here + c] * second[here + c] +
                        first[below + c] * second[below + c];
    padded[0] = padded[columns], padded[columns + 1] = padded[1];
    for (Size c = 0; c < columns; c++) sums[c] = padded[c] + padded[c + 1] + padded[c + 2];
}

static inline void pool(float *moments, Size parts, Size columns, float gain, float pooling, float *restrict total) {
    memset(total, 0, sizeof(float) * columns);
    for (Size part = 0; part < parts; part++)
        for (Size c = 0; c < columns; c++) total[c] += moments[part * columns + c];
    float own = gain * (1 - pooling), common = gain * pooling / parts;
    for (Size part = 0; part < parts; part++)
        for (Size c = 0; c < columns; c++) moments[part * columns + c] = own * moments[part * columns + c] + common * total[c];
}

/* Arguments: bands [band, part, image, row, column], gain, pooling, floor, table, the function's entries. */
KERNEL(of_covariance, "float[b,p,n,r,c] number number number float[t] out float[e,p,n,r,c]") {
    Size parts = call->length['p'], images = call->length['n'], rows = call->length['r'], columns = call->length['c'];
    Size stride = parts * images * rows * columns, entries = call->length['b'] == 2 && call->length['e'] == 3 ? 3 : 1;
    const float *bands = call->array[0], *table = call->array[4], floor = call->number[3];
    int32_t last = call->length['t'] - 1;
    float *moments = SCRATCH(float, entries * parts * columns), *work = SCRATCH(float, columns + 2);
    for (Size image = 0; image < images; image++) {
        for (Size row = 0; row < rows; row++) {
            for (Size entry = 0; entry < entries; entry++) {
                for (Size part = 0; part < parts; part++) {
                    const float *plane = bands + (part * images + image) * rows * columns;
                    sum_products(plane + (entry == 1) * stride, plane + (entry > 0) * stride, row, rows, columns, work,
                                 moments + (entry * parts + part) * columns);
                }
                pool(moments + entry * parts * columns, parts, columns, call->number[1], call->number[2], work);
            }
            for (Size part = 0; part < parts; part++) {
                float *out = (float *)call->array[5] + ((part * images + image) * rows + row) * columns;
                const float *first = moments + part * columns;
                if (entries == 1) {
#pragma omp simd
                    for (Size c = 0; c < columns; c++) out[c] = look_up(table, last, first[c] + floor);
                    continue;
                }
                const float *second = first + parts * columns, *cross = second + parts * columns;
#pragma omp simd
                for (Size c = 0; c < columns; c++) {
                    float mean = 0.5f * (first[c] + second[c]) + floor, skew = 0.5f * (first[c] - second[c]);
                    float radius = sqrtf(skew * skew + cross[c] * cross[c]);
                    float across = look_up(table, last, mean + radius);
                    float along = look_up(table, last, MAX(mean - radius, floor));
                    float slope = (across - along) / (2 * radius + 1e-12f), middle = 0.5f * (across + along);
                    out[c] = middle + slope * skew, out[stride + c] = middle - slope * skew;
                    out[2 * stride + c] = slope * cross[c];
                }
            }
        }
    }
    return 0;
}
