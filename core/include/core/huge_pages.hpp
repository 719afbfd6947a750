#pragma once

#include <cstddef>

namespace beadloop {

/// Each row of a region lies in another small page, so huge pages save most of the TLB misses.
/// Throws std::system_error.
void* map_huge_pages(std::size_t bytes);
void unmap_pages(void* memory, std::size_t bytes);

/// An allocator for large arrays that are read region by region.
template <class T>
struct HugePages {
  using value_type = T;
  T* allocate(std::size_t count) { return static_cast<T*>(map_huge_pages(count * sizeof(T))); }
  void deallocate(T* memory, std::size_t count) { unmap_pages(memory, count * sizeof(T)); }
  bool operator==(const HugePages&) const = default;
};

}  // namespace beadloop
