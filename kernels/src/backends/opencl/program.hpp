#pragma once

#include <string>

#include "backends/gpu/group_plan.hpp"
#include "backends/opencl/opencl.hpp"
#include "core/files.hpp"
#include "tables.hpp"

namespace beadloop::kernels {

/// A CPU or an FPGA does not work `in_groups`: it gives each bead one work item.
GroupPlan plan_opencl_groups(const Tables& tables, int compute_units, bool in_groups);

/// The source of the kernel for one job, with nothing left to include or define.
struct KernelText {
  KernelText(const Tables& tables, const GroupPlan& plan);

  /// It spells out the source's version and the settings, so that a binary tells what it was made for.
  std::string name;
  std::string source;
};

/// Builds the source, or takes an earlier build from the user's cache.
cl::Program build_program(const cl::Context& context, const cl::Device& device, const std::string& name,
                          const std::string& source);

/// A build that was made ahead of time, in a context of its own. All who load one file at a time share it.
/// Throws InputError if it is not for this device.
std::shared_ptr<const cl::Program> load_binary(const cl::Device& device, const Path& binary);

/// Throws InputError, with the reason, unless the binary is a build of this very text.
cl::Kernel kernel_in(const cl::Program& binary, const KernelText& text);

}  // namespace beadloop::kernels
