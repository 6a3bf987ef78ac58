// Applies a tape: forward for Jacobians, backward for gradients.

#ifndef MJGRAD_PLUGIN_MATH_REPLAY_H_
#define MJGRAD_PLUGIN_MATH_REPLAY_H_

#include <cstdint>
#include <span>
#include <vector>

#include "plugin/math/tape.h"
#include "plugin/math/var.h"

namespace mjgrad {

// One number for each slot: a tangent, or an adjoint.
class SlotValues {
 public:
  // Sets every slot of `tape` to zero.
  void Reset(const Tape& tape) { values_.assign(tape.num_slots(), 0); }

  std::span<double> inputs(const Tape& tape) {
    return std::span(values_).subspan(1, tape.num_inputs());
  }

  // Given the tangents of the slots up to `last_seed`, finds all the others.
  void Forward(const Tape& tape, int last_seed);

  // Finds every tangent for a unit change of `unknown`, a slot without terms.
  void ForwardFrom(const Tape& tape, const Var& unknown);

  double Tangent(const Var& x) const { return x.scale * values_[x.slot]; }

  // Adds weight × x to the function whose gradient Backward finds.
  void AddWeight(double weight, const Var& x) {
    values_[x.slot] += weight * x.scale;
  }

  // Carries the weights back to the inputs.
  void Backward(const Tape& tape);

 private:
  void ForwardRange(const Tape& tape, int begin, int end);
  void BackwardRange(const Tape& tape, int begin, int end);

  std::vector<double> values_;
};

// A request for ∂outputs/∂(inputs first_input … first_input + num_inputs − 1).
struct JacobianBlock {
  std::span<const Var> outputs;
  int first_input = 0;
  int num_inputs = 0;
  std::span<double> matrix;  // Row-major. Empty: not wanted.
};

// Replays a tape for up to 32 inputs at a time, in vector registers, and skips
// the slots that those inputs do not reach.
class JacobianReplay {
 public:
  void Compute(const Tape& tape, std::span<const JacobianBlock> blocks);

  // The same for outputs that need only a small part of the tape.
  void ComputeFew(const Tape& tape, const JacobianBlock& block);

  // The tangents of `outputs` for many tangents of the inputs, without forming
  // a Jacobian. `seeds` has a row for each input and `result` one for each
  // output, all `columns` long, which must be a multiple of kColumnMultiple.
  static constexpr int kColumnMultiple = 4;
  void Propagate(const Tape& tape, std::span<const double> seeds, int columns,
                 std::span<const Var> outputs, std::span<double> result);

 private:
  struct Panel {
    int first_input;
    int num_inputs;
  };

  double* PrepareRows(const Tape& tape);
  void SweepTape(const Tape& tape, std::uint64_t panel_bit, const Panel& panel,
                 double* rows);
  void ChoosePanels(std::span<const JacobianBlock> blocks);
  void FindReach(const Tape& tape, std::span<const Panel> panels);
  void ComputeNeeded(const Tape& tape, std::span<const JacobianBlock> blocks);

  std::vector<Panel> panels_;
  std::vector<int> cuts_;
  std::vector<char> needed_;          // By slot; empty if all are.
  std::vector<std::uint64_t> reach_;  // By slot, a bit for each panel.
  std::vector<const double*> row_of_;
  std::vector<double> rows_;
  std::vector<double> column_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_MATH_REPLAY_H_
