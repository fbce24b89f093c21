// Turning nodes into the instructions of a program.
#pragma once

#include <functional>

#include "core/control.h"
#include "core/program.h"
#include "core/window.h"
#include "ops/op.h"
#include "ops/padding.h"

namespace omforge {

// The bytes that core interprets.
class Program {
 public:
  struct Needs {
    int64_t scratch_bytes = 0;  // for one thread
    double cost = 0;            // of the dearest branches, and of one round of each loop
    int64_t dearest_unit = 0;
    bool loops = false;
  };

  Program();

  std::string_view bytes() const;
  std::string_view instructions() const { return bytes().substr(sizeof(ProgramHeader)); }
  const Needs& needs() const { return needs_; }

 private:
  friend class Lowering;

  void append(const void* data, size_t size);

  std::vector<uint64_t> words_;
  Needs needs_;
};

class Lowering {
 public:
  using Operands = std::vector<const Value*>;
  using AddressOf = std::function<Address(const Value&)>;

  Lowering(Program& program, AddressOf address_of) : program_(program), address_of_(std::move(address_of)) {}

  template <class Kernel>
  void emit(const Kernel& kernel, const Operands& operands) {
    emit(AllKernels::number_of<Kernel>, kernel.work(), without_last_zeros(clean_bytes(kernel)), operands);
  }

  void emit(uint16_t kernel, const Work& work, std::string_view parameters, const Operands& operands);
  Address address_of(const Value& value) const { return address_of_(value); }

  // Emits the node's kernel with the usual operands: the first output, then the inputs.
  template <class Kernel>
  void emit(const Kernel& kernel, const Node& node) {
    Operands operands{node.output()};
    operands.insert(operands.end(), node.inputs().begin(), node.inputs().end());
    emit(kernel, operands);
  }

  // These leave out what is in its place already.
  void copy(const Value* to, const Value* from, std::span<const CopyAxis> axes, int64_t to_start = 0,
            int64_t from_start = 0);
  void copy_all(const Value* to, const Value* from);  // the stored elements, in order

  void graph(const Graph& graph);
  std::function<void(const Node&)> after_node;  // if set, graph() calls it when a node's instructions are out

  // An offset in the program. jump() gives one by which land() later aims that jump at the next instruction.
  using Label = int64_t;
  Label here() const { return std::ssize(program_.bytes()); }
  Label jump(const Jump& jump, const Value* operand = nullptr);
  void land(Label jump);
  double& cost() { return program_.needs_.cost; }

 private:
  static std::string_view without_last_zeros(std::span<const unsigned char> bytes);

  Program& program_;
  AddressOf address_of_;
};

// The axis that a blocked image's layout cuts into blocks.
inline int64_t channel_axis(const Layout& layout) {
  return static_cast<int64_t>(name_of(layout.origin).find('C'));
}

// Where a tensor keeps each of its axes.
std::vector<Placement> placements(const Type& type);

// The axes of a copy of `to`'s whole extent from a tensor of the same rank.
std::vector<CopyAxis> copy_axes(const Type& to, const Type& from);

// A tensor of rank 4 or 5, channels first.
Image image_of(const Type& type);

}  // namespace omforge
