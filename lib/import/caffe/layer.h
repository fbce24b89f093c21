// One layer, as the function that imports it sees it.
#pragma once

#include "exec/term.h"
#include "import/caffe/import.h"
#include "import/text_message.h"

namespace omforge::caffe {

class Layer;

struct Importer {
  std::string_view type;
  Values (*import)(Layer&);
  // The message that holds its settings, then those that it knows, all parted by blanks. Forks of Caffe add
  // settings that change the result, so any other is refused.
  std::string_view settings = {};
  bool atc_reads = true;
};

const Importer* find_importer(std::string_view type);  // null if there is none

// Each family's rows, in the file of that name.
std::span<const Importer> math_importers(), norm_importers(), product_importers(), rcnn_importers(),
    recurrent_importers(), shape_importers(), ssd_importers(), window_importers(), yolo_importers();

struct Bottom {
  Value* value;
  Value* origin;  // the first bottom of the layer that wrote it, if that has any
};

class Layer : public Builder {
 public:
  struct Parts {
    const Importer& importer;
    const TextField& message;
    std::vector<Bottom> bottoms;
    std::vector<Weight> blobs;
    size_t tops;
  };

  Layer(Imported& model, std::string name, Parts parts);

  const TextField& message() const { return parts_.message; }
  size_t tops() const { return parts_.tops; }
  size_t bottoms() const { return parts_.bottoms.size(); }
  const Bottom& bottom(size_t slot) const;

  // Indices are kept as integers until a layer computes with them.
  Term in(size_t slot = 0) { return term(bottom(slot).value).cast(DType::f32); }
  Values inputs();
  Term image(size_t slot = 0);  // which must have four axes
  const Dims& dims(size_t slot = 0) const { return bottom(slot).value->type.dims; }
  int64_t rank(size_t slot = 0) const { return std::ssize(dims(slot)); }
  // The product of the sizes of the first bottom's axes from `first` up to `end`.
  Dim count(int64_t first, int64_t end) const {
    return product({dims().begin() + first, dims().begin() + end});
  }

  Term term(Value* value) { return {*this, value}; }
  Term number(double value) { return term(scalar(value, DType::f32)); }
  Term numbers(Floats values, const Ints& sizes);
  // 0, 1, ... as floats, along an axis that has `trailing` axes after it.
  Term positions(const Dim& count, int64_t trailing);

  // The settings.
  const TextField& param() const { return *param_; }
  bool has(std::string_view name) const { return param_->has(name); }
  int64_t integer(std::string_view name, int64_t otherwise) const { return param_->get(name, otherwise); }
  int64_t positive(std::string_view name,
                   int64_t otherwise = 0) const;  // without a default, it must be given
  float real(std::string_view name, float otherwise) const { return param_->get(name, otherwise); }
  bool flag(std::string_view name, bool otherwise) const { return param_->get(name, otherwise); }
  Ints integers(std::string_view name) const { return param_->list<int64_t>(name); }
  Floats reals(std::string_view name, Floats otherwise = {}) const;
  int64_t axis(int64_t otherwise, std::string_view name = "axis") const {
    return axis_in(integer(name, otherwise), rank());
  }
  // One of an enumeration's words, which are given in the order of their numbers.
  std::string_view word(std::string_view name, std::initializer_list<std::string_view> words,
                        std::string_view otherwise) const;

  // If the file lacks the layer, a `filler` that draws no random numbers gives the values, as in Caffe.
  Term blob(size_t index, const Sizes& sizes, std::string_view filler = {},
            std::optional<float> usual = std::nullopt);
  // The last blob, or null without a bias_term.
  Value* bias(size_t index, const Sizes& sizes, bool by_default);
  const std::vector<Weight>& blobs() const { return parts_.blobs; }

  // For work that treats channels alike. An InnerProduct may have left its result as an image of one pixel,
  // and then it can stay one.
  Term as_pixel();
  template <class Work>
  Values by_channel(const Work& work) {
    return {term(work(as_pixel())).reshape(dims())};
  }

  void warn(std::string_view what);
  // `what` continues "the vendor's parser ...".
  void departs(std::string_view what, bool changes_result);

 private:
  void refuse_unknown_settings() const;

  Imported& model_;
  Parts parts_;
  const TextField* param_;
};

// The sizes in each BlobShape of a message, or in its older lists num, channels, height and width.
std::vector<Ints> listed_shapes(const TextField& message, std::string_view field = "shape");

// The same dims, with as many 1s after them as make `rank` axes from `axis` on.
Dims aligned(Dims dims, int64_t axis, int64_t rank);

}  // namespace omforge::caffe
