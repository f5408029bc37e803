#include "image/codec/jpeg/progressive/progressive_decoder.h"

#include "image/codec/formats.h"
#include "image/codec/jpeg/crop_decoder.h"
#include "image/codec/jpeg/progressive/scan_reader.h"
#include "image/codec/seek_index_store.h"

namespace stoker::jpeg {

struct ProgressiveDecoder::Workspace {
  Scans scans;
  ScanIndex index;
  ScanReader reader;
};

ProgressiveDecoder::ProgressiveDecoder(SeekIndexStore* store)
    : store_(store), workspace_(std::make_unique<Workspace>()) {}

ProgressiveDecoder::~ProgressiveDecoder() = default;

// Opens the file, and calls `read(has_index, index)`. If there is no index yet, `read` has to fill
// it, unless it is null because it is not to be stored.
template <class Read>
ProgressiveDecoder::Indexing ProgressiveDecoder::with_file(FileBytes file, Read read) {
  Scans& scans = workspace_->scans;
  ScanIndex& index = workspace_->index;
  const auto run = [&] {
    if (!scans.open(file)) return Indexing::declined;
    const int segment_mcus = ScanIndex::affordable_segment_mcus(scans, file.size());
    if (store_ == nullptr || segment_mcus == 0) {
      return read(false, nullptr) ? Indexing::too_small : Indexing::declined;
    }
    const uint64_t key = SeekIndexStore::key_of(file);
    const std::shared_ptr<const SeekIndex> found = store_->find(key);
    const bool has_index = found && index.unpack(scans, *found);
    if (!has_index) index.reshape(scans, segment_mcus);
    if (!read(has_index, &index)) return Indexing::declined;
    if (!has_index) store_->insert(key, std::make_shared<const SeekIndex>(index.pack(scans)));
    return Indexing::indexed;
  };
  const Indexing outcome = run();
  // One huge image must not leave every thread holding its size.
  if (scans.held_bytes() + index.held_bytes() > size_t{32} << 20) *workspace_ = {};
  return outcome;
}

ProgressiveDecoder::Indexing ProgressiveDecoder::index(FileBytes file) {
  return with_file(file, [&](bool has_index, ScanIndex* index) {
    workspace_->reader.start_indexing(workspace_->scans, index, 0);
    return has_index || workspace_->reader.skim_to(workspace_->scans.header().mcu_rows);
  });
}

bool ProgressiveDecoder::decode(const DecodeJob& job, CropDecoder& crops, CodecScratch& scratch) {
  check_request(job);
  return Indexing::declined != with_file(job.file, [&](bool has_index, ScanIndex* index) {
           const Scans& scans = workspace_->scans;
           if (scans.header().size != job.info.size) return false;
           const CropPlan plan = plan_crop(scans.header(), job.request.crop, job.request.reduction);
           ScanReader& reader = workspace_->reader;
           if (has_index) {
             reader.start_seeking(scans, *index);
           } else {
             reader.start_indexing(scans, index, plan.mcus.bottom());
           }
           return crops.decode(scans.header(), plan, reader, job, scratch);
         });
}

}  // namespace stoker::jpeg
