#include "drivers/instrument.hpp"

#include <algorithm>
#include <cmath>

namespace beadloop {

class InstrumentMovie::Actuator final : public AxisDevice {
 public:
  Actuator(InstrumentMovie& movie, std::string name, double home)
      : movie_(&movie), name_(std::move(name)), home_(home) {}

  AxisReading read() override {
    // Half a nanometre of the piezo, and a force that is within 0.04%.
    constexpr double kOnTarget = 5e-4;
    const std::scoped_lock lock(movie_->mutex_);
    const double position = movie_->instrument_.position(name_);
    const std::vector<Knob> goals = movie_->instrument_.knobs();
    return {position, std::abs(std::ranges::find(goals, name_, &Knob::name)->value - position) > kOnTarget};
  }
  void move_to(double position) override { movie_->command(name_, position); }
  void stop() override { move_to(read().position); }
  void home() override { move_to(home_); }

 private:
  InstrumentMovie* movie_;
  std::string name_;
  double home_;
};

// The piezo's home is its middle, and the magnet's is far from the sample.
std::vector<ServedAxis> InstrumentMovie::axes() {
  std::vector<ServedAxis> axes;
  for (const Knob& knob : knobs()) {
    const double home = knob.name == "magnet_mm" ? knob.highest : 0;
    axes.insert(axes.begin(),
                {knob.name, std::make_shared<Actuator>(*this, knob.name, home), knob.lowest, knob.highest});
  }
  return axes;
}

void InstrumentMovie::read(std::int64_t index, const MutableImageView& into) {
  std::unique_lock lock(mutex_);
  for (; advanced_ <= index; ++advanced_) instrument_.advance();
  const std::vector<std::vector<sim::Place>> paths = instrument_.paths(*scene_);
  lock.unlock();
  scene_->render_moving(paths, index, into);
}

bool InstrumentMovie::command(const std::string& name, double value) {
  const std::scoped_lock lock(mutex_);
  return instrument_.command(name, value);
}

std::vector<Knob> InstrumentMovie::knobs() {
  const std::scoped_lock lock(mutex_);
  return instrument_.knobs();
}

}  // namespace beadloop
