#include "cpu/renderer.h"

#include <cstring>
#include <vector>

#include "cpu/reference.h"

namespace stoker {

struct Renderer::State {
  const Program* program = nullptr;
  std::byte* destination = nullptr;
  std::vector<std::byte> input;
};

Renderer::Renderer() : state_(std::make_unique<State>()) {}
Renderer::~Renderer() = default;

void Renderer::start(const Program& program, std::byte* destination) {
  state_->program = &program;
  state_->destination = destination;
  state_->input.resize(program.input().bytes());
}

void Renderer::accept(const ImageView& strip, int first_row) {
  const ImageView whole = state_->program->input().view(state_->input.data());
  for (int y = 0; y < strip.size.height; ++y) {
    std::memcpy(whole.row(first_row + y), strip.row(y), strip.row_bytes());
  }
  if (first_row + strip.size.height == whole.size.height) {
    run_reference(*state_->program, whole, state_->destination);
  }
}

}  // namespace stoker
