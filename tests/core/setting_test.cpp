#include "core/setting.hpp"

#include <cmath>

#include "support/files.hpp"

namespace beadloop::test {
namespace {

struct Stage {
  int steps = 3;
  std::optional<double> scale;
  std::vector<int> axes;
  std::string name;
  bool homed = false;

  static void declare(auto& s, auto&& visit) {
    visit({"steps", 1, 9, ""}, s.steps);
    visit(Setting("scale", -2, 2, "").but_not_zero(), s.scale);
    visit({"axes", 0, 2, ""}, s.axes);
    visit({"name", ""}, s.name);
    visit({"homed", ""}, s.homed);
  }
};

TEST(Setting, TakesWhatItDeclaresAndSaysSoOtherwise) {
  Stage stage;
  assign_by_name(stage, "scale", {-1.5});
  assign_by_name(stage, "axes", {std::vector<Value>{{2.0}, {0.0}}});
  const std::vector<std::tuple<std::string, Value, std::string>> cases{
      {"steps", {2.5}, "'steps' must be a whole number from 1 to 9"},
      {"steps", {1e300}, "'steps' must be a whole number from 1 to 9"},
      {"steps", {true}, "'steps' must be a whole number from 1 to 9"},
      {"scale", {0.0}, "'scale' must be a number from -2 to 2, and not 0"},
      {"scale", {std::nan("")}, "'scale' must be a number from -2 to 2, and not 0"},
      {"axes",
       {std::vector<Value>{{1.0}, {3.0}}},
       "'axes' must be a list, in which each is a whole number from 0 to 2"},
      {"name", {1.0}, "'name' must be text in quotes"},
      {"homed", {}, "'homed' must be true or false"},
      {"step", {1.0}, "unknown setting 'step'; the settings are steps, scale, axes, name, homed"}};
  for (const auto& each : cases)
    EXPECT_EQ(refusal([&] { assign_by_name(stage, std::get<0>(each), std::get<1>(each)); }),
              std::get<2>(each));
  EXPECT_EQ(std::tie(stage.steps, stage.scale, stage.axes), std::tuple(3, -1.5, std::vector{2, 0}));
}

}  // namespace
}  // namespace beadloop::test
