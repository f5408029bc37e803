// Walks JSON text without building a tree, which for an annotation file is several times its size.
//
// Why not simdjson: on 104 MB of COCO polygons its On Demand parser (3.0) took 0.36 s against 0.52,
// but 229 MB at the peak against 107, because it indexes the whole text first. That first pass also
// gives no position for a file that is cut inside a string, and refuses a whole file for one byte
// that is not UTF-8. Python's NaN and Infinity would still need a parser of our own.
#pragma once

#include <string>
#include <string_view>

namespace stoker {

// Each method takes the next value, or throws a decode error with the file, line and column.
class JsonCursor {
 public:
  // `text` outlives the cursor.
  JsonCursor(std::string_view text, std::string file);

  // The first character of the next value, or 0 at the end.
  char peek();

  // `visit(key)` takes each member's value. Members that are null count as left out.
  template <class Visit>
  void object(Visit visit) {
    expect('{', "an object");
    if (take('}')) return;
    do {
      const std::string key = text();
      expect(':', "':'");
      if (!take_word("null")) visit(std::string_view(key));
    } while (take(','));
    expect('}', "',' or '}'");
  }

  // `visit()` takes each item.
  template <class Visit>
  void array(Visit visit) {
    expect('[', "a list");
    if (take(']')) return;
    do {
      visit();
    } while (take(','));
    expect(']', "',' or ']'");
  }

  std::string text();

  // A finite number. Converters also write them in quotes, and flags as true and false.
  double number();
  int64_t integer();

  // Any number. Python writes NaN and Infinity, for which JavaScript writes null.
  double real();

  void skip(int depth = 0);
  void expect_end();

  [[noreturn]] void refuse(std::string_view cause) const;

 private:
  bool take(char mark);
  bool take_word(std::string_view word);
  void expect(char mark, std::string_view what);
  [[noreturn]] void refuse_next(std::string_view expected);

  std::string_view text_;
  std::string file_;
  size_t next_ = 0;
};

}  // namespace stoker
