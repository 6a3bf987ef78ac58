#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <span>
#include <string_view>

#include "plugin/math/replay.h"
#include "plugin/math/tape.h"
#include "plugin/math/var.h"

namespace mjgrad {
namespace {

using ::testing::ElementsAre;

// (a, b) → 2a + 3b.
class Weigh : public LinearBlock {
 public:
  void Apply(std::span<const double> inputs,
             std::span<double> outputs) override {
    outputs[0] = 2 * inputs[0] + 3 * inputs[1];
  }
  void ApplyTranspose(std::span<const double> outputs,
                      std::span<double> inputs) override {
    inputs[0] = 2 * outputs[0];
    inputs[1] = 3 * outputs[0];
  }
  std::string_view failure() const override { return {}; }
};

Var Weighed(const Var& a, const Var& b) {
  Tape::Current().NextBlock<Weigh>();
  const std::array inputs = {Partial(1, a), Partial(1, b)};
  return {2 * a.value + 3 * b.value, {1, Tape::Current().PushBlock(inputs, 1)}};
}

TEST(LinearBlock, ReplaysEachWayLikeItsTerms) {
  Tape tape;
  tape.Reset(2);
  const Tape::Recording recording(tape);
  const Var x = Var::Input(5, 0);
  const Var y = Var::Input(7, 1);
  // z = 2 (2xy + 3) + 3y + x = 4xy + 3y + x + 6.
  const Var z = Weighed(Weighed(x * y, 1), y) + x;

  SlotValues values;
  values.Reset(tape);
  values.AddWeight(1, z);
  values.Backward(tape);
  EXPECT_THAT(values.inputs(tape), ElementsAre(29, 23));

  values.Reset(tape);
  values.inputs(tape)[1] = 1;
  values.Forward(tape, tape.num_inputs());
  EXPECT_EQ(values.Tangent(z), 23);

  std::array<double, 2> row{};
  const JacobianBlock request{{&z, 1}, 0, 2, row};
  JacobianReplay().Compute(tape, {&request, 1});
  EXPECT_THAT(row, ElementsAre(29, 23));
}

}  // namespace
}  // namespace mjgrad
