#include "tools/single_image.h"

#include "engine/cpu_image_stage.h"
#include "engine/render.h"
#include "engine/sample_error.h"
#include "image/cpu/bands.h"
#include "image/cpu/reference.h"
#include "op/bound_op.h"

namespace stoker {
namespace {

CpuImageStage& own_cpu_stage() {
  thread_local CpuImageStage cpu_stage;
  return cpu_stage;
}

class LoneImageServices final : public OpServices {
 public:
  void render(Sample& sample, std::span<const size_t> fields) override {
    BufferPool buffers;
    LoaderStatistics unread;
    render_in_place(own_cpu_stage(), sample, fields, buffers, unread);
  }
  std::string path_of(int64_t /*index*/) const override { return {}; }
  Sample partner(OpContext& /*context*/) override {
    fail(ErrorKind::usage, "a single image has no other sample to be combined with.");
  }
};

Tensor render_alone(Sample& sample, Backend backend) {
  const Program& program = sample.program(0);
  const Field& field = sample.fields[0];
  Tensor pixels = Tensor::allocate(program.output().dtype, rendered_shape(field, FieldKind::image));
  if (backend == Backend::reference) {
    render_in_bands(program, frame_view(field, FieldKind::image, 0), pixels.data, run_reference);
    return pixels;
  }
  CpuImageStage& cpu_stage = own_cpu_stage();
  LoaderStatistics unread;
  std::exception_ptr error;
  cpu_stage.add(field, sample.schema->fields[0], pixels.data, error);
  cpu_stage.run(unread);
  if (error) std::rethrow_exception(error);
  return pixels;
}

}  // namespace

Tensor decode_image(const Tensor& file, const std::string& name, const DecodeOptions& options) {
  Field field{};
  field.add_file(file);
  return decode_frames(field.deferred, name, options);
}

Tensor decode_frames(const std::shared_ptr<Deferred>& value, const std::string& name,
                     const DecodeOptions& options) {
  const Schema schema{{{.name = "image", .kind = FieldKind::image, .decode = options}}};
  Sample sample{&schema, {{.deferred = value}}};
  try {
    return render_alone(sample, Backend::vector);
  } catch (const Error&) {
    std::rethrow_exception(name_sample_in(std::current_exception(), FailedIn::ops, name));
  }
}

Tensor transform_image(const Tensor& image, const std::vector<Op>& ops, int64_t seed,
                       Backend backend) {
  Schema schema{{{"image", FieldKind::image}}};
  Sample sample{&schema, {{image}}};
  LoneImageServices services;
  for (size_t number = 0; number < ops.size(); ++number) {
    std::shared_ptr<Operation> operation = instantiate(ops[number]);
    const auto refuse = [&] {
      fail(ErrorKind::argument, "{} needs more than one image; use it in a pipeline's map().",
           ops[number].name());
    };
    if (operation->level() == OpLevel::batch) refuse();
    const BoundOp op = BoundOp::bind(std::move(operation), ops[number].description(), schema);
    if (schema.fields.size() > 1) refuse();
    OpContext context(make_key(seed, 0, 0, number), sample, services);
    op.apply(context);
  }
  return render_alone(sample, backend);
}

}  // namespace stoker
