#pragma once

#include <map>

#include "core/guarded.hpp"
#include "engine/live/recorder.hpp"

namespace beadloop {

/// Named numbers from other programs, which go into the recording. Thread-safe.
class Channels {
 public:
  using Values = std::map<std::string, double>;

  /// Throws InputError, and then sets none, for a bad name or too many.
  void set(const Values& values);
  [[nodiscard]] Values values() const;

  /// Gives a recorder the present values, and all later ones for as long as it lives.
  void record_in(const std::shared_ptr<Recorder>& recorder);

 private:
  struct Shared {
    Values values;
    std::weak_ptr<Recorder> recorder;
  };

  Guarded<Shared> shared_;
};

}  // namespace beadloop
