#include "formula.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <limits>
#include <numbers>

#include "algorithm/types.h"
#include "core/error.hpp"
#include "expression.hpp"

namespace beadloop::kernels {
namespace {

bool is_letter(char c) {
  return std::isalpha(static_cast<unsigned char>(c)) != 0 || c == '_';
}

bool is_name_part(char c) {
  return is_letter(c) || std::isdigit(static_cast<unsigned char>(c)) != 0;
}

/// Recursive descent, with the usual precedence. A power binds tighter than a sign, and from the right.
class Parser {
 public:
  Parser(std::string_view text, const std::vector<std::string>& variables)
      : text_(text), variables_(variables) {}

  Term whole() {
    Term term = sum();
    if (peek() != '\0' || at_ < text_.size()) fail("expected an operator or the end");
    return term;
  }

 private:
  static constexpr int kDeepest = 24;

  [[noreturn]] void fail(const std::string& cause) const {
    throw InputError("the formula, at character {}: {}", at_ + 1, cause);
  }

  char peek() {
    while (at_ < text_.size() && std::isspace(static_cast<unsigned char>(text_[at_])) != 0) ++at_;
    return at_ < text_.size() ? text_[at_] : '\0';
  }

  bool take(std::string_view token) {
    peek();
    if (!text_.substr(at_).starts_with(token)) return false;
    at_ += token.size();
    return true;
  }

  Term chain(std::string_view one, std::string_view other, Term (Parser::*operand)()) {
    Term term = (this->*operand)();
    for (bool first = false; (first = take(one)) || take(other);)
      term = make(first ? one : other, term, (this->*operand)());
    return term;
  }

  Term sum() { return chain("+", "-", &Parser::product); }
  Term product() { return chain("*", "/", &Parser::power); }

  Term power() {
    if (++depth_ > kDeepest) fail("it is nested too deeply");
    Term term;
    if (take("-")) {
      term = make("-", number(0), power());
    } else if (take("+")) {
      term = power();
    } else {
      term = atom();
      if (take("^") || take("**")) term = make("pow", term, power());
    }
    --depth_;
    return term;
  }

  Term bracketed() {
    if (!take("(")) fail("expected '('");
    Term term = sum();
    if (!take(")")) fail("expected ')'");
    return term;
  }

  Term atom() {
    if (peek() == '(') return bracketed();
    if (is_letter(peek())) return named();
    double value = 0;
    const auto [stop, error] = std::from_chars(text_.data() + at_, text_.data() + text_.size(), value);
    if (error == std::errc::invalid_argument) fail("expected a number, a name or '('");
    if (error != std::errc() || value > std::numeric_limits<float>::max()) fail("the number is out of range");
    at_ = stop - text_.data();
    return number(value);
  }

  Term named() {
    const std::string_view rest = text_.substr(at_);
    const std::string_view name(rest.begin(), std::ranges::find_if_not(rest, is_name_part));
    const auto known = std::ranges::find(variables_, name);
    const auto* function = std::ranges::find(kFunctions, name);
    if (known == variables_.end() && function == kFunctions.end() && name != "pi") {
      fail(fmt::format("unknown name '{}'; the names are {}, pi, {}", name, fmt::join(variables_, ", "),
                       fmt::join(kFunctions, ", ")));
    }
    at_ += name.size();
    if (function != kFunctions.end()) return make(*function, bracketed());
    return name == "pi" ? number(std::numbers::pi) : variable(static_cast<int>(known - variables_.begin()));
  }

  std::string_view text_;
  const std::vector<std::string>& variables_;
  std::size_t at_ = 0;
  int depth_ = 0;
};

}  // namespace

Formula::Formula(const std::string& text, const std::vector<Parameter>& parameters)
    : parameters_(static_cast<int>(parameters.size())) {
  if (text.empty()) throw InputError("the method 'formula' needs a formula in the configuration's [method]");
  if (text.size() > kMostCharacters)
    throw InputError("the formula is longer than {} characters", kMostCharacters);
  if (parameters_ > BL_MAX_PARAMETERS)
    throw InputError("a formula can have at most {} parameters", BL_MAX_PARAMETERS);
  std::vector<std::string> variables{"x", "y"};
  for (const auto& [name, start] : parameters) {
    const bool taken =
        std::ranges::count(variables, name) + std::ranges::count(kFunctions, name) > 0 || name == "pi";
    if (taken || name.empty() || !is_letter(name[0]) || !std::ranges::all_of(name, is_name_part)) {
      throw InputError("'{}' cannot be a parameter's name", name);
    }
    variables.push_back(name);
  }
  root_ = Parser(text, variables).whole();
  for (int i = 0; i < std::ssize(variables); ++i) {
    const Term slope = derivative(root_, i);
    if (slope->operation == "number" && slope->value == 0)
      throw InputError("the formula does not depend on '{}'", variables[i]);
  }
}

std::vector<std::string> Formula::columns(Dialect dialect) const {
  std::vector<std::string> texts{write(root_, dialect == Dialect::kernel)};
  for (int i = 0; i < 2 + parameters_; ++i)
    texts.push_back(write(derivative(root_, i), dialect == Dialect::kernel));
  return texts;
}

}  // namespace beadloop::kernels
