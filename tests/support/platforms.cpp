#include "support/platforms.hpp"

#include <hwy/targets.h>

#include <algorithm>

namespace beadloop::test {

bool is_present(const Platform& platform) {
  if (platform.kind == BackendKind::cpu) return (hwy::SupportedTargets() & platform.instruction_set) != 0;
  return std::ranges::any_of(list_devices(), [&](const Device& device) {
    return device.backend == platform.name && device.available;
  });
}

std::vector<Platform> platforms() {
  std::vector<Platform> all;
  for (std::int64_t sets = HWY_TARGETS; sets != 0; sets &= sets - 1) {
    all.push_back({hwy::TargetName(sets & -sets), BackendKind::cpu, sets & -sets});
  }
  all.push_back({"cuda", BackendKind::cuda});
  all.push_back({"opencl", BackendKind::opencl});
  return all;
}

void for_each_platform(const std::function<void(const Platform&)>& body) {
  for (const Platform& platform : platforms()) {
    if (!is_present(platform)) continue;
    hwy::SetSupportedTargetsForTest(platform.instruction_set);
    body(platform);
    hwy::SetSupportedTargetsForTest(0);
  }
}

std::vector<std::pair<std::string, Tracker>> trackers_everywhere(const Calibration& calibration,
                                                                 const ImageFormat& format) {
  std::vector<std::pair<std::string, Tracker>> trackers;
  for_each_platform([&](const Platform& platform) {
    trackers.emplace_back(platform.name, Tracker(calibration, format, {platform.kind, 1}));
  });
  return trackers;
}

void OnEachPlatform::SetUp() {
  if (!is_present(GetParam())) GTEST_SKIP() << "this machine has no " << GetParam().name;
  hwy::SetSupportedTargetsForTest(GetParam().instruction_set);
}

void OnEachPlatform::TearDown() {
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace beadloop::test
