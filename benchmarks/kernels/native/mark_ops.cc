// Loaded before TensorFlow, this takes the place of the CPU device's Compute and marks each op for count.c.
#include <dlfcn.h>
#include <unistd.h>

#include <string>

static void mark(const std::string& label) { (void)!write(MARK, label.data(), label.size()); }

namespace tensorflow {

// Only the symbols' names matter, so TensorFlow's headers are not needed.
class OpKernelContext;
struct OpKernel {
  std::string TraceString(const OpKernelContext& context, bool with_shapes) const;
};
struct ThreadPoolDevice {
  void Compute(OpKernel* kernel, OpKernelContext* context);
};

void ThreadPoolDevice::Compute(OpKernel* kernel, OpKernelContext* context) {
  static const auto original = reinterpret_cast<void (*)(ThreadPoolDevice*, OpKernel*, OpKernelContext*)>(
      dlsym(RTLD_NEXT, "_ZN10tensorflow16ThreadPoolDevice7ComputeEPNS_8OpKernelEPNS_15OpKernelContextE"));
  mark("runtime");
  const std::string label = "op " + kernel->TraceString(*context, true);
  mark("ignore");
  original(this, kernel, context);
  mark(label);
}

}  // namespace tensorflow
