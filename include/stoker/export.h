#pragma once

// Marks the public C++ API. Every other symbol of the library is hidden.
#define STOKER_API __attribute__((visibility("default")))
