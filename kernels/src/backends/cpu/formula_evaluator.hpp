#pragma once

#include <array>
#include <memory>
#include <vector>

#include "algorithm/types.h"
#include "formula.hpp"

namespace mu {
class Parser;
}

namespace beadloop::kernels {

/// A formula as muparser's byte code, for one thread.
class FormulaEvaluator {
 public:
  explicit FormulaEvaluator(const Formula& formula);
  ~FormulaEvaluator();
  FormulaEvaluator(const FormulaEvaluator&) = delete;
  FormulaEvaluator& operator=(const FormulaEvaluator&) = delete;

  /// The values of Formula::columns(), good until the next call. Real-time-safe.
  const double* evaluate(float x, float y, const float* parameters);

 private:
  std::array<double, 2 + BL_MAX_PARAMETERS> variables_{};
  std::array<double, 3 + BL_MAX_PARAMETERS> results_{};
  std::vector<std::unique_ptr<mu::Parser>> columns_;
};

}  // namespace beadloop::kernels
