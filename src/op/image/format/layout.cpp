#include "op/operation.h"

namespace stoker {
namespace {

struct ChannelsFirst {
  static constexpr ImageEffect kEffect = ImageEffect::edits;
  static constexpr bool kAlways = true;

  static void declare(Parameters& parameters) {
    parameters.doc(
        "Gives batches of shape (N, C, H, W), whatever the framework.\n\n"
        "It says how the result is written, so it may stand anywhere among the ops.");
  }

  static void plan(Program& program) { program.set_layout(Layout::nchw); }
};

struct ChannelsLast {
  static constexpr ImageEffect kEffect = ImageEffect::edits;
  static constexpr bool kAlways = true;

  static void declare(Parameters& parameters) {
    parameters.doc(
        "Gives batches of shape (N, H, W, C), whatever the framework.\n\n"
        "It says how the result is written, so it may stand anywhere among the ops.");
  }

  static void plan(Program& program) { program.set_layout(Layout::nhwc); }
};

STOKER_OP(ChannelsFirst);
STOKER_OP(ChannelsLast);

}  // namespace
}  // namespace stoker
