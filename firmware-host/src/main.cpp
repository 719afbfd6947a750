#include "host/cli.hpp"

int main(int argc, char** argv) {
  return beadloop::run_cli(argc, argv);
}
