/* Stacks of small symmetric matrices. See symmetric.py. */
#include "kernel.h"

/* Each lane of a vector holds one matrix. PANEL rows stay in the nearest cache while the others pass. */
enum { PANEL = 4 };

static inline void panel_products(const DoubleVector *panel, Size step, const DoubleVector *row, Size from, Size to,
                                  DoubleVector *products) {
    DoubleVector sums[PANEL] = {0};
    for (Size k = from; k < to; k++)
        for (int a = 0; a < PANEL; a++) sums[a] += panel[a * step + k] * row[k];
    for (int a = 0; a < PANEL; a++) products[a] = sums[a];
}

/* The lower triangle becomes L, where LLᵀ is the matrix, with the reciprocals of L's diagonal on the diagonal. */
static void factorise(DoubleVector *lower, Size size) {
    DoubleVector sums[PANEL];
    for (Size i = 0; i < size; i += PANEL)
        for (Size j = 0; j < MIN(i + PANEL, size); j++) {
            DoubleVector *pivot = lower + j * size + j;
            panel_products(lower + i * size, size, lower + j * size, 0, j, sums);
            if (j >= i)
                for (int lane = 0; lane < DOUBLE_LANES; lane++)
                    (*pivot)[lane] = 1 / sqrt((*pivot)[lane] - sums[j - i][lane]);
            for (Size row = MAX(i, j + 1); row < MIN(i + PANEL, size); row++)
                lower[row * size + j] = (lower[row * size + j] - sums[row - i]) * *pivot;
        }
}

/* From that factor, U = L⁻ᵀ, and then the inverse UUᵀ in the factor's place. */
static void invert_factor(DoubleVector *lower, DoubleVector *upper, Size size) {
    DoubleVector sums[PANEL];
    for (Size i = 0; i < size; i += PANEL)
        for (Size j = i; j < size; j++) {
            panel_products(upper + i * size, size, lower + j * size, i, j, sums);
            for (Size row = i; row < MIN(i + PANEL, j + 1); row++)
                upper[row * size + j] = ((double)(row == j) - sums[row - i]) * lower[j * size + j];
        }
    for (Size i = 0; i < size; i += PANEL)
        for (Size j = 0; j < MIN(i + PANEL, size); j++) {
            panel_products(upper + i * size, size, upper + j * size, i, size, sums);
            for (Size row = MAX(i, j); row < MIN(i + PANEL, size); row++)
                lower[row * size + j] = lower[j * size + row] = sums[row - i];
        }
}

KERNEL(shifted_inverses, "double[n,r,r] number double[r] out double[n,r,r]") {
    const double *matrices = call->array[0], *diagonal = call->array[2];
    double *inverses = call->array[3], factor = call->number[1], log_determinant = 0;
    Size count = call->length['n'], size = call->length['r'], area = size * size;
    double *lower = SCRATCH(double, (area + PANEL * size) * DOUBLE_LANES);
    DoubleVector *upper = SCRATCH(DoubleVector, area + PANEL * size);
    for (Size first = 0; first < count; first += DOUBLE_LANES) {
        Size used = MIN(DOUBLE_LANES, count - first);
        for (Size i = 0; i < size; i++)
            for (Size lane = 0; lane < DOUBLE_LANES; lane++) {
                const double *row = matrices + (first + MIN(lane, used - 1)) * area + i * size;
                for (Size j = 0; j <= i; j++) lower[(i * size + j) * DOUBLE_LANES + lane] = factor * row[j];
                lower[(i * size + i) * DOUBLE_LANES + lane] += diagonal[i];
            }
        factorise((DoubleVector *)lower, size);
        for (Size i = 0; i < size; i++)
            for (Size lane = 0; lane < used; lane++)
                log_determinant += 2 * log(lower[(i * size + i) * DOUBLE_LANES + lane]);
        invert_factor((DoubleVector *)lower, upper, size);
        for (Size start = 0; start < area; start += size)
            for (Size lane = 0; lane < used; lane++)
                for (Size k = start; k < start + size; k++)
                    inverses[(first + lane) * area + k] = lower[k * DOUBLE_LANES + lane];
    }
    return log_determinant;
}

KERNEL(packed_moments, "double[n,r] double[n,r,r] out float[n,p]") {
    const double *mean = call->array[0], *covariance = call->array[1];
    float *packed = call->array[2];
    Size size = call->length['r'];
    if (call->length['p'] != size * (size + 1) / 2) return 0;
    for (Size n = 0; n < call->length['n']; n++, mean += size)
        for (Size i = 0; i < size; packed += size - i, covariance += size, i++)
            for (Size j = i; j < size; j++) packed[j - i] = mean[i] * mean[j] + covariance[j];
    return 0;
}
