/* Products with coil maps, and the update of measured lines. coils.py has the references. */
#include "complex.h"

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

/* The maps cover the images' columns from the last argument on. Both return 1 if those do not fit. */
static inline double with_maps(Call *call, int is_adjoint, float *images, float *coil_images) {
    Size sets = call->length['s'], rows = call->length['r'], width = 2 * call->length['w'];
    Size columns = 2 * call->length['c'], first = 2 * (Size)call->number[3];
    if (first < 0 || first + width > columns) return 1;
    /* A row of the images stays in cache for all the coils. */
    for (Size row = 0; row < rows; row++)
        for (Size coil = 0; coil < call->length['k']; coil++)
            for (Size set = 0; set < sets; set++) {
                const float *map = (const float *)call->array[0] + ((coil * sets + set) * rows + row) * width;
                float *image = images + (set * rows + row) * columns + first;
                float *coil_image = coil_images + (coil * rows + row) * width;
                if (is_adjoint) multiply(image, 1, map, -1, coil_image, width);
                else multiply(coil_image, set > 0, map, 1, image, width);
            }
    return 0;
}

KERNEL(seen_by, "complex[k,s,r,w] complex[s,r,c] out complex[k,r,w] number") {
    return with_maps(call, 0, call->array[1], call->array[2]);
}

KERNEL(add_combined, "complex[k,s,r,w] complex[k,r,w] out complex[s,r,c] number") {
    return with_maps(call, 1, call->array[2], call->array[1]);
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
    if (i == floats) return;
    memset(out + i, 0, sizeof(float) * (floats - i));
    for (Size j = 0; j < count; j++) {
        const float *row = rows + j * floats, real = factors[2 * j * step], imaginary = sign * factors[2 * j * step + 1];
        for (Size n = i; n < floats; n += 2)
            out[n] += real * row[n] - imaginary * row[n + 1], out[n + 1] += real * row[n + 1] + imaginary * row[n];
    }
}

/* Arguments: twiddles, each line's block, data, the two factors, multipliers, blocks. */
KERNEL(update_lines, "complex[m,q] int64[m] complex[k,m,c] number number out complex[k,m,c] out complex[k,p,q,c]") {
    Size lines = call->length['m'], terms = call->length['q'], floats = 2 * call->length['c'];
    const float *twiddles = call->array[0], kept = call->number[3], gain = call->number[4];
    const int64_t *block_of = call->array[1];
    float *block = call->array[6], *predicted = SCRATCH(float, floats);
    for (Size coil = 0; coil < call->length['k']; coil++) {
        const float *data = (const float *)call->array[2] + coil * lines * floats;
        float *multipliers = (float *)call->array[5] + coil * lines * floats;
        for (Size p = 0, line = 0; p < call->length['p']; p++, block += terms * floats) {
            Size first = line;
            for (; line < lines && block_of[line] == p; line++) {
                sum_rows(predicted, twiddles + 2 * line * terms, 1, 1, block, terms, floats);
#pragma omp simd
                for (Size i = 0; i < floats; i++)
                    multipliers[line * floats + i] =
                        kept * multipliers[line * floats + i] + gain * (predicted[i] - data[line * floats + i]);
            }
            for (Size q = 0; q < terms; q++)
                sum_rows(block + q * floats, twiddles + 2 * (first * terms + q), terms, -1, multipliers + first * floats,
                         line - first, floats);
        }
    }
    return 0;
}
