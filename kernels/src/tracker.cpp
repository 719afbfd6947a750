// A back end for a set-up, whose beads need not all be calibrated.
#include <algorithm>

#include "kernels/backends.hpp"

namespace beadloop {
namespace {

/// Gives each of its parts, of which there may be none, a run of the beads.
class JoinedBackend final : public Backend {
 public:
  void add(std::unique_ptr<Backend> backend, std::size_t beads) {
    const std::size_t first = parts_.empty() ? 0 : parts_.back().first + parts_.back().beads;
    parts_.push_back({std::move(backend), first, beads});
  }

  [[nodiscard]] std::string description() const override {
    return parts_.empty() ? "nothing yet" : parts_[0].backend->description();
  }

  void attach(const FramePool& pool) override {
    for (const Part& part : parts_) part.backend->attach(pool);
  }

  void start(const ImageView& frame, std::span<Position> positions) override {
    for (const Part& part : parts_) part.backend->start(frame, positions.subspan(part.first, part.beads));
  }

  std::size_t finish(std::size_t /*least*/) override {
    std::size_t ready = 0;
    for (const Part& part : parts_) ready += part.backend->finish(part.beads);
    return ready;
  }

  [[nodiscard]] std::vector<float> parameters() override {
    std::vector<float> all;
    for (const Part& part : parts_) std::ranges::copy(part.backend->parameters(), std::back_inserter(all));
    return all;
  }

  void reset() override {
    for (const Part& part : parts_) part.backend->reset();
  }

 private:
  struct Part {
    std::unique_ptr<Backend> backend;
    std::size_t first;
    std::size_t beads;
  };
  std::vector<Part> parts_;
};

}  // namespace

std::unique_ptr<Backend> make_tracker(const RunSetup& setup, const FramePool& pool, BackendOptions options) {
  const Calibration& whole = *setup.calibration;
  auto joined = std::make_unique<JoinedBackend>();
  options.method = setup.method;
  for (const bool calibrated : {true, false}) {
    Calibration part{.roi_px = whole.roi_px, .grid = whole.grid, .filters = whole.filters};
    options.starts.clear();
    for (const TrackedBead& bead : setup.beads) {
      if ((bead.model >= 0) != calibrated) continue;
      part.beads.push_back(bead.home);
      options.starts.push_back(bead.start);
      if (calibrated) part.models.push_back(whole.models[bead.model]);
    }
    if (part.beads.empty()) continue;
    std::unique_ptr<Backend> backend = make_backend(part, pool, options);
    if (part.beads.size() == setup.beads.size()) return backend;
    joined->add(std::move(backend), part.beads.size());
    // The few that wait for a calibration must not compete for the first part's GPU or cores.
    options = {.kind = BackendKind::cpu, .threads = 1, .method = setup.method};
  }
  return joined;
}

}  // namespace beadloop
