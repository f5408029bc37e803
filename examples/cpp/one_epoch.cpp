// Reads one epoch of augmented batches from a folder of class folders: one_epoch FOLDER

#include <stoker/stoker.h>

#include <iostream>
#include <numeric>

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::cerr << "usage: one_epoch FOLDER\n";
    return 2;
  }
  using stoker::Op;
  const Op normalize("Normalize", {{"mean", stoker::List{0.485, 0.456, 0.406}},
                                   {"std", stoker::List{0.229, 0.224, 0.225}}});
  const stoker::Pipeline pipeline =
      stoker::image_folder(argv[1])
          .shuffle(/*seed=*/0)
          .map({Op("RandomResizedCrop", {{"size", 224}}), Op("HorizontalFlip"), normalize})
          .batch(32);

  stoker::Loader loader(pipeline);
  for (const stoker::Batch& batch : loader) {
    const stoker::Tensor& images = batch["image"].tensor;
    const float* values = images.as<float>();
    const int64_t count = images.shape.elements();
    const double mean = std::accumulate(values, values + count, 0.0) / static_cast<double>(count);
    const int64_t label = *batch["label"].tensor.as<int64_t>();
    std::cout << images.shape.to_string() << " mean " << mean << " first "
              << pipeline.classes()[static_cast<size_t>(label)] << '\n';
  }
} catch (const stoker::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
