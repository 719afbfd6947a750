#pragma once

#include <gmock/gmock.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "drivers/image_files.hpp"

namespace beadloop::test {

struct Outcome {
  int status;
  std::string out;
  std::string err;
};

/// A CSV file of numbers, by column.
using Table = std::map<std::string, std::vector<double>>;
Table parse_table(const std::string& text);

/// A test with a folder of its own.
class InFolder : public testing::Test {
 public:
  InFolder();
  ~InFolder() override;
  InFolder(const InFolder&) = delete;
  InFolder& operator=(const InFolder&) = delete;

  [[nodiscard]] Path at(const std::string& name) const { return folder_ / name; }
  Path write(const std::string& name, const std::string& bytes) const;  // NOLINT(modernize-use-nodiscard)
  [[nodiscard]] std::string read(const std::string& name) const;
  void write_movie(const std::string& name, const std::vector<Image>& frames) const;

  /// Runs a shell command in the folder, with the built programs on the PATH.
  [[nodiscard]] Outcome shell(const std::string& command) const;
  /// The same, for a command that must succeed.
  void must(const std::string& command) const;
  /// The CSV of a benchmark that a command prints, with 0 for the back end's name.
  [[nodiscard]] Table bench_table(const std::string& command) const;

 private:
  friend class Background;
  [[nodiscard]] std::string script_for(const std::string& command, const std::string& log) const;

  Path folder_;
};

/// A shell command that runs beside a test, in its folder, and is killed at the end. Signals reach a program
/// that it starts with exec.
class Background {
 public:
  Background(const InFolder& test, const std::string& command);
  ~Background();
  Background(const Background&) = delete;
  Background& operator=(const Background&) = delete;

  void signal(int number) const;
  /// What it has written to standard error.
  [[nodiscard]] std::string said() const { return test_->read(log_ + ".err"); }
  /// The rest of the line in which it says this, once it has.
  [[nodiscard]] std::string says_after(const std::string& words) const;
  /// Sends the signal, unless it is 0, and waits for the end.
  Outcome end(int number);

 private:
  const InFolder* test_;
  std::string log_;
  pid_t process_ = 0;
};

Path source_path(const std::string& relative);

/// A file of the public data beside the checkout, which may be absent.
Path public_data(const std::string& relative);

std::vector<Image> read_movie(const Path& path, const MovieOptions& options = {});

/// A movie in memory.
class Frames final : public Movie {
 public:
  explicit Frames(std::vector<Image> images) : images_(std::move(images)) {}
  [[nodiscard]] ImageFormat format() const override { return images_[0].view().format; }
  [[nodiscard]] std::int64_t frames() const override { return std::ssize(images_); }
  void read(std::int64_t index, const MutableImageView& into) override {
    copy_pixels(images_[index].view(), into);
  }

 private:
  std::vector<Image> images_;
};

/// The message of the InputError that `body` throws, or a note that it threw none.
inline std::string refusal(const std::function<void()>& body) {
  try {
    body();
  } catch (const InputError& error) {
    return error.what();
  }
  return "(it was accepted)";
}

}  // namespace beadloop::test
