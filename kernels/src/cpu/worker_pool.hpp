#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <thread>
#include <vector>

namespace beadloop::kernels {

/// Threads that share out one fixed kind of work, with no lock and no allocation.
class WorkerPool {
 public:
  /// `task(item, thread)` does one item; thread 0 is the caller of run().
  WorkerPool(int threads, std::function<void(int, int)> task, const std::function<void(int)>& on_start);
  ~WorkerPool();
  WorkerPool(const WorkerPool&) = delete;
  WorkerPool& operator=(const WorkerPool&) = delete;

  /// Does items 0 to count - 1 and returns when all are done. The caller works too, and never waits for a
  /// thread that has yet to wake. Real-time-safe; not thread-safe.
  void run(int count);

 private:
  /// A thread starts on the same items in every run, whose data is then in its cache, and later helps the
  /// others.
  struct alignas(64) Share {
    std::atomic<int> unclaimed = 0;
    int end = 0;
  };

  void take_items(int thread);
  void serve(int thread);

  std::function<void(int, int)> task_;
  std::vector<Share> shares_;
  alignas(64) std::atomic<int> unfinished_ = 0;
  alignas(64) std::atomic<std::uint32_t> round_ = 0;
  std::atomic<bool> stopping_ = false;
  std::vector<std::jthread> workers_;
};

}  // namespace beadloop::kernels
