#include "core/huge_pages.hpp"

#include <sys/mman.h>

#include <cerrno>
#include <system_error>

namespace beadloop {

void* map_huge_pages(std::size_t bytes) {
  void* block = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (block == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "allocating image memory");
  madvise(block, bytes, MADV_HUGEPAGE);
  return block;
}

void unmap_pages(void* memory, std::size_t bytes) {
  munmap(memory, bytes);
}

}  // namespace beadloop
