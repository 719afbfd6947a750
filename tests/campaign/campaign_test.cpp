// Random accidents on random instruments. BEADLOOP_FILMS=FIRST:END chooses the films, by their seeds.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <map>
#include <sstream>

#include "campaign/viewing.hpp"

namespace beadloop::test {
namespace {

constexpr int kFilmsPerInstrument = 10;

/// For each method. No position may be wrong.
std::map<std::string, Tally> watch_films(int first, int end) {
  std::map<std::string, Tally> tallies;
  std::optional<Instrument> instrument;
  for (int seed = first; seed < end; ++seed) {
    if (!instrument || seed % kFilmsPerInstrument == 0) instrument.emplace(seed / kFilmsPerInstrument);
    const Film film(*instrument, seed);
    FramePool pool(instrument->scene.format(), 1);
    std::map<std::string, Viewing> viewings;
    const auto add = [&](const char* name, MethodKind kind, bool with_z) {
      viewings.try_emplace(name, *instrument, film, pool,
                           BackendOptions{.kind = BackendKind::cpu, .threads = 1, .method = {kind}}, with_z);
    };
    add("fit", MethodKind::fit, true);
    add("qi", MethodKind::qi, true);
    add("xy", MethodKind::fit, false);
    for (int frame = 0; frame < Film::kFrames; ++frame) {
      film.render(frame, pool[0]);
      for (auto& [name, viewing] : viewings) viewing.track(frame);
    }
    for (const auto& [name, viewing] : viewings) {
      EXPECT_EQ(viewing.tally().wrong, 0) << name << " in film " << seed << ", " << viewing.tally().complaint;
      tallies[name] += viewing.tally();
    }
  }
  return tallies;
}

// One bead's rings are wider than its region and cross those of two neighbours, so its image never settles.
// Labels: slow
TEST(Campaign, ABeadThatCannotBeToldFromItsNeighboursGivesNoWrongHeight) {
  EXPECT_GT(watch_films(962, 963).at("fit").valid, 0);
}

// Labels: slow
TEST(Campaign, NoAccidentMakesAWrongPositionValid) {
  const char* chosen = std::getenv("BEADLOOP_FILMS");  // NOLINT(concurrency-mt-unsafe): no thread has started
  int first = 0;
  int end = 0;
  (std::istringstream(chosen == nullptr ? "0:30" : chosen) >> first).ignore() >> end;
  ASSERT_LT(first, end);
  for (const auto& [name, tally] : watch_films(first, end)) {
    fmt::print(
        "{}: {} wrong of {} valid positions, and {} on a stand-in; {} of {} beads were back in 5 frames\n",
        name, tally.wrong, tally.valid, tally.stand_ins, tally.back, tally.visible);
    EXPECT_GT(static_cast<double>(tally.back), 0.95 * static_cast<double>(tally.visible)) << name;
  }
}

}  // namespace
}  // namespace beadloop::test
