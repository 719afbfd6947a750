// Labels of all: emulated
#include "drivers/frame_numbering.hpp"

#include <gmock/gmock.h>

#include "drivers/period_counter.hpp"

namespace beadloop::test {
namespace {

using testing::ElementsAre;

constexpr std::int64_t kMillisecond = 1'000'000;

struct Arrival {
  std::uint64_t id;
  std::int64_t stamp_ms;
  std::int64_t now_ms;
};

/// -1 for a frame that is refused.
std::vector<std::int64_t> numbers_of(const std::vector<Arrival>& arrivals) {
  FrameNumbering numbering;
  numbering.set_period(65535);
  std::vector<std::int64_t> numbers;
  for (const auto& [id, stamp_ms, now_ms] : arrivals) {
    const std::optional<Frame> frame = numbering.add({id, stamp_ms * kMillisecond}, now_ms * kMillisecond);
    numbers.push_back(frame ? static_cast<std::int64_t>(frame->number) : -1);
  }
  return numbers;
}

TEST(FrameNumbering, TellsARestartFromAWrap) {
  EXPECT_THAT(numbers_of({{65000, 9000, 1}, {2, 9537, 538}}), ElementsAre(65000, 65537));
  EXPECT_THAT(numbers_of({{65000, 9000, 1}, {2, 2, 538}}), ElementsAre(65000, 65001));
}

TEST(FrameNumbering, CountsTheFrameWithWhichIdsRestartALittleWayBack) {
  EXPECT_THAT(numbers_of({{30, 0, 1}, {1, 0, 2}, {2, 0, 3}, {3, 0, 4}}), ElementsAre(30, -1, 32, 33));
  EXPECT_THAT(numbers_of({{30, 0, 1}, {29, 0, 2}, {29, 0, 3}, {31, 0, 4}}), ElementsAre(30, -1, -1, 31));
}

TEST(FrameNumbering, TakesGapsFromTimesOnlyWhileThoseAreRegular) {
  const auto last_id = [](const std::vector<std::int64_t>& times_ms) {
    // NOLINTNEXTLINE(misc-const-correctness): counting changes it
    PeriodCounter counter;
    std::uint32_t count = 0;
    std::uint64_t id = 0;
    for (const std::int64_t time_ms : times_ms) id = counter.id_of(count++, time_ms * kMillisecond);
    return id;
  };
  EXPECT_EQ(last_id({0, 100, 203, 300, 601, 700, 900}), 9);
  EXPECT_EQ(last_id({0, 100, 130, 400, 450, 1000, 5000}), 6);
}

TEST(FrameNumbering, CountsFramesThatHaveNoIdOrTime) {
  EXPECT_THAT(numbers_of({{0, 0, 1}, {0, 0, 2}, {0, 0, 3}}), ElementsAre(0, 1, 2));
}

TEST(FrameNumbering, PassesOverABacklogButNotALastingDelay) {
  EXPECT_THAT(numbers_of({{1, 1, 1}, {2, 2, 2}, {3, 3, 103}, {50, 50, 103}, {103, 103, 104}}),
              ElementsAre(1, 2, -1, -1, 103));
  EXPECT_THAT(numbers_of({{1, 1, 1}, {2, 2, 2}, {3, 3, 53}, {200, 200, 250}, {201, 201, 251}}),
              ElementsAre(1, 2, -1, 200, 201));
}

TEST(FrameNumbering, KeepsCompletionTimesInThePastAndInOrder) {
  FrameNumbering numbering;
  std::uint64_t id = 0;
  const auto complete_ms = [&](std::int64_t said_ms, std::int64_t now_ms) {
    return numbering.add({++id, 0, said_ms * kMillisecond}, now_ms * kMillisecond)
               .value_or(Frame())
               .complete_ns /
           kMillisecond;
  };
  EXPECT_EQ(complete_ms(5000, 5001), 5000);
  EXPECT_EQ(complete_ms(4990, 5002), 5000);
  EXPECT_EQ(complete_ms(9000, 5003), 5003);
  EXPECT_EQ(complete_ms(7, 5004), 5004);
}

}  // namespace
}  // namespace beadloop::test
