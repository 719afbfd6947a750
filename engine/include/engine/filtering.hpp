#pragma once

#include "engine/sources.hpp"

namespace beadloop {

struct FilterJob {
  MovieSource in;
  FilterSource filters;
  BackendChoice backend;
  std::string out;
};
void filter_file(const FilterJob& job, const FrontEnd& user);

struct FlatfieldJob {
  MovieSource dark;
  MovieSource flat;
  /// What the names of the two maps start with.
  std::string out;
};
/// Measures each pixel's dark level and gain.
void measure_flat_field(const FlatfieldJob& job, const FrontEnd& user);

}  // namespace beadloop
