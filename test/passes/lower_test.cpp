#include "check_pass.h"

namespace omforge {
namespace {

Nodes lowered(std::string_view text, std::string_view chip = "Ascend310B4") {
  return after_passes(text, lower_passes(), 1e-2F, chip);
}

int64_t count(const Nodes& nodes, std::string_view text) {
  return std::ranges::count_if(nodes,
                               [&](const std::string& node) { return node.find(text) != std::string::npos; });
}

TEST_CASE("a float32 model starts and ends with one cast and one change of layout") {
  CHECK(
      lowered("in x: float32[1,3,4,4]; const w: float32[5,3,1,1]; c = Conv2D(x, w); y = Sigmoid(c); out y") ==
      Nodes{"Cast float16[1,3,4,4]", "TransData float16[1,3,4,4]@NC1HWC0(NCHW,16)",
            "Conv2D float16[1,5,4,4]@NC1HWC0(NCHW,16)", "Sigmoid float16[1,5,4,4]@NC1HWC0(NCHW,16)",
            "TransData float16[1,5,4,4]", "Cast float32[1,5,4,4]"});
}

TEST_CASE("the blocked layout spreads through what lies between convolutions") {
  const Nodes nodes = lowered(R"(
      in x: float32[1,20,6,6]; const w: float32[20,20,1,1]; const last: float32[4,36,1,1]
      const slope: float32[20,1,1]; const pads: int64[8] = [0, 0, 0, 0, 1, 1, 1, 1]
      c = Conv2D(x, w); a = PRelu(c, slope); r = Add(a, x)
      mean = ReduceMeanD(r) axes=[2,3] keep_dims=true; gated = Mul(r, mean)
      part = StridedSliceD(gated) begin=[0,0,0,0] end=[1,16,6,6] strides=[1,1,1,1]
      both = ConcatD(gated, part) concat_dim=1; wide = PadV3(both, pads) mode='reflect'
      small = MaxPoolV3(wide) ksize=[1,1,2,2]; y = Conv2D(small, last); out y)");
  CHECK(count(nodes, "TransData") == 2);
  CHECK(count(nodes, "Cast") == 2);
}

TEST_CASE("what reads across channels leaves the blocked layout") {
  const Nodes nodes = lowered(R"(
      in x: float32[1,5,3,3]; const w: float32[5,5,1,1]
      c = Conv2D(x, w); s = Sigmoid(c); sum = ReduceSumD(s) axes=[1] keep_dims=true; y = Mul(s, sum); out y)");
  CHECK(count(nodes, "ReduceSumD float16[1,1,3,3]") == 1);
  CHECK(count(nodes, "TransData") == 2);
}

TEST_CASE("products take the layout of their chip") {
  const std::string_view text =
      "in x: float32[3,20]; const w: float32[20,20]; a = MatMulV2(x, w); r = Relu(a); y = MatMulV2(r, w); "
      "out y";
  CHECK(count(lowered(text, "Ascend310P3"), "FRACTAL_NZ") == 4);
  CHECK(count(lowered(text, "Ascend310P3"), "TransData") == 2);
  CHECK(count(lowered(text, "Ascend910B4"), "TransData") == 0);
}

TEST_CASE("only the chain that needs float32 keeps it") {
  CHECK(lowered(R"(
      in x: float32[2,8]; const eps: float32[] = [1e-12]
      r = Tanh(x); n = Neg(x); s = Square(n); m = ReduceMeanD(s) axes=[1] keep_dims=true; e = Add(m, eps)
      q = Sqrt(e); d = RealDiv(r, q); t = Tanh(d); y = Relu(t); out y)") ==
        Nodes{"Cast float16[2,8]", "Tanh float16[2,8]", "Neg float16[2,8]", "Cast float32[2,8]",
              "Square float32[2,8]", "ReduceMeanD float32[2,1]", "Add float32[2,1]", "Sqrt float32[2,1]",
              "Cast float32[2,8]", "RealDiv float32[2,8]", "Tanh float32[2,8]", "Cast float16[2,8]",
              "Relu float16[2,8]", "Cast float32[2,8]"});
}

TEST_CASE("values that are only moved are not rounded") {
  CHECK(lowered("in x: float32[2,3]; y = TransposeD(x) perm=[1,0]; out y") ==
        Nodes{"TransposeD float32[3,2]"});
}

}  // namespace
}  // namespace omforge
