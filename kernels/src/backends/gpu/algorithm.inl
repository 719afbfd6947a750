// The GPU's team, and the tracking algorithm for it. The order matters.
// clang-format off
#if BL_MAY_FILTER
#include "backends/gpu/passes.inl"
#include "backends/gpu/region_filters.inl"
#include "backends/gpu/region_correction.inl"
#endif
#include "backends/gpu/team.inl"
#include "algorithm/region.inl"
#include "algorithm/normal_equations.inl"
#include "algorithm/careful_terms.inl"
#include "backends/gpu/fit_pass.inl"
#include "backends/gpu/careful_pass.inl"
#include "algorithm/tracker.inl"
// clang-format on
