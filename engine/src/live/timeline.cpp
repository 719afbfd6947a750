#include "engine/live/timeline.hpp"

#include <algorithm>

namespace beadloop {
namespace {

// About one for every two pixels of a plot.
constexpr std::int64_t kBins = 512;
// These cover a minute, and a quarter of an hour.
constexpr std::int64_t kFineBinNs = kNsPerSecond / 8;
constexpr std::int64_t kCoarseBinNs = 2 * kNsPerSecond;

Timeline::Cell cell_of(double value) {
  const auto own = static_cast<float>(value);
  return {own, own, own, std::isnan(own) ? 0U : 1U};
}

}  // namespace

void Timeline::Cell::add(const Cell& other) {
  if (other.count == 0) return;
  if (count == 0) return void(*this = other);
  count += other.count;
  mean += (other.mean - mean) * static_cast<float>(other.count) / static_cast<float>(count);
  min = std::min(min, other.min);
  max = std::max(max, other.max);
}

Timeline::Timeline(const Channels& channels)
    : channels_(&channels), strips_{Strip{kFineBinNs}, Strip{kCoarseBinNs}, Strip{kFineBinNs, true}} {}

void Timeline::Strip::for_each_series(const std::function<void(std::vector<Cell>&)>& use) {
  for (auto& series : beads) use(series.second);
  for (auto& series : channels) use(series.second);
}

std::size_t Timeline::Strip::advance_to(std::int64_t time_ns) {
  const std::int64_t age_ns = time_ns - start_ns.emplace(start_ns.value_or(time_ns));
  for (; widens && age_ns >= kBins * bin_ns; bin_ns *= 2, last_bin /= 2) {
    for_each_series([](std::vector<Cell>& cells) {
      for (std::size_t i = 1; i < cells.size(); ++i) cells[i / 2].add(std::exchange(cells[i], {}));
    });
  }
  const std::int64_t bin = age_ns / bin_ns;
  for (last_bin = std::max(last_bin, bin - kBins); last_bin < bin;)
    for_each_series([index = ++last_bin % kBins](std::vector<Cell>& cells) { cells[index] = {}; });
  return bin % kBins;
}

void Timeline::close_bin() {
  const Channels::Values values = channels_->all_values();
  const auto add_to = [](std::vector<Cell>& cells, std::size_t index, const Cell& cell) {
    cells.resize(kBins);
    cells[index].add(cell);
  };
  for (Strip& strip : strips_) {
    const std::size_t index = strip.advance_to(open_ns_);
    for (const auto& [id, cell] : open_) add_to(strip.beads[id], index, cell);
    for (const auto& [name, value] : values) add_to(strip.channels[name], index, cell_of(value));
  }
  for (auto& bead : open_) bead.second = {};
}

void Timeline::add(const Message& frame, const RunSetup& setup) {
  const std::scoped_lock lock(mutex_);
  const std::int64_t bin_ns = frame.report.complete_ns / kFineBinNs * kFineBinNs;
  const bool has_changed = setup.generation != generation_;
  if (generation_ != 0 && (has_changed || bin_ns != open_ns_)) close_bin();
  open_ns_ = bin_ns;
  generation_ = setup.generation;
  if (has_changed) {
    open_.clear();
    for (const TrackedBead& bead : setup.beads) open_.emplace_back(bead.id, Cell());
    for (Strip& strip : strips_)
      std::erase_if(strip.beads, [&](const auto& series) { return !setup.find(series.first); });
  }
  for (std::size_t i = 0; i < open_.size(); ++i)
    open_[i].second.add(
        cell_of(physical(setup, i, frame.positions[i], frame.report.drift).um[2] + setup.beads[i].zero_um));
}

void Timeline::restart() {
  const std::scoped_lock lock(mutex_);
  strips_.back() = {kFineBinNs, true};
}

Timeline::View Timeline::view(const RunSetup& setup, std::span<const std::uint32_t> beads,
                              std::optional<double> seconds) const {
  const std::scoped_lock lock(mutex_);
  const auto wanted_ns = static_cast<std::int64_t>(seconds.value_or(1e9) * kNsPerSecond);
  const Strip& strip = *std::ranges::find_if(
      strips_, [&](const Strip& own) { return own.widens || kBins * own.bin_ns >= wanted_ns; });
  const std::int64_t bins =
      strip.start_ns ? std::min({strip.last_bin + 1, kBins, wanted_ns / strip.bin_ns + 1}) : 0;
  const std::int64_t first = strip.last_bin + 1 - bins;
  const auto in_order = [&](const std::vector<Cell>& cells, double zero) {
    std::vector<Cell> ordered(bins);
    for (std::int64_t i = 0; i < bins && !cells.empty(); ++i) {
      Cell& cell = ordered[i] = cells[(first + i) % kBins];
      for (float* value : {&cell.mean, &cell.min, &cell.max}) *value -= static_cast<float>(zero);
    }
    return ordered;
  };
  View view{strip.start_ns.value_or(0) + first * strip.bin_ns, strip.bin_ns, static_cast<std::size_t>(bins)};
  for (const std::uint32_t id : beads) {
    const auto series = strip.beads.find(id);
    view.beads[id] = in_order(series == strip.beads.end() ? std::vector<Cell>() : series->second,
                              setup.beads[setup.index_of(id)].zero_um);
  }
  for (const auto& [name, cells] : strip.channels) view.channels[name] = in_order(cells, 0);
  return view;
}

}  // namespace beadloop
