// The tracking algorithm, for a back end that has defined its Team. The order matters.
// clang-format off
#include "shared/symmetry.inl"
#include "shared/fit.inl"
#include "shared/verdict.inl"
#include "shared/plain_fit.inl"
#include "shared/careful_fit.inl"
#include "shared/search.inl"
#include "shared/centroid.inl"
#include "shared/arms.inl"
#include "shared/ring_z.inl"
#include "shared/model_fit.inl"
#include "shared/follow.inl"
// clang-format on
