#pragma once

#include "engine/live/data_folder.hpp"
#include "engine/rig/protocol.hpp"

namespace beadloop {

/// Reads TOML. Throws InputError, naming the line.
Protocol parse_protocol(const std::string& name, const std::string& text);

/// The text of each protocol by its name: the shipped ones, and those in the data folder's `protocols`.
std::map<std::string, std::string> known_protocols(const DataFolder& folder);

}  // namespace beadloop
