/* One series' Gaussian process: the fit of its kernel weights, and its posterior. For a short series either
   takes far less time than NumPy's calls would. The references are `minimise` in gp/weights.py, which the fit
   follows step for step, and `SeriesPosterior` in gp/posterior.py. */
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

/* What `evidence` needs, from a call whose axes are named as in the two signatures below. */
static Problem problem(Call *call, const double *table, const double *vectors, const int64_t *gaps) {
    Size n = call->length['n'], gap_count = call->length['g'], stride = call->length['l'];
    return (Problem){
        .atoms = call->length['a'], .size = n, .stride = stride, .gap_count = gap_count,
        .regressor_count = call->length['v'] - 1, .table = table, .vectors = vectors, .gaps = gaps,
        .column = SCRATCH(double, stride), .generators = SCRATCH(double, 2 * n), .half = SCRATCH(double, n),
        .solved = SCRATCH(double, (gap_count + call->length['v']) * n), .slopes = SCRATCH(double, n),
        .ramp = SCRATCH(double, n), .work = SCRATCH(double, work_size(n + stride)),
    };
}

/* The table, the spectra, the vectors [z, X₁, X₂, ...], the gaps, the priors' means and precisions; then the
   tolerance, the most evaluations, the fresh curvatures and the longest step; then the log weights, which go
   in and come out, and whether they converged. It returns the objective. */
KERNEL(fit_weights, "double[a,l] float[a,f] double[v,n] int64[g,2] double[a] double[a] "
                    "number number number number out double[a] out int64[1]") {
    Problem p = problem(call, call->array[0], call->array[2], call->array[3]);
    Size m = p.atoms, n = p.size;
    p.frequencies = call->length['f'], p.spectra = call->array[1];
    p.prior_mean = call->array[4], p.prior_precision = call->array[5];
    p.factor = SCRATCH(double, m * m), p.predicted = SCRATCH(double, m);
    p.shares = SCRATCH(float, m * p.frequencies), p.inverse_total = SCRATCH(float, p.frequencies);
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

/* The rows of `EvidenceTerms`, once `evidence` has run. */
static void evidence_terms(const Problem *p, double *terms) {
    Size n = p->size, effects = p->gap_count + p->regressor_count;
    double *dual = terms, *data_lags = terms + n, *trace_lags = terms + 2 * n;
    double *diagonal = terms + 3 * n, *beside = terms + 4 * n;
    const double *a = p->generators, *b = a + n;
    memset(terms, 0, 5 * n * sizeof(double));
    memcpy(dual, p->solved + effects * n, n * sizeof(double));
    add_correlation(2, dual, n, dual, n, data_lags, n, p->work);
    data_lags[0] /= 2;
    for (Size t = 0; t < n; t++) {
        trace_lags[t] = 2 * p->slopes[t] + data_lags[t];
        diagonal[t] = (t ? diagonal[t - 1] : 0) + a[t] * a[t] - b[t] * b[t];
        if (t + 1 < n) beside[t] = (t ? beside[t - 1] : 0) + a[t] * a[t + 1] - b[t] * b[t + 1];
    }
    for (const double *row = p->solved; row < p->solved + effects * n; row += n) {
        for (Size t = 0; t < n; t++) diagonal[t] -= row[t] * row[t];
        for (Size t = 0; t + 1 < n; t++) beside[t] -= row[t] * row[t + 1];
    }
}

/* xᵀP·x, from the products of x with the two generators and the effects' rows. */
static double quadratic(const double *whitened, Size size, Size width) {
    return dot(whitened, whitened, size) - dot(whitened + size, whitened + size, width - size);
}

/* For a model of differences: the mean and variance of the change from the last point to each future one, and
   the variance of those changes' running sum after `lead` steps. */
static void predict(Call *call, const Problem *p, const double *future, Size horizon, Size lead, double *moments) {
    Size n = p->size, count = p->regressor_count, effects = p->gap_count + count, width = 2 * n + effects;
    const double *dual = p->solved + effects * n;
    double *stationary = SCRATCH(double, n), *cross = SCRATCH(double, n), *variogram = SCRATCH(double, horizon + 1);
    double *whitened = SCRATCH(double, width), *summed = SCRATCH(double, width), *summed_future = SCRATCH(double, count);
    double increment = -p->column[0], earlier = 0, summed_prior = 0;
    for (Size step = 0; step < horizon; step++) {
        for (Size t = 0; t < n; t++) cross[t] = stationary[t] += p->column[step + n - t];
        increment += 2 * p->column[step];
        double prior = variogram[step + 1] = variogram[step] + increment;
        if (step >= lead) {
            summed_prior += (step - lead + 1) * prior + earlier;
            earlier += prior - variogram[step - lead + 1];
        }
        for (Size r = 0; r < count; r++) {
            double value = future[r * horizon + step];
            add_multiple(cross, value, p->vectors + (r + 1) * n, n);
            prior += value * value;
            if (step >= lead) summed_future[r] += value;
        }
        memset(whitened, 0, width * sizeof(double));
        for (int side = 0; side < 2; side++)
            add_correlation(1, p->generators + side * n, n, cross, n, whitened + side * n, n, p->work);
        for (Size effect = 0; effect < effects; effect++)
            whitened[2 * n + effect] = dot(p->solved + effect * n, cross, n);
        if (step >= lead) add_multiple(summed, 1, whitened, width);
        moments[step] = dot(cross, dual, n);
        moments[horizon + step] = prior - quadratic(whitened, n, width);
        moments[2 * horizon + step] = summed_prior + dot(summed_future, summed_future, count) - quadratic(summed, n, width);
    }
}

/* Each component's posterior mean over `length` differences, summed up from zero. */
static void component_paths(Call *call, const Problem *p, const double *weights, const int64_t *components,
                            Size count, Size length, double *paths) {
    Size n = p->size;
    const double *dual = p->solved + (p->gap_count + p->regressor_count) * n;
    double *backwards = SCRATCH(double, n), *two_sided = SCRATCH(double, n + length), *column = two_sided + n - 1;
    for (Size t = 0; t < n; t++) backwards[t] = dual[n - 1 - t];
    for (Size component = 0; component < count; component++, paths += length + 1) {
        memset(paths, 0, (length + 1) * sizeof(double));
        memset(column, 0, length * sizeof(double));
        for (Size i = 0; i < p->atoms; i++)
            if (components[i] == component) add_multiple(column, weights[i], p->table + i * p->stride, length);
        if (!column[0]) continue;
        for (Size lag = 1; lag < n; lag++) column[-lag] = column[lag];
        add_correlation(1, backwards, n, two_sided, n + length - 1, paths + 1, length, p->work);
        for (Size t = 0; t < length; t++) paths[t + 1] += paths[t];
    }
}

/* The table, the atoms' weights and components, the vectors, the gaps, the regressors' future and the lead;
   then the evidence's terms, the predicted moments and the components' paths. The horizon and the number of
   paths may be 0. It returns twice the negative log evidence, and has no answer unless that is finite. */
KERNEL(posterior, "double[a,l] double[a] int64[a] double[v,n] int64[g,2] double[r,h] number "
                  "out double[5,n] out double[3,h] out double[c,t]") {
    Problem p = problem(call, call->array[0], call->array[3], call->array[4]);
    const double *weights = call->array[1];
    Size horizon = call->length['h'], length = p.size + horizon;
    if (p.size < 1 || length > p.stride || p.regressor_count != call->length['r'] || call->length['t'] != length + 1)
        return NAN;
    for (Size i = 0; i < p.atoms; i++) add_multiple(p.column, weights[i], p.table + i * p.stride, length);
    double objective = evidence(&p);
    if (!isfinite(objective)) return objective;
    evidence_terms(&p, call->array[7]);
    predict(call, &p, call->array[5], horizon, MAX(call->number[6], 0), call->array[8]);
    component_paths(call, &p, weights, call->array[2], call->length['c'], length, call->array[9]);
    return objective;
}
