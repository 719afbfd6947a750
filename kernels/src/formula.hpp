#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "core/method.hpp"

namespace beadloop::kernels {

struct Expression;

/// A user's model of a pixel, parsed. What it gives to a compiler is written afresh from the parse tree and
/// holds none of the user's text.
class Formula {
 public:
  static constexpr std::size_t kMostCharacters = 1000;

  /// Throws InputError with the position and the cause.
  Formula(const std::string& text, const std::vector<Parameter>& parameters);

  /// Kernels call the parameters p[0], p[1], ...; the interpreter calls them p0, p1, ...
  enum class Dialect : std::uint8_t { kernel, interpreter };

  /// The formula, and its derivatives along x, y and each parameter.
  [[nodiscard]] std::vector<std::string> columns(Dialect dialect) const;
  [[nodiscard]] int parameters() const { return parameters_; }

 private:
  std::shared_ptr<const Expression> root_;
  int parameters_;
};

}  // namespace beadloop::kernels
