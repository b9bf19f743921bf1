/* The Toeplitz algebra that toeplitz.py describes. Every `work` has `work_size(size)` entries. */
#pragma once

#include "kernel.h"

Size work_size(Size size);
double levinson(const double *column, Size size, double *generators, double *work);
void add_correlation(double factor, const double *filter, Size taps, const double *vector, Size size,
                     double *sums, Size count, double *work);
void add_convolution(double factor, const double *filter, const double *vector, Size size, double *sums,
                     double *work);
void solve_gaps(const double *generators, Size size, const int64_t *gaps, Size count, double *solved, double *work);
