#include "cashbook.hpp"

#include <istream>
#include <ostream>
#include <stdexcept>

namespace cashbook {

long Entry::amount(Rounding rounding) const { return cents_ ? (*cents_ + (rounding == Rounding::up ? 99 : 0)) / 100 : 0; }

bool Readable::is_empty() const { return size() == 0; }

void Book::parse(const std::string &text, char separator) {
  long value = 0;
  for (char letter : text) {
    if (letter == separator) {
      cents_.push_back(value);
      value = 0;
    } else if (letter >= '0' && letter <= '9') {
      value = (value * 10 + letter - '0') % 1000000;
    } else {
      throw std::invalid_argument("not an amount");
    }
  }
  tidy();
}

void Book::parse(std::istream &input) {
  for (std::string line; std::getline(input, line);) parse(line);
}

void Book::write(std::ostream &output) const {
  for (long value : cents_) output << value << ',';
}

std::size_t Book::size() const { return cents_.size(); }
Entry Book::first() const { return cents_.empty() ? Entry() : Entry(&cents_[0]); }
void Book::clear() { std::vector<long>().swap(cents_); }
void Book::tidy() { cents_.shrink_to_fit(); }

}  // namespace cashbook
