#include "formats/plot.hpp"

#include <gmock/gmock.h>

#include <cmath>

namespace beadloop::test {
namespace {

using testing::HasSubstr;

TEST(Plots, DrawNothingForWhatIsUnknown) {
  Plot plot{.title = "a < b", .curves = {{Curve::Style::line, 0, "", {{0, 1}, {1, NAN}, {2, 3}}}}};
  const std::string html = plot.html();
  EXPECT_THAT(html, HasSubstr("a &lt; b"));
  EXPECT_THAT(html, testing::ContainsRegex(R"(class="band" stroke-width="[0-9.]+" d="")"));
  EXPECT_THAT(html, testing::ContainsRegex(R"(class="line" d="M[0-9. ]+h0M[0-9. ]+h0")"));
  plot.curves[0].points = {{0, NAN}};
  EXPECT_EQ(plot.html(), "");
}

}  // namespace
}  // namespace beadloop::test
