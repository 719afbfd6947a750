#pragma once

#include <condition_variable>
#include <functional>
#include <future>
#include <thread>

namespace beadloop {

/// A disk that has done nothing for this long is taken to hang. Slow cards pause for a second or two.
inline constexpr std::chrono::seconds kDiskPatience{5};

/// Sleeps, and returns false as soon as it is told to stop.
inline bool rest(const std::stop_token& stop, std::chrono::milliseconds time) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  return !std::condition_variable_any().wait_for(lock, stop, time, [&] { return stop.stop_requested(); });
}

/// A thread that may wait for a disk for ever, and is then left behind. So its work must own all that it
/// uses.
class DiskThread {
 public:
  explicit DiskThread(std::function<void(std::stop_token)> work) {
    std::packaged_task<void(std::stop_token)> task(std::move(work));
    done_ = task.get_future();
    thread_ = std::jthread(std::move(task));
  }
  ~DiskThread() { end(); }
  DiskThread(const DiskThread&) = delete;
  DiskThread& operator=(const DiskThread&) = delete;

  /// Tells it to stop, and waits for as long as `gets_on` says now and then that it does. False if it hangs.
  bool end(const std::function<bool()>& gets_on = [] { return false; }) {
    if (!thread_.joinable()) return true;
    thread_.request_stop();
    while (done_.wait_for(kDiskPatience) != std::future_status::ready) {
      if (!gets_on()) return abandon(), false;
    }
    thread_.join();
    return true;
  }

  /// Tells it to stop, and does not wait.
  void abandon() {
    thread_.request_stop();
    if (thread_.joinable()) thread_.detach();
  }

 private:
  std::future<void> done_;
  std::jthread thread_;
};

}  // namespace beadloop
