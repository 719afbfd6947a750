#pragma once

#include <string>
#include <vector>

namespace beadloop {

/// The numbers in the named columns of a CSV text, as [row][column]. The header is the first line that has
/// all the names, and sets the separator. Throws InputError, with the line, for anything but a finite number.
std::vector<std::vector<double>> read_columns(std::string text, const std::vector<std::string>& names);

}  // namespace beadloop
