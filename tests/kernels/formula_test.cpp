#include <cmath>
#include <numbers>

#include "support/files.hpp"
#include "support/platforms.hpp"
#include "support/rig.hpp"

namespace beadloop::test {
namespace {

using testing::HasSubstr;

class Formulas : public OnEachPlatform {};
ON_EACH_PLATFORM(Formulas);

// On noise-free pixels the fit lands on the truth, and its error bar is then all rounding. With a known
// checkerboard added, the error bar is right only if every derivative is.
TEST_P(Formulas, EveryFunctionAndItsDerivativeIsRight) {
  const auto model = [](double x, double y, double a, double k) {
    const double r = std::sqrt(x * x + y * y + 1);
    return a * std::exp(-r / 5) * std::cos(k * r) + 9 * std::tanh(x / 3) * std::erf(y / 4) +
           6 * std::atan(x * y / 9) - std::pow(2, -r / 3) * 20 + 8 * std::log(r) +
           5 * std::sin(std::numbers::pi * x / 7) + 7 * std::tan(y / 20) + std::abs(x - 30) -
           -std::pow(r, 1.5) / 4;
  };
  const Method method{
      .kind = MethodKind::formula,
      .formula =
          "a*exp(-sqrt(x^2+y^2+1)/5)*cos(k*sqrt(x^2+y^2+1)) + 9*tanh(x/3)*erf(y/4) + 6*atan(x*y/9)"
          "- 2^(-sqrt(x^2+y^2+1)/3)*20 + 8*log(sqrt(x^2+y^2+1)) + 5*sin(pi*x/7) + 7*tan(y/2e1)"
          "+ abs(x-30) - -(x^2+y^2+1)^.75/4",
      .parameters = {{"a", 150}, {"k", 0.55}}};
  const Point truth{15.7, 16.2};
  Image image({32, 32, PixelType::f32});
  double information = 0;
  for (int y = 0; y < 32; ++y) {
    for (int x = 0; x < 32; ++x) {
      const auto at = [&](double shift) { return model(x - truth.x_px - shift, y - truth.y_px, 200, 0.6); };
      image.pixels().row<float>(y)[x] = static_cast<float>(at(0) + ((x + y) % 2 == 0 ? 0.1 : -0.1));
      information += std::pow((at(1e-5) - at(0)) / 1e-5, 2);
    }
  }
  Tracker tracker({32, {{16, 16}}}, image.view().format, options(method));
  const Position p = tracker.track(image.view())[0];
  ASSERT_TRUE(p.valid());
  EXPECT_NEAR(p.x_px, truth.x_px, 1e-3);
  EXPECT_NEAR(p.y_px, truth.y_px, 1e-3);
  EXPECT_NEAR(p.sigma_x_px * std::sqrt(information) / 0.1, 1, 0.01);
  EXPECT_THAT(tracker.parameters(),
              testing::ElementsAre(testing::FloatNear(200, 0.05F), testing::FloatNear(0.6F, 1e-4F)));
}

TEST(Formula, ABadOneGetsItsPositionAndCause) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"a * (x + y", "at character 11: expected ')'"},
      {"a * x * y +", "at character 12: expected a number, a name or '('"},
      {"a * x y", "at character 7: expected an operator"},
      {"a * gamma(x) * y", "at character 5: unknown name 'gamma'; the names are x, y, a, pi, abs"},
      {"a * exp x", "at character 9: expected '('"},
      {"a*x*y; to[0] = 1", "at character 6: expected an operator"},
      {"a*x*y /* note */", "at character 8: expected a number"},
      {"1e99*a*x*y", "at character 1: the number is out of range"},
      {"x * y", "does not depend on 'a'"},
      {"a * x", "does not depend on 'y'"},
      {std::string(100, '(') + "a", "nested too deeply"},
      {std::string(2000, ' '), "longer than 1000"},
      {"", "needs a formula"},
  };
  for (const auto& [text, cause] : cases) {
    const Method method{.formula = text, .parameters = {{"a", 1}}};
    EXPECT_THAT(refusal([&] { check_formula(method); }), HasSubstr(cause));
  }
  for (const char* name : {"x", "exp", "pi", "2a", "a,b"}) {
    EXPECT_THAT(refusal([&] { check_formula({.formula = "x*y", .parameters = {{name, 1}}}); }),
                HasSubstr("cannot be a parameter's name"));
  }
}

TEST(Formula, NoneOfTheUsersTextReachesTheKernel) {
  const Method method{.kind = MethodKind::formula,
                      .formula = "my_own_name * x * y + 0.123",
                      .parameters = {{"my_own_name", 1}}};
  const std::string source = opencl_source(16, PixelType::u8, false, false, method);
  EXPECT_THAT(source, HasSubstr("to[0] = (((p[0]*x)*y)+(1.230000000e-01f));"));
  EXPECT_EQ(source.find("my_own_name"), std::string::npos);
}

}  // namespace
}  // namespace beadloop::test
