/* Labels on a grid, under a prior that follows the neighbourhood. See labels.py. */
#include "kernel.h"

/* eˣ for x ≤ 0 to five digits, and no less than e⁻³⁰. Unlike expf, it is vectorised. */
static inline float floored_exp(float x) {
    float power = MAX(x, -30.f) * 1.44269504f;
    /* Adding 1.5·2²³ rounds it, and leaves the whole number in the last bits. */
    union { float value; uint32_t bits; } scale = {power + 12582912.f};
    float r = (power - (scale.value - 12582912.f)) * 0.69314718f;
    scale.bits = (scale.bits + 127) << 23;
    return scale.value * (1 + r * (1 + r * (1.f / 2 + r * (1.f / 6 + r * (1.f / 24 + r * (1.f / 120))))));
}

static Size mirrored(Size index, Size length) {
    index = (index % (2 * length) + 2 * length) % (2 * length);
    return index < length ? index : 2 * length - 1 - index;
}

/* One row's posterior probabilities, in place. `work` holds two rows. */
static void softmax(float *scores, const float *offsets, Size groups, Size step, Size width, float *work) {
    float *restrict top = work, *restrict total = work + width;
    for (Size x = 0; x < width; x++) top[x] = -INFINITY, total[x] = 0;
    for (Size g = 0; g < groups; g++)
        for (Size x = 0; x < width; x++) top[x] = MAX(top[x], scores[g * step + x] + offsets[g]);
    for (Size g = 0; g < groups; g++) {
        float *restrict row = scores + g * step, offset = offsets[g];
        for (Size x = 0; x < width; x++) total[x] += row[x] = floored_exp(row[x] + offset - top[x]);
    }
    for (Size x = 0; x < width; x++) total[x] = 1 / total[x];
    for (Size g = 0; g < groups; g++)
        for (Size x = 0; x < width; x++) scores[g * step + x] *= total[x];
}

KERNEL(local_labels, "out float[g,h,w] float[g] float[g] number out int64[h,w]") {
    float *shares = call->array[0];
    const float *sizes = call->array[2];
    int64_t *labels = call->array[4];
    Size groups = call->length['g'], height = call->length['h'], width = call->length['w'];
    Size radius = MAX(call->number[3], 0), area = height * width;
    if (!area) return 0;
    float *work = SCRATCH(float, 2 * width), *best = SCRATCH(float, area);
    for (Size y = 0; y < height; y++) softmax(shares + y * width, call->array[1], groups, area, width, work);

    float *restrict line = SCRATCH(float, width + 2 * radius + FLOAT_LANES);
    float *restrict nearby = SCRATCH(float, width + FLOAT_LANES);
    double *restrict columns = SCRATCH(double, width); /* Running sums, whose rounding adds up. */
    Size *sources = SCRATCH(Size, 2 * radius);
    for (Size i = 0; i < radius; i++)
        sources[i] = mirrored(i - radius, width), sources[radius + i] = mirrored(width + i, width);
    for (Size g = 0; g < groups; g++, shares += area) {
        float inverse_size = 1 / sizes[g];
        memset(columns, 0, width * sizeof(double));
        for (Size y = -radius - 1; y < radius; y++) {
            const float *row = shares + mirrored(y, height) * width;
            for (Size x = 0; x < width; x++) columns[x] += row[x];
        }
        for (Size y = 0; y < height; y++) {
            const float *entering = shares + mirrored(y + radius, height) * width;
            const float *leaving = shares + mirrored(y - radius - 1, height) * width;
            for (Size x = 0; x < width; x++) line[radius + x] = columns[x] += (double)entering[x] - leaving[x];
            for (Size i = 0; i < radius; i++)
                line[i] = columns[sources[i]], line[radius + width + i] = columns[sources[radius + i]];
            for (Size x = 0; x < width; x += FLOAT_LANES) {
                FloatVector sum = {0};
                for (Size i = 0; i <= 2 * radius; i++) sum += *(FloatVector *)(line + x + i);
                *(FloatVector *)(nearby + x) = sum;
            }
            for (Size x = 0, at = y * width; x < width; x++, at++) {
                float score = shares[at] * nearby[x] * inverse_size;
                labels[at] = score > best[at] ? g : labels[at];
                best[at] = MAX(score, best[at]);
            }
        }
    }
    return 0;
}
