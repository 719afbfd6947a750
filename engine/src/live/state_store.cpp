#include "engine/live/state_store.hpp"

#include <sys/file.h>

#include <algorithm>

#include "formats/calibration_file.hpp"

namespace beadloop {
namespace {

// No name that a user gives starts with a dot.
constexpr const char* kFolder = ".state";
constexpr const char* kEarlierFolder = ".state-earlier";
constexpr const char* kRunFile = "run.json";
// A run that has just been killed may hold its lock for a moment more.
constexpr int kLockTries = 20;
constexpr std::chrono::milliseconds kLockInterval{100};

bool hangs(const std::optional<std::chrono::steady_clock::time_point>& writing_since) {
  return writing_since && std::chrono::steady_clock::now() - *writing_since > kDiskPatience;
}

}  // namespace

/// All that the store's thread uses, so that it can outlive the store.
class StateStore::Files {
 public:
  using Time = std::chrono::steady_clock::time_point;

  Files(const Path& data_folder, FrontEnd::SayFn own_warn)
      : warn(std::move(own_warn)),
        folder_(data_folder / kFolder),
        lock_(std::fopen(data_folder.c_str(), "re")) {
    // A file system that has no locks is no reason to keep nothing.
    for (int tries = 0; lock_ && flock(fileno(lock_.get()), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
         ++tries) {
      if (tries == kLockTries) {
        is_taken = true;
        return;
      }
      std::this_thread::sleep_for(kLockInterval);
    }
  }

  std::optional<SavedRun> load() {
    const Path file = folder_ / kRunFile;
    if (!exists(file)) return std::nullopt;
    const auto calibration_of = [&](std::uint32_t number) {
      if (!numbers_.all().contains(number)) {
        const Path own = folder_ / name_of(number);
        numbers_.add(number, std::make_shared<const Calibration>(about_file(own.filename(), [&] {
                       return decode_calibration(read_bytes(own, SIZE_MAX));
                     })));
      }
      return numbers_.all().at(number);
    };
    try {
      return SavedRun::from_json(read_text(file), calibration_of);
    } catch (const InputError& error) {
      throw InputError("{}: {}; to start afresh, move {} away", file.string(), error.what(),
                       folder_.string());
    }
  }

  void keep_writing(const std::stop_token& stop) {
    std::unique_lock lock(mutex);
    while (changed.wait(lock, stop, [&] { return waiting.has_value(); })) {
      const SavedRun saved = std::exchange(waiting, std::nullopt).value_or(SavedRun());
      writing_since = std::chrono::steady_clock::now();
      lock.unlock();
      const std::string cause = failure_of_writing(saved);
      lock.lock();
      if (std::exchange(trouble, cause).empty() && !cause.empty())
        warn("the run's state cannot be saved: " + cause);
      writing_since.reset();
      changed.notify_all();
    }
  }

  // These are set before the thread has anything to do.
  bool is_taken = false;
  bool is_own = false;

  /// For the rest of these.
  std::mutex mutex;
  std::condition_variable_any changed;
  std::optional<SavedRun> waiting;
  std::uint32_t newest_generation = 0;
  std::optional<Time> writing_since;
  std::string trouble;
  FrontEnd::SayFn warn;

 private:
  static std::string name_of(std::uint32_t calibration) { return fmt::format("calibration-{}", calibration); }

  void replace(const std::string& name, std::string_view bytes) const {
    AtomicFile file(folder_ / name);
    file.write(bytes);
    file.commit();
  }

  std::string failure_of_writing(const SavedRun& saved) try {
    if (!is_own && exists(folder_)) {
      const Path aside = folder_.parent_path() / kEarlierFolder;
      remove_all(aside);
      std::filesystem::rename(folder_, aside);
    }
    is_own = true;
    if (create_directory(folder_)) {
      numbers_ = {};
      sync_name(folder_);
    }
    // A calibration is there before the file that names it, and goes only after that has.
    CalibrationNumbers numbers = numbers_;
    numbers.number_those_of(saved.setup, [&](std::uint32_t number, const Calibration& calibration) {
      replace(name_of(number), encode_calibration(calibration));
    });
    numbers_ = std::move(numbers);
    replace(kRunFile, saved.to_json(numbers_));
    for (const auto& entry : std::filesystem::directory_iterator(folder_)) {
      const auto is_this = [&](const auto& used) { return entry.path().filename() == name_of(used.first); };
      if (entry.path().filename() != kRunFile && std::ranges::none_of(numbers_.all(), is_this))
        remove(entry.path());
    }
    return {};
  } catch (const std::exception& error) {
    return error.what();
  }

  Path folder_;
  File lock_;
  /// The thread's own, after load().
  CalibrationNumbers numbers_;
};

StateStore::StateStore(const Path& data_folder, const FrontEnd& user)
    : files_(std::make_shared<Files>(data_folder, user.warn)),
      thread_(std::bind_front(&Files::keep_writing, files_)) {}

StateStore::~StateStore() {
  flush();
  const std::scoped_lock lock(files_->mutex);
  files_->warn = FrontEnd().warn;
  if (files_->writing_since) thread_.abandon();
}

bool StateStore::has_the_folder() const {
  return !files_->is_taken;
}

std::optional<SavedRun> StateStore::load() {
  return files_->load();
}

void StateStore::carry_on() {
  files_->is_own = true;
}

void StateStore::keep(SavedRun saved) {
  const std::scoped_lock lock(files_->mutex);
  if (files_->is_taken || saved.setup.generation < files_->newest_generation) return;
  files_->newest_generation = saved.setup.generation;
  files_->waiting = std::move(saved);
  files_->changed.notify_all();
}

void StateStore::flush() {
  std::unique_lock lock(files_->mutex);
  while ((files_->waiting || files_->writing_since) && !hangs(files_->writing_since))
    files_->changed.wait_for(lock, kDiskPatience / 10.0);
}

std::string StateStore::trouble() const {
  const std::scoped_lock lock(files_->mutex);
  return hangs(files_->writing_since) ? "the disk does not answer" : files_->trouble;
}

}  // namespace beadloop
