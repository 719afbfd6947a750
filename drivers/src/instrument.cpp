#include "drivers/instrument.hpp"

namespace beadloop {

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
