/* Separable interpolation from a periodic grid to any points, and its adjoint. gridding.py has the reference. */
#include "complex.h"

/* A point reaches WIDTH rows and columns, and has a weight for each row and then for each column. */
enum { WIDTH = 6, VECTORS = (2 * WIDTH + FLOAT_LANES - 1) / FLOAT_LANES };

/* Whether whole vectors can be read: of the grid, without wrapping, and of the weights, but for the last's. */
static inline int is_inside(const int64_t *corner, Size rows, Size columns, Size left) {
    return left && corner[0] >= 0 && corner[0] + WIDTH <= rows && corner[1] >= 0 &&
           corner[1] + VECTORS * FLOAT_LANES / 2 <= columns;
}

static inline Size wrap(Size index, Size length) {
    while (index < 0) index += length;
    while (index >= length) index -= length;
    return index;
}

/* The columns' weights for one vector of a row: each for both parts, and zero past the last column. */
static inline FloatVector column_weights(const float *weights, int vector) {
#define IS_REACHED(i) vector * FLOAT_LANES + i < 2 * WIDTH, vector * FLOAT_LANES + i < 2 * WIDTH
    FloatVector loaded = *(const FloatVector *)(weights + WIDTH + vector * FLOAT_LANES / 2);
    return SHUFFLE(loaded, TWICE) * (FloatVector){EACH_PAIR(IS_REACHED)};
}

KERNEL(interpolate, "int64[m,2] float[m,2,6] complex[r,c] out complex[m]") {
    typedef float Pairs __attribute__((vector_size(16), aligned(4), may_alias));
    Size rows = call->length['r'], columns = call->length['c'];
    const int64_t *corner = call->array[0];
    const float *weights = call->array[1], *grid = call->array[2];
    float *sample = call->array[3];
    for (Size left = call->length['m']; left--; corner += 2, weights += 2 * WIDTH, sample += 2) {
        Pairs sum = {0};
        if (is_inside(corner, rows, columns, left)) {
            const float *first = grid + 2 * (corner[0] * columns + corner[1]);
            union { FloatVector whole; Pairs pairs[FLOAT_LANES / 4]; } total = {0};
            for (int vector = 0; vector < VECTORS; vector++) {
                FloatVector part = {0};
                for (int down = 0; down < WIDTH; down++)
                    part += weights[down] * ((const FloatVector *)(first + 2 * down * columns))[vector];
                total.whole += column_weights(weights, vector) * part;
            }
            for (int i = 0; i < MIN(FLOAT_LANES, 2 * WIDTH) / 4; i++) sum += total.pairs[i];
        } else {
            for (int down = 0; down < WIDTH; down++)
                for (int across = 0; across < WIDTH; across++) {
                    const float *cell = grid + 2 * (wrap(corner[0] + down, rows) * columns + wrap(corner[1] + across, columns));
                    sum += weights[down] * weights[WIDTH + across] * (Pairs){cell[0], cell[1]};
                }
        }
        sample[0] = sum[0] + sum[2], sample[1] = sum[1] + sum[3];
    }
    return 0;
}

KERNEL(spread, "int64[m,2] float[m,2,6] complex[m] out complex[r,c]") {
    Size rows = call->length['r'], columns = call->length['c'];
    const int64_t *corner = call->array[0];
    const float *weights = call->array[1], *sample = call->array[2];
    float *grid = call->array[3];
    for (Size left = call->length['m']; left--; corner += 2, weights += 2 * WIDTH, sample += 2) {
        if (is_inside(corner, rows, columns, left)) {
            float *first = grid + 2 * (corner[0] * columns + corner[1]);
            FloatVector value = {sample[0], sample[1]};
            for (int vector = 0; vector < VECTORS; vector++) {
                FloatVector part = column_weights(weights, vector) * SHUFFLE(value, FIRST);
                for (int down = 0; down < WIDTH; down++)
                    ((FloatVector *)(first + 2 * down * columns))[vector] += weights[down] * part;
            }
        } else {
            for (int down = 0; down < WIDTH; down++)
                for (int across = 0; across < WIDTH; across++) {
                    float *cell = grid + 2 * (wrap(corner[0] + down, rows) * columns + wrap(corner[1] + across, columns));
                    cell[0] += weights[down] * weights[WIDTH + across] * sample[0];
                    cell[1] += weights[down] * weights[WIDTH + across] * sample[1];
                }
        }
    }
    return 0;
}
