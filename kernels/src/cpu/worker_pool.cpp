#include "cpu/worker_pool.hpp"

#include <chrono>
#include <utility>

#include "core/parallel.hpp"

namespace beadloop::kernels {
namespace {

// Waking a thread costs 50 to 100 us, so workers spin through the gap between frames of a fast camera.
constexpr auto kSpinTime = std::chrono::milliseconds(6);

}  // namespace

WorkerPool::WorkerPool(int threads, std::function<void(int, int)> task,
                       const std::function<void(int)>& on_start)
    : task_(std::move(task)), unfinished_(threads - 1) {
  for (int thread = 1; thread < threads; ++thread) {
    workers_.emplace_back([this, thread, &on_start] {
      if (on_start) on_start(thread);
      --unfinished_;
      serve(thread);
    });
  }
  while (unfinished_ > 0) std::this_thread::yield();
}

WorkerPool::~WorkerPool() {
  stopping_ = true;
  ++round_;
  round_.notify_all();
}

void WorkerPool::run(int count) {
  unfinished_.store(count, std::memory_order_relaxed);
  unclaimed_.store(count, std::memory_order_release);
  ++round_;
  round_.notify_all();
  take_items(0);
  while (unfinished_.load(std::memory_order_acquire) > 0) cpu_relax();
}

void WorkerPool::take_items(int thread) {
  // A claim succeeds only while a run is under way, so a thread that wakes late cannot act on an old one.
  for (int left = 0; (left = unclaimed_.fetch_sub(1, std::memory_order_acquire)) > 0;) {
    task_(left - 1, thread);
    unfinished_.fetch_sub(1, std::memory_order_release);
  }
}

void WorkerPool::serve(int thread) {
  for (std::uint32_t seen = 0;;) {
    const auto give_up = std::chrono::steady_clock::now() + kSpinTime;
    while (round_ == seen && std::chrono::steady_clock::now() < give_up) cpu_relax();
    round_.wait(seen);
    seen = round_;
    if (stopping_) return;
    take_items(thread);
  }
}

}  // namespace beadloop::kernels
