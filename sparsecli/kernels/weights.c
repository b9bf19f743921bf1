/* The whole fit of one series' kernel weights: `minimise` in gp/weights.py, step for step, which is its
   reference. One evaluation for a short series is a few microseconds, far less than NumPy's calls would take. */
#include <float.h>

#include "toeplitz.h"

typedef struct {
    Size atoms, size, stride, frequencies, gap_count, regressor_count;
    const double *table, *vectors, *prior_mean, *prior_precision;
    const int64_t *gaps;
    const float *spectra;
    double *column, *generators, *half, *solved, *slopes, *ramp, *work, *factor, *predicted;
    float *shares, *inverse_total;
} Problem;

/* The product of `row` with an effect: the gaps come first, then the regressors, and last the data. */
static double along_effect(const Problem *p, Size effect, const double *row) {
    if (effect >= p->gap_count) {
        Size vector = (effect - p->gap_count + 1) % (p->regressor_count + 1);
        return dot(p->vectors + vector * p->size, row, p->size);
    }
    const int64_t *gap = p->gaps + 2 * effect;
    return row[gap[0]] - (gap[1] < 0 ? 0 : row[gap[1]]);
}

/* Twice the negative log evidence for `column`. `slopes` gets half its derivative in each lag above 0. */
static double evidence(const Problem *p) {
    Size n = p->size, effects = p->gap_count + p->regressor_count;
    double total = levinson(p->column, n, p->generators, p->work);
    if (isinf(total)) return total;

    solve_gaps(p->generators, n, p->gaps, p->gap_count, p->solved, p->work);
    for (Size v = 0; v <= p->regressor_count; v++) {
        double *solved = memset(p->solved + n * (v ? p->gap_count + v - 1 : effects), 0, n * sizeof(double));
        for (int side = 0; side < 2; side++) {
            const double *generator = p->generators + side * n;
            memset(p->half, 0, n * sizeof(double));
            add_correlation(1, generator, n, p->vectors + v * n, n, p->half, n, p->work);
            add_convolution(side ? -1 : 1, generator, p->half, n, solved, p->work);
        }
    }

    /* Lag k of C⁻¹ sums to Σⱼ (n − k − 2j)·aⱼaⱼ₊ₖ. */
    const double *a = p->generators;
    memset(p->slopes, 0, n * sizeof(double));
    add_correlation(1, a, n, a, n, p->slopes, n, p->work);
    for (int k = 0; k < n; k++) p->slopes[k] *= n - k, p->ramp[k] = k * a[k];
    add_correlation(-2, p->ramp, n, a, n, p->slopes, n, p->work);

    /* Gram–Schmidt takes one effect after another out of the precision. A gap's prior is flat. */
    for (Size effect = 0; effect <= effects; effect++) {
        double *row = p->solved + effect * n;
        for (Size earlier = 0; earlier < effect; earlier++)
            add_multiple(row, -along_effect(p, effect, p->solved + earlier * n), p->solved + earlier * n, n);
        double square = along_effect(p, effect, row);
        if (effect < effects) {
            square += effect >= p->gap_count;
            if (!(square > 0)) return INFINITY;
            double scale = 1 / sqrt(square);
            for (Size t = 0; t < n; t++) row[t] *= scale;
        }
        total += effect < effects ? log(square) : square;
        add_correlation(-1, row, n, row, n, p->slopes, n, p->work);
    }
    p->slopes[0] /= 2;
    return total;
}

static double evaluate(const Problem *p, const double *log_weights, double *gradient) {
    memset(p->column, 0, p->size * sizeof(double));
    for (Size i = 0; i < p->atoms; i++) add_multiple(p->column, exp(log_weights[i]), p->table + i * p->stride, p->size);
    double objective = evidence(p) / 2;
    for (Size i = 0; i < p->atoms; i++) {
        double offset = log_weights[i] - p->prior_mean[i];
        objective += offset * offset * p->prior_precision[i] / 2;
        gradient[i] = exp(log_weights[i]) * dot(p->table + i * p->stride, p->slopes, p->size)
                      + offset * p->prior_precision[i];
    }
    return objective;
}

static void whittle_curvature(const Problem *p, const double *log_weights, double *hessian) {
    Size count = p->frequencies;
    float *restrict inverse_total = p->inverse_total, *restrict shares = p->shares;
    for (Size f = 0; f < count; f++) inverse_total[f] = FLT_MIN;
    for (Size i = 0; i < p->atoms; i++) {
        float weight = exp(log_weights[i]);
        for (Size f = 0; f < count; f++) inverse_total[f] += shares[i * count + f] = weight * p->spectra[i * count + f];
    }
    for (Size f = 0; f < count; f++) inverse_total[f] = 1 / inverse_total[f];
    for (Size i = 0; i < p->atoms; i++) {
        for (Size f = 0; f < count; f++) shares[i * count + f] *= inverse_total[f];
        for (Size j = 0; j <= i; j++) {
            float sum = 0;
#pragma omp simd reduction(+ : sum)
            for (Size f = 0; f < count; f++) sum += shares[i * count + f] * shares[j * count + f];
            hessian[i * p->atoms + j] = hessian[j * p->atoms + i] = 0.5 * sum * p->size / count;
        }
        hessian[i * p->atoms + i] += p->prior_precision[i];
    }
}

/* step = −hessian⁻¹·gradient, by a Cholesky factor. */
static void newton_step(const Problem *p, const double *hessian, const double *gradient, double *step) {
    Size m = p->atoms;
    double *factor = p->factor;
    for (Size i = 0; i < m; i++) {
        for (Size j = 0; j <= i; j++) {
            double rest = hessian[i * m + j];
            for (Size k = 0; k < j; k++) rest -= factor[i * m + k] * factor[j * m + k];
            factor[i * m + j] = j < i ? rest * factor[j * m + j] : 1 / sqrt(rest); /* The diagonal is inverted. */
        }
        step[i] = (-gradient[i] - dot(factor + i * m, step, i)) * factor[i * m + i];
    }
    for (Size i = m - 1; i >= 0; i--) {
        step[i] *= factor[i * m + i];
        for (Size k = 0; k < i; k++) step[k] -= factor[i * m + k] * step[i];
    }
}

static void bfgs_update(const Problem *p, double *hessian, const double *step, double *change) {
    Size m = p->atoms;
    double *predicted = p->predicted, largest = 0;
    for (Size i = 0; i < m; i++) predicted[i] = dot(hessian + i * m, step, m);
    double expected = dot(step, predicted, m);
    double trust = 0.8 * expected / fmax(expected - dot(step, change, m), 0.8 * expected);
    for (Size i = 0; i < m; i++) change[i] = trust * change[i] + (1 - trust) * predicted[i];
    double found = dot(step, change, m);
    for (Size i = 0; i < m; i++) {
        add_multiple(hessian + i * m, change[i] / found, change, m);
        add_multiple(hessian + i * m, -predicted[i] / expected, predicted, m);
        largest = fmax(largest, hessian[i * m + i]);
    }
    for (Size i = 0; i < m; i++) hessian[i * m + i] += 1e-3 + 1e-9 * largest;
}

/* The table, the spectra, the vectors [z, X₁, X₂, ...], the gaps, the priors' means and precisions; then the
   tolerance, the most evaluations, the fresh curvatures and the longest step; then the log weights, which go
   in and come out, and whether they converged. It returns the objective. */
KERNEL(fit_weights, "double[a,l] float[a,f] double[v,n] int64[g,2] double[a] double[a] "
                    "number number number number out double[a] out int64[1]") {
    Size m = call->length['a'], n = call->length['n'], gaps = call->length['g'], frequencies = call->length['f'];
    Problem p = {
        .atoms = m, .size = n, .stride = call->length['l'], .frequencies = frequencies,
        .gap_count = gaps, .regressor_count = call->length['v'] - 1,
        .table = call->array[0], .spectra = call->array[1], .vectors = call->array[2], .gaps = call->array[3],
        .prior_mean = call->array[4], .prior_precision = call->array[5],
        .column = SCRATCH(double, n), .generators = SCRATCH(double, 2 * n), .half = SCRATCH(double, n),
        .solved = SCRATCH(double, (gaps + call->length['v']) * n), .slopes = SCRATCH(double, n),
        .ramp = SCRATCH(double, n), .work = SCRATCH(double, work_size(n)),
        .factor = SCRATCH(double, m * m), .predicted = SCRATCH(double, m),
        .shares = SCRATCH(float, m * frequencies), .inverse_total = SCRATCH(float, frequencies),
    };
    double tolerance = call->number[6], max_evaluations = call->number[7], fresh_curvatures = call->number[8];
    double max_step = call->number[9], reach = max_step, *position = call->array[10];
    int64_t *converged = call->array[11];
    double *gradient = SCRATCH(double, m), *step = SCRATCH(double, m), *trial = SCRATCH(double, m);
    double *change = SCRATCH(double, m), *hessian = SCRATCH(double, m * m);

    *converged = 0;
    if (n < 1 || n > p.stride || p.regressor_count < 0) return NAN;
    double objective = evaluate(&p, position, gradient);
    if (!isfinite(objective)) return objective;
    whittle_curvature(&p, position, hessian);
    for (int evaluation = 0; evaluation < max_evaluations; evaluation++) {
        newton_step(&p, hessian, gradient, step);
        double promised = -dot(step, gradient, m) / 2, longest = 0;
        if (!isfinite(promised)) break;
        if ((*converged = promised <= tolerance || reach <= 1e-3)) break;
        for (Size i = 0; i < m; i++) longest = fmax(longest, fabs(step[i]));
        for (Size i = 0; i < m; i++) trial[i] = position[i] + (step[i] *= fmin(1, reach / longest));
        double trial_objective = evaluate(&p, trial, change);
        int better = trial_objective < objective;
        for (Size i = 0; i < m; i++) {
            double trial_gradient = change[i];
            change[i] -= gradient[i];
            if (better) position[i] = trial[i], gradient[i] = trial_gradient;
        }
        if (better) objective = trial_objective;
        reach = better ? fmin(2 * reach, max_step) : fmin(reach, longest) / 3;
        if (evaluation < fresh_curvatures) whittle_curvature(&p, position, hessian);
        if (isfinite(trial_objective)) bfgs_update(&p, hessian, step, change);
    }
    return objective;
}
