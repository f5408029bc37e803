#include "common.h"

#include <array>
#include <cstdio>
#include <cstdlib>
#include <utility>

namespace stoker::video::ffmpeg {
namespace {

thread_local std::string* captured = nullptr;

bool reports_damage(int level, std::string_view format) {
  // H.264 says this after each start inside an open group, about frames that nothing needs.
  if (format.starts_with("mmco: unref short failure")) return false;
  return level <= AV_LOG_ERROR || format.starts_with("concealing");
}

void log_line(void* context, int level, const char* format, va_list arguments) {
  if (captured == nullptr) return av_log_default_callback(context, level, format, arguments);
  constexpr int kLevelBits = 0xff;  // A colour may lie above them.
  if (!captured->empty() || !reports_damage(level & kLevelBits, format)) return;
  std::array<char, 200> line{};
  std::vsnprintf(line.data(), line.size(), format, arguments);
  *captured = line.data();
  captured->erase(captured->find_last_not_of(".!\n ") + 1);
}

}  // namespace

LogCapture::LogCapture(std::string& message) : outer_(std::exchange(captured, &message)) {
  // Each time, since another package that uses the same libraries may have set its own.
  av_log_set_callback(&log_line);
}

LogCapture::~LogCapture() { captured = outer_; }

std::string error_text(int code) {
  std::array<char, AV_ERROR_MAX_STRING_SIZE> text{};
  av_strerror(code, text.data(), text.size());
  return text.data();
}

// The matrix takes the point (x, y) to (a x + c y, b x + d y).
uint8_t orientation_of(const uint8_t* display_matrix) {
  if (display_matrix == nullptr) return 1;
  std::array<int32_t, 5> entries{};
  std::memcpy(entries.data(), display_matrix, sizeof(entries));
  const auto [a, b, perspective, c, d] = entries;
  if (std::llabs(a) >= std::llabs(b)) return a >= 0 ? (d >= 0 ? 1 : 4) : (d >= 0 ? 2 : 3);
  return b > 0 ? (c > 0 ? 5 : 6) : (c > 0 ? 8 : 7);
}

}  // namespace stoker::video::ffmpeg
