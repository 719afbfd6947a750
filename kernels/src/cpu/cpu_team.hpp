#pragma once

#include <hwy/aligned_allocator.h>

#include <memory>

#include "core/image.hpp"
#include "cpu/formula_evaluator.hpp"
#include "tables.hpp"

namespace beadloop::kernels {

/// One thread's scratch memory.
struct Workspace {
  explicit Workspace(const Tables& tables);

  /// Rows and arrays are padded by this many floats, the length of the widest vector.
  static constexpr int kPadding = 16;

  int pitch;         ///< of the region, in floats
  int array_length;  ///< of each of the arrays
  hwy::AlignedFreeUniquePtr<float[]> region;
  hwy::AlignedFreeUniquePtr<float[]> arrays;
  hwy::AlignedFreeUniquePtr<float[]> scratch;
  std::unique_ptr<FormulaEvaluator> formula;
};

/// Some consecutive beads of one frame.
struct CpuBatch {
  const Tables* tables;
  ImageView frame;
  std::size_t first;
  std::size_t end;
  BeadState* states;    ///< of all beads
  Position* positions;  ///< of all beads
};

struct CpuKernels {
  void (*follow)(const CpuBatch& batch, Workspace& workspace);
  /// The centre of symmetry near one bead's home, whether or not it is clear enough to be called valid.
  Point (*centre)(const Tables& tables, std::size_t bead, const ImageView& frame, Point start,
                  Workspace& workspace);
  const char* instruction_set;
};

/// The kernels for the widest vectors that this CPU has. Call it during set-up.
CpuKernels best_cpu_kernels();

}  // namespace beadloop::kernels
