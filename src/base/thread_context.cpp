#include "base/thread_context.h"

namespace stoker {
namespace {

thread_local ThreadContext* current_context = nullptr;

}  // namespace

ThreadContext::ThreadContext() : outer_(current_context) { current_context = this; }
ThreadContext::~ThreadContext() { current_context = outer_; }
ThreadContext* ThreadContext::current() { return current_context; }

void check_interrupt() {
  if (current_context != nullptr) current_context->check();
}

void report_progress(std::string_view task, int64_t done, int64_t total) {
  if (current_context != nullptr) current_context->progress(task, done, total);
}

}  // namespace stoker
