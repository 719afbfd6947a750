#include "rt/realtime.hpp"

#include <fmt/ranges.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include <algorithm>
#include <ctime>
#include <fstream>
#include <thread>

#include "core/error.hpp"
#include "core/parallel.hpp"

namespace beadloop {
namespace {

/// Linux stops a real-time thread that never sleeps, for 50 ms of every second.
bool throttles() {
  std::int64_t budget_us = 0;
  std::ifstream("/proc/sys/kernel/sched_rt_runtime_us") >> budget_us;
  return budget_us != -1;
}

bool may_have_priority(int priority) {
  bool granted = false;
  const sched_param parameter{priority};
  std::jthread([&] { granted = pthread_setschedparam(pthread_self(), SCHED_FIFO, &parameter) == 0; }).join();
  return granted;
}

}  // namespace

std::int64_t MonotonicClock::now_ns() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * kNsPerSecond + time.tv_nsec;
}

void MonotonicClock::wait_until(std::int64_t time_ns) {
  const std::int64_t wake_ns = time_ns - spin_ns_;
  // A shorter sleep would give the core nothing, and risks a late wake.
  if (wake_ns - now_ns() > kSpinNs) {
    const timespec wake{wake_ns / kNsPerSecond, wake_ns % kNsPerSecond};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &wake, nullptr);
  }
  while (now_ns() < time_ns) cpu_relax();
}

Realtime::Realtime(RealtimeSettings settings)
    : settings_(std::move(settings)), threads_(static_cast<int>(settings_.cpus.size())) {
  std::vector<int> allowed = allowed_cpus();
  for (const int cpu : settings_.cpus) {
    if (std::ranges::count(allowed, cpu) == 0) {
      throw InputError("core {} is not among those that this process may use: {}", cpu,
                       fmt::join(allowed, ", "));
    }
    if (std::ranges::count(settings_.cpus, cpu) > 1) throw InputError("core {} is named twice", cpu);
  }
  if (!settings_.cpus.empty()) return;
  // The scheduler put us on a core with room, which keeps two runs on one host apart.
  std::ranges::rotate(allowed, std::ranges::find(allowed, sched_getcpu()));
  threads_ = std::max(static_cast<int>(allowed.size()) - 1, 1);
  settings_.cpus = allowed;
}

// Priority is worth more than warm caches, and a loop that has it must sleep.
std::int64_t Realtime::spin_ns() const {
  constexpr std::size_t kPlentyOfCores = 4;
  const bool must_sleep = settings_.priority > 0 && throttles() && may_have_priority(settings_.priority);
  return allowed_cpus().size() >= kPlentyOfCores && !must_sleep ? MonotonicClock::kLavishSpinNs
                                                                : MonotonicClock::kSpinNs;
}

void Realtime::pin(int thread) const {
  cpu_set_t set;
  CPU_ZERO(&set);
  CPU_SET(settings_.cpus[thread % settings_.cpus.size()], &set);
  pthread_setaffinity_np(pthread_self(), sizeof set, &set);
}

bool Realtime::raise_priority() const {
  const sched_param parameter{settings_.priority};
  return settings_.priority > 0 && pthread_setschedparam(pthread_self(), SCHED_FIFO, &parameter) == 0;
}

std::string Realtime::enter(double spinning_fps) const {
  pin(0);
  prctl(PR_SET_TIMERSLACK, 1);
  std::vector<std::string> refused;
  std::vector<std::string> remedies;
  if (settings_.priority > 0) {
    if (throttles() && spinning_fps * 4 * MonotonicClock::kSpinNs > kNsPerSecond) {
      refused.emplace_back("real-time priority at this frame rate");
      remedies.emplace_back("run 'sysctl kernel.sched_rt_runtime_us=-1'");
    } else if (!raise_priority()) {
      refused.emplace_back("real-time priority");
      remedies.emplace_back("add 'USER - rtprio 99' to /etc/security/limits.conf");
    }
  }
  if (settings_.lock_memory && mlockall(MCL_CURRENT) != 0) {
    refused.emplace_back("locked memory");
    remedies.emplace_back("add 'USER - memlock unlimited' to /etc/security/limits.conf");
  }
  if (refused.empty()) return {};
  return fmt::format("running without {}; to permit {}, {}", fmt::join(refused, " or "),
                     refused.size() > 1 ? "them" : "it", fmt::join(remedies, " and "));
}

}  // namespace beadloop
