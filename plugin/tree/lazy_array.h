// An array whose entries are traced on first use, so that the tape holds only
// what some output needs.

#ifndef MJGRAD_PLUGIN_TREE_LAZY_ARRAY_H_
#define MJGRAD_PLUGIN_TREE_LAZY_ARRAY_H_

#include <cstddef>
#include <vector>

namespace mjgrad {

template <typename T>
class LazyArray {
 public:
  // Forgets every entry, and keeps any storage that they own.
  void Reset(std::size_t size) {
    if (entries_.size() < size) entries_.resize(size);
    ready_.assign(size, 0);
  }

  bool Has(int index) const { return ready_[index] != 0; }

  // `fill(T&)` runs once for each index, and may get other entries.
  template <typename Fill>
  const T& Get(int index, const Fill& fill) {
    if (ready_[index] == 0) {
      fill(entries_[index]);
      ready_[index] = 1;
    }
    return entries_[index];
  }

 private:
  std::vector<T> entries_;
  std::vector<char> ready_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_TREE_LAZY_ARRAY_H_
