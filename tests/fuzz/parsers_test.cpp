#include "fuzz/parsers.hpp"

#include <random>

#include "support/files.hpp"

namespace beadloop::test {
namespace {

using Parsers = InFolder;

std::string mutated(std::string bytes, std::mt19937& random) {
  const std::array<std::string_view, 8> words{"-",     "0",   "99999", "4294967296",
                                              "1e308", "nan", "\n",    "\xFF\xFF\xFF\x7F"};
  for (unsigned edits = 1 + random() % 3; edits > 0 && bytes.size() > 1; --edits) {
    const std::size_t at = 1 + random() % (bytes.size() - 1);
    const std::string_view word = words[random() % words.size()];
    switch (random() % 5) {
      case 0:
        bytes[at] = static_cast<char>(random());
        break;
      case 1:
        bytes.erase(at, 1 + random() % 8);
        break;
      case 2:
        bytes.insert(at, word);
        break;
      case 3:
        bytes.replace(at, word.size(), word);
        break;
      default:
        bytes.resize(at);
    }
  }
  return bytes;
}

// scripts/fuzz does this for longer, and guided by coverage.
TEST_F(Parsers, AcceptOrRefuseWhateverTheyAreGiven) {
  std::mt19937 random(1);
  for (const std::string& seed : parser_seeds()) {
    EXPECT_TRUE(parse_anything(seed, at("input"))) << testing::PrintToString(seed);
    for (int trial = 0; trial < 150; ++trial) {
      const std::string bytes = mutated(seed, random);
      EXPECT_NO_THROW(parse_anything(bytes, at("input"))) << testing::PrintToString(bytes);
    }
  }
}

}  // namespace
}  // namespace beadloop::test
