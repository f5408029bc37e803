#pragma once

#include <memory>

#include "base/image.h"
#include "image/program/program.h"

namespace stoker {

// Runs programs on the vector kernels, one image at a time, keeping its scratch memory.
class Renderer final : public RowSink {
 public:
  Renderer();
  ~Renderer() override;

  // `destination` is dense, of the program's output type and layout. The input then arrives through
  // accept(), whole or in strips, and the last row completes the result. `program` must stay alive
  // until then.
  void start(const Program& program, std::byte* destination);
  void accept(const ImageView& strip, int first_row) override;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace stoker
