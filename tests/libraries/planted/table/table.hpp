// Comma-separated values.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace csv {

class Table {
 public:
  // Throws std::runtime_error if the text is malformed.
  void parse(const std::string &text);

  std::size_t size() const;

  // `index` must be less than size(). The reference lasts until the table changes.
  const std::string &cell(std::size_t index) const;

  // The table must not be empty.
  const std::string &front() const;

  void clear();

 private:
  void add(const std::string &field);

  std::vector<std::string> cells_;
};

}  // namespace csv
