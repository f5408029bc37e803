// Progressive files with scans of any shape. The fuzz targets' seeds come from here too.
#pragma once

#include <cstdio>  // jpeglib.h needs it first
#include <cstdlib>
#include <vector>

#include <jpeglib.h>

#include "jpeg/comparison.h"

namespace stoker::jpeg::comparison {

using ScanScript = std::vector<jpeg_scan_info>;

// Cuts each component into bands at random, and gives their bits in random order.
inline ScanScript random_script(Rng& rng, int components) {
  ScanScript script;
  ScanScript waiting;
  const auto add = [&](jpeg_scan_info scan, ScanScript& scans) {
    scan.Al = rng.integer(0, 3);
    scans.push_back(scan);
  };
  for (int first = 0, count = 0; first < components; first += count) {
    count = rng.integer(1, components - first);
    add({count, {first, first + 1, first + 2}}, script);
  }
  const auto refine = [&](jpeg_scan_info scan) {
    scan.Ah = scan.Al--;
    if (scan.Al >= 0) waiting.push_back(scan);
  };
  for (const jpeg_scan_info& scan : script) refine(scan);
  for (int component = 0; component < components; ++component) {
    for (int first = 1, last = 0, bands = rng.integer(1, 4); first < kBlockSize; first = last + 1) {
      last = --bands == 0 ? kBlockSize - 1 : rng.integer(first, kBlockSize - 1);
      add({1, {component}, first, last}, waiting);
    }
  }
  while (!waiting.empty()) {
    std::swap(waiting[rng.below(std::ssize(waiting))], waiting.back());
    script.push_back(waiting.back());
    waiting.pop_back();
    refine(script.back());
  }
  return script;
}

// The same coefficients in other scans. An empty script means libjpeg's usual one.
inline Bytes with_scans(const Bytes& file, const ScanScript& script, int restart_interval = 0) {
  jpeg_error_mgr errors;
  jpeg_decompress_struct in;
  jpeg_compress_struct out;
  in.err = out.err = jpeg_std_error(&errors);
  jpeg_create_decompress(&in);
  jpeg_create_compress(&out);
  jpeg_mem_src(&in, file.data(), file.size());
  jpeg_read_header(&in, TRUE);
  jvirt_barray_ptr* const coefficients = jpeg_read_coefficients(&in);
  jpeg_copy_critical_parameters(&in, &out);
  jpeg_simple_progression(&out);
  if (!script.empty()) {
    out.scan_info = script.data();
    out.num_scans = static_cast<int>(script.size());
  }
  out.restart_interval = restart_interval;
  unsigned char* data = nullptr;
  unsigned long size = 0;
  jpeg_mem_dest(&out, &data, &size);
  jpeg_write_coefficients(&out, coefficients);
  jpeg_finish_compress(&out);
  jpeg_destroy_compress(&out);
  jpeg_destroy_decompress(&in);
  Bytes result(data, data + size);
  std::free(data);
  return result;
}

inline Bytes make_progressive(Rng& rng, const Recipe& recipe) {
  const ScanScript script = rng.chance(0.3) ? ScanScript() : random_script(rng, recipe.channels);
  return with_scans(make_jpeg(recipe), script, recipe.options.restart_interval);
}

}  // namespace stoker::jpeg::comparison
