/* Separable interpolation from a periodic grid to any points, and its adjoint. gridding.py has the reference. */
#include "kernel.h"

/* A point reaches WIDTH rows and columns. It has a weight for each row, and then for each column. */
enum { WIDTH = 6, FLOATS = 2 * WIDTH };
typedef float Cells __attribute__((vector_size(16), aligned(4), may_alias)); /* Two neighbours in a row. */

static inline int is_inside(const int64_t *corner, Size rows, Size columns) {
    return corner[0] >= 0 && corner[0] + WIDTH <= rows && corner[1] >= 0 && corner[1] + WIDTH <= columns;
}

static inline Size wrap(Size index, Size length) {
    while (index < 0) index += length;
    while (index >= length) index -= length;
    return index;
}

static inline Size wrapped(const int64_t *corner, Size down, Size across, Size rows, Size columns) {
    return 2 * (wrap(corner[0] + down, rows) * columns + wrap(corner[1] + across, columns));
}

static inline Cells twice(const float *pair) { return (Cells){pair[0], pair[0], pair[1], pair[1]}; }

KERNEL(interpolate, "int64[m,2] float[m,2,6] complex[r,c] out complex[m]") {
    Size rows = call->length['r'], columns = call->length['c'];
    const int64_t *corner = call->array[0];
    const float *weights = call->array[1], *grid = call->array[2];
    float *sample = call->array[3];
    for (Size left = call->length['m']; left--; corner += 2, weights += FLOATS, sample += 2) {
        Cells sum = {0};
        if (is_inside(corner, rows, columns)) {
            const float *first = grid + 2 * (corner[0] * columns + corner[1]);
            for (int across = 0; across < WIDTH; across += 2) {
                Cells part = {0};
                for (int down = 0; down < WIDTH; down++)
                    part += weights[down] * *(const Cells *)(first + 2 * (down * columns + across));
                sum += twice(weights + WIDTH + across) * part;
            }
        } else {
            for (int down = 0; down < WIDTH; down++)
                for (int across = 0; across < WIDTH; across++) {
                    const float *cell = grid + wrapped(corner, down, across, rows, columns);
                    sum += weights[down] * weights[WIDTH + across] * (Cells){cell[0], cell[1]};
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
    for (Size left = call->length['m']; left--; corner += 2, weights += FLOATS, sample += 2) {
        if (is_inside(corner, rows, columns)) {
            float *first = grid + 2 * (corner[0] * columns + corner[1]);
            for (int across = 0; across < WIDTH; across += 2) {
                Cells part = twice(weights + WIDTH + across) * (Cells){sample[0], sample[1], sample[0], sample[1]};
                for (int down = 0; down < WIDTH; down++) *(Cells *)(first + 2 * (down * columns + across)) += weights[down] * part;
            }
        } else {
            for (int down = 0; down < WIDTH; down++)
                for (int across = 0; across < WIDTH; across++) {
                    float *cell = grid + wrapped(corner, down, across, rows, columns), weight = weights[down] * weights[WIDTH + across];
                    cell[0] += weight * sample[0], cell[1] += weight * sample[1];
                }
        }
    }
    return 0;
}
