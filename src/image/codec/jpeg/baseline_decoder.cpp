#include "image/codec/jpeg/baseline_decoder.h"

#include "image/codec/formats.h"
#include "image/codec/jpeg/block_reader.h"
#include "image/codec/jpeg/crop_decoder.h"
#include "image/codec/jpeg/indexer.h"
#include "image/codec/seek_index_store.h"

namespace stoker::jpeg {

struct BaselineDecoder::Workspace {
  Workspace() {}  // not defaulted, which would have make_unique clear all the tables

  HuffmanTableCache tables;
  Indexer indexer;
  BlockReader reader;
};

BaselineDecoder::BaselineDecoder(SeekIndexStore* store) : store_(store) {}

BaselineDecoder::~BaselineDecoder() = default;

std::optional<IndexedFile> BaselineDecoder::index(FileBytes file) {
  const std::optional<Header> header = parse_header(file);
  return header ? index(file, *header, look_up(file, *header)) : std::nullopt;
}

std::optional<IndexedFile> BaselineDecoder::index(FileBytes file, const Header& header,
                                                  Entry entry) {
  if (!entry.index) {
    build(entry, file, header, workspace().tables.tables_for(header));
    workspace().indexer.release_if_large();
  }
  if (!entry.index) return std::nullopt;
  return IndexedFile{header, std::move(entry.index)};
}

bool BaselineDecoder::is_worthwhile(FileBytes file) {
  constexpr size_t kBreakEvenBytes = 5000;
  if (file.size() >= kBreakEvenBytes) return true;
  const std::optional<Header> header = parse_header(file);
  return header && workspace().tables.has_seen(*header);
}

bool BaselineDecoder::decode(const DecodeJob& job, CropDecoder& crops, CodecScratch& scratch) {
  check_request(job);
  const std::optional<Header> header = parse_header(job.file);
  if (!header || header->size != job.info.size) return false;
  Entry entry = look_up(job.file, *header);
  HuffmanTables& tables = workspace().tables.tables_for(*header);
  Workspace& space = workspace();
  const bool skims = !entry.index;
  if (skims) build(entry, job.file, *header, tables);
  bool is_decoded = false;
  if (entry.index) {
    const SeekableFile file{job.file, *header, *entry.index, tables,
                            skims && header->restart_interval == 0 ? &space.indexer : nullptr};
    const CropPlan plan = plan_crop(*header, job.request.crop, job.request.reduction);
    space.reader.start(file, plan.mcus);
    is_decoded = crops.decode(*header, plan, space.reader, job, scratch);
    space.reader.finish(is_decoded);
  }
  space.indexer.release_if_large();
  return is_decoded;
}

BaselineDecoder::Entry BaselineDecoder::look_up(FileBytes file, const Header& header) {
  if (store_ == nullptr || !can_afford_index(header, file.size())) return {};
  const uint64_t key = SeekIndexStore::key_of(file);
  std::shared_ptr<const SeekIndex> found = store_->find(key);
  return {key, found && fits(*found, header, file.size()) ? std::move(found) : nullptr};
}

void BaselineDecoder::build(Entry& entry, FileBytes file, const Header& header,
                            HuffmanTables& tables) {
  std::optional<SeekIndex> built = workspace().indexer.build(file, header, tables);
  if (!built) return;
  entry.index = std::make_shared<const SeekIndex>(std::move(*built));
  if (entry.key) store_->insert(*entry.key, entry.index);
}

BaselineDecoder::Workspace& BaselineDecoder::workspace() {
  if (!workspace_) workspace_ = std::make_unique<Workspace>();
  return *workspace_;
}

}  // namespace stoker::jpeg
