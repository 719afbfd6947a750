// Cores, priority and locked memory.
#include "rt/realtime.hpp"

#include <gmock/gmock.h>
#include <sched.h>
#include <sys/mman.h>

#include <fstream>
#include <future>

#include "backends/cpu/worker_pool.hpp"
#include "core/parallel.hpp"
#include "support/network.hpp"

namespace beadloop::test {
namespace {

// That is all that isolcpus does to a program.
TEST(Realtime, TakesACoreThatTheProgramWasNotStartedOn) {
  const std::vector<int> cpus = allowed_cpus();
  if (cpus.size() < 2) GTEST_SKIP() << "needs two cores";
  std::async(std::launch::async, [&] {
    Realtime({.cpus = {cpus[0]}}).pin(0);
    const Realtime realtime({.cpus = {cpus[1]}});
    realtime.pin(0);
    EXPECT_THAT(allowed_cpus(), testing::ElementsAre(cpus[1]));
  }).get();
}

TEST(Realtime, AWorkerHasPriorityWhileItWorksAndOnlyThen) {
  if (!std::async(std::launch::async, set_priority, 10).get()) GTEST_SKIP() << "priority is not permitted";
  std::atomic<pid_t> worker = 0;
  std::atomic<int> policy = -1;
  kernels::WorkerPool pool(2, [&](int) { worker = gettid(); }, 10);
  pool.run(2, [&](int /*item*/, int thread) {
    if (thread == 1) policy = sched_getscheduler(0);
    eventually([&] { return policy != -1; });
  });
  EXPECT_EQ(policy, SCHED_FIFO);
  EXPECT_TRUE(eventually([&] { return sched_getscheduler(worker) == SCHED_OTHER; }));
}

long locked_kb() {
  std::ifstream status("/proc/self/status");
  std::string word;
  long kb = 0;
  while (status >> word && word != "VmLck:") continue;
  status >> kb;
  return kb;
}

TEST(Realtime, LocksMemoryThatIsAllocatedLater) {
  constexpr long kLaterKb = 1 << 16;
  const std::optional<Refusal> refusal = Realtime({}).lock_memory();
  const long before_kb = locked_kb();
  // The heap could give some of it from pages that it has already.
  void* later = mmap(nullptr, 1024 * kLaterKb, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const long after_kb = locked_kb();
  munmap(later, 1024 * kLaterKb);
  munlockall();
  if (refusal || before_kb == 0) GTEST_SKIP() << "locking is not permitted";
  EXPECT_GE(after_kb - before_kb, kLaterKb);
}

}  // namespace
}  // namespace beadloop::test
