#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "kernels/backends.hpp"
#include "support/rig.hpp"

namespace beadloop::test {

/// A back end and, for the CPU, one of the instruction sets that it was built for.
struct Platform {
  std::string name;
  BackendKind kind;
  std::int64_t instruction_set = 0;
};

std::vector<Platform> platforms();
bool is_present(const Platform& platform);

/// Calls `body` for each platform that is present, with the CPU held to its instruction set.
void for_each_platform(const std::function<void(const Platform&)>& body);

/// A tracker for each platform that is present, with its name. The best CPU's is first.
std::vector<std::pair<std::string, Tracker>> trackers_everywhere(const Calibration& calibration,
                                                                 const ImageFormat& format);

/// A test that runs on every platform, and is skipped on those that are absent.
class OnEachPlatform : public testing::TestWithParam<Platform> {
 protected:
  void SetUp() override;
  void TearDown() override;
  [[nodiscard]] static BackendOptions options(const Method& method = {}) {
    return {.kind = GetParam().kind, .method = method};
  }
};

#define ON_EACH_PLATFORM(Suite)                                                     \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::ValuesIn(beadloop::test::platforms()), \
                           [](const auto& test) { return test.param.name; })

}  // namespace beadloop::test
