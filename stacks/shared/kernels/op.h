// An op as seen without TensorFlow's headers. bridge.cc supplies Node and Call; ops_*.cc supply the ops.
#pragma once

#include <initializer_list>
#include <string>

#include "threads.h"

namespace fxstack {

// A graph node's attributes. One that is missing reads as empty, false or zero.
class Node {
 public:
  virtual bool flag(const char* name) const = 0;
  virtual long integer(const char* name) const = 0;
  virtual float real(const char* name) const = 0;
  virtual std::string text(const char* name) const = 0;
  virtual std::vector<std::string> texts(const char* name) const = 0;
  virtual std::vector<long> integers(const char* name) const = 0;

 protected:
  ~Node() = default;
};

// One execution of a node.
class Call : public Threads {
 public:
  virtual int inputs() const = 0;
  virtual long elements(int input) const = 0;
  virtual Shape shape(int input) const = 0;
  virtual const float* floats(int input) const = 0;
  virtual const bool* flags(int input) const = 0;
  virtual std::vector<long> integers(int input) const = 0;
  // May take over the memory of an input in `reuse` that nothing else reads. Throws if it fails.
  virtual float* output(int index, const Shape& shape, std::initializer_list<int> reuse = {}) = 0;
  // Calls change(values) with the variable locked. Gives false instead, unless the variable holds floats of
  // this shape that nothing else can see.
  virtual bool update_variable(int input, const Shape& shape, const std::function<void(float*)>& change) = 0;

 protected:
  ~Call() = default;
};

// Returns false, before it asks for an output, to leave the call to TensorFlow's kernel. It does so for every
// invalid call, so errors are TensorFlow's own. Several threads may be in one kernel at once.
using Kernel = std::function<bool(Call&)>;

struct Op {
  const char* name;
  std::function<Kernel(const Node&)> make;  // Gives an empty kernel for attributes that are not covered.
  std::vector<const char*> float_types = {"T"};
  std::vector<const char*> int32_types = {};
  // A node that TensorFlow's kernel refuses at construction is refused, unless this says that it asks for a
  // feature which only our kernel has.
  std::function<bool(const Node&)> extends = nullptr;
};

std::vector<Op> convolution_ops();
std::vector<Op> matmul_ops();
std::vector<Op> elementwise_ops();
std::vector<Op> reduction_ops();
std::vector<Op> image_ops();
std::vector<Op> copy_ops();
std::vector<Op> random_ops();

}  // namespace fxstack
