// Prints the commands, the tables of a configuration and the routes as JSON, for references.py.
#include "host/declarations.hpp"

namespace beadloop {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DeclaredSetting, name, takes, by_default, meaning)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Declared, name, meaning, settings, example)

}  // namespace beadloop

int main() try {
  using namespace beadloop;
  const nlohmann::json all{
      {"commands", declared_commands()}, {"tables", declared_tables()}, {"routes", declared_routes()}};
  return std::puts(all.dump().c_str()) < 0 ? 1 : 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
