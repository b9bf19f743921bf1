/* Levinson's recursion, and products with triangular Toeplitz matrices as direct sums. See toeplitz.py. */
#include "toeplitz.h"

/* A correlation keeps this many vectors of sums in registers, and as many of its input. */
enum { BLOCK = VECTOR_BYTES == 64 ? 8 : 6, SPAN = BLOCK * DOUBLE_LANES };

Size work_size(Size size) { return 4 * size + 4 * SPAN; }

double levinson(const double *column, Size size, double *generators, double *work) {
    double *predictor = generators, *reversed = work;
    for (Size lag = 0; lag < size; lag++) reversed[lag] = column[size - 1 - lag];
    memset(generators, 0, 2 * size * sizeof(double));
    predictor[0] = 1;
    double variance = column[0], log_det = log(variance), mismatch = size > 1 ? column[1] : 0;
    for (Size order = 1; order < size && variance > 0; order++) {
        double reflection = -mismatch / variance;
        variance *= 1 - reflection * reflection;
        log_det += log(variance);
        /* Update the predictor from both ends, and multiply it by the next row on the way. The last order has
           no next row, and reads the present one in vain. */
        Size pairs = (order + 1) / 2, next = order + 1 < size;
        const double *far = reversed + size - 1 - order - next, *near = column + next;
        mismatch = 0;
#pragma omp simd reduction(+ : mismatch)
        for (Size j = 0; j < pairs; j++) {
            double low = predictor[j], high = predictor[order - j];
            double new_low = low + reflection * high, new_high = high + reflection * low;
            predictor[j] = new_low, predictor[order - j] = new_high;
            mismatch += new_low * far[j] + new_high * near[j];
        }
        if (order % 2 == 0) mismatch += (predictor[pairs] *= 1 + reflection) * far[pairs];
    }
    if (!(variance > 0)) {
        memset(generators, 0, 2 * size * sizeof(double));
        predictor[0] = 1;
        return INFINITY;
    }
    double scale = 1 / sqrt(variance);
    for (Size j = 0; j < size; j++) predictor[j] *= scale;
    for (Size j = 1; j < size; j++) generators[size + j] = predictor[size - j];
    return log_det;
}

static double *padded(double *copy, const double *source, Size size, Size zeros) {
    memcpy(copy, source, size * sizeof(double));
    memset(copy + size, 0, zeros * sizeof(double));
    return copy;
}

/* sums[k] += factor·Σⱼ filter[j]·vector[j + k]. Taps a register apart read the same registers one place on, so
   each load serves a whole block of sums. */
void add_correlation(double factor, const double *filter, Size taps, const double *vector, Size size,
                     double *sums, Size count, double *work) {
    taps = MIN(taps, size), count = MIN(count, size);
    filter = padded(work, filter, taps, SPAN);
    vector = padded(work + taps + SPAN, vector, size, 3 * SPAN);
    for (Size start = 0; start < count; start += SPAN) {
        DoubleVector total[BLOCK] = {0}, window[BLOCK];
        Size reach = MIN(taps, size - start);
        for (Size phase = 0; phase < DOUBLE_LANES; phase++) {
            const DoubleVector *input = (const DoubleVector *)(vector + start + phase);
            for (int b = 0; b < BLOCK - 1; b++) window[b] = *input++;
            for (Size j = phase; j < reach; j += SPAN)
#pragma GCC unroll 8
                for (int turn = 0; turn < BLOCK; turn++) {
                    window[(turn + BLOCK - 1) % BLOCK] = *input++;
                    double tap = filter[j + turn * DOUBLE_LANES];
#pragma GCC unroll 8
                    for (int b = 0; b < BLOCK; b++) total[b] += tap * window[(turn + b) % BLOCK];
                }
        }
        double block[SPAN];
        for (int b = 0; b < BLOCK; b++) ((DoubleVector *)block)[b] = total[b];
        add_multiple(sums + start, factor, block, MIN(SPAN, count - start));
    }
}

/* sums[k] += factor·Σⱼ filter[j]·vector[k − j], which is a correlation with time reversed. */
void add_convolution(double factor, const double *filter, const double *vector, Size size, double *sums,
                     double *work) {
    double *backwards = work, *result = work + size;
    for (Size k = 0; k < size; k++) backwards[k] = vector[size - 1 - k], result[k] = 0;
    add_correlation(factor, filter, size, backwards, size, result, size, work + 2 * size);
    for (Size k = 0; k < size; k++) sums[k] += result[size - 1 - k];
}

/* Each row of C⁻¹ is the row before it, moved on by one, plus aᵢ·a − bᵢ·b (Trench, 1964). */
void solve_gaps(const double *generators, Size size, const int64_t *gaps, Size count, double *solved, double *work) {
    const double *a = generators, *b = generators + size;
    memset(solved, 0, count * size * sizeof(double));
    memset(work, 0, 2 * size * sizeof(double));
    Size added = 0, subtracted = 0;
    while (subtracted < count && gaps[2 * subtracted + 1] < 0) subtracted++;
    for (Size i = 0; i < size && (added < count || subtracted < count); i++) {
        double *restrict row = work + size - i, by_a = a[i], by_b = b[i];
        for (Size j = 0; j < size; j++) row[j] += by_a * a[j] - by_b * b[j];
        if (added < count && gaps[2 * added] == i) add_multiple(solved + size * added++, 1, row, size);
        if (subtracted < count && gaps[2 * subtracted + 1] == i)
            add_multiple(solved + size * subtracted++, -1, row, size);
    }
}

KERNEL(levinson, "double[n] out double[2,n]") {
    Size size = call->length['n'];
    return size ? levinson(call->array[0], size, call->array[1], SCRATCH(double, work_size(size))) : 0;
}

KERNEL(correlate, "double[f,m] double[v,n] out double[f,v,k]") {
    const double *filters = call->array[0], *vectors = call->array[1];
    Size taps = call->length['m'], size = call->length['n'], count = call->length['k'];
    double *sums = call->array[2], *work = SCRATCH(double, work_size(size));
    for (Size f = 0; f < call->length['f']; f++)
        for (Size v = 0; v < call->length['v']; v++, sums += count)
            add_correlation(1, filters + f * taps, taps, vectors + v * size, size, sums, count, work);
    return 0;
}

KERNEL(convolve, "double[f,n] double[f,v,n] out double[v,n]") {
    const double *filters = call->array[0], *vector = call->array[1];
    Size size = call->length['n'];
    double *sums = call->array[2], *work = SCRATCH(double, work_size(size));
    for (Size f = 0; f < call->length['f']; f++)
        for (Size v = 0; v < call->length['v']; v++, vector += size)
            add_convolution(1, filters + f * size, vector, size, sums + v * size, work);
    return 0;
}

KERNEL(lag_sums, "double[v,n] out double[n]") {
    const double *vector = call->array[0];
    Size size = call->length['n'];
    double *sums = call->array[1], *work = SCRATCH(double, work_size(size));
    for (Size v = 0; v < call->length['v']; v++, vector += size)
        add_correlation(2, vector, size, vector, size, sums, size, work);
    if (size) sums[0] /= 2;
    return 0;
}

KERNEL(solve_gaps, "double[2,n] int64[g,2] out double[g,n]") {
    Size size = call->length['n'];
    double *work = SCRATCH(double, work_size(size));
    solve_gaps(call->array[0], size, call->array[1], call->length['g'], call->array[2], work);
    return 0;
}
