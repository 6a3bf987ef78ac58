// Calls MuJoCo's global callbacks on data that a forward pass has filled, and
// lists all that they write or return.

#ifndef MJGRAD_PLUGIN_MUJOCO_DATA_CALLBACK_OUTPUTS_H_
#define MJGRAD_PLUGIN_MUJOCO_DATA_CALLBACK_OUTPUTS_H_

#include <mujoco/mujoco.h>

#include <cstddef>
#include <span>
#include <vector>

namespace mjgrad {

class CallbackOutputs {
 public:
  // Sets of callbacks, as bits in the order of a step. mjcb_control is in none.
  using Set = unsigned;
  static constexpr Set kFilter = 1 << 0;
  static constexpr Set kSensor = 1 << 5;
  static constexpr Set kAll = (1 << 6) - 1;

  // Those that a step of `m` reaches.
  static Set ReachedBy(const mjModel* m);

  // Notes what `d` holds where callbacks may write. The margins and gaps of `m`
  // choose the pairs for the filter, so it must outlive the use of this object.
  void Begin(const mjModel* m, const mjData* d, Set callbacks);

  std::size_t size() const;

  // Each call starts from the values that Begin saw. Run it under TrapErrors.
  void Call(const mjModel* m, mjData* d, std::span<double> outputs) const;

  // The callback behind an entry of the outputs.
  const char* NameOf(std::size_t entry) const;

 private:
  std::size_t SizeOfEach() const;

  const mjModel* m_ = nullptr;
  Set callbacks_ = 0;
  std::vector<double> before_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_MUJOCO_DATA_CALLBACK_OUTPUTS_H_
