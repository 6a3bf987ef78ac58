// Tapes of small integers, on which every replay must be exact.

#include "plugin/math/replay.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <random>
#include <span>
#include <string_view>
#include <vector>

#include "gtest/gtest.h"
#include "plugin/math/tape.h"
#include "plugin/math/var.h"

namespace mjgrad::testing {
namespace {

// (a, b) ↦ (a + 2 b, −a, 3 b)
class SmallBlock : public LinearBlock {
 public:
  void Apply(std::span<const double> in, std::span<double> out) override {
    std::ranges::copy(std::array{in[0] + 2 * in[1], -in[0], 3 * in[1]},
                      out.begin());
  }
  void ApplyTranspose(std::span<const double> out,
                      std::span<double> in) override {
    in[0] = out[0] - out[1];
    in[1] = 2 * out[0] + 3 * out[2];
  }
  std::string_view failure() const override { return {}; }
};

// A random tape, with each slot's row of the Jacobian worked out beside it.
class RandomTape : public ::testing::TestWithParam<int> {
 protected:
  RandomTape() {
    tape_.Reset(inputs_);
    rows_.assign(1 + inputs_, std::vector<double>(inputs_));
    for (int i = 0; i < inputs_; ++i) rows_[1 + i][i] = 1;
    for (int i = 0; i < 60; ++i) {
      // Every third is a sum of inputs alone, which has a path of its own.
      std::vector<Term> terms(Pick(9));
      for (Term& term : terms)
        term = {Pick(5) - 2.0,
                Visible(Pick(i % 3 == 0 ? 1 + inputs_ : Slots()))};
      tape_.Push(terms);
      AddRow(terms);
      if (i == 30) AddBlock();
    }
    for (int slot = 0; slot < Slots(); slot += slot < inputs_ ? 50 : 1) {
      if (Visible(slot) != slot) continue;
      outputs_.emplace_back(0, Term{-2, slot});
      for (const double slope : rows_[slot]) jacobian_.push_back(-2 * slope);
    }
  }

  int Pick(int count) { return static_cast<int>(random_() % count); }
  int Slots() const { return static_cast<int>(rows_.size()); }

  // A block's input slots are its own, so the zero slot stands in for them.
  int Visible(int slot) const {
    for (const BlockSlots& block : tape_.blocks()) {
      if (block.first_input <= slot && slot < block.first_output) return 0;
    }
    return slot;
  }

  void AddRow(const std::vector<Term>& terms) {
    std::vector<double> row(inputs_);
    for (const Term& term : terms) {
      for (int j = 0; j < inputs_; ++j)
        row[j] += term.coefficient * rows_[term.slot][j];
    }
    rows_.push_back(row);
  }

  void AddBlock() {
    const std::array in = {Term{1, Slots() - 2}, Term{2, Slots() - 3}};
    tape_.NextBlock<SmallBlock>();
    const int a = tape_.PushBlock(in, 3) - 2;
    for (const Term& term : in) AddRow({term});
    AddRow({{1, a}, {2, a + 1}});
    AddRow({{-1, a}});
    AddRow({{3, a + 1}});
  }

  std::vector<double> Integers(std::size_t count) {
    std::vector<double> values(count);
    for (double& value : values) value = Pick(7) - 3;
    return values;
  }

  const int inputs_ = GetParam();
  std::mt19937 random_{static_cast<unsigned>(inputs_)};
  Tape tape_;
  std::vector<std::vector<double>> rows_;
  std::vector<Var> outputs_;
  std::vector<double> jacobian_;
};

TEST_P(RandomTape, GivesItsJacobianInAnyBlocks) {
  JacobianReplay replay;
  const int cut = inputs_ / 3;
  const std::size_t rows = outputs_.size();
  std::vector<double> whole(rows * inputs_, 7);
  std::vector<double> tail(rows * (inputs_ - cut), 7);
  replay.Compute(tape_, std::array{JacobianBlock{outputs_, 0, inputs_, whole}});
  EXPECT_EQ(whole, jacobian_);
  replay.Compute(tape_,
                 std::array{JacobianBlock{outputs_, 0, cut, {}},
                            JacobianBlock{outputs_, cut, inputs_ - cut, tail}});
  for (std::size_t i = 0; i < tail.size(); ++i) {
    const std::size_t row = i / (inputs_ - cut);
    ASSERT_EQ(tail[i], jacobian_[i + (row + 1) * cut]);
  }
}

TEST_P(RandomTape, GivesAnyOneRowFromThePartThatItNeeds) {
  JacobianReplay replay;
  std::vector<double> row(inputs_);
  for (std::size_t i = 0; i < outputs_.size(); i += 1 + inputs_ / 100) {
    replay.ComputeFew(tape_, {{&outputs_[i], 1}, 0, inputs_, row});
    ASSERT_TRUE(std::equal(row.begin(), row.end(), &jacobian_[i * inputs_]));
  }
}

TEST_P(RandomTape, GivesBothProducts) {
  const std::vector<double> direction = Integers(inputs_);
  const std::vector<double> weights = Integers(outputs_.size());
  SlotValues slots;
  slots.Reset(tape_);
  std::ranges::copy(direction, slots.inputs(tape_).begin());
  slots.Forward(tape_, inputs_);
  std::vector<double> gradient(inputs_);
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    double tangent = 0;
    for (int j = 0; j < inputs_; ++j) {
      tangent += jacobian_[i * inputs_ + j] * direction[j];
      gradient[j] += jacobian_[i * inputs_ + j] * weights[i];
    }
    EXPECT_EQ(slots.Tangent(outputs_[i]), tangent);
  }
  slots.Reset(tape_);
  for (std::size_t i = 0; i < outputs_.size(); ++i)
    slots.AddWeight(weights[i], outputs_[i]);
  slots.Backward(tape_);
  EXPECT_TRUE(std::ranges::equal(slots.inputs(tape_), gradient));
}

TEST_P(RandomTape, PropagatesManyDirectionsAtOnce) {
  constexpr int kColumns = 36;  // More than one pass takes.
  const std::vector<double> seeds = Integers(inputs_ * kColumns);
  std::vector<double> result(outputs_.size() * kColumns);
  JacobianReplay().Propagate(tape_, seeds, kColumns, outputs_, result);
  for (std::size_t i = 0; i < result.size(); i += 5) {
    double expected = 0;
    for (int j = 0; j < inputs_; ++j) {
      expected += jacobian_[i / kColumns * inputs_ + j] *
                  seeds[j * kColumns + i % kColumns];
    }
    ASSERT_EQ(result[i], expected);
  }
}

// Around the width of a panel, and beyond the panels that one pass has bits
// for.
INSTANTIATE_TEST_SUITE_P(Inputs, RandomTape,
                         ::testing::Values(1, 5, 32, 33, 75, 2050));

TEST(Tape, RecordingsNestAndResetKeepsTheMemory) {
  Tape outer;
  Tape inner;
  outer.Reset(2);
  const Tape::Recording recording(outer);
  {
    const Tape::Recording nested(inner);
    EXPECT_EQ(&Tape::Current(), &inner);
  }
  const Var product = Var::Input(2, 0) * Var::Input(3, 1);
  ASSERT_EQ(outer.terms(product.slot).size(), 2);
  const std::size_t bytes = outer.bytes();
  outer.Reset(2);
  EXPECT_EQ(outer.num_terms(), 0);
  EXPECT_EQ(outer.bytes(), bytes);
}

}  // namespace
}  // namespace mjgrad::testing
