// Refuses images whose content a conversion would lose: 12-bit data in a 16-bit file, which comes
// out nearly black, and a drawing that is held in alpha alone, which comes out blank.
//
// A verdict is about the whole image, so that it is the same for every crop. Nearly always the
// crop's first rows prove that the image is fine. Only if the whole crop fails to prove it is the
// image decoded again, in full. Files of 8 bits with no alpha, such as JPEGs, are not examined.
#pragma once

#include "image/codec/formats.h"

namespace stoker {

void decode_with_checks(const DecodeJob& job, CodecScratch& scratch, DecodeFunction decode);

}  // namespace stoker
