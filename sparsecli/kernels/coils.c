/* Products with coil maps, and the sums that finish a sampled Fourier transform. coils.py has the references.
   Complex numbers are pairs of floats. */
#include "kernel.h"

typedef int32_t IndexVector __attribute__((vector_size(VECTOR_BYTES)));
#if VECTOR_BYTES == 64
#define EACH_PAIR(f) f(0), f(2), f(4), f(6), f(8), f(10), f(12), f(14)
#elif VECTOR_BYTES == 32
#define EACH_PAIR(f) f(0), f(2), f(4), f(6)
#else
#define EACH_PAIR(f) f(0), f(2)
#endif
#define SWAPPED(i) i + 1, i
#define REAL(i) i, i
#define IMAGINARY(i) i + 1, i + 1
#define SIGNS(i) -1, 1
#if defined(__clang__)
#define SHUFFLE(vector, order) __builtin_shufflevector(vector, vector, EACH_PAIR(order))
#else
#define SHUFFLE(vector, order) __builtin_shuffle(vector, (IndexVector){EACH_PAIR(order)})
#endif

static inline FloatVector times_i(FloatVector value) { return SHUFFLE(value, SWAPPED) * (FloatVector){EACH_PAIR(SIGNS)}; }

/* out = (add ? out : 0) + map·values, with the map conjugated if its sign is −1. */
static inline void multiply(float *out, int add, const float *map, float sign, const float *values, Size floats) {
    Size i = 0;
    for (; i + FLOAT_LANES <= floats; i += FLOAT_LANES) {
        FloatVector factor = *(const FloatVector *)(map + i), value = *(const FloatVector *)(values + i);
        FloatVector product = SHUFFLE(factor, REAL) * value + sign * SHUFFLE(factor, IMAGINARY) * times_i(value);
        if (add) product += *(FloatVector *)(out + i);
        *(FloatVector *)(out + i) = product;
    }
    for (; i < floats; i += 2) {
        float real = map[i], imaginary = sign * map[i + 1];
        out[i] = (add ? out[i] : 0) + real * values[i] - imaginary * values[i + 1];
        out[i + 1] = (add ? out[i + 1] : 0) + real * values[i + 1] + imaginary * values[i];
    }
}

KERNEL(seen_by, "complex[k,s,r,c] complex[s,r,c] out complex[k,r,c]") {
    Size sets = call->length['s'], floats = 2 * call->length['r'] * call->length['c'];
    const float *maps = call->array[0], *images = call->array[1];
    for (Size coil = 0; coil < call->length['k']; coil++)
        for (Size set = 0; set < sets; set++, maps += floats)
            multiply((float *)call->array[2] + coil * floats, set > 0, maps, 1, images + set * floats, floats);
    return 0;
}

KERNEL(add_combined, "complex[k,s,r,c] complex[k,r,c] out complex[s,r,c]") {
    Size sets = call->length['s'], floats = 2 * call->length['r'] * call->length['c'];
    const float *maps = call->array[0], *images = call->array[1];
    for (Size coil = 0; coil < call->length['k']; coil++)
        for (Size set = 0; set < sets; set++, maps += floats)
            multiply((float *)call->array[2] + set * floats, 1, maps, -1, images + coil * floats, floats);
    return 0;
}

/* out = Σⱼ factors[j·step]·rows[j], for rows of `floats` floats that follow each other. */
static inline void sum_rows(float *out, const float *factors, Size step, float sign, const float *rows, Size count,
                            Size floats) {
    enum { BLOCK = 4 };
    Size i = 0;
    for (; i + BLOCK * FLOAT_LANES <= floats; i += BLOCK * FLOAT_LANES) {
        FloatVector real[BLOCK] = {0}, imaginary[BLOCK] = {0};
        for (Size j = 0; j < count; j++) {
            const FloatVector *row = (const FloatVector *)(rows + j * floats + i);
            for (int b = 0; b < BLOCK; b++)
                real[b] += factors[2 * j * step] * row[b], imaginary[b] += factors[2 * j * step + 1] * row[b];
        }
        for (int b = 0; b < BLOCK; b++) ((FloatVector *)(out + i))[b] = real[b] + sign * times_i(imaginary[b]);
    }
    memset(out + i, 0, sizeof(float) * (floats - i));
    for (Size j = 0; j < count; j++) {
        const float *row = rows + j * floats, real = factors[2 * j * step], imaginary = sign * factors[2 * j * step + 1];
        for (Size n = i; n < floats; n += 2)
            out[n] += real * row[n] - imaginary * row[n + 1], out[n + 1] += real * row[n + 1] + imaginary * row[n];
    }
}

/* The lines starts[p] to starts[p + 1] draw on the rows of block p. Returns 1 if `starts` is not of that kind. */
static inline int wrong_starts(Call *call, const int64_t *starts) {
    int wrong = call->length['e'] != call->length['p'] + 1 || starts[0] != 0;
    for (Size p = 0; !wrong && p < call->length['p']; p++) wrong = starts[p + 1] < starts[p];
    return wrong || starts[call->length['p']] != call->length['m'];
}

KERNEL(gather_lines, "complex[m,q] int64[e] complex[k,p,q,c] out complex[k,m,c]") {
    Size lines = call->length['m'], terms = call->length['q'], floats = 2 * call->length['c'];
    const float *twiddles = call->array[0], *block = call->array[2];
    const int64_t *starts = call->array[1];
    if (wrong_starts(call, starts)) return 1;
    for (Size coil = 0; coil < call->length['k']; coil++)
        for (Size p = 0; p < call->length['p']; p++, block += terms * floats)
            for (Size line = starts[p]; line < starts[p + 1]; line++)
                sum_rows((float *)call->array[3] + (coil * lines + line) * floats, twiddles + 2 * line * terms, 1, 1,
                         block, terms, floats);
    return 0;
}

KERNEL(spread_lines, "complex[m,q] int64[e] complex[k,m,c] out complex[k,p,q,c]") {
    Size lines = call->length['m'], terms = call->length['q'], floats = 2 * call->length['c'];
    const float *twiddles = call->array[0], *samples = call->array[2];
    const int64_t *starts = call->array[1];
    float *row = call->array[3];
    if (wrong_starts(call, starts)) return 1;
    for (Size coil = 0; coil < call->length['k']; coil++)
        for (Size p = 0; p < call->length['p']; p++)
            for (Size q = 0; q < terms; q++, row += floats)
                sum_rows(row, twiddles + 2 * (starts[p] * terms + q), terms, -1,
                         samples + (coil * lines + starts[p]) * floats, starts[p + 1] - starts[p], floats);
    return 0;
}
