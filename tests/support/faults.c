/* Preloaded into the program, this makes faults happen. Each begins when a file of its name is in the working
 * folder. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier) */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#pragma GCC visibility push(default)
#define REAL(name) (__extension__(__typeof__(name)*) dlsym(RTLD_NEXT, #name))

static int is_on(const char* fault) {
  return access(fault, F_OK) == 0;
}

static long clock_step_s(void) {
  return 400L * 24 * 3600 * (is_on("clock-ahead") - is_on("clock-back"));
}

static __typeof__(clock_gettime)* real_clock_gettime;

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
int clock_gettime(clockid_t clock, struct timespec* now) {
  if (real_clock_gettime == NULL) real_clock_gettime = REAL(clock_gettime);
  const int result = real_clock_gettime(clock, now);
  if (clock == CLOCK_REALTIME) now->tv_sec += clock_step_s();
  return result;
}

time_t time(time_t* copy) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  return copy == NULL ? now.tv_sec : (*copy = now.tv_sec);
}

int fdatasync(int file) {
  while (is_on("disk-hangs")) sleep(1);
  return REAL(fdatasync)(file);
}

int fsync(int file) {
  while (is_on("disk-hangs")) sleep(1);
  return REAL(fsync)(file);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint rank, const size_t* offset,
                              const size_t* global, const size_t* local, cl_uint count,
                              const cl_event* earlier, cl_event* event) {
  if (is_on("opencl-fails")) return CL_OUT_OF_RESOURCES;
  cl_event never = NULL;
  if (is_on("opencl-hangs")) {
    cl_context context = NULL;
    clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof(cl_context), (void*)&context, NULL);
    never = clCreateUserEvent(context, NULL);
  }
  return REAL(clEnqueueNDRangeKernel)(queue, kernel, rank, offset, global, local, never ? 1 : count,
                                      never ? &never : earlier, event);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

/* One kernel fails, and the other takes up every multiprocessor for five seconds. */
static const char kernels[] =
    ".version 7.0\n.target sm_70\n.address_size 64\n"
    ".entry fails() { trap; }\n"
    ".entry hangs() { .reg .u64 now, end; .reg .pred early; mov.u64 end, %globaltimer; add.u64 end, end, "
    "5000000000;\n"
    "again: mov.u64 now, %globaltimer; setp.lt.u64 early, now, end; @early bra again; ret; }\n";

#define CUDA(name, types, ...)                                             \
  if ((__extension__(int(*) types) dlsym(driver, name))(__VA_ARGS__) != 0) \
  fputs("the test's " name " failed\n", stderr)

static void* break_cuda(void* driver) {
  void *context = NULL, *module = NULL, *stream = NULL, *fails = NULL, *hangs = NULL;
  int processors = 0;
  CUDA("cuInit", (int), 0);
  CUDA("cuDeviceGetAttribute", (int*, int, int), &processors, 16, 0);
  CUDA("cuDevicePrimaryCtxRetain", (void**, int), &context, 0);
  CUDA("cuCtxSetCurrent", (void*), context);
  CUDA("cuModuleLoadData", (void**, const char*), &module, kernels);
  CUDA("cuModuleGetFunction", (void**, void*, const char*), &fails, module, "fails");
  CUDA("cuModuleGetFunction", (void**, void*, const char*), &hangs, module, "hangs");
  CUDA("cuStreamCreate", (void**, int), &stream, 1);
  while (!is_on("cuda-fails") && !is_on("cuda-hangs")) usleep(10000);
  const int hang = is_on("cuda-hangs");
  CUDA("cuLaunchKernel", (void*, int, int, int, int, int, int, int, void*, void*, void*),
       hang ? hangs : fails, hang ? 2 * processors : 1, 1, 1, hang ? 1024 : 1, 1, 1, 0, stream, NULL, NULL);
  return NULL;
}

__attribute__((constructor)) static void start(void) {
  pthread_t thread = 0;
  if (is_on("cuda-may-break")) pthread_create(&thread, NULL, break_cuda, dlopen("libcuda.so.1", RTLD_NOW));
}
#pragma GCC visibility pop
