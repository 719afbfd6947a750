#pragma once

#include <string>
#include <vector>

namespace beadloop {

/// The numbers in the named columns of a CSV text, as [row][column]. The header is the first line that has
/// all the names, and sets the separator. Throws InputError, with the line, for anything but a finite number.
/// With `or_bare_tabs`, a text that starts with just such numbers between tabs needs no header.
std::vector<std::vector<double>> read_columns(std::string text, const std::vector<std::string>& names,
                                              bool or_bare_tabs = false);

}  // namespace beadloop
