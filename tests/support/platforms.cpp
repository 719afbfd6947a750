#include "support/platforms.hpp"

#include <hwy/targets.h>

namespace beadloop::test {

std::vector<Platform> platforms() {
  std::vector<Platform> all;
  for (std::int64_t sets = HWY_TARGETS; sets != 0; sets &= sets - 1) {
    all.push_back({hwy::TargetName(sets & -sets), BackendKind::cpu, sets & -sets});
  }
  all.push_back({"cuda", BackendKind::cuda});
  all.push_back({"opencl", BackendKind::opencl});
  return all;
}

void OnEachPlatform::SetUp() {
  const Platform& platform = GetParam();
  if (platform.kind == BackendKind::cpu) {
    if ((hwy::SupportedTargets() & platform.instruction_set) == 0)
      GTEST_SKIP() << "this CPU lacks " << platform.name;
    hwy::SetSupportedTargetsForTest(platform.instruction_set);
    return;
  }
  for (const Device& device : list_devices()) {
    if (device.backend == platform.name && device.available) return;
  }
  GTEST_SKIP() << "there is no " << platform.name << " device";
}

void OnEachPlatform::TearDown() {
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace beadloop::test
