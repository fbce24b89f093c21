#include <bit>

#include "check_pass.h"
#include "exec/builder.h"
#include "ops/group.h"
#include "support/text.h"

namespace omforge {
namespace {

Graph lowered(Graph graph, std::string_view chip, bool plain, Precision precision = Precision::fp16) {
  PassContext context{.chip = find_chip(chip)->family, .precision = precision, .verify_each = true};
  context.fusions.turn_all(Fusions::ub, !plain);
  context.order = plain ? Order::stable : Order::least_memory;
  run_passes(graph, lower_passes(), context);
  return graph;
}

std::vector<uint32_t> bits(const Floats& values) {
  std::vector<uint32_t> result;
  for (const float value : values) result.push_back(std::bit_cast<uint32_t>(value));
  return result;
}

// Groups, the order and shared memory must not change a single bit.
Graph check_bits(const std::function<Graph()>& make, std::string_view chip,
                 Precision precision = Precision::fp16) {
  INFO(to_text(lowered(make(), chip, /*plain=*/false, precision)));
  const Floats want =
      run_on_random_inputs(lowered(make(), chip, /*plain=*/true, precision), {.allowed = false});
  const bool same =
      bits(run_on_random_inputs(lowered(make(), chip, /*plain=*/false, precision))) == bits(want);
  CHECK(same);
  return lowered(make(), chip, /*plain=*/false, precision);
}

// Each group as its pass and its members.
Nodes groups(std::string_view text, std::string_view chip = "Ascend310B4") {
  Nodes found;
  for (const Node& node : check_bits([&] { return parse_graph(text); }, chip)) {
    if (node.members == nullptr) continue;
    found.push_back(
        node.attr<std::string>("pass_name") + ": " +
        join(members_of(node), " ", [](const Node* member) { return std::string(member->op->name); }));
  }
  return found;
}

std::string after_convolution(std::string_view rest) {
  return fmt::format(
      "in x: float16[2,20,15,15]; const w: float16[20,20,1,1]; const k: float16[20,1,1]\n"
      "c = Conv2D(x, w); {}",
      rest);
}

TEST_CASE("a convolution takes the elementwise nodes that finish it") {
  CHECK(groups(after_convolution("a = PRelu(c, k); b = Add(x, a); y = Relu(b); out y")) ==
        Nodes{"TbeConvCommonRules0FusionPass: Conv2D PRelu Add Relu"});
  CHECK(groups(after_convolution("y = Add(x, c); out y")) == Nodes{"TbeConvDoubleInFusionPass: Conv2D Add"});
  CHECK(groups(after_convolution("s = Sigmoid(c); y = Mul(c, s); out y")) ==
        Nodes{"TbeConvSigmoidMulQuantFusionPass: Conv2D Sigmoid Mul"});
  CHECK(groups(after_convolution("y = Relu(c); out y")) == Nodes{"TbeConvFixPipeFusionPass: Conv2D Relu"});
  CHECK(groups(after_convolution("y = Relu(c); out y"), "Ascend310P3") ==
        Nodes{"TbeConvCommonRules0FusionPass: Conv2D Relu"});
}

TEST_CASE("a convolution's chain ends where the chip's would") {
  CHECK(groups(after_convolution("y = Relu(c); out y, c")).empty());
  CHECK(groups(after_convolution(
            "s = Sigmoid(c); y = Mul(c, s); z = Conv2D(s, w); t = Conv2D(y, w); out t, z")) ==
        Nodes{"TbeMultiOutputFusionPass: Sigmoid Mul"});
  CHECK(
      groups(after_convolution("a = Abs(c); b = Neg(a); d = Exp(b); e = Erf(d); y = Conv2D(e, w); out y")) ==
      Nodes{"TbeConvCommonRules0FusionPass: Conv2D Abs Neg Exp"});
  CHECK(groups(after_convolution(
                   "m = ReduceMeanD(x) axes=[2,3] keep_dims=true; g = Conv2D(m, w); y = Mul(g, c)\n"
                   "out y, c"))
            .empty());
}

TEST_CASE("a product writes its result transposed") {
  const std::string_view text = R"(
      in x: float16[2,37,48]; const w: float16[48,144]; const heads: int64[4] = [2, 37, 6, 24]
      p = BatchMatMulV2(x, w); r = Reshape(p, heads); y = TransposeD(r) perm=[0,2,3,1]; out y)";
  CHECK(groups(text) == Nodes{"BatchMatmulConfusiontransposeUbFusion: BatchMatMulV2 Reshape TransposeD"});
  CHECK(groups(text, "Ascend310P3") ==
        Nodes{"BatchMatmulConfusiontransposeUbFusion: BatchMatMulV2 TransData Reshape TransposeD"});
  // Rows and columns that are cut across each other have no strides.
  CHECK(groups(R"(in x: float16[6,8]; const w: float16[8,10]; const s: int64[2] = [4, 15]
                  p = MatMulV2(x, w); r = Reshape(p, s); y = TransposeD(r) perm=[1,0]; out y)")
            .empty());
}

TEST_CASE("siblings are merged, but not across a node that is in no group") {
  CHECK(groups("in x: float16[70,90]; a = Relu(x); b = Tanh(x); out a, b") ==
        Nodes{"AutomaticUbFusion: Relu Tanh"});
  CHECK(groups("in x: float16[7,9]; a = Relu(x); s = SoftmaxV2(a); b = Tanh(s); y = Add(a, b); out y") ==
        Nodes{"TbeEltwiseFusionPass: Tanh Add"});
}

TEST_CASE("a cycle through another group's early result is seen") {
  const Nodes found = groups(R"(
      in p: float16[4,8]; in q: float16[4,8]
      early = Relu(q); s = SoftmaxV2(early); a = Tanh(p); t = SoftmaxV2(a); late = Add(early, t)
      y = Mul(a, s); out late, y)");
  CHECK(found == Nodes{"TbeMultiOutputFusionPass: Relu Add"});
}

TEST_CASE("a reduction is merged while its rows fit the chip's buffer") {
  const auto normalised = [](int64_t length) {
    return fmt::format(
        "in x: float16[3,{}]; s = Abs(x); m = ReduceMaxD(s) axes=[-1] keep_dims=true\n"
        "y = RealDiv(x, m); out y",
        length);
  };
  CHECK(groups(normalised(9000)) == Nodes{"TbeReduceElemwiseFusionPass: Abs ReduceMaxD RealDiv"});
  CHECK(groups(normalised(9000), "Ascend031").empty());
  CHECK(groups(normalised(70'000)).empty());
}

TEST_CASE("a group has at most 28 members") {
  std::string text = "in v0: float16[5]\n";
  for (int i = 1; i <= 30; ++i) text += fmt::format("v{} = Tanh(v{})\n", i, i - 1);
  const Nodes found = groups(text + "out v30");
  REQUIRE(found.size() == 2);
  CHECK(found[1] == "TbeEltwiseFusionPass: Tanh Tanh");
}

// Graphs with many branches, whose values stay small.
class RandomGraph {
 public:
  explicit RandomGraph(unsigned seed) : random_(seed), build_(graph_, "n") {
    Node& input = add_node(graph_, "Data", "x", {}, {});
    graph_.set_outputs(
        input, {Type::of(DType::f32, {pick({1, 1, 2}), pick({3, 16, 32}), pick({1, 4, 15}), pick({6, 16})})});
    values_ = {input.output()};
    for (int64_t steps = pick({4, 12, 30}); steps > 0; --steps) {
      if (Value* const value = step(recent()); value->type.size() < 40'000) values_.push_back(value);
    }
    add_node(graph_, "NetOutput", "out", {values_.back(), recent(), values_[below(values_.size())]}, {});
  }

  Graph take() { return std::move(graph_); }

 private:
  int64_t below(size_t count) { return static_cast<int64_t>(random_() % count); }
  template <class T = int64_t>
  std::conditional_t<std::is_integral_v<T>, int64_t, T> pick(std::initializer_list<T> items) {
    return items.begin()[below(items.size())];
  }
  Value* recent() { return values_.end()[-1 - below(std::min<size_t>(values_.size(), pick({1, 1, 3, 9})))]; }

  Value* constant(const Ints& sizes, float scale = 1) {
    Floats values(element_count(sizes));
    for (float& value : values) value = scale * static_cast<float>(below(201) - 100) / 100;
    return build_.constant(Weight::of(values, sizes));
  }

  // Another value that can be broadcast with x, or else a constant.
  Value* partner(const Value* x) {
    for (int tries = 0; tries < 4; ++tries) {
      Value* const other = values_[below(values_.size())];
      const auto fits = [](const Dim& a, const Dim& b) { return a == b || a == 1 || b == 1; };
      const Dims &a = x->type.dims, &b = other->type.dims;
      const auto common = static_cast<ptrdiff_t>(std::min(a.size(), b.size()));
      if (std::equal(a.end() - common, a.end(), b.end() - common, fits)) return other;
    }
    Ints sizes = x->type.sizes();
    for (int64_t& size : sizes) size = pick({size, int64_t{1}});
    return constant({sizes.begin() + below(sizes.size()), sizes.end()});
  }

  Value* layer(Value* x) {
    const Ints sizes = x->type.sizes();
    const int64_t wide = pick({5, 16, 32});
    if (sizes.size() != 4 || below(4) == 0) {
      if (sizes.size() < 2) return x;
      return build_.add("BatchMatMulV2", {x, constant({sizes.back(), wide}, 0.1F)});
    }
    if (below(3) > 0)
      return build_.add("Conv2D", {x, constant({pick({wide, sizes[1]}), sizes[1], 1, 1}, 0.1F)});
    return build_.add("Conv2D", {x, constant({sizes[1], 1, 3, 3}, 0.3F)},
                      {{"groups", sizes[1]}, {"pads", Ints{1, 1, 1, 1}}});
  }

  Value* move(Value* x) {
    Ints sizes = x->type.sizes();
    const int64_t axis = below(std::min<size_t>(sizes.size(), pick({2, 2, 8})));
    Ints order = count_up(0, x->type.rank());
    switch (below(5)) {
      case 0: std::ranges::shuffle(order, random_); return build_.transpose(x, order);
      case 1: return sizes.size() == 4 ? build_.transpose(x, pick({Ints{0, 2, 3, 1}, Ints{0, 3, 1, 2}})) : x;
      case 2:
        if (sizes.back() % 2 != 0 || sizes.size() > 4)
          return build_.reshape(x, {sizes[0], x->type.size() / sizes[0]});
        sizes.back() /= 2;
        sizes.push_back(2);
        return build_.reshape(x, sizes);
      case 3: {
        Value* const other = partner(x);
        return build_.concat({x, other->type.dims == x->type.dims ? other : build_.add("Neg", {x})}, axis);
      }
      default:
        if (sizes[axis] < 2) return x;
        const Values parts = build_.split(x, axis, {sizes[axis] / 2, sizes[axis] - sizes[axis] / 2});
        values_.push_back(parts[0]);
        return parts[1];
    }
  }

  Value* step(Value* x) {
    switch (below(12)) {
      case 0:
      case 1: return layer(x);
      case 2:
      case 3:
      case 4: return move(x);
      case 5: {  // One draw to a statement, since compilers evaluate arguments in different orders.
        const bool keep_dims = x->type.rank() == 1 || below(3) > 0;
        const int64_t axis = below(x->type.rank());
        return build_.reduce(pick<const char*>({"Mean", "Max"}), x, {axis}, keep_dims);
      }
      case 6: return build_.add(pick<const char*>({"SoftmaxV2", "Sigmoid"}), {x});
      case 7:
      case 8: return build_.add(pick<const char*>({"Relu", "Tanh", "Abs"}), {x});
      default:
        Value* const other = partner(x);
        return build_.add(pick<const char*>({"Add", "Mul", "Maximum"}), {x, other});
    }
  }

  std::mt19937 random_;
  Graph graph_;
  Builder build_;
  Values values_;
};

TEST_CASE(
    "random graphs give the same bits with groups and shared memory, and the same numbers in any layout") {
  int64_t group_count = 0;
  for (unsigned seed = 0; seed < 600; ++seed) {
    INFO("seed " << seed);
    const auto make = [&] { return RandomGraph(seed).take(); };
    const Precision precision = seed % 4 == 3 ? Precision::origin : Precision::fp16;
    Graph graph = check_bits(make, seed % 2 == 0 ? "Ascend310P3" : "Ascend310B4", precision);
    group_count += std::ranges::count_if(graph, [](const Node& node) { return node.members != nullptr; });
    const float tolerance = precision == Precision::origin ? 1e-4F : 3e-2F;
    INFO(to_text(make()));
    const Floats got = run_on_random_inputs(std::move(graph));
    const Floats want = run_on_random_inputs(make(), {.allowed = false});
    REQUIRE(got.size() == want.size());
    // Catch would take minutes to print the whole lists.
    const auto [ours, theirs] = std::ranges::mismatch(
        got, want, [&](float a, float b) { return a == Approx(b).epsilon(tolerance).margin(tolerance); });
    if (ours != got.end())
      FAIL_CHECK("element " << ours - got.begin() << " is " << *ours << ", not " << *theirs);
  }
  CHECK(group_count > 600);
}

}  // namespace
}  // namespace omforge
