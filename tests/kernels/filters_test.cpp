// Labels of all: extended on 1936x1216
#include <random>

#include "kernels/filterer.hpp"
#include "reference/filters.hpp"
#include "support/files.hpp"
#include "support/platforms.hpp"

namespace beadloop::test {
namespace {

using reference::Picture;
using Specs = std::vector<std::string>;
using testing::HasSubstr;

/// Noise over the whole range, on a slope with a step in it, so that short and long responses both matter.
Image test_image(const ImageFormat& format) {
  std::minstd_rand random(format.width);
  Image image(format);
  with_pixel_type(format.type, [&]<class Pixel>(Pixel) {
    for (int y = 0; y < format.height; ++y) {
      for (int x = 0; x < format.width; ++x) {
        const int step = 3 * x > format.width && 2 * y < format.height ? 60 : 0;
        const int level =
            20 + step + 50 * (x + y) / (format.width + format.height) + static_cast<int>(random() % 120);
        image.pixels().row<Pixel>(y)[x] = static_cast<Pixel>(sizeof(Pixel) == 1 ? level : 250 * level);
      }
    }
  });
  return image;
}

/// A map's file is named for its size in pixels of the image, as in "1" or "0.5".
FilterChain chain_for(const Specs& specs, const ImageFormat& format) {
  std::minstd_rand random(1);
  return parse_filters(specs, [&](const std::string& scale) {
    const auto scaled = [&](int length) { return std::max(static_cast<int>(length * std::stod(scale)), 1); };
    PixelMap map{scaled(format.width), scaled(format.height)};
    for (int i = 0; i < map.width * map.height; ++i)
      map.values.push_back(random() % 4 == 0 ? 0 : 0.5F + 0.001F * static_cast<float>(random() % 1000));
    return map;
  });
}

Picture picture_of(const ImageView& image) {
  return Eigen::ArrayXXf::Map(to_floats(image).data(), image.format.width, image.format.height)
      .cast<double>();
}

/// Every platform must come within 1e-4 of the range of the image, before or after, whichever is larger.
void check_everywhere(const std::vector<Specs>& chains, const ImageFormat& format) {
  const Image image = test_image(format);
  const Picture before = picture_of(image.view());
  for (const Specs& specs : chains) {
    const FilterChain chain = chain_for(specs, format);
    const Picture expected = reference::filtered(before, chain);
    const auto range = [](const Picture& p) {
      return p.size() == 1 ? std::abs(p(0)) : p.maxCoeff() - p.minCoeff();
    };
    const bool divides = std::ranges::count(chain, FilterKind::flatten, &Filter::kind) > 0;
    const double tolerance = 1e-4 * std::max(range(expected), divides ? 0 : range(before));
    for_each_platform([&](const Platform& platform) {
      const auto filterer = make_filterer(chain, format, {platform.kind});
      Image result(filterer->format());
      ASSERT_EQ(filterer->format().width, expected.rows()) << describe(chain);
      ASSERT_EQ(filterer->format().height, expected.cols()) << describe(chain);
      filterer->apply(image.view(), result.pixels());
      const Picture errors = (picture_of(result.view()) - expected).abs();
      EXPECT_TRUE((errors <= tolerance).all()) << describe(chain) << " on " << platform.name << " is off by "
                                               << errors.maxCoeff() / tolerance << "e-4";
    });
  }
}

const std::vector<Specs> kLocal{{},
                                {"dark:1"},
                                {"gain:1"},
                                {"mask:1"},
                                {"background:1"},
                                {"mask:1", "dark:1", "gain:1"},
                                {"bin:2"},
                                {"bin:7"},
                                {"resize:0.37"},
                                {"resize:1.3"},
                                {"resize:0.5:nearest"},
                                {"resize:1.3:nearest"},
                                {"gaussian5"},
                                {"laplacian:128"},
                                {"convolve:1,-2,3,0.5/0,4,-1,2:-7"},
                                {"convolve:1/2/3/4/5/6/7/8/9/10/11"},
                                {"dark:1", "bin:2", "gain:0.5", "laplacian"}};

const std::vector<Specs> kRecursive{{"recursive:0.992817,-0.00719617,1.29475e-05"},
                                    {"recursive:0.1,-0.9"},
                                    {"recursive:0.75,-0.25:left,down"},
                                    {"recursive:0.0004,-1.96,0.9604"},
                                    {"recursive:0.02,-0.5,0.96"},
                                    {"recursive:0.01,0.98"},
                                    {"recursive:0.2,-0.3,-0.6:right,up"},
                                    {"recursive:0.05,-1.7,0.75:down,up"},
                                    {"recursive:0.05,-1.7,0.75:right,left"},
                                    {"gaussian:0.4"},
                                    {"gaussian:1.5"},
                                    {"gaussian:8"},
                                    {"flatten:20"},
                                    {"gaussian:2", "bin:2", "flatten:1"}};

const std::vector<Specs> kFourier{{"lowpass:2"}, {"lowpass:9"}, {"highpass:25"}, {"bandpass:3,20"}};

class Filters : public testing::TestWithParam<ImageFormat> {};

// Labels: cuda_sanitized on 101x67
TEST_P(Filters, LocalOnesMatchTheReference) {
  check_everywhere(kLocal, GetParam());
}

// Labels: cuda_sanitized on 101x67
TEST_P(Filters, RecursiveOnesMatchTheReference) {
  check_everywhere(kRecursive, GetParam());
}

// Labels: cuda_sanitized on 101x67, extended on 1x1, many_kernels, slow
TEST_P(Filters, FourierOnesMatchTheReference) {
  check_everywhere(kFourier, GetParam());
}

INSTANTIATE_TEST_SUITE_P(, Filters,
                         testing::Values(ImageFormat{1, 1, PixelType::u16},
                                         ImageFormat{101, 67, PixelType::f32},
                                         ImageFormat{1936, 1216, PixelType::u8}),
                         [](const auto& test) {
                           return fmt::format("{}x{}", test.param.width, test.param.height);
                         });

// Labels: slow
TEST(FilterShapes, ALineOfPixelsIsAnImageToo) {
  for (const ImageFormat& format :
       {ImageFormat{130, 1, PixelType::u8}, ImageFormat{2, 1100, PixelType::u16}}) {
    check_everywhere(kLocal, format);
    check_everywhere(kRecursive, format);
  }
}

// Labels: slow
TEST(FilterShapes, VeryLongResponsesKeepTheirPrecision) {
  check_everywhere(
      {{"gaussian:300"}, {"gaussian:1000"}, {"recursive:1e-6,-1.998,0.998001"}, {"recursive:0.0005,-0.9995"}},
      {700, 20, PixelType::f32});
}

std::string refusal_of(const Specs& specs) {
  return refusal([&] { make_filterer(chain_for(specs, {8, 6}), {8, 6}, {}); });
}

TEST(FilterSpecs, AnUnknownNameGetsTheList) {
  EXPECT_THAT(refusal_of({"blur:2"}),
              AllOf(HasSubstr("unknown filter 'blur'"), HasSubstr("gaussian:SIGMA"), HasSubstr("bin:N")));
}

TEST(FilterSpecs, ABadParameterGetsTheUsage) {
  for (const std::string spec : {"gaussian",
                                 "gaussian:",
                                 "gaussian:0",
                                 "gaussian:nan",
                                 "gaussian:2px",
                                 "gaussian:1,5",
                                 "gaussian:2:3",
                                 "bin:1.5",
                                 "bin:17",
                                 "resize:2:cubic",
                                 "convolve:1,2/3",
                                 "convolve:1:x",
                                 "convolve:1:2:3",
                                 "laplacian:inf",
                                 "recursive:1",
                                 "recursive:1,0,0,0",
                                 "recursive:1,0:sideways",
                                 "lowpass:1",
                                 "bandpass:9,3",
                                 "dark"}) {
    EXPECT_THAT(refusal_of({spec}),
                HasSubstr("bad filter '" + spec + "'; write " + spec.substr(0, spec.find(':'))));
  }
  EXPECT_THAT(refusal_of(Specs(17, "gaussian5")), HasSubstr("at most 16"));
  EXPECT_THAT(refusal_of(Specs(4, "resize:16")), HasSubstr("too large"));
  EXPECT_THAT(refusal_of({"bin:2", "dark:1"}),
              HasSubstr("has 8x6 pixels, but the images that reach it have 4x3"));
}

TEST(FilterSpecs, AnUnstableRecursionIsRefused) {
  for (const char* coefficients : {"1,-1", "1,1.01", "1,0,1", "1,-2,1", "1,-1.6,0.5", "1,0.1,-0.95"})
    EXPECT_THAT(refusal_of({std::string("recursive:") + coefficients}), HasSubstr("unstable"))
        << coefficients;
}

TEST(FilterSpecs, ChainsAreComparedByWhatTheyDo) {
  const auto difference = [](const Specs& calibrated, const Specs& given) {
    return refusal([&] { require_same_filters(chain_for(calibrated, {8, 6}), chain_for(given, {8, 6})); });
  };
  EXPECT_NO_THROW(
      require_same_filters(chain_for({"gaussian:2", "dark:1", "laplacian"}, {8, 6}),
                           chain_for({"gaussian:2.0", "dark:1.0", "convolve:0,1,0/1,-4,1/0,1,0"}, {8, 6})));
  EXPECT_THAT(difference({"gaussian:2"}, {"gaussian:3"}),
              HasSubstr("gaussian:3 stands in place of gaussian:2"));
  EXPECT_THAT(difference({"bin:2", "gaussian5"}, {"bin:2"}), HasSubstr("gaussian5 is missing"));
  EXPECT_THAT(difference({}, {"bin:2"}), HasSubstr("bin:2 is extra"));
  EXPECT_THAT(difference({"gain:1"}, {"gain:0.5"}), HasSubstr("the pixels of gain:0.5"));
}

}  // namespace
}  // namespace beadloop::test
