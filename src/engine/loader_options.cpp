#include "engine/loader_options.h"

namespace stoker {

void LoaderOptions::declare(Parameters& parameters) {
  parameters.optional("threads", threads, "Workers; 0 works on the caller's.", between(0, 1024));
  parameters.optional("on_error", on_error, "What becomes of a bad sample.");
  parameters.optional("channels_first", channels_first, "NCHW, unless an op chose a layout.");
  parameters.optional("prefetch", prefetch, "Batches made ahead.", between(1, 1024));
  parameters.optional("read_ahead", read_ahead, "Bytes read ahead of the workers.", at_least(1));
  parameters.optional("seek_index", seek_index, "Keep and use JPEG seek indexes.");
  parameters.optional("seek_index_memory", seek_index_memory, "Bytes of them.", at_least(0));
  parameters.optional("cuda", cuda, "The number of the GPU to deliver to.", at_least(0));
  parameters.optional("placement", placement, "Where images for a GPU are decoded and augmented.");
  parameters.optional("images_only", images_only,
                      "Leave the fields that the CPU makes in host memory.");
  parameters.optional("device_workspace", device_workspace, "Bytes of GPU memory to work in.",
                      at_least(device::kLeastWorkspace));
}

}  // namespace stoker
