#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <string>
#include <vector>

namespace beadloop {

/// The bits of the column `reasons`. docs/force.md lists them, so their values are fixed.
enum class Reason : std::uint16_t {
  // These leave no result.
  too_few_frames = 1,
  no_extension = 2,
  not_tethered = 4,
  unsteady = 8,
  poor_fit = 16,
  unknown_exposure = 32,
  // These are warnings.
  part_left_out = 64,
  jumps = 128,
  peak = 256,
  band_left_out = 512,
  clock_steps = 1024,
  fast = 2048,
  brief = 4096,
  across_field = 8192,
  odd_drag = 16384
};

/// Why there is no result, or what to know about it.
struct Findings {
  std::uint32_t reasons = 0;
  std::vector<std::string> sentences;

  template <class... Args>
  void add(Reason reason, fmt::format_string<Args...> format, Args&&... args) {
    reasons |= static_cast<std::uint32_t>(reason);
    sentences.push_back(fmt::format(format, std::forward<Args>(args)...));
  }
  /// Its sentences are left out if it has no new reason.
  void add(const Findings& other) {
    if ((other.reasons & ~reasons) != 0)
      sentences.insert(sentences.end(), other.sentences.begin(), other.sentences.end());
    reasons |= other.reasons;
  }

  [[nodiscard]] bool has(Reason reason) const { return (reasons & static_cast<std::uint32_t>(reason)) != 0; }
  [[nodiscard]] bool valid() const {
    return reasons % static_cast<std::uint32_t>(Reason::part_left_out) == 0;
  }
  [[nodiscard]] std::string text() const {
    std::string all;
    for (const std::string& sentence : sentences) all += (all.empty() ? "" : "; ") + sentence;
    return all;
  }
};

}  // namespace beadloop
