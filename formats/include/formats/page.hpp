#pragma once

#include "formats/plot.hpp"
#include "formats/result_table.hpp"

namespace beadloop {

/// Makes it safe inside an element.
std::string as_text(const std::string& text);

/// A web page of results that needs no other file. It is written as it grows.
class Page {
 public:
  /// How each such file begins.
  static constexpr std::string_view kStart =
      "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<title>beadloop";

  /// The file must outlive it.
  Page(AtomicFile& file, const std::string& title);

  void add_heading(const std::string& text);
  void add_paragraph(const std::string& text);
  void add_list(const std::vector<std::string>& items, bool numbered);
  void add(const Plot& plot) { file_->write(plot.html()); }
  /// Leaves out the columns in which nothing is known.
  void add(const ResultTable& table);

 private:
  AtomicFile* file_;
};

}  // namespace beadloop
