#pragma once

#include "algorithm/types.h"

// What is learnt here is what the kernels read, so it is written in their planes, templates and tables.
namespace beadloop::calibrating {
using namespace kernels;
}
