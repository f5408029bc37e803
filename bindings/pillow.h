#pragma once

namespace stoker::python {

// Starts a Python thread for each engine thread that waits for Pillow and has none. Needs the GIL.
void start_pillow_threads();

}  // namespace stoker::python
