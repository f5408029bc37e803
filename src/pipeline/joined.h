#pragma once

#include "pipeline/pipeline_spec.h"
#include "pipeline/relabelling.h"
#include "stoker/pipeline.h"

namespace stoker {

// The sources of several pipelines as one, numbered one after another. It has the fields that they
// all have, and classes are matched by name. The steps concat and mix then bring in their orders.
class JoinedSource final : public Source {
 public:
  struct Arguments {
    std::vector<Value> parts;

    void declare(Parameters& parameters) {
      parameters.required("parts", parts, "The pipelines' descriptions.");
    }
  };

  struct Part {
    Pipeline pipeline;
    int64_t first;                        // the number here of its sample 0
    std::vector<size_t> fields;           // its number for each field here
    std::vector<Relabelling> relabelled;  // for each field here
    uint64_t key_of_classes = 0;          // its own names, which decide what its labels become

    const Source& source() const { return *pipeline.spec()->source; }
    const Schema& schema() const { return pipeline.spec()->schema; }
  };

  explicit JoinedSource(const Arguments& arguments);
  explicit JoinedSource(const std::vector<Pipeline>& pipelines);

  const std::vector<Part>& parts() const { return parts_; }

  int64_t size() const override;
  Access access() const override;
  bool calls_host() const override { return any_part(&Source::calls_host); }
  bool calls_user_code() const override { return any_part(&Source::calls_user_code); }
  bool is_random() const override { return any_part(&Source::is_random); }
  std::optional<ShardLayout> shard_layout() const override;
  int samples_read_together() const override;
  bool has_ranges(size_t field) const override;
  FileRange range_of(int64_t index, size_t field) const override;
  std::unique_ptr<Reader> reader(const ReadContext& context) const override;
  std::string name(int64_t index) const override;
  std::string locate(int64_t index) const override;
  uint64_t fingerprint() const override { return key_of_parts(&Source::fingerprint); }
  uint64_t annotation_fingerprint() const override {
    return key_of_parts(&Source::annotation_fingerprint);
  }
  std::optional<uint64_t> sample_version(int64_t index) const override;
  std::optional<Tensor> column(size_t field) const override;

 private:
  class JoinedReader;

  void choose_fields();
  void merge_field(const FieldSpec& own, size_t part);
  void merge_classes(size_t field);
  const Part& part_of(int64_t index) const;
  bool any_part(bool (Source::*has)() const) const;
  uint64_t key_of_parts(uint64_t (Source::*key_of)() const) const;

  std::vector<Part> parts_;
};

// A pipeline over the joined sources, which are not opened again.
Pipeline join_pipelines(const std::vector<Pipeline>& pipelines);

}  // namespace stoker
