/* Square patches, read from and added to a picture in place. See patches.py. */
#include "kernel.h"

/* The projection keeps AXES × VECTORS sums in registers. */
enum { AXES = 6, VECTORS = VECTOR_BYTES == 64 ? 4 : 2, BLOCK = VECTORS * FLOAT_LANES };
enum { TILE_HEIGHT = 4, TILE_WIDTH = 16, TILE = TILE_HEIGHT * TILE_WIDTH };

/* Where each value of a patch lies, counted from the patch's corner. NULL if they do not fit the picture. */
static Size *patch_offsets(Call *call, const int64_t *corners, Size count, Size side) {
    Size height = call->length['h'], width = call->length['w'], k = 0;
    if (side < 1 || call->length['d'] < 1 || call->length['d'] % (side * side)) return NULL;
    Size depth = call->length['d'] / (side * side);
    Size last = ((call->length['c'] - depth + 1) * height - side + 1) * width - side;
    for (Size n = 0; n < count; n++)
        if (corners[n] < 0 || corners[n] > last) return NULL;
    Size *offsets = SCRATCH(Size, call->length['d']);
    for (Size layer = 0; layer < depth; layer++)
        for (Size row = 0; row < side; row++)
            for (Size column = 0; column < side; column++) offsets[k++] = (layer * height + row) * width + column;
    return offsets;
}

/* A patch's rows are shorter than a wide register, so they go in fours. The last four may overlap the others. */
typedef float Four __attribute__((vector_size(16), aligned(4), may_alias));

static inline void copy_row(float *restrict target, const float *restrict row, Size side) {
    if (side < 4 || side > 12) {
        memcpy(target, row, side * sizeof(float));
        return;
    }
    *(Four *)target = *(Four *)row;
    if (side > 8) *(Four *)(target + 4) = *(Four *)(row + 4);
    *(Four *)(target + side - 4) = *(Four *)(row + side - 4);
}

static inline void remove_mean(float *values, Size count) {
    FloatVector sums = {0};
    float sum = 0;
    Size whole = count / FLOAT_LANES * FLOAT_LANES;
    for (Size k = 0; k < whole; k += FLOAT_LANES) sums += *(FloatVector *)(values + k);
    for (Size k = whole; k < count; k++) sum += values[k];
#pragma omp simd reduction(+ : sum)
    for (int lane = 0; lane < FLOAT_LANES; lane++) sum += sums[lane];
    float mean = sum / count;
    for (Size k = 0; k < count; k++) values[k] -= mean;
}

KERNEL(cut_patches, "float[c,h,w] int64[n] number number out float[n,d]") {
    const float *picture = call->array[0];
    const int64_t *corners = call->array[1];
    float *patches = call->array[4];
    Size side = call->number[2], centred = call->number[3], size = call->length['d'];
    Size *offsets = patch_offsets(call, corners, call->length['n'], side);
    if (!offsets) return 0;
    for (Size first = 0; first < call->length['n']; first += BLOCK) {
        Size last = MIN(first + BLOCK, call->length['n']);
        for (Size n = first; n < last; n++)
            for (Size k = 0; k < size; k += side)
                copy_row(patches + n * size + k, picture + corners[n] + offsets[k], side);
        for (Size start = first * size; centred && start < last * size; start += side * side)
            remove_mean(patches + start, side * side);
    }
    return 1;
}

KERNEL(add_patches, "out float[c,h,w] int64[n] number float[n,d] float[n]") {
    float *picture = call->array[0];
    const int64_t *corners = call->array[1];
    const float *patch = call->array[3], *weights = call->array[4];
    Size side = call->number[2], size = call->length['d'];
    Size *offsets = patch_offsets(call, corners, call->length['n'], side);
    if (!offsets) return 0;
    for (Size n = 0; n < call->length['n']; n++, patch += size) {
        float weight = weights[n], *corner = picture + corners[n];
        for (Size k = 0; k < size; k += side) {
            float *row = corner + offsets[k];
            Size i = 0;
            for (; i + 4 <= side; i += 4) *(Four *)(row + i) += weight * *(Four *)(patch + k + i);
            for (Size rest = 0; rest < (side & 3); rest++) row[i + rest] += weight * patch[k + i + rest];
        }
    }
    return 1;
}

/* Add the squares of a tile's projections on `count` axes, which must be a constant. A lane holds one patch. */
__attribute__((always_inline)) static inline void project(const float *tile, const float *axes, Size size, int count,
                                                          float *energies) {
    for (int first = 0; first < TILE; first += BLOCK) {
        FloatVector along[AXES][VECTORS] = {0};
        for (Size k = 0; k < size; k++)
            for (int a = 0; a < count; a++)
                for (int v = 0; v < VECTORS; v++)
                    along[a][v] += axes[a * size + k] * ((FloatVector *)(tile + k * TILE + first))[v];
        for (int a = 0; a < count; a++)
            for (int v = 0; v < VECTORS; v++) ((FloatVector *)(energies + first))[v] += along[a][v] * along[a][v];
    }
}

static void project_on_all(const float *tile, const float *axes, Size size, Size rank, float *energies) {
    Size a = 0;
    for (; a + AXES <= rank; a += AXES) project(tile, axes + a * size, size, AXES, energies);
    for (; a + 2 <= rank; a += 2) project(tile, axes + a * size, size, 2, energies);
    if (a < rank) project(tile, axes + a * size, size, 1, energies);
}

/* The patches [value, patch] of `used` corners in one row. */
static inline void gather(const float *picture, const int64_t *corners, Size used, const Size *offsets, Size size,
                          float *tile) {
    int adjacent = used == TILE_WIDTH;
    for (Size n = 0; n < used; n++) adjacent &= corners[n] == corners[0] + n;
    for (Size k = 0; k < size; k++, tile += TILE)
        if (adjacent) memcpy(tile, picture + corners[0] + offsets[k], TILE_WIDTH * sizeof(float));
        else for (Size n = 0; n < used; n++) tile[n] = picture[corners[n] + offsets[k]];
}

KERNEL(patch_energies, "float[c,h,w] int64[y,x] number float[a,d] int64[g] int64[g,v,u] out float[g,y,x]") {
    const float *picture = call->array[0], *axes = call->array[3];
    const int64_t *corners = call->array[1], *ranks = call->array[4], *wanted = call->array[5];
    float *energies = call->array[6];
    Size down = call->length['y'], across = call->length['x'], size = call->length['d'], groups = call->length['g'];
    Size *offsets = patch_offsets(call, corners, down * across, call->number[2]), total_rank = 0;
    Size tiles = (down + TILE_HEIGHT - 1) / TILE_HEIGHT * ((across + TILE_WIDTH - 1) / TILE_WIDTH);
    for (Size g = 0; g < groups; g++) total_rank += MAX(ranks[g], 0);
    if (!offsets || total_rank != call->length['a'] || tiles != call->length['v'] * call->length['u']) return 0;
    float *tile = SCRATCH(float, size * TILE), *sums = SCRATCH(float, TILE);
    for (Size top = 0; top < down; top += TILE_HEIGHT)
        for (Size left = 0; left < across; left += TILE_WIDTH, wanted++) {
            Size rows = MIN(TILE_HEIGHT, down - top), used = MIN(TILE_WIDTH, across - left);
            Size first = top * across + left;
            for (Size row = 0; row < rows; row++)
                gather(picture, corners + first + row * across, used, offsets, size, tile + row * TILE_WIDTH);
            for (Size g = 0, a = 0; g < groups; a += MAX(ranks[g], 0), g++) {
                for (int n = 0; n < TILE; n++) sums[n] = wanted[g * tiles] ? 0 : -INFINITY;
                if (wanted[g * tiles]) project_on_all(tile, axes + a * size, size, ranks[g], sums);
                for (Size row = 0; row < rows; row++) {
                    float *target = energies + g * down * across + first + row * across;
                    if (used == TILE_WIDTH) memcpy(target, sums + row * TILE_WIDTH, TILE_WIDTH * sizeof(float));
                    else memcpy(target, sums + row * TILE_WIDTH, used * sizeof(float));
                }
            }
        }
    return 1;
}

enum { SEARCH_WIDTH = 32, SEARCH_VECTORS = SEARCH_WIDTH / FLOAT_LANES };

/* Add the squared differences between one patch and the patches of `count` rows, which must be a constant. */
__attribute__((always_inline)) static inline void compare(const float *patch, const float *window, const int64_t *rows,
                                                          int count, const Size *offsets, Size size, float *distances) {
    FloatVector sums[2][SEARCH_VECTORS] = {0};
    for (Size k = 0; k < size; k++)
        for (int r = 0; r < count; r++)
            for (int v = 0; v < SEARCH_VECTORS; v++) {
                FloatVector difference = ((FloatVector *)(window + rows[r] + offsets[k]))[v] - patch[offsets[k]];
                sums[r][v] += difference * difference;
            }
    memcpy(distances, sums, count * SEARCH_WIDTH * sizeof(float));
}

KERNEL(patch_distances, "float[c,h,w] int64[n] int64[n] int64[r] number number out float[n,r,x]") {
    const float *picture = call->array[0];
    const int64_t *corners = call->array[1], *starts = call->array[2], *rows = call->array[3];
    float *distances = call->array[6];
    Size side = call->number[4], count = call->length['r'], size = call->length['d'] = call->number[5];
    Size *offsets = patch_offsets(call, corners, call->length['n'], side);
    if (!offsets || call->length['x'] != SEARCH_WIDTH) return 0;
    Size end = call->length['c'] * call->length['h'] * call->length['w'] - offsets[size - 1] - SEARCH_WIDTH;
    for (Size n = 0; n < call->length['n']; n++)
        for (Size r = 0; r < count; r++)
            if (starts[n] + rows[r] < 0 || starts[n] + rows[r] > end) return 0;
    for (Size n = 0; n < call->length['n']; n++, distances += count * SEARCH_WIDTH) {
        const float *patch = picture + corners[n], *window = picture + starts[n];
        Size r = 0;
        for (; r + 2 <= count; r += 2) compare(patch, window, rows + r, 2, offsets, size, distances + r * SEARCH_WIDTH);
        if (r < count) compare(patch, window, rows + r, 1, offsets, size, distances + r * SEARCH_WIDTH);
    }
    return 1;
}
