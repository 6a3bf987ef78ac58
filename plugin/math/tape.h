// The linearisation of a computation, stored once and applied either way.
//
// A tape is a list of slots. Each holds one tangent, defined as a linear
// combination of earlier ones: δs = Σ cₖ δsₖ. Replaying the list forward gives
// Jacobians and Jacobian-vector products, and replaying it backward gives
// vector-Jacobian products (math/replay.h).

#ifndef MJGRAD_PLUGIN_MATH_TAPE_H_
#define MJGRAD_PLUGIN_MATH_TAPE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

namespace mjgrad {

// coefficient × δslot. Trivial, so that buffers of terms cost nothing to make,
// and packed, since a rollout's tapes outgrow the caches.
struct [[gnu::packed, gnu::aligned(4)]] Term {
  double coefficient;
  int slot;
};

// Writes a term unless it is zero, without a branch, and returns the next
// place. `out` needs room either way.
inline Term* Append(Term* out, Term term) {
  out->coefficient = term.coefficient;
  out->slot = term.slot;
  return out + (term.coefficient != 0 ? 1 : 0);
}

// A rollout's tapes are in no cache, and are read and written in short runs
// that the processor does not foresee. The address need not be valid.
inline constexpr int kPrefetchBytes = 768;
inline void Prefetch(const Term* term, int bytes) {
  for (const int line : {0, 64}) {
    const std::uintptr_t address =
        reinterpret_cast<std::uintptr_t>(term) + bytes + line;
    __builtin_prefetch(reinterpret_cast<const void*>(address));  // NOLINT
  }
}

// A linear map too large to write out as terms, such as an iterative solve.
// Both products overwrite their result: with NaN, if they fail.
class LinearBlock {
 public:
  virtual ~LinearBlock() = default;
  virtual void Apply(std::span<const double> inputs,
                     std::span<double> outputs) = 0;
  virtual void ApplyTranspose(std::span<const double> outputs,
                              std::span<double> inputs) = 0;

  // Why a product failed since the block was recorded, or empty.
  virtual std::string_view failure() const = 0;
};

// A block on a tape. Its inputs are the slots [first_input, first_output), and
// its outputs are [first_output, end), which have no terms.
struct BlockSlots {
  LinearBlock* block;
  int first_input;
  int first_output;
  int end;
};

class Tape {
 public:
  // Makes `tape` the one that Var arithmetic records on, in this thread, for
  // the life of this object. Recordings may nest.
  class Recording {
   public:
    explicit Recording(Tape& tape) : previous_(current_) { current_ = &tape; }
    ~Recording() { current_ = previous_; }
    Recording(const Recording&) = delete;
    Recording& operator=(const Recording&) = delete;

   private:
    Tape* previous_;
  };

  static Tape& Current() { return *current_; }

  Tape() { Reset(0); }

  // Empties the tape but keeps its memory. Slot 0 is the zero tangent, and
  // input i is slot 1 + i.
  void Reset(int num_inputs) {
    num_inputs_ = num_inputs;
    ends_.assign(num_inputs + 2, 0);
    blocks_.clear();
  }

  // A slot is appended by writing up to `max_terms` terms at Open's result, and
  // passing their end to Close, which returns the slot. Nothing else may be
  // recorded between the two.
  Term* Open(std::size_t max_terms) {
    if (ends_.back() + max_terms > terms_.size()) [[unlikely]] {
      Grow(ends_.back() + max_terms);
    }
    Term* out = terms_.data() + ends_.back();
    Prefetch(out, kPrefetchBytes);
    return out;
  }
  int Close(const Term* end) {
    ends_.push_back(static_cast<std::uint32_t>(end - terms_.data()));
    return num_slots() - 1;
  }

  // Appends the slot Σ terms and returns it.
  int Push(std::span<const Term> terms) {
    Term* out = Open(terms.size());
    for (const Term& term : terms) out = Append(out, term);
    return Close(out);
  }

  // The block for the next PushBlock to record, for the caller to set up. The
  // tape owns it, and reuses the one that held this place before Reset.
  template <typename Block>
  Block& NextBlock() {
    if (owned_.size() == blocks_.size()) owned_.emplace_back();
    std::shared_ptr<LinearBlock>& next = owned_[blocks_.size()];
    if (next.use_count() != 1 || dynamic_cast<Block*>(next.get()) == nullptr) {
      next = std::make_shared<Block>();
    }
    return static_cast<Block&>(*next);
  }

  // Appends that block, applied to `inputs`, and returns its first output slot.
  int PushBlock(std::span<const Term> inputs, int num_outputs);

  std::span<const BlockSlots> blocks() const { return blocks_; }

  // Why a replay gave NaN, or empty.
  std::string_view failure() const;

  // Makes room for a tape like one of `num_terms` terms.
  void Reserve(std::size_t num_terms) { Grow(num_terms); }

  std::size_t bytes() const {
    return terms_.capacity() * sizeof(Term) +
           ends_.capacity() * sizeof(ends_[0]);
  }

  int num_inputs() const { return num_inputs_; }
  int num_slots() const { return static_cast<int>(ends_.size()) - 1; }
  std::size_t num_terms() const { return ends_.back(); }

  std::span<const Term> terms(int slot) const {
    return {terms_.data() + ends_[slot], terms_.data() + ends_[slot + 1]};
  }

 private:
  void Grow(std::size_t num_terms);

  static inline thread_local constinit Tape* current_ = nullptr;

  int num_inputs_ = 0;
  std::vector<Term> terms_;          // Only the first num_terms() are in use.
  std::vector<std::uint32_t> ends_;  // Slot s owns [ends_[s], ends_[s + 1]).
  std::vector<BlockSlots> blocks_;
  std::vector<std::shared_ptr<LinearBlock>> owned_;  // Shared with copies.
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_MATH_TAPE_H_
