// The GPU's team, and the tracking algorithm for it. The order matters.
// clang-format off
#if BL_MAY_FILTER
#include "gpu/passes.inl"
#include "gpu/region_filters.inl"
#include "gpu/region_correction.inl"
#endif
#include "gpu/team.inl"
#include "shared/region.inl"
#include "shared/normal_equations.inl"
#include "shared/careful_terms.inl"
#include "gpu/fit_pass.inl"
#include "gpu/careful_pass.inl"
#include "shared/tracker.inl"
// clang-format on
