#include "source/folder_source.h"

namespace stoker {
namespace {

class ImageFolder final : public FolderSource {
 public:
  struct Arguments : FolderArguments {
    DecodeOptions decode;

    void declare(Parameters& parameters) {
      FolderArguments::declare(parameters);
      decode.declare(parameters);
    }
  };

  explicit ImageFolder(const Arguments& arguments)
      : FolderSource(arguments, FolderOf::images,
                     FieldSpec::of_files("image", FieldKind::image, arguments.decode)) {}

  void read(Sample& sample, const ReadContext& context) const override {
    if (context.wanted[kFile]) {
      sample.fields[kFile].add_file(files_.read(sample.index, context.buffers));
    }
    FolderSource::read(sample, context);
  }
};

STOKER_SOURCE("image_folder", ImageFolder);

}  // namespace
}  // namespace stoker
