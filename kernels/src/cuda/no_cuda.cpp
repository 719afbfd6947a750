// Stands in for the CUDA back end in a build without the toolkit.
#include "core/error.hpp"
#include "cuda/cuda_backend.hpp"

namespace beadloop::kernels {

Device cuda_device() {
  return {"cuda", false, "beadloop was built without the CUDA toolkit"};
}

std::unique_ptr<Backend> make_cuda_backend(const std::shared_ptr<const Tables>& /*tables*/,
                                           const BackendOptions& /*options*/) {
  throw InputError("the cuda back end is not available: {}", cuda_device().description);
}

}  // namespace beadloop::kernels
