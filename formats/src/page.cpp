#include "formats/page.hpp"

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <cmath>

namespace beadloop {
namespace {

constexpr std::string_view kPageStyle = R"(<meta name="viewport" content="width=device-width">
<style>
  body { font: 15px system-ui, sans-serif; margin: 2em auto; max-width: 1150px; padding: 0 1em }
  h2 { margin-top: 1.5em; border-bottom: 1px solid #999 }
  figure { display: inline-block; margin: .5em 4px .5em 0; max-width: 100%; vertical-align: bottom }
  figcaption { font-size: 13px }
  figcaption span { margin-left: .4em; white-space: nowrap }
  svg text { font-size: 11px; text-anchor: middle }
  svg text.y { text-anchor: end; dominant-baseline: middle }
  path { fill: none; stroke-linecap: round; stroke-linejoin: round }
  .grid { stroke: #ddd } .mark { stroke: #666; stroke-dasharray: 3 } .band { opacity: .25; stroke-linecap: butt }
  .line { stroke-width: 1.3 } .dots { stroke-width: 6 } .faint { stroke-width: 3; opacity: .45 }
  div { overflow-x: auto }
  table { border-collapse: collapse; margin: .7em 0; font-size: 13px }
  th, td { padding: .2em .5em; text-align: right; border-top: 1px solid #ccc }
  td.remark { color: #a40; text-align: left; border: 0 }
</style>
)";

}  // namespace

std::string as_text(const std::string& text) {
  return boost::replace_all_copy(boost::replace_all_copy(text, "&", "&amp;"), "<", "&lt;");
}

Page::Page(AtomicFile& file, const std::string& title) : file_(&file) {
  file.print("{0}: {1}</title>\n{2}<h1>{1}</h1>\n", kStart, as_text(title), kPageStyle);
}

void Page::add_heading(const std::string& text) {
  file_->print("<h2>{}</h2>\n", as_text(text));
}

void Page::add_paragraph(const std::string& text) {
  file_->print("<p>{}</p>\n", as_text(text));
}

void Page::add_list(const std::vector<std::string>& items, bool numbered) {
  std::string all;
  for (const std::string& item : items) all += "<li>" + as_text(item) + '\n';
  if (!all.empty()) file_->print("<{0}>\n{1}</{0}>\n", numbered ? "ol" : "ul", all);
}

void Page::add(const ResultTable& table) {
  if (table.rows.empty()) return;
  std::vector<std::size_t> shown;
  std::string html = "<div><table>\n<tr>";
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    if (std::ranges::all_of(table.rows,
                            [&](const ResultTable::Row& row) { return std::isnan(row.values[i]); }))
      continue;
    shown.push_back(i);
    html += "<th>" + boost::replace_all_copy(as_text(table.columns[i].name), "_", "_<wbr>");
  }
  for (const ResultTable::Row& row : table.rows) {
    html += "\n<tr>";
    for (const std::size_t i : shown)
      html += "<td>" + (std::isnan(row.values[i]) ? "" : table.text_of(row, i));
    if (!row.remark.empty())
      html += fmt::format("\n<tr><td class=remark colspan={}>{}", shown.size(), as_text(row.remark));
  }
  file_->write(html + "\n</table></div>\n");
}

}  // namespace beadloop
