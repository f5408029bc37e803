// Loaded ahead of FFmpeg, it adds up the CPU time of the two calls that decode.
#include <dlfcn.h>

#include <atomic>
#include <ctime>

namespace {

std::atomic<double> seconds{0};

double thread_seconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

int timed(void* function, void* context, void* argument) {
  const double start = thread_seconds();
  const int status = reinterpret_cast<int (*)(void*, void*)>(function)(context, argument);
  seconds += thread_seconds() - start;
  return status;
}

}  // namespace

extern "C" {

int avcodec_send_packet(void* context, void* packet) {
  static void* const real = dlsym(RTLD_NEXT, "avcodec_send_packet");
  return timed(real, context, packet);
}

int avcodec_receive_frame(void* context, void* frame) {
  static void* const real = dlsym(RTLD_NEXT, "avcodec_receive_frame");
  return timed(real, context, frame);
}

double decoder_seconds() { return seconds; }
}
