#pragma once

#include <Eigen/Core>

#include "core/filter.hpp"

namespace beadloop::reference {

/// Indexed by x and then y.
using Picture = Eigen::ArrayXXd;

/// The filters as docs/filters.md defines them, in doubles and by the most direct way.
Picture filtered(Picture image, const FilterChain& chain);

}  // namespace beadloop::reference
