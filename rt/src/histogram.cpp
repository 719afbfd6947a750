#include "rt/histogram.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace beadloop {

void Histogram::add(std::int64_t duration_ns) {
  const auto value = static_cast<std::uint64_t>(std::max<std::int64_t>(duration_ns, 0));
  const int shift = std::max(static_cast<int>(std::bit_width(value)) - kMantissaBits - 1, 0);
  const std::size_t bin = (static_cast<std::size_t>(shift) << kMantissaBits) + (value >> shift);
  bins_[std::min(bin, bins_.size() - 1)].add(1);
}

std::int64_t Histogram::quantile_ns(double fraction) const {
  std::uint64_t count = 0;
  for (const Counter& bin : bins_) count += bin.get();
  if (count == 0) return 0;
  const auto wanted =
      static_cast<std::uint64_t>(std::max(std::ceil(fraction * static_cast<double>(count)), 1.0));
  int bin = 0;
  for (std::uint64_t seen = bins_[0].get(); seen < wanted;) seen += bins_[++bin].get();
  const int shift = std::max((bin >> kMantissaBits) - 1, 0);
  return (std::int64_t{bin - (shift << kMantissaBits) + 1} << shift) - 1;
}

}  // namespace beadloop
