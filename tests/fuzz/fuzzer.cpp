// libFuzzer's entry points. The last argument is the corpus folder.
#include <unistd.h>

#include <fstream>

#include "fuzz/parsers.hpp"

extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  const beadloop::Path corpus = (*argv)[*argc - 1];
  int number = 0;
  for (const std::string& seed : beadloop::test::parser_seeds())
    std::ofstream(corpus / fmt::format("seed-{}", number++)) << seed;
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  beadloop::test::parse_anything({data, size},
                                 std::filesystem::temp_directory_path() / fmt::format("fuzz-{}", getpid()));
  return 0;
}
