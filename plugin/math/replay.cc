#include "plugin/math/replay.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <ranges>
#include <span>
#include <vector>

#include "plugin/math/lanes.h"
#include "plugin/math/tape.h"
#include "plugin/math/var.h"

namespace mjgrad {
namespace {

constexpr int kMaxWidth = 32;

// A reach mask has a bit for each panel of a pass, and these two.
constexpr std::size_t kPanelsPerPass = 62;
constexpr std::uint64_t kNotInput = std::uint64_t{1} << 62;
constexpr std::uint64_t kSumOfInputs = std::uint64_t{1} << 63;

// Zeros around a single one. A window into it is a unit row, or the zero row.
constexpr auto kUnitRows = [] {
  std::array<double, 2 * kMaxWidth> entries{};
  entries[kMaxWidth] = 1;
  return entries;
}();

const double* ZeroRow() { return kUnitRows.data(); }
const double* UnitRow(int column) { return &kUnitRows[kMaxWidth - column]; }

struct Sweep {
  const Tape& tape;
  const std::uint64_t* reach;
  std::uint64_t panel_bit;
  int first_slot;  // Of the panel's inputs, where they have unit rows.
  const double** row_of;
  double* rows;  // The free storage, which a sweep advances.
  int begin;
  int end;
};

// Computes the row of each slot in turn, holding it in kVectors registers.
template <int kVectors>
void SweepRows(Sweep& sweep) {
  const double** row_of = sweep.row_of;
  double* next_row = sweep.rows;
  const int end = sweep.end;
  for (int slot = sweep.begin; slot < end; ++slot) {
    if ((sweep.reach[slot] & sweep.panel_bit) == 0) {
      row_of[slot] = ZeroRow();
      continue;
    }
    Lanes sum[kVectors] = {};
    const bool scatters = (sweep.reach[slot] & kSumOfInputs) != 0;
    if (!scatters) {
      for (const Term& term : sweep.tape.terms(slot)) {
        const Lanes* row = AsLanes(row_of[term.slot]);
#pragma GCC unroll 8
        for (int k = 0; k < kVectors; ++k) sum[k] += term.coefficient * row[k];
      }
    }
#pragma GCC unroll 8
    for (int k = 0; k < kVectors; ++k) {
      AsLanes(next_row)[k] = sum[k];
    }
    if (scatters) {
      // Other panels' inputs land in free storage, or in the row's padding.
      for (const Term& term : sweep.tape.terms(slot)) {
        next_row[std::min<unsigned>(term.slot - sweep.first_slot,
                                    kVectors * kLanes)] += term.coefficient;
      }
    }
    row_of[slot] = next_row;
    next_row += kVectors * kLanes;
  }
  sweep.rows = next_row;
}

template <int kVectors = 1>
void SweepWidth(Sweep& sweep, int width) {
  if constexpr (kVectors * kLanes < kMaxWidth) {
    if (width > kVectors * kLanes) {
      SweepWidth<kVectors + 1>(sweep, width);
      return;
    }
  }
  SweepRows<kVectors>(sweep);
}

void RunSweep(Sweep& sweep, int width) {
  RunWide([&] { SweepWidth(sweep, width); });
}

// Computes the rows of a block's outputs, one column at a time.
void SweepBlock(const BlockSlots& slots, int width, Sweep& sweep,
                std::vector<double>& column) {
  const int num_inputs = slots.first_output - slots.first_input;
  const int num_outputs = slots.end - slots.first_output;
  const int stride = CountLanes(width) * kLanes;
  column.resize(num_inputs + num_outputs);
  const std::span<double> inputs = std::span(column).first(num_inputs);
  const std::span<double> outputs = std::span(column).last(num_outputs);
  std::fill_n(sweep.rows, num_outputs * stride, 0);
  for (int k = 0; k < width; ++k) {
    for (int i = 0; i < num_inputs; ++i) {
      inputs[i] = sweep.row_of[slots.first_input + i][k];
    }
    slots.block->Apply(inputs, outputs);
    for (int i = 0; i < num_outputs; ++i)
      sweep.rows[i * stride + k] = outputs[i];
  }
  for (int slot = slots.first_output; slot < slots.end; ++slot) {
    sweep.row_of[slot] = sweep.rows;
    sweep.rows += stride;
  }
}

std::span<double> Slots(std::vector<double>& values, int begin, int end) {
  return std::span(values).subspan(begin, end - begin);
}

bool IsWanted(const JacobianBlock& block) { return !block.matrix.empty(); }

// Fills a block's columns for the inputs from `begin` to `end` − 1, which start
// at `offset` in the slots' rows.
void CopyColumns(const JacobianBlock& block, const double* const* row_of,
                 int offset, int begin, int end) {
  const int count = end - begin;
  const int stride = block.num_inputs;
  std::size_t first = begin - block.first_input;
  for (const Var& output : block.outputs) {
    const double* row = row_of[output.slot] + offset;
    const double scale = output.scale;
    double* target = &block.matrix[first];
    first += stride;
    if (count < kLanes) {
      for (int i = 0; i < count; ++i) target[i] = scale * row[i];
      continue;
    }
    // The last Lanes may overlap those before them.
    for (int i = 0; i < count - kLanes; i += kLanes)
      *AsLanes(target + i) = scale * *AsLanes(row + i);
    *AsLanes(target + count - kLanes) = scale * *AsLanes(row + count - kLanes);
  }
}

}  // namespace

void SlotValues::Forward(const Tape& tape, int last_seed) {
  int next = last_seed + 1;
  for (const BlockSlots& slots : tape.blocks()) {
    if (slots.first_output < next) continue;
    ForwardRange(tape, next, slots.first_output);
    slots.block->Apply(Slots(values_, slots.first_input, slots.first_output),
                       Slots(values_, slots.first_output, slots.end));
    next = slots.end;
  }
  ForwardRange(tape, next, tape.num_slots());
}

void SlotValues::ForwardRange(const Tape& tape, int begin, int end) {
  for (int slot = begin; slot < end; ++slot) {
    double sum = 0;
    for (const Term& term : tape.terms(slot)) {
      sum += term.coefficient * values_[term.slot];
    }
    values_[slot] = sum;
  }
}

void SlotValues::ForwardFrom(const Tape& tape, const Var& unknown) {
  Reset(tape);
  values_[unknown.slot] = 1 / unknown.scale;
  Forward(tape, unknown.slot);
}

void SlotValues::Backward(const Tape& tape) {
  int end = tape.num_slots();
  for (const BlockSlots& slots : std::views::reverse(tape.blocks())) {
    BackwardRange(tape, slots.end, end);
    slots.block->ApplyTranspose(
        Slots(values_, slots.first_output, slots.end),
        Slots(values_, slots.first_input, slots.first_output));
    end = slots.first_output;
  }
  BackwardRange(tape, tape.num_inputs() + 1, end);
}

void SlotValues::BackwardRange(const Tape& tape, int begin, int end) {
  for (int slot = end - 1; slot >= begin; --slot) {
    const double adjoint = values_[slot];
    const std::span<const Term> terms = tape.terms(slot);
    Prefetch(terms.data(), -kPrefetchBytes);
    if (adjoint == 0) continue;
    for (const Term& term : std::views::reverse(terms)) {
      values_[term.slot] += term.coefficient * adjoint;
    }
  }
}

// Covers the wanted inputs with panels. Runs of inputs that fit share a panel;
// a longer run is divided evenly.
void JacobianReplay::ChoosePanels(std::span<const JacobianBlock> blocks) {
  cuts_.clear();
  for (const JacobianBlock& block : blocks) {
    if (!IsWanted(block)) continue;
    cuts_.push_back(block.first_input);
    cuts_.push_back(block.first_input + block.num_inputs);
  }
  std::ranges::sort(cuts_);
  panels_.clear();
  for (std::size_t i = 1; i < cuts_.size(); ++i) {
    const int begin = cuts_[i - 1];
    const int length = cuts_[i] - begin;
    const auto covers = [begin](const JacobianBlock& block) {
      return IsWanted(block) && block.first_input <= begin &&
             begin < block.first_input + block.num_inputs;
    };
    if (length == 0 || std::ranges::none_of(blocks, covers)) continue;
    if (!panels_.empty() &&
        cuts_[i] - panels_.back().first_input <= kMaxWidth) {
      panels_.back().num_inputs = cuts_[i] - panels_.back().first_input;
      continue;
    }
    const int count = (length + kMaxWidth - 1) / kMaxWidth;
    const int width = (length + count - 1) / count;
    for (int offset = 0; offset < length; offset += width) {
      panels_.push_back({begin + offset, std::min(width, length - offset)});
    }
  }
}

void JacobianReplay::FindReach(const Tape& tape,
                               std::span<const Panel> panels) {
  const char* needed = needed_.empty() ? nullptr : needed_.data();
  // Nearly all of a tape is reached by a panel that is the only one.
  if (panels_.size() == 1 && needed == nullptr) {
    reach_.assign(tape.num_slots(), 1);
    return;
  }
  reach_.assign(tape.num_slots(), 0);
  for (std::size_t p = 0; p < panels.size(); ++p) {
    std::fill_n(reach_.begin() + 1 + panels[p].first_input,
                panels[p].num_inputs, std::uint64_t{1} << p);
  }
  int slot = tape.num_inputs() + 1;
  const auto spread_until = [&](int end) {
    for (; slot < end; ++slot) {
      if (needed != nullptr && needed[slot] == 0) continue;
      std::uint64_t reach = 0;
      const std::span<const Term> terms = tape.terms(slot);
      for (const Term& term : terms) reach |= reach_[term.slot];
      const bool scatters = (reach & kNotInput) == 0 && terms.size() > 3;
      reach_[slot] =
          (reach & ~kSumOfInputs) | kNotInput | (scatters ? kSumOfInputs : 0);
    }
  };
  for (const BlockSlots& slots : tape.blocks()) {
    spread_until(slots.first_output);
    std::uint64_t reach = 0;
    for (int i = slots.first_input; i < slot; ++i) reach |= reach_[i];
    for (; slot < slots.end; ++slot) reach_[slot] = reach | kNotInput;
  }
  spread_until(tape.num_slots());
}

double* JacobianReplay::PrepareRows(const Tape& tape) {
  row_of_.resize(tape.num_slots());
  const std::size_t size = (tape.num_slots() + 1) * std::size_t{kMaxWidth};
  if (rows_.size() < size) rows_.resize(size + size / 2);
  void* rows = rows_.data();
  std::size_t space = rows_.size() * sizeof(double);
  std::align(64, sizeof(double), rows, space);
  return static_cast<double*>(rows);
}

void JacobianReplay::SweepTape(const Tape& tape, std::uint64_t panel_bit,
                               const Panel& panel, double* rows) {
  const int width = panel.num_inputs;
  Sweep sweep{tape,
              reach_.data(),
              panel_bit,
              1 + panel.first_input,
              row_of_.data(),
              rows,
              tape.num_inputs() + 1,
              0};
  for (const BlockSlots& slots : tape.blocks()) {
    sweep.end = slots.first_output;
    RunSweep(sweep, width);
    SweepBlock(slots, width, sweep, column_);
    sweep.begin = slots.end;
  }
  sweep.end = tape.num_slots();
  RunSweep(sweep, width);
}

void JacobianReplay::Propagate(const Tape& tape, std::span<const double> seeds,
                               int columns, std::span<const Var> outputs,
                               std::span<double> result) {
  static_assert(kColumnMultiple == kLanes);
  const std::size_t stride = columns;
  double* rows = PrepareRows(tape);
  reach_.assign(tape.num_slots(), 1);
  row_of_[0] = ZeroRow();
  for (int first = 0; first < columns; first += kMaxWidth) {
    const int width = std::min(kMaxWidth, columns - first);
    for (int i = 0; i < tape.num_inputs(); ++i)
      row_of_[1 + i] = &seeds[i * stride + first];
    SweepTape(tape, 1, {0, width}, rows);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const double* row = row_of_[outputs[i].slot];
      for (int k = 0; k < width; ++k)
        result[i * stride + first + k] = outputs[i].scale * row[k];
    }
  }
}

void JacobianReplay::Compute(const Tape& tape,
                             std::span<const JacobianBlock> blocks) {
  needed_.clear();
  ComputeNeeded(tape, blocks);
}

void JacobianReplay::ComputeFew(const Tape& tape, const JacobianBlock& block) {
  // A block's outputs have no terms to follow, so all its inputs are needed.
  needed_.assign(tape.num_slots(), 0);
  for (const BlockSlots& slots : tape.blocks()) {
    std::fill(needed_.begin() + slots.first_input, needed_.begin() + slots.end,
              1);
  }
  char* needed = needed_.data();
  for (const Var& output : block.outputs) needed[output.slot] = 1;
  for (int slot = tape.num_slots() - 1; slot > tape.num_inputs(); --slot) {
    if (needed[slot] == 0) continue;
    for (const Term& term : tape.terms(slot)) needed[term.slot] = 1;
  }
  ComputeNeeded(tape, {&block, 1});
}

void JacobianReplay::ComputeNeeded(const Tape& tape,
                                   std::span<const JacobianBlock> blocks) {
  ChoosePanels(blocks);
  double* rows = PrepareRows(tape);
  for (std::size_t p = 0; p < panels_.size(); ++p) {
    const std::size_t bit = p % kPanelsPerPass;
    if (bit == 0) {
      FindReach(tape, std::span(panels_).subspan(
                          p, std::min(kPanelsPerPass, panels_.size() - p)));
    }
    const auto [first, width] = panels_[p];
    std::fill_n(row_of_.begin(), 1 + tape.num_inputs(), ZeroRow());
    for (int i = 0; i < width; ++i) row_of_[1 + first + i] = UnitRow(i);
    SweepTape(tape, std::uint64_t{1} << bit, panels_[p], rows);

    for (const JacobianBlock& block : blocks) {
      const int begin = std::max(first, block.first_input);
      const int end =
          std::min(first + width, block.first_input + block.num_inputs);
      if (!IsWanted(block) || begin >= end) continue;
      RunWide([&] {
        CopyColumns(block, row_of_.data(), begin - first, begin, end);
      });
    }
  }
}

}  // namespace mjgrad
