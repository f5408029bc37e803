#include "op/arguments.h"

namespace stoker {
namespace {

struct WarpMatrix {
  std::vector<std::vector<double>> rows;
  std::optional<Size> size;
  Warping warping;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Warps by a given affine or perspective matrix.\n\n"
        "`out[y, x] = in[v / w, u / w]`, where `(u, v, w) = matrix @ (x, y, 1)` and the centre of "
        "the first pixel is (0, 0). Put `Cast(\"float32\")` first for a result that is not "
        "rounded.");
    parameters.required("matrix", rows, "2x3 or 3x3, from the result to the input.");
    parameters.optional("size", size, "The result's (height, width); None keeps it.", kSide);
    warping.declare(parameters);
  }

  void check() const {
    bool fits = rows.size() == 2 || rows.size() == 3;
    for (const std::vector<double>& row : rows) fits = fits && row.size() == 3;
    if (!fits) fail(ErrorKind::argument, "WarpMatrix: matrix must be 2 or 3 rows of 3 numbers.");
  }

  void infer(const ImageForm& input, ImageForm& output) const {
    output.size = size ? size : input.size;
  }

  void plan(Program& program) const {
    Matrix matrix;
    for (size_t i = 0; i < rows.size(); ++i) {
      for (size_t j = 0; j < 3; ++j) matrix.m[i][j] = rows[i][j];
    }
    warping.warp(program, matrix, size.value_or(program.size()));
  }
};

STOKER_OP(WarpMatrix);

}  // namespace
}  // namespace stoker
