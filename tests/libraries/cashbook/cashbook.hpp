#pragma once

#include <iosfwd>
#include <string>
#include <vector>

namespace cashbook {

enum class Rounding { down = 2, up = 7 };

// A view into a book, which must outlive it.
class Entry {
 public:
  Entry() = default;
  long amount(Rounding rounding = Rounding::up) const;

 private:
  friend class Book;
  explicit Entry(const long *cents) : cents_(cents) {}
  const long *cents_ = nullptr;
};

class Readable {
 public:
  virtual ~Readable() = default;
  virtual std::size_t size() const = 0;
  bool is_empty() const;
};

class Book : public Readable {
 public:
  // Both throw on anything but digits and commas.
  void parse(const std::string &text, char separator = ',');
  void parse(std::istream &input);
  void write(std::ostream &output) const;
  std::size_t size() const override;
  Entry first() const;
  void clear();

 private:
  void tidy();
  std::vector<long> cents_;
};

}  // namespace cashbook
