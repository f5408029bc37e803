#include "op/operation.h"

namespace stoker {
namespace {

struct Grayscale {
  static constexpr ImageEffect kEffect = ImageEffect::edits;

  int channels = 1;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Converts to grey.\n\n"
        "`out = 0.299 R + 0.587 G + 0.114 B`, rounded as Pillow does.");
    parameters.optional("num_output_channels", channels, "1, or 3 equal ones.", between(1, 3));
  }

  void check() const {
    if (channels == 2)
      fail(ErrorKind::argument, "Grayscale: num_output_channels must be 1 or 3; got 2.");
  }

  void infer(const ImageForm& /*input*/, ImageForm& output) const { output.channels = channels; }

  void plan(Program& program) const {
    if (channels > 1 || program.output().channels > 1) program.append(Saturate{0, channels});
  }
};

struct RandomGrayscale {
  static constexpr ImageEffect kEffect = ImageEffect::edits;
  static constexpr double kProbability = 0.1;

  static void declare(Parameters& parameters) {
    parameters.doc(
        "Converts some images to grey, keeping their number of channels.\n\n"
        "`R = G = B = 0.299 R + 0.587 G + 0.114 B`");
  }

  static void plan(Program& program) { program.saturate(0); }
};

STOKER_OP(Grayscale);
STOKER_OP(RandomGrayscale);

}  // namespace
}  // namespace stoker
