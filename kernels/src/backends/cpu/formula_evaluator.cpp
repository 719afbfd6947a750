#include "backends/cpu/formula_evaluator.hpp"

#include <muParser.h>

#include <algorithm>
#include <cmath>

#include "core/error.hpp"

namespace beadloop::kernels {

FormulaEvaluator::FormulaEvaluator(const Formula& formula) {
  try {
    for (const std::string& text : formula.columns(Formula::Dialect::interpreter)) {
      mu::Parser& parser = *columns_.emplace_back(std::make_unique<mu::Parser>());
      parser.DefineVar("x", variables_.data());
      parser.DefineVar("y", &variables_[1]);
      for (int i = 0; i < formula.parameters(); ++i)
        parser.DefineVar(fmt::format("p{}", i), &variables_[2 + i]);
      parser.DefineFun("erf", +[](double value) { return std::erf(value); });
      parser.SetExpr(text);
      // The first evaluation is the one that compiles.
      parser.Eval();
    }
  } catch (const mu::ParserError& error) {
    throw InputError("the formula is too involved for the cpu back end: {}", error.GetMsg());
  }
}

FormulaEvaluator::~FormulaEvaluator() = default;

const double* FormulaEvaluator::evaluate(float x, float y, const float* parameters) {
  variables_[0] = x;
  variables_[1] = y;
  std::copy_n(parameters, columns_.size() - 3, variables_.begin() + 2);
  for (std::size_t i = 0; i < columns_.size(); ++i) results_[i] = columns_[i]->Eval();
  return results_.data();
}

}  // namespace beadloop::kernels
