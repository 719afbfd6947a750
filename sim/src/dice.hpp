#pragma once

#include <boost/random/mersenne_twister.hpp>
#include <boost/random/normal_distribution.hpp>
#include <boost/random/uniform_real_distribution.hpp>
#include <cstdint>

namespace beadloop::sim {

/// Each part of a scene has random numbers of its own, so that adding one leaves the others as they were.
enum class Stream : std::uint8_t { dirt = 1, unrepeated_dirt, layout, shape };

/// Random numbers that are the same on every standard library.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : random_(seed) {}
  /// The scene's seed takes the low 32 bits, the stream the next 8, and `item` the rest.
  Dice(int seed, Stream stream, std::uint64_t item = 0)
      : Dice(seed + (static_cast<std::uint64_t>(stream) << 32) + (item << 40)) {}

  double between(double low, double high) {
    return boost::random::uniform_real_distribution<>(low, high)(random_);
  }
  double normal() { return boost::normal_distribution<>()(random_); }

 private:
  boost::mt19937_64 random_;
};

}  // namespace beadloop::sim
