#include "core/filter.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <tuple>

#include "core/error.hpp"
#include "core/regions.hpp"

namespace beadloop {
namespace {

constexpr std::size_t kWidestKernel = 31;
constexpr double kLargest = 1e30;

using Parts = std::vector<std::string_view>;

struct Syntax {
  std::string_view name;
  FilterKind kind;
  const char* usage;
  const char* limits = "";
  double lowest = -kLargest;
  double highest = kLargest;
  /// For a ready-made convolution.
  const char* weights = nullptr;
  double divisor = 1;
};

constexpr const char* kPeriods = "with periods from 2 to 1000 px";
constexpr const char* kSigmas = "with SIGMA from 0.1 to 1000 px";
constexpr std::array kSyntaxes{
    Syntax{"dark", FilterKind::dark, "dark:FILE"},
    Syntax{"gain", FilterKind::gain, "gain:FILE"},
    Syntax{"mask", FilterKind::mask, "mask:FILE"},
    Syntax{"background", FilterKind::background, "background:FILE"},
    Syntax{"bin", FilterKind::bin, "bin:N", "with a whole N from 1 to 16", 1, 16},
    Syntax{"resize", FilterKind::resize, "resize:FACTOR[:bilinear|nearest]", "with FACTOR from 0.0625 to 16",
           0.0625, 16},
    Syntax{"convolve", FilterKind::convolve, "convolve:ROW/ROW/...[:BIAS]",
           "with up to 31 rows of equally many numbers, up to 31, as in convolve:0,1,0/1,4,1/0,1,0"},
    Syntax{"gaussian5", FilterKind::convolve, "gaussian5[:BIAS]", "with a number for BIAS", -kLargest,
           kLargest, "1,4,6,4,1/4,16,24,16,4/6,24,36,24,6/4,16,24,16,4/1,4,6,4,1", 256},
    Syntax{"laplacian", FilterKind::convolve, "laplacian[:BIAS]", "with a number for BIAS", -kLargest,
           kLargest, "0,1,0/1,-4,1/0,1,0"},
    Syntax{"recursive", FilterKind::recursive, "recursive:B0,A1[,A2][:DIRECTIONS]",
           "with any of right, left, down and up as DIRECTIONS, as in recursive:0.5,-0.5:right,left"},
    Syntax{"gaussian", FilterKind::gaussian, "gaussian:SIGMA", kSigmas, 0.1, 1000},
    Syntax{"flatten", FilterKind::flatten, "flatten:SIGMA", kSigmas, 0.1, 1000},
    Syntax{"lowpass", FilterKind::lowpass, "lowpass:PERIOD", kPeriods, 2, 1000},
    Syntax{"highpass", FilterKind::highpass, "highpass:PERIOD", kPeriods, 2, 1000},
    Syntax{"bandpass", FilterKind::bandpass, "bandpass:SHORT,LONG",
           "with periods from 2 to 1000 px, the shorter first", 2, 1000}};

Parts split(std::string_view text, char separator) {
  Parts parts;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find(separator, start), text.size());
    std::string_view part = text.substr(start, end - start);
    part.remove_prefix(std::min(part.find_first_not_of(' '), part.size()));
    parts.push_back(part.substr(0, part.find_last_not_of(' ') + 1));
    start = end + 1;
  }
  return parts;
}

const Syntax& syntax_of(std::string_view name) {
  const auto* found = std::ranges::find(kSyntaxes, name, &Syntax::name);
  if (found != kSyntaxes.end()) return *found;
  std::string all;
  for (const Syntax& syntax : kSyntaxes) all += fmt::format("\n  {}", syntax.usage);
  throw InputError("unknown filter '{}'; the filters are{}", name, all);
}

class Parser {
 public:
  explicit Parser(const std::string& spec)
      : filter_{spec}, parts_(split(spec, ':')), syntax_(&syntax_of(parts_[0])) {
    filter_.kind = syntax_->kind;
  }

  Filter parse(const MapReader& read_map) {
    if (syntax_->weights != nullptr) parts_.insert(parts_.begin() + 1, syntax_->weights);
    require(parts_.size() > 1 && !parts_[1].empty());
    if (filter_.takes_map()) {
      filter_.map = std::make_shared<PixelMap>(read_map(filter_.spec.substr(filter_.spec.find(':') + 1)));
      return filter_;
    }
    const bool has_option = parts_.size() == 3;
    const std::vector<double>& n = filter_.numbers;
    if (filter_.kind == FilterKind::convolve) {
      read_weights();
      if (has_option) filter_.bias = number(parts_[2]);
    } else if (filter_.kind == FilterKind::recursive) {
      read_coefficients();
      if (has_option) read_directions();
    } else {
      add_numbers(parts_[1]);
      require(filter_.kind == FilterKind::bandpass ? n.size() == 2 && n[0] < n[1] : n.size() == 1);
      require(filter_.kind != FilterKind::bin || n[0] == std::round(n[0]));
      filter_.nearest = has_option && parts_[2] == "nearest";
      require(!has_option ||
              (filter_.kind == FilterKind::resize && (filter_.nearest || parts_[2] == "bilinear")));
    }
    require(parts_.size() <= 3);
    return filter_;
  }

 private:
  void require(bool holds) const {
    if (!holds)
      throw InputError("bad filter '{}'; write {}{}{}", filter_.spec, syntax_->usage,
                       *syntax_->limits == '\0' ? "" : ", ", syntax_->limits);
  }

  [[nodiscard]] double number(std::string_view text) const {
    if (text.starts_with('+')) text.remove_prefix(1);
    double value = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
    require(error == std::errc() && end == text.end() && value >= syntax_->lowest &&
            value <= syntax_->highest);
    return value;
  }

  void add_numbers(std::string_view list) {
    for (const std::string_view text : split(list, ','))
      filter_.numbers.push_back(number(text) / syntax_->divisor);
  }

  void read_weights() {
    const Parts rows = split(parts_[1], '/');
    const std::size_t columns = split(rows[0], ',').size();
    require(rows.size() <= kWidestKernel && columns <= kWidestKernel);
    for (const std::string_view row : rows) {
      require(split(row, ',').size() == columns);
      add_numbers(row);
    }
    filter_.columns = static_cast<int>(columns);
  }

  void read_coefficients() {
    add_numbers(parts_[1]);
    require(filter_.numbers.size() == 2 || filter_.numbers.size() == 3);
    filter_.numbers.resize(3);
    const double a1 = filter_.numbers[1];
    const double a2 = filter_.numbers[2];
    // Rounding to floats must not move a pole onto the unit circle.
    constexpr double kMargin = 1e-6;
    const double discriminant = a1 * a1 / 4 - a2;
    const double largest_pole = discriminant < 0 ? std::sqrt(a2) : std::abs(a1) / 2 + std::sqrt(discriminant);
    if (largest_pole > 1 - kMargin) {
      throw InputError(
          "the filter '{}' is unstable: it has a pole of size {:.7g}, and both must be under 1, for which "
          "|A2| < 1 and |A1| < 1 + A2",
          filter_.spec, largest_pole);
    }
  }

  void read_directions() {
    constexpr std::array<std::string_view, 4> kNames{"right", "left", "down", "up"};
    filter_.directions = 0;
    for (const std::string_view name : split(parts_[2], ',')) {
      const auto* found = std::ranges::find(kNames, name);
      require(found != kNames.end());
      filter_.directions |= 1 << (found - kNames.begin());
    }
  }

  Filter filter_;
  Parts parts_;
  const Syntax* syntax_;
};

}  // namespace

double Filter::scale() const {
  if (kind == FilterKind::bin) return 1 / numbers[0];
  return kind == FilterKind::resize ? numbers[0] : 1;
}

FilterChain parse_filters(const std::vector<std::string>& specs, const MapReader& read_map) {
  if (specs.size() > kMostFilters)
    throw InputError("a chain has at most {} filters, not {}", kMostFilters, specs.size());
  FilterChain chain;
  for (const std::string& spec : specs) chain.push_back(Parser(spec).parse(read_map));
  return chain;
}

std::string describe(const FilterChain& chain) {
  std::string text;
  for (const Filter& filter : chain) text += (text.empty() ? "" : " ") + filter.spec;
  return text.empty() ? "no filter" : text;
}

void require_same_filters(const FilterChain& calibrated, const FilterChain& given) {
  const auto settings = [](const Filter& f) {
    return std::tie(f.kind, f.numbers, f.columns, f.bias, f.nearest, f.directions);
  };
  const auto [ours, theirs] = std::ranges::mismatch(calibrated, given, [&](const Filter& a, const Filter& b) {
    return settings(a) == settings(b) && (!a.map || *a.map == *b.map);
  });
  if (ours == calibrated.end() && theirs == given.end()) return;
  std::string difference;
  if (ours == calibrated.end()) {
    difference = fmt::format("{} is extra", theirs->spec);
  } else if (theirs == given.end()) {
    difference = fmt::format("{} is missing", ours->spec);
  } else if (settings(*ours) == settings(*theirs)) {
    difference = fmt::format("the pixels of {} are not those that it had", theirs->spec);
  } else {
    difference = fmt::format("{} stands in place of {}", theirs->spec, ours->spec);
  }
  throw InputError(
      "was calibrated with {}, not with {}: {}; name no filter to use its own, or calibrate again",
      describe(calibrated), describe(given), difference);
}

double scale_of(const FilterChain& chain) {
  double scale = 1;
  for (const Filter& filter : chain) scale *= filter.scale();
  return scale;
}

int filtered_roi(int sensor_px, const FilterChain& chain) {
  check_setting(kRoiSetting, sensor_px);
  const double roi_px = std::round(sensor_px * scale_of(chain));
  if (!kRoiSetting.allows(roi_px)) {
    throw InputError("the filters make a region of {} px {:g} px wide, and that must be {} to {}", sensor_px,
                     roi_px, kMinRoiPx, kMaxRoiPx);
  }
  return static_cast<int>(roi_px);
}

}  // namespace beadloop
