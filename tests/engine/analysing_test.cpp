// Analyses of recordings of the simulated instrument. Its positions are recorded without images, with noise
// added.
#include "engine/analysing.hpp"

#include <random>

#include "core/references.hpp"
#include "engine/exporting.hpp"
#include "sim/instrument.hpp"
#include "support/files.hpp"

namespace beadloop::test {
namespace {

using testing::DoubleNear;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

/// Beads 0 and 1 are stuck, and bead 0 is the reference.
class Analysing : public InFolder {
 protected:
  static constexpr double kPeriodS = 0.0025;

  void begin(sim::InstrumentSettings settings, int beads) {
    settings.stuck = 2;
    instrument =
        std::make_unique<sim::Instrument>(settings, sim::Settings{.beads = beads}, kPeriodS, kPeriodS);
    setup = RunSetup::of({.roi_px = 32, .beads = std::vector<Point>(beads)}, {64, 64}, 0.1);
    setup.exposure_s = kPeriodS;
    setup.beads[0].reference = true;
    follower_ = std::make_unique<DriftFollower>(setup);
    announce();
  }
  void announce() {
    ++setup.generation;
    encoder_.add_setup(setup, "{}");
  }
  void set_channel(const std::string& name, double value) { encoder_.add_channel(name, {now_ns(), value}); }

  /// As an axis does.
  void move(const std::string& axis, double to) {
    instrument->command(axis, to);
    set_channel(axis, NAN);
    while (std::abs(instrument->position(axis) - to) > 1e-4) run(0.05);
    set_channel(axis, to);
    set_channel(axis + "_measured", to);
  }

  void run(double seconds) {
    std::vector<Position> positions(setup.beads.size());
    for (const std::uint64_t end = frame_ + std::lround(seconds / kPeriodS); frame_ < end; ++frame_) {
      instrument->advance();
      for (std::size_t i = 0; i < positions.size(); ++i) {
        const auto [x, y, z] = instrument->mean_um(i);
        positions[i] = {10 * (x + noise()),
                        10 * (y + noise()),
                        3 + z + instrument->defocus_um() + noise(),
                        0.02F,
                        0.02F,
                        0.002F,
                        1,
                        status::kValid};
        if (i == lost) positions[i] = {};
        if (soft_trap && i >= 2) {
          // The image turns the other way.
          positions[i].angle_rad = -instrument->mean_rad(i);
          positions[i].sigma_angle_rad = 0;
        }
      }
      const Report report{frame_,
                          0,
                          now_ns(),
                          0,
                          0,
                          0,
                          setup.generation,
                          static_cast<std::uint32_t>(positions.size()),
                          follower_->update(positions)};
      std::vector<std::byte> bytes(sizeof report + std::span(positions).size_bytes());
      std::ranges::copy(std::as_bytes(std::span(positions)),
                        std::ranges::copy(std::as_bytes(std::span(&report, 1)), bytes.begin()).out);
      encoder_.add_frame(Message(bytes));
    }
  }

  /// A job on all that has been recorded.
  [[nodiscard]] AnalysisJob job() const {
    return {.trace = {write("run.beadlog", encoder_.bytes)}, .pendulum = {.z_offset_um = -3}};
  }

  static Table by_name(const ResultTable& table) {
    Table columns;
    for (const ResultTable::Row& row : table.rows) {
      for (std::size_t i = 0; i < row.values.size(); ++i)
        columns[table.columns[i].name].push_back(row.values[i]);
    }
    return columns;
  }
  static Table result(Analysis analysis, const AnalysisJob& job) {
    return by_name(analyse(analysis, job, {}).table);
  }

  std::unique_ptr<sim::Instrument> instrument;
  RunSetup setup;
  std::optional<std::size_t> lost;
  bool soft_trap = false;

 private:
  [[nodiscard]] std::int64_t now_ns() const { return static_cast<std::int64_t>(frame_ + 1) * 2'500'000; }
  double noise() { return normal_(random_); }

  RecordingEncoder encoder_;
  std::unique_ptr<DriftFollower> follower_;
  std::uint64_t frame_ = 0;
  std::mt19937 random_{1};
  std::normal_distribution<> normal_{0, 0.002};
};

void expect_agrees(Table& table, const std::string& name, std::size_t row, double truth) {
  ASSERT_GT(table[name].size(), row) << name;
  EXPECT_NEAR(table[name][row], truth, 3.5 * table["sigma_" + name][row]) << name << " " << row;
}

// Labels: slow
TEST_F(Analysing, AZeroOrAnAxisSplitsAStretchInEveryFormat) {
  begin({.force_pn = 8, .magnet_mm = 0}, 3);
  move("magnet_mm", 0);
  run(10);
  setup.beads[2].zero_um = 0.05;
  announce();
  run(10);
  move("magnet_mm", 1.5);
  run(10);
  AnalysisJob asked = job();
  asked.trace.beads = {2};
  Table recorded = result(Analysis::force, asked);
  ASSERT_THAT(recorded["valid"], ElementsAre(1, 1, 1));
  EXPECT_NEAR(recorded["extension_um"][0] - recorded["extension_um"][1], 0.05, 0.003);
  expect_agrees(recorded, "force_pn", 0, 8);
  for (const char* name : {"run.h5", "run.csv"}) {
    export_trace({{at("run.beadlog")}, "", at(name)}, {});
    asked.trace.path = at(name);
    EXPECT_THAT(result(Analysis::force, asked)["force_pn"],
                testing::Pointwise(DoubleNear(0.01), recorded["force_pn"]))
        << name;
  }
}

TEST_F(Analysing, AnEncodersJitterDoesNotSplitAndAWrongChannelIsNamed) {
  begin({.force_pn = 8, .magnet_mm = 0}, 3);
  // NOLINTNEXTLINE(misc-const-correctness): drawing changes it
  std::mt19937 random(1);
  for (int reading = 0; reading < 400; ++reading) {
    set_channel("encoder", (reading < 200 ? 2 : 2.1) + std::normal_distribution<>(0, 0.001)(random));
    run(0.05);
  }
  AnalysisJob asked = job();
  asked.trace.beads = {2};
  asked.by = "encoder";
  EXPECT_THAT(result(Analysis::force, asked)["encoder"],
              ElementsAre(DoubleNear(2, 1e-3), DoubleNear(2.1, 1e-3)));
  asked.by = "magnet";
  EXPECT_THAT(refusal([&] { analyse(Analysis::force, asked, {}); }),
              HasSubstr("no channel or column 'magnet'; it has encoder"));
}

TEST_F(Analysing, AnotherReferenceSavesTheRestOfTheNight) {
  begin({.drift_z_um_per_s = 0.05, .force_pn = 8, .magnet_mm = 0}, 3);
  run(4);
  lost = 0;
  run(8);
  AnalysisJob asked = job();
  asked.trace.beads = {2};
  asked.trace.time = {5, 12};
  EXPECT_THAT(refusal([&] { analyse(Analysis::force, asked, {}); }), HasSubstr("has 0 valid frames"));
  asked.trace.references = {1};
  for (const char* name : {"run.beadlog", "run.h5", "run.csv"}) {
    if (asked.trace.path != at(name)) export_trace({{at("run.beadlog")}, "", at(name)}, {});
    asked.trace.path = at(name);
    EXPECT_THAT(result(Analysis::force, asked)["extension_um"],
                ElementsAre(DoubleNear(instrument->rest_length_um(2), 0.005)))
        << name;
  }
  asked.trace.references = {7};
  EXPECT_THAT(refusal([&] { analyse(Analysis::force, asked, {}); }), HasSubstr("bead 7 is never valid"));
}

TEST_F(Analysing, ZerosAreChosenAfterwards) {
  begin({.force_pn = 8, .magnet_mm = 0}, 3);
  run(2);
  const auto heights_with = [&](const std::function<void(TraceSource&)>& choose) {
    TraceSource source{.path = job().trace.path, .time = {1, 1.5}, .beads = {1}};
    choose(source);
    export_trace({source, "", at("out.csv")}, {});
    return parse_table(read("out.csv"))["z_um"];
  };
  EXPECT_THAT(heights_with([](TraceSource&) {}),
              testing::AllOf(testing::SizeIs(200), Each(DoubleNear(3, 0.02))));
  EXPECT_THAT(heights_with([](TraceSource& s) { s.zero_um = {1}; }), Each(DoubleNear(2, 0.02)));
  EXPECT_THAT(heights_with([](TraceSource& s) { s.zero = "mean"; }), Each(DoubleNear(0, 0.012)));
  EXPECT_THAT(heights_with([](TraceSource& s) { s.zero = "lowest"; }), Each(DoubleNear(0.007, 0.012)));
}

// Labels: slow
TEST_F(Analysing, AReportRecoversTheInstrumentsLaws) {
  begin({.hairpins = 1, .magnet_mm = 0}, 4);
  for (const double force_pn : {14.0, 8.0, 4.0, 2.0, 1.0, 0.5}) {
    move("magnet_mm", 1.5 * std::log(50 / force_pn));
    run(40);
  }
  AnalysisJob asked = job();
  asked.plot = at("report.html");
  asked.fits = at("fits.csv");
  Table laws = by_name(analyse(Analysis::report, asked, {}).fits);
  ASSERT_THAT(laws["bead"], ElementsAre(2, 3));
  for (const auto& [name, truth] :
       {std::pair("force_0_pn", 50.0), {"decay", 1.5}, {"contour_um", 2}, {"persistence_um", 0.05}})
    expect_agrees(laws, name, 0, truth);
  for (const char* part :
       {"Spectra and fits", "worm-like chain", "Dwell times", "magnet_mm_measured", "Bead 0, a reference"})
    EXPECT_THAT(read("report.html"), HasSubstr(part));

  Table hopping = by_name(analyse(Analysis::steps, job(), {}).fits);
  ASSERT_THAT(hopping["bead"], ElementsAre(3));
  for (const auto& [name, truth] : {std::pair("step_um", 0.01923), {"up_per_s", 5}, {"down_per_s", 5}})
    expect_agrees(hopping, name, 0, truth);

  export_trace({{.path = at("run.beadlog"), .time = {20, 20.1}, .beads = {2}},
                "",
                at("out.csv"),
                at("fits.csv"),
                "magnet_mm"},
               {});
  EXPECT_THAT(parse_table(read("out.csv"))["force_pn"],
              testing::AllOf(testing::SizeIs(40), Each(DoubleNear(14, 1))));
}

// Labels: slow
TEST_F(Analysing, RotationCurvesComeBackWithTheirKindsAndTorques) {
  begin({.force_pn = 1,
         .magnet_mm = 0,
         .turns_range = 30,
         .nicked = 1,
         .doubled = 1,
         .trap_pn_um_per_rad = 0.3},
        5);
  soft_trap = true;
  std::array<std::vector<double>, 3> lengths_um;
  std::vector<double> torques_pn_nm;
  for (const double turns : {-24, -2, -1, 0, 1, 2, 16, 24}) {
    move("turns", turns);
    run(40);
    for (std::size_t i = 0; i < 3; ++i) lengths_um[i].push_back(instrument->rest_length_um(2 + i));
    torques_pn_nm.push_back(1e3 * instrument->torque_pn_um(4));
  }
  AnalysisJob asked = job();
  asked.trace.beads = {2, 3, 4};
  Table curves = result(Analysis::twist, asked);
  ASSERT_EQ(curves["bead"].size(), 24);
  for (std::size_t row = 0; row < 24; ++row) {
    EXPECT_NEAR(curves["extension_um"][row], lengths_um[row / 8][row % 8], 0.01) << row;
    const std::array kinds{"nicked", "double", "coilable"};
    EXPECT_EQ(curves[kinds[row / 8]][row], 1) << row;
  }
  for (std::size_t row = 0; row < 8; ++row)
    expect_agrees(curves, "torque_pn_nm", 16 + row, torques_pn_nm[row]);
  EXPECT_LT(curves["sigma_torque_pn_nm"].back(), 0.5 * torques_pn_nm.back());
}

}  // namespace
}  // namespace beadloop::test
