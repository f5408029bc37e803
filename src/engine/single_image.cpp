#include "engine/single_image.h"

#include "cpu/reference.h"
#include "engine/group.h"
#include "engine/painter.h"
#include "op/apply.h"

namespace stoker {
namespace {

Tensor render_alone(Sample& sample, Backend backend) {
  const Program& program = sample.program(0);
  const Field& field = sample.fields[0];
  Tensor pixels = Tensor::allocate(program.output().dtype, rendered_shape(field, FieldKind::image));
  if (backend == Backend::reference) {
    run_reference(program, frame_view(field, FieldKind::image, 0), pixels.data);
    return pixels;
  }
  thread_local Painter painter;
  LoaderStatistics unread;
  std::exception_ptr error;
  painter.add(field, sample.schema->fields[0], pixels.data, error);
  painter.paint(unread);
  if (error) std::rethrow_exception(error);
  return pixels;
}

}  // namespace

Tensor decode_image(const Tensor& file, const std::string& name, const DecodeOptions& options) {
  const Schema schema{{{.name = "image", .kind = FieldKind::image, .decode = options}}};
  Sample sample{&schema, {{.encoded = {{file}}}}};
  try {
    return render_alone(sample, Backend::vector);
  } catch (const Error&) {
    std::rethrow_exception(name_sample_in(std::current_exception(), FailedIn::ops, name));
  }
}

Tensor transform_image(const Tensor& image, const std::vector<Op>& ops, int64_t seed,
                       Backend backend) {
  const Schema schema{{{"image", FieldKind::image}}};
  Sample sample{&schema, {{image}}};
  for (size_t number = 0; number < ops.size(); ++number) {
    const std::unique_ptr<Operation> operation = instantiate(ops[number]);
    if (operation->level() != OpLevel::image) {
      fail(ErrorKind::argument, "{} needs more than one image; use it in a pipeline's map().",
           ops[number].name());
    }
    apply_op(*operation, make_key(seed, 0, 0, number), sample, 1);
  }
  return render_alone(sample, backend);
}

}  // namespace stoker
