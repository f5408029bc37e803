#include "engine/render.h"

#include <algorithm>

#include "base/lists.h"

namespace stoker {

void render_in_place(CpuImageStage& cpu_stage, Sample& sample, std::span<const size_t> fields,
                     BufferPool& buffers, LoaderStatistics& statistics) {
  struct Rendering {
    size_t field;
    Layout layout;
    Tensor pixels;
  };
  const std::vector<FieldSpec>& specs = sample.schema->fields;
  std::vector<Rendering> renderings;
  for (const size_t i : fields) {
    const Field& field = sample.fields[i];
    const bool is_listed_twice = position_of(i, renderings, &Rendering::field).has_value();
    if (is_listed_twice || (!field.deferred && (!field.program || field.program->empty())))
      continue;
    Program& program = sample.program(i);
    if (!field.history) sample.fields[i].history = GeometryHistory::starting_after(program);
    const Layout layout = program.layout();
    program.set_layout(Layout::nhwc);
    renderings.push_back({i, layout,
                          buffers.lease(rendered_dtype(field, specs[i].kind),
                                        rendered_shape(field, specs[i].kind))});
  }
  std::exception_ptr error;
  for (const Rendering& each : renderings) {
    cpu_stage.add(sample.fields[each.field], specs[each.field], each.pixels.data, error);
  }
  cpu_stage.run(statistics);
  if (error) std::rethrow_exception(error);
  for (Rendering& each : renderings) {
    sample.program(each.field).set_layout(each.layout);
    sample.fields[each.field].set_pixels(std::move(each.pixels), specs[each.field].kind);
  }
}

}  // namespace stoker
