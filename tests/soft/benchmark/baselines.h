// What the soft-body solver is measured against. Each takes the place of its
// linear solve alone, so all share the energy, the Hessian's assembly, the line
// search and the stopping rule. They serve a body with fixed pins and no
// contact, and analyse its sparsity pattern once.

#ifndef MJGRAD_TESTS_SOFT_BENCHMARK_BASELINES_H_
#define MJGRAD_TESTS_SOFT_BENCHMARK_BASELINES_H_

#include "plugin/soft/hessian.h"

namespace mjgrad::soft {

// A sparse Cholesky factorisation of the Hessian in each call.
LinearSolver MakeCholeskyBaseline();

// Conjugate gradients, preconditioned by an incomplete one.
LinearSolver MakeIncompleteCholeskyBaseline();

}  // namespace mjgrad::soft

#endif  // MJGRAD_TESTS_SOFT_BENCHMARK_BASELINES_H_
