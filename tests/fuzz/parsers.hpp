#pragma once

#include <string>
#include <vector>

#include "core/files.hpp"

namespace beadloop::test {

/// Gives the bytes to the parser that the first of them picks, and uses what comes out. False if that refuses
/// them. Anything else that goes wrong is a fault.
bool parse_anything(std::string_view bytes, const Path& scratch_file);

/// Inputs that are accepted, for every parser.
std::vector<std::string> parser_seeds();

}  // namespace beadloop::test
