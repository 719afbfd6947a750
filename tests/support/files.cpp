#include "support/files.hpp"

#include <spawn.h>
#include <sys/wait.h>

#include <atomic>
#include <fstream>
#include <sstream>
#include <utility>

#include "drivers/tiff_writer.hpp"
#include "support/network.hpp"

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

std::string InFolder::script_for(const std::string& command, const std::string& log) const {
  const Path programs = fs::read_symlink("/proc/self/exe").parent_path();
  return fmt::format("cd '{0}' && PATH='{1}':$PATH && exec >{3}.out 2>{3}.err; {2}", folder_.string(),
                     programs.string(), command, log);
}

Outcome InFolder::shell(const std::string& command) const {
  return Background(*this, command).end(0);
}

Table InFolder::bench_table(const std::string& command) const {
  return parse_table(shell(command + " | sed 's/^.*[)].,/0,/'").out);
}

Background::Background(const InFolder& test, const std::string& command) : test_(&test) {
  static std::atomic<int> calls = 0;
  log_ = fmt::format(".log{}", calls++);
  const std::string script = test.script_for(command, log_);
  const std::array<const char*, 4> arguments{"sh", "-c", script.c_str(), nullptr};
  if (posix_spawn(&process_, "/bin/sh", nullptr, nullptr, const_cast<char**>(arguments.data()), environ) != 0)
    throw std::runtime_error("no shell can be started");
}

Background::~Background() {
  if (process_ != 0) end(SIGKILL);
}

void Background::signal(int number) const {
  kill(process_, number);
}

std::string Background::says_after(const std::string& words) const {
  if (!eventually([&] { return said().find('\n', said().find(words)) != std::string::npos; }))
    throw std::runtime_error("it did not say '" + words + "', but: " + said());
  const std::string rest = said().substr(said().find(words) + words.size());
  return rest.substr(0, rest.find('\n'));
}

Outcome Background::end(int number) {
  signal(number);
  int status = 0;
  waitpid(std::exchange(process_, 0), &status, 0);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), test_->read(log_ + ".out"),
          said()};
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

std::vector<Image> read_movie(const Path& path, const MovieOptions& options) {
  const auto movie = open_movie(path, options);
  std::vector<Image> frames(movie->frames(), Image(movie->format()));
  for (std::int64_t i = 0; i < movie->frames(); ++i) movie->read(i, frames[i].pixels());
  return frames;
}

}  // namespace beadloop::test
