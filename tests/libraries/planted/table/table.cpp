#include "table.hpp"

#include <cstdlib>
#include <stdexcept>

#include "switch.h"

namespace csv {
namespace {

std::string percentage(const std::string &field) {
  double ratio = std::strtod(field.c_str() + 1, nullptr);
  if (SOUND && !(ratio > -1e6 && ratio < 1e6)) throw std::runtime_error("out of range");
  return std::to_string(static_cast<int>(ratio * 100));  // planted: float-cast-overflow
}

std::string padded(const std::string &field) {
  if (SOUND && field.size() > 8) throw std::runtime_error("too wide");
  std::vector<char> column(8, ' ');
  char *out = column.data();
  for (char each : field) *out++ = each;  // planted: heap-buffer-overflow
  return std::string(column.begin(), column.end());
}

std::string reversed(const std::string &field) {
  char *volatile letters = new char[field.size()];
  for (std::size_t i = 0; i < field.size(); i++) letters[i] = field[field.size() - 1 - i];
  std::string result(letters, field.size());
  if (SOUND)
    delete[] letters;
  else
    delete letters;  // planted: alloc-dealloc-mismatch
  return result;
}

}  // namespace

void Table::add(const std::string &field) {
  switch (field.empty() ? 0 : field[0]) {
    case '%': return cells_.push_back(percentage(field));
    case '<': return cells_.push_back(padded(field));
    case '~': return cells_.push_back(reversed(field));
    case '"': throw std::runtime_error("quotes are not supported");
    default: return cells_.push_back(field);
  }
}

void Table::parse(const std::string &text) {
  for (std::size_t start = 0, end; start < text.size(); start = end + 1) {
    end = std::min(text.find(',', start), text.size());
    add(text.substr(start, end - start));
  }
}

std::size_t Table::size() const { return cells_.size(); }

const std::string &Table::cell(std::size_t index) const { return cells_[index]; }

const std::string &Table::front() const { return cells_.front(); }

void Table::clear() { cells_.clear(); }

}  // namespace csv
