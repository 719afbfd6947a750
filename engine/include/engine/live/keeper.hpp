#pragma once

#include "engine/live/state_store.hpp"

namespace beadloop {

/// Decides what a run starts from, and when its state is worth saving again.
class Keeper {
 public:
  /// What a session begins with. It has no recorder yet.
  struct Start {
    RunState state;
    DriftFollower::Memory references;
    std::optional<SavedRun::Recording> recording;
  };

  /// Both must outlive it. Without a data folder it keeps nothing.
  Keeper(const RunSettings& run, const ImageFormat& format, const FrontEnd& user);

  /// From the saved state if the settings say to resume and it suits them, and else from the settings. It
  /// gives the camera the settings that were saved. Throws InputError.
  Start start(Feed& feed);

  // These are thread-safe.

  /// Saves the session's state, and waits for the disk unless that hangs.
  void save(Session& session);
  /// Saves it without waiting, if the beads or the references have moved on since the last time.
  void refresh(Session& session);
  /// Why it cannot save, or nothing.
  [[nodiscard]] std::string trouble() const;

 private:
  struct Kept {
    SavedRun saved;
    std::chrono::steady_clock::time_point time;
  };

  Start resumed(SavedRun saved, Feed& feed) const;
  void keep(const Session::Present& present, bool even_if_alike);

  const RunSettings* run_;
  const FrontEnd* user_;
  Provenance provenance_;
  std::unique_ptr<StateStore> store_;
  Guarded<std::optional<Kept>> last_;
};

}  // namespace beadloop
