#pragma once

#include "engine/live/disk_thread.hpp"
#include "engine/live/saved_run.hpp"

namespace beadloop {

/// Keeps a run's state in its data folder, on a thread of its own. Whenever it is killed, what is there is
/// whole. All but load() is thread-safe.
class StateStore {
 public:
  /// Nothing is written before the first keep().
  StateStore(const Path& data_folder, const FrontEnd& user);
  ~StateStore();
  StateStore(const StateStore&) = delete;
  StateStore& operator=(const StateStore&) = delete;

  /// False if another run has its state in that folder. Nothing is then kept.
  [[nodiscard]] bool has_the_folder() const;

  /// Nothing if there is none. Throws InputError, naming the file, if it cannot be used.
  std::optional<SavedRun> load();
  /// The first keep() then replaces what was loaded. Otherwise that is moved aside.
  void carry_on();

  /// Has it written soon, unless a later one comes first.
  void keep(SavedRun saved);
  /// Waits until all that it has been given is on the disk, or the disk fails or hangs.
  void flush();
  /// Why the last could not be written, or nothing.
  [[nodiscard]] std::string trouble() const;

 private:
  class Files;

  std::shared_ptr<Files> files_;
  DiskThread thread_;
};

}  // namespace beadloop
