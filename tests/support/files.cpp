#include "support/files.hpp"

#include <sys/wait.h>

#include <atomic>
#include <fstream>
#include <sstream>

#include "drivers/image_files.hpp"
#include "drivers/tiff_writer.hpp"

namespace beadloop::test {

namespace fs = std::filesystem;

Table parse_table(const std::string& text) {
  Table table;
  std::vector<std::string> names;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    const bool header = names.empty();
    std::istringstream fields(line);
    std::size_t column = 0;
    for (std::string field; std::getline(fields, field, ',');) {
      if (header) {
        names.push_back(field);
      } else {
        table[names.at(column++)].push_back(std::stod(field));
      }
    }
  }
  return table;
}

InFolder::InFolder() {
  std::string pattern = fs::temp_directory_path() / "beadloop-test-XXXXXX";
  folder_ = mkdtemp(pattern.data());
}

InFolder::~InFolder() {
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
}

Path InFolder::write(const std::string& name, const std::string& bytes) const {
  std::ofstream(at(name), std::ios::binary) << bytes;
  return at(name);
}

std::string InFolder::read(const std::string& name) const {
  std::ostringstream bytes;
  bytes << std::ifstream(at(name), std::ios::binary).rdbuf();
  return bytes.str();
}

void InFolder::write_movie(const std::string& name, const std::vector<Image>& frames) const {
  Frames movie(frames);
  write_tiff(at(name), movie);
}

Outcome InFolder::shell(const std::string& command) const {
  static std::atomic<int> calls = 0;
  const std::string log = fmt::format(".log{}", calls++);
  const Path programs = fs::read_symlink("/proc/self/exe").parent_path();
  const int status = std::system(fmt::format("cd '{0}' && PATH='{1}':$PATH && ({2}) >{3}.out 2>{3}.err",
                                             folder_.string(), programs.string(), command, log)
                                     .c_str());
  return {WEXITSTATUS(status), read(log + ".out"), read(log + ".err")};
}

void InFolder::must(const std::string& command) const {
  const Outcome outcome = shell(command);
  if (outcome.status != 0) throw std::runtime_error(command + " failed: " + outcome.err);
}

Path source_path(const std::string& relative) {
  // The working folder serves when the tests were built elsewhere.
  return (fs::exists(SOURCE_DIR) ? Path(SOURCE_DIR) : fs::current_path()) / relative;
}

Path public_data(const std::string& relative) {
  return source_path("../shared/data") / relative;
}

std::vector<Image> read_movie(const Path& path) {
  const auto movie = open_movie(path);
  std::vector<Image> frames(movie->frames(), Image(movie->format()));
  for (std::int64_t i = 0; i < movie->frames(); ++i) movie->read(i, frames[i].pixels());
  return frames;
}

std::string refusal(const std::function<void()>& body) {
  try {
    body();
  } catch (const InputError& error) {
    return error.what();
  }
  return "(it was accepted)";
}

}  // namespace beadloop::test
