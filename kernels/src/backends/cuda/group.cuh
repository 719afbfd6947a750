// A thread block, as the shared GPU code knows it.

BL_FN int group_index() {
  return blockIdx.x;
}
BL_FN int group_size() {
  return blockDim.x;
}
BL_FN int group_member() {
  __builtin_assume(threadIdx.x < 1024);
  return threadIdx.x;
}
BL_FN void group_barrier() {
  __syncthreads();
}
