#pragma once

namespace beadloop {

/// The whole program. Returns its exit status: 0, 2 for bad usage or input, or 1 for any other failure.
int run_cli(int argc, const char* const* argv);

}  // namespace beadloop
