#include "codec/jpeg/baseline_decoder.h"

#include "codec/formats.h"
#include "codec/jpeg/crop_decoder.h"
#include "codec/jpeg/indexer.h"
#include "codec/row_writer.h"
#include "codec/seek_index_store.h"

namespace stoker::jpeg {

struct BaselineDecoder::Workspace {
  HuffmanTables tables;
  Indexer indexer;
  CropDecoder crops;
};

BaselineDecoder::BaselineDecoder(SeekIndexStore* store) : store_(store) {}

BaselineDecoder::~BaselineDecoder() = default;

std::optional<IndexedFile> BaselineDecoder::find_index(FileBytes file) { return open(file, false); }

std::optional<IndexedFile> BaselineDecoder::index(FileBytes file) { return open(file, true); }

std::optional<IndexedFile> BaselineDecoder::open(FileBytes file, bool may_build) {
  const std::optional<Header> header = parse_header(file);
  if (!header) return std::nullopt;
  const bool is_stored = store_ != nullptr && can_afford_index(*header, file.size());
  const uint64_t key = is_stored ? SeekIndexStore::key_of(file) : 0;
  if (is_stored) {
    std::shared_ptr<const SeekIndex> found = store_->find(key);
    if (found && fits(*found, *header, file.size())) return IndexedFile{*header, std::move(found)};
  }
  if (!may_build) return std::nullopt;

  Workspace& workspace = workspace_for(*header);
  std::optional<SeekIndex> built = workspace.indexer.build(file, *header, workspace.tables);
  // One huge image must not leave every thread holding its size.
  if (workspace.indexer.held_bytes() > size_t{32} << 20) workspace.indexer = {};
  if (!built) return std::nullopt;
  auto index = std::make_shared<const SeekIndex>(std::move(*built));
  if (is_stored) store_->insert(key, index);
  return IndexedFile{*header, std::move(index)};
}

bool BaselineDecoder::decode(const DecodeJob& job, CodecScratch& scratch) {
  check_request(job);
  const std::optional<IndexedFile> file = index(job.file);
  if (!file || file->header.size != job.info.size) return false;
  const Header& header = file->header;
  const bool is_gray = header.component_count == 1 && job.request.color != Color::rgb;
  const PixelFormat format{is_gray ? PixelLayout::gray : PixelLayout::rgb};
  RowWriter writer(job, format, scratch);
  Workspace& workspace = workspace_for(header);
  return workspace.crops.decode({job.file, header, *file->index, workspace.tables},
                                plan_crop(header, job.request.crop, job.request.reduction),
                                format.channels(), writer);
}

BaselineDecoder::Workspace& BaselineDecoder::workspace_for(const Header& header) {
  if (!workspace_) workspace_ = std::make_unique<Workspace>();
  workspace_->tables.prepare(header);
  return *workspace_;
}

}  // namespace stoker::jpeg
