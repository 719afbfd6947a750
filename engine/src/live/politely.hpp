#pragma once

#include <sys/resource.h>
#include <unistd.h>

#include <future>

namespace beadloop {

/// Runs long work on a thread that gives way to the loop, as do the threads that it starts.
auto politely(const auto& work) {
  constexpr int kLowestPriority = 19;
  return std::async(std::launch::async,
                    [&] {
                      setpriority(PRIO_PROCESS, gettid(), kLowestPriority);
                      return work();
                    })
      .get();
}

}  // namespace beadloop
