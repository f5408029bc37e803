// Whatever header our parser accepts, libjpeg-turbo accepts too and reads in the same way.
#include <algorithm>
#include <numeric>

#include "image/codec/jpeg/block_math.h"
#include "image/codec/jpeg/huffman_tables.h"
#include "image/codec/libjpeg_errors.h"
#include "support.h"

namespace stoker::jpeg::comparison {
namespace {

bool same_table(const HuffmanSpec& ours, const JHUFF_TBL& theirs) {
  const int count = std::accumulate(ours.counts, ours.counts + kMaxCodeLength, 0);
  return std::equal(ours.counts, ours.counts + kMaxCodeLength, theirs.bits + 1) &&
         std::equal(ours.symbols, ours.symbols + count, theirs.huffval);
}

void compare_component(const Component& ours, const jpeg_decompress_struct& codec, int number) {
  const jpeg_component_info& theirs = codec.comp_info[number];
  require(codec.cur_comp_info[number] == &theirs, "the scan has the components in order");
  require(same_table(ours.dc, *codec.dc_huff_tbl_ptrs[theirs.dc_tbl_no]) &&
              same_table(ours.ac, *codec.ac_huff_tbl_ptrs[theirs.ac_tbl_no]),
          "the Huffman tables agree");
  for (int i = 0; i < kBlockSize; ++i) {
    require(static_cast<uint16_t>(ours.quantizer[i]) ==
                theirs.quant_table->quantval[natural_position(i)],
            "the quantizers agree");
  }
}

void compare_headers(FileBytes file, const Header& header) {
  LibjpegErrors errors;
  jpeg_decompress_struct codec = {};
  codec.err = &errors;
  require(errors.attempt([&] {
    jpeg_create_decompress(&codec);
    jpeg_mem_src(&codec, file.data(), file.size());
    jpeg_read_header(&codec, TRUE);
    jpeg_start_decompress(&codec);
  }),
          "libjpeg accepts the header");
  require(Size{static_cast<int>(codec.image_width), static_cast<int>(codec.image_height)} ==
              header.size,
          "the sizes agree");
  require(probe_jpeg(file).size == header.size, "the probe finds the same size");
  require(codec.jpeg_color_space == (header.component_count == 1 ? JCS_GRAYSCALE : JCS_YCbCr),
          "the colour spaces agree");
  require(jpeg_has_multiple_scans(&codec) == FALSE && codec.arith_code == FALSE,
          "there is one Huffman scan");
  require(codec.src->next_input_byte == file.data() + header.scan_start,
          "the scans start together");
  require(static_cast<int>(codec.restart_interval) == header.restart_interval &&
              static_cast<int>(codec.MCUs_per_row) == header.mcu_columns &&
              static_cast<int>(codec.MCU_rows_in_scan) == header.mcu_rows &&
              codec.blocks_in_MCU == header.mcu_blocks(),
          "the MCUs agree");
  for (int i = 0; i < header.component_count; ++i)
    compare_component(header.components[i], codec, i);
  jpeg_destroy_decompress(&codec);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static HuffmanTables tables;
  if (const std::optional<Header> header = parse_header({data, size})) {
    compare_headers({data, size}, *header);
    tables.prepare(*header);
    tables.prepare_skimming(size);
  }
  return 0;
}

}  // namespace stoker::jpeg::comparison
