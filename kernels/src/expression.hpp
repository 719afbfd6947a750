#pragma once

#include <array>
#include <memory>
#include <string>
#include <string_view>

namespace beadloop::kernels {

struct Expression;
using Term = std::shared_ptr<const Expression>;

/// A node of a formula's tree.
struct Expression {
  /// "number", "variable", one of + - * /, "pow", or one of kFunctions.
  std::string_view operation;
  /// The number, or the variable's index: x, y, then the parameters.
  double value = 0;
  Term left;
  Term right;
};

inline constexpr std::array<std::string_view, 10> kFunctions{"abs", "atan", "cos",  "erf", "exp",
                                                             "log", "sin",  "sqrt", "tan", "tanh"};

Term number(double value);
Term variable(int index);
/// `operation` must be one of the literals above. Zeros and ones are folded away.
Term make(std::string_view operation, const Term& left, const Term& right = nullptr);

Term derivative(const Term& term, int index);

/// As C, or for the interpreter if `for_kernel` is false.
std::string write(const Term& term, bool for_kernel);

}  // namespace beadloop::kernels
