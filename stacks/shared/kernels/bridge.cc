// Puts our kernels in front of TensorFlow's. This is the only file that includes TensorFlow's headers.
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#ifdef __aarch64__
#include <sys/auxv.h>
#include <sys/prctl.h>
#endif

#include "op.h"
#include "tensorflow/core/framework/kernel_def.pb.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/framework/resource_mgr.h"
#include "tensorflow/core/framework/resource_var.h"
#include "tensorflow/core/platform/threadpool.h"
#include "tensorflow/core/util/work_sharder.h"

namespace fxstack {
namespace {

namespace tf = tensorflow;
using Factory = tf::kernel_factory::OpKernelFactory;

#ifdef __aarch64__
constexpr char kImplementation[] = "sve_512";
bool processor_fits() {
  return (getauxval(AT_HWCAP) & HWCAP_SVE) && (prctl(PR_SVE_GET_VL) & PR_SVE_VL_LEN_MASK) == 64;
}
#else
constexpr char kImplementation[] = "portable";
bool processor_fits() { return true; }
#endif

const bool verbose = [] {
  const char* value = std::getenv("FXSTACK_KERNELS_VERBOSE");
  return value && std::strcmp(value, "1") == 0;
}();

class GraphNode final : public Node {
 public:
  explicit GraphNode(const tf::NodeDef& def) : def_(def) {}
  bool flag(const char* name) const override { return get<bool>(name); }
  long integer(const char* name) const override { return get<int64_t>(name); }
  float real(const char* name) const override { return get<float>(name); }
  std::string text(const char* name) const override { return get<std::string>(name); }
  std::vector<std::string> texts(const char* name) const override {
    return get<std::vector<std::string>>(name);
  }
  std::vector<long> integers(const char* name) const override { return get<std::vector<int64_t>>(name); }

 private:
  template <class T>
  T get(const char* name) const {
    T value{};
    return tf::TryGetNodeAttr(def_, name, &value) ? value : T{};
  }
  const tf::NodeDef& def_;
};

class GraphCall final : public Call {
 public:
  explicit GraphCall(tf::OpKernelContext* context) : context_(context) {}

  int inputs() const override { return context_->num_inputs(); }
  long elements(int input) const override { return context_->input(input).NumElements(); }
  const float* floats(int input) const override {
    return static_cast<const float*>(context_->input(input).data());
  }
  const bool* flags(int input) const override {
    return static_cast<const bool*>(context_->input(input).data());
  }

  Shape shape(int input) const override {
    const auto sizes = context_->input(input).shape().dim_sizes();
    return Shape(sizes.begin(), sizes.end());
  }

  std::vector<long> integers(int input) const override {
    const tf::Tensor& tensor = context_->input(input);
    const auto copy = [&](auto* first) { return std::vector<long>(first, first + tensor.NumElements()); };
    if (tensor.dtype() == tf::DT_INT32) return copy(static_cast<const int32_t*>(tensor.data()));
    if (tensor.dtype() == tf::DT_INT64) return copy(static_cast<const int64_t*>(tensor.data()));
    if (tensor.dtype() == tf::DT_UINT64) return copy(static_cast<const uint64_t*>(tensor.data()));
    return {};
  }

  float* output(int index, const Shape& sizes, std::initializer_list<int> reuse) override {
    tf::TensorShape shape;
    tf::Tensor* tensor = nullptr;
    absl::Status status = tf::TensorShape::BuildTensorShape(sizes, &shape);
    if (status.ok()) status = context_->forward_input_or_allocate_output(reuse, index, shape, &tensor);
    if (!status.ok()) throw status;
    return static_cast<float*>(tensor->data());
  }

  bool update_variable(int input, const Shape& shape, const std::function<void(float*)>& change) override {
    tf::core::RefCountPtr<tf::Var> variable;
    if (elements(input) != 1 ||
        !tf::LookupResource(context_, tf::HandleFromInput(context_, input), &variable).ok())
      return false;
    tf::mutex_lock lock(*variable->mu());
    tf::Tensor& value = *variable->tensor();
    const auto sizes = value.shape().dim_sizes();
    if (value.dtype() != tf::DT_FLOAT || Shape(sizes.begin(), sizes.end()) != shape) return false;
    if (variable->copy_on_read_mode || !value.RefCountIsOne()) return false;
    change(static_cast<float*>(value.data()));
    return true;
  }

  long count() const override {
    return std::max(1, std::min(pool().num_threads, tf::GetPerThreadMaxParallelism()));
  }

  void run(long tasks, const std::function<void(long)>& task) override {
    const long workers = std::min(tasks, count());
    if (workers <= 1) return OneThread().run(tasks, task);
    std::atomic<long> next{0};
    std::atomic<bool> out_of_memory{false};
    using Pool = tf::thread::ThreadPool;
    const Pool::SchedulingParams one_each(Pool::SchedulingStrategy::kFixedBlockSize, std::nullopt, 1);
    pool().workers->ParallelFor(workers, one_each, [&](int64_t, int64_t) {
      try {
        for (long i = next++; i < tasks; i = next++) task(i);
      } catch (const std::bad_alloc&) {
        out_of_memory = true;
      }
    });
    if (out_of_memory) throw std::bad_alloc();
  }

 private:
  const tf::DeviceBase::CpuWorkerThreads& pool() const {
    return *context_->device()->tensorflow_cpu_worker_threads();
  }
  tf::OpKernelContext* context_;
};

// Runs our kernel if it takes the call, and TensorFlow's if not.
class Dispatcher final : public tf::OpKernel {
 public:
  Dispatcher(tf::OpKernelConstruction* c, const Op& op, Factory* stock)
      : OpKernel(c), ours_(op.make(GraphNode(def()))) {
    // With a status of its own, since a node that extends the op must outlive its refusal.
    const auto properties =
        std::make_shared<const tf::NodeProperties>(op_def(), def(), c->input_types(), c->output_types());
    tf::OpKernelConstruction own(c->device_type(), c->device(), c->device()->GetAllocator({}),
                                 c->function_library(), c->resource_manager(), properties,
                                 c->input_memory_types(), c->output_memory_types(), c->graph_def_version(),
                                 &stock_status_);
    stock_.reset(stock->Create(&own));
    if (!(ours_ && op.extends && op.extends(GraphNode(def())))) c->SetStatus(stock_status_);
  }

  void Compute(tf::OpKernelContext* context) override {
    GraphCall call(context);
    bool taken = true;
    try {
      taken = ours_ && ours_(call);
    } catch (const absl::Status& status) {
      context->SetStatus(status);
    } catch (const std::bad_alloc&) {
      context->SetStatus(
          absl::ResourceExhaustedError("Out of memory for the scratch space of " + type_string()));
    }
    if (verbose) report(call, taken ? kImplementation : "tensorflow");
    if (taken) return;
    if (!stock_status_.ok()) return context->SetStatus(stock_status_);
    stock_->Compute(context);
  }

 private:
  const tf::OpDef* op_def() const {
    const tf::OpDef* found = nullptr;
    tf::OpRegistry::Global()
        ->LookUpOpDef(type_string(), &found)
        .IgnoreError();  // The node was built from it.
    return found;
  }

  void report(const Call& call, const char* implementation) const {
    std::string shapes;
    for (int i = 0; i < call.inputs(); ++i) {
      std::string sizes;
      for (long size : call.shape(i)) sizes += (sizes.empty() ? "" : "x") + std::to_string(size);
      shapes += (i ? ":" : "") + (sizes.empty() ? "scalar" : sizes);
    }
    std::printf("fxstack_verbose,%s,%s,%s\n", type_string().c_str(), implementation, shapes.c_str());
    std::fflush(stdout);
  }

  const Kernel ours_;
  std::unique_ptr<tf::OpKernel> stock_;
  absl::Status stock_status_;
};

struct DispatcherFactory final : Factory {
  DispatcherFactory(Op op, Factory* stock) : op(std::move(op)), stock(stock) {}
  tf::OpKernel* Create(tf::OpKernelConstruction* c) override { return new Dispatcher(c, op, stock); }
  const Op op;
  Factory* const stock;
};

// TensorFlow only ever constructs the kernel of highest priority, and has no call that gives another's
// factory. But the KernelDef that it finds is the start of its registry's entry, which never moves and looks
// like this.
struct Entry {
  tf::KernelDef def;
  std::string class_name;
  Factory* factory;
};

const Entry* find_entry(const tf::NodeDef& node) {
  const tf::KernelDef* def = nullptr;
  return tf::FindKernelDef(tf::DEVICE_CPU, node, &def, nullptr).ok() ? reinterpret_cast<const Entry*>(def)
                                                                     : nullptr;
}

// That layout is private, so prove it on an entry of our own, under a label that no graph asks for.
bool entries_are_readable() {
  struct Probe final : Factory {
    tf::OpKernel* Create(tf::OpKernelConstruction* c) override {
      c->SetStatus(absl::UnimplementedError("The kernel label fxstack_probe is not for use"));
      return nullptr;
    }
  };
  tf::NodeDef node;
  node.set_op("NoOp");
  tf::AddNodeAttr("_kernel", "fxstack_probe", &node);
  // A second copy of the library would make every look-up ambiguous.
  if (find_entry(node)) return false;
  Factory* probe = new Probe;
  tf::kernel_factory::OpKernelRegistrar(
      tf::KernelDefBuilder("NoOp").Device(tf::DEVICE_CPU).Label("fxstack_probe").Build(), "fxstack::Probe",
      std::unique_ptr<Factory>(probe));
  const Entry* entry = find_entry(node);
  return entry && entry->factory == probe;
}

void warn(const std::string& reason) {
  std::fprintf(stderr, "fxstack: keeping TensorFlow's own kernels: %s\n", reason.c_str());
}

void take_over(const Op& op) {
  tf::NodeDef node;
  node.set_op(op.name);
  tf::KernelDefBuilder builder(op.name);
  const auto constrain = [&](const char* name, tf::DataType type) {
    tf::AddNodeAttr(name, type, &node);
    builder.TypeConstraint(name, type);
  };
  for (const char* name : op.float_types) constrain(name, tf::DT_FLOAT);
  for (const char* name : op.int32_types) constrain(name, tf::DT_INT32);
  const Entry* stock = find_entry(node);
  if (!stock) return warn(std::string("there is no float32 kernel of ") + op.name + " to fall back on");
  for (const std::string& argument : stock->def.host_memory_arg()) builder.HostMemory(argument.c_str());
  tf::kernel_factory::OpKernelRegistrar(
      builder.Device(tf::DEVICE_CPU).Priority(stock->def.priority() + 1).Build(), "fxstack::Dispatcher",
      std::make_unique<DispatcherFactory>(op, stock->factory));
}

const bool loaded = [] {
  if (!processor_fits()) {
    warn("this library needs 512-bit SVE");
  } else if (!entries_are_readable()) {
    warn("this library is loaded already, or was built for another TensorFlow");
  } else {
    for (auto list :
         {convolution_ops, matmul_ops, elementwise_ops, reduction_ops, image_ops, copy_ops, random_ops})
      for (const Op& op : list()) take_over(op);
  }
  return true;
}();

}  // namespace
}  // namespace fxstack
