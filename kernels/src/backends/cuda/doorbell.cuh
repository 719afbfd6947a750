// How a kernel that stays on the GPU learns of the next frame. It saves the launch, and finds its code and
// tables still in the caches.

BL_FN unsigned long long now_ns() {
  unsigned long long time;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
  return time;
}

// These order what follows them, which is also what keeps an earlier frame's pixels from being read from a
// cache.
BL_FN Ring ring_from_host(const Ring* place) {
  Ring ring;
  asm volatile("ld.acquire.sys.u64 %0, [%1];" : "=l"(ring) : "l"(place) : "memory");
  return ring;
}

BL_FN Ring ring_from_gpu(const Ring* place) {
  Ring ring;
  asm volatile("ld.acquire.gpu.u64 %0, [%1];" : "=l"(ring) : "l"(place) : "memory");
  return ring;
}

// Waits for the order after `served`, or for kStop. Anything else in `place` is left from an earlier kernel.
template <bool kFromHost>
BL_FN Ring await_order(const Ring* place, Ring served, unsigned long long patience_ns) {
  const unsigned long long start = now_ns();
  for (;;) {
    const Ring ring = kFromHost ? ring_from_host(place) : *static_cast<const volatile Ring*>(place);
    if (static_cast<unsigned>(ring - served) == 1) return (kFromHost ? ring : ring_from_gpu(place)) & ~kStop;
    if (ring == (served | kStop) || now_ns() - start > patience_ns) return served | kStop;
  }
}

// Only the first group decides to stop, so that either all groups serve a frame or none does.
BL_FN Ring next_order(const LaunchArguments& a, Ring served) {
  __shared__ Ring order;
  if (threadIdx.x == 0) {
    if (blockIdx.x > 0) {
      order = await_order<false>(a.relay, served, 200 * kIdleNs);
    } else {
      const Ring ring = await_order<true>(&a.doorbell->order, served, kIdleNs);
      order = ring;
      if (gridDim.x > 1) asm volatile("st.release.gpu.u64 [%0], %1;" : : "l"(a.relay), "l"(ring) : "memory");
      if ((ring & kStop) != 0) *static_cast<volatile Ring*>(&a.doorbell->farewell) = ring;
    }
  }
  __syncthreads();
  return order;
}
