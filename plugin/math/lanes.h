// Vector registers in a portable build: kernels are compiled twice, and the
// processor picks one at run time.

#ifndef MJGRAD_PLUGIN_MATH_LANES_H_
#define MJGRAD_PLUGIN_MATH_LANES_H_

namespace mjgrad {

inline constexpr int kLanes = 4;

// Four neighbours in any array of doubles.
using Lanes = double __attribute__((vector_size(kLanes * sizeof(double)),
                                    aligned(8), may_alias));

inline Lanes* AsLanes(double* values) {
  return reinterpret_cast<Lanes*>(values);
}
inline const Lanes* AsLanes(const double* values) {
  return reinterpret_cast<const Lanes*>(values);
}

// How many Lanes hold this many numbers.
inline int CountLanes(int numbers) { return (numbers + kLanes - 1) / kLanes; }

#ifdef __x86_64__
template <typename Kernel>
[[gnu::target("avx2,fma"),
  gnu::flatten]] void RunWithAvx2(const Kernel& kernel) {
  kernel();
}
#endif

// Runs `kernel`, and all that it calls within its file, with the widest
// instructions at hand. They may round differently.
template <typename Kernel>
void RunWide(const Kernel& kernel) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    RunWithAvx2(kernel);
    return;
  }
#endif
  kernel();
}

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_MATH_LANES_H_
