// The tracking algorithm, for a back end that has defined its Team. The order matters.
// clang-format off
#include "algorithm/symmetry.inl"
#include "algorithm/fit.inl"
#include "algorithm/verdict.inl"
#include "algorithm/plain_fit.inl"
#include "algorithm/careful_fit.inl"
#include "algorithm/search.inl"
#include "algorithm/centroid.inl"
#include "algorithm/arms.inl"
#include "algorithm/ring_z.inl"
#include "algorithm/model_fit.inl"
#include "algorithm/follow.inl"
// clang-format on
