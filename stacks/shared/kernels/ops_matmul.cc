// MatMul, BatchMatMul and Einsum. Each names the axes of its operands, and the rest is shared.
#include <cctype>

#include "contraction.h"
#include "ops_attributes.h"

namespace fxstack {
namespace {

// Labels of the two operands and the result. A '.' stands for the axes that broadcast.
struct Equation {
  std::string labels[3];
};

std::optional<Equation> parse(const std::string& text) {
  Equation e;
  int part = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if (part == 0 && text[i] == ',') {
      ++part;
    } else if (part == 1 && text.compare(i, 2, "->") == 0) {
      ++part, ++i;
    } else {
      const bool dots = text.compare(i, 3, "...") == 0;
      if (!dots && !std::isalpha(static_cast<unsigned char>(text[i]))) return std::nullopt;
      if (e.labels[part].find(text[i]) != std::string::npos) return std::nullopt;  // A diagonal.
      e.labels[part] += text[i];
      if (dots) i += 2;
    }
  }
  return part == 2 ? std::optional(e) : std::nullopt;
}

// Replaces the '.' by `count` labels that are no letters, numbered from the right as broadcasting wants.
std::string expand(std::string labels, long count) {
  const size_t at = labels.find('.');
  if (at == std::string::npos) return labels;
  labels.erase(at, 1);
  for (long i = 0; i < count; ++i) labels.insert(at, 1, static_cast<char>(i + 1));
  return labels;
}

constexpr long kMostBroadcastAxes = 16;

// Gives the axes for plan_contraction() and the result's shape, or false if this is no plain, valid product.
bool bind(const Equation& e, const Shape (&shapes)[2], Axes& axes, Shape& result) {
  std::string labels[2];
  long broadcast = 0;
  for (int i = 0; i < 2; ++i) {
    const long rank = shapes[i].size(), count = rank + 1 - static_cast<long>(e.labels[i].size());
    labels[i] = expand(e.labels[i], std::min(count, kMostBroadcastAxes));
    if (labels[i].size() != shapes[i].size()) return false;
    if (e.labels[i].find('.') != std::string::npos) broadcast = std::max(broadcast, count);
  }
  if (broadcast && e.labels[2].find('.') == std::string::npos) return false;
  const std::string kept = expand(e.labels[2], broadcast);
  std::string all = kept;
  for (char label : labels[0] + labels[1])
    if (all.find(label) == std::string::npos) all += label;

  const Shape strides[2] = {strides_of(shapes[0]), strides_of(shapes[1])};
  for (char label : all) {
    const size_t i = labels[0].find(label), j = labels[1].find(label);
    const bool in_a = i != std::string::npos, in_b = j != std::string::npos,
               summed = axes.size() >= kept.size();
    if (summed ? !(in_a && in_b) : !(in_a || in_b)) return false;
    const long a = in_a ? shapes[0][i] : 1, b = in_b ? shapes[1][j] : 1;
    if (in_a && in_b && a != b && (label > kMostBroadcastAxes || std::min(a, b) != 1)) return false;
    axes.push_back({std::max(a, b), in_a ? strides[0][i] : 0, in_b ? strides[1][j] : 0, 0});
    if (!summed) result.push_back(axes.back().size);
  }
  long size = 1;
  for (long n : result)
    if (__builtin_mul_overflow(size, n, &size)) return false;
  const Shape c = strides_of(result);
  for (size_t i = 0; i < c.size(); ++i) axes[i].c = c[i];
  return true;
}

Kernel product_kernel(const std::optional<Equation>& equation,
                      const std::optional<Fusion>& fusion = Fusion{}) {
  if (!equation || !fusion || fusion->first == Fusion::kBatchNorm) return {};
  return [=](Call& call) {
    if (call.inputs() < 2 || !call.elements(0) || !call.elements(1)) return false;
    Axes axes;
    Shape shape;
    if (!bind(*equation, {call.shape(0), call.shape(1)}, axes, shape) || shape.empty()) return false;
    const auto plan = plan_contraction(axes);
    const long n = shape.back();
    if (!plan || !fusion->fits(call, n)) return false;
    float* c = call.output(0, shape);
    contract(call, *plan, call.floats(0), call.floats(1), c, {fusion->bias(call), n});
    fusion->finish(call, c, product(shape) / n, n);
    return true;
  };
}

Equation matrices(const std::string& batch, bool turn_a, bool turn_b) {
  return {{batch + (turn_a ? "km" : "mk"), batch + (turn_b ? "nk" : "kn"), batch + "mn"}};
}

Equation plain(const Node& node) { return matrices("", node.flag("transpose_a"), node.flag("transpose_b")); }

Kernel batched(const Node& node) {
  return product_kernel(matrices(".", node.flag("adj_x"), node.flag("adj_y")));
}

// The first BatchMatMul does not broadcast.
Kernel batched_alike(const Node& node) {
  return [kernel = batched(node)](Call& call) {
    const Shape a = call.shape(0), b = call.shape(1);
    return a.size() == b.size() && a.size() >= 2 && std::equal(a.begin(), a.end() - 2, b.begin()) &&
           kernel(call);
  };
}

}  // namespace

std::vector<Op> matmul_ops() {
  return {
      {"MatMul", [](const Node& node) { return product_kernel(plain(node)); }},
      {"_FusedMatMul", [](const Node& node) { return product_kernel(plain(node), Fusion::of(node)); }},
      {"BatchMatMul", batched_alike},
      {"BatchMatMulV2", batched},
      {"BatchMatMulV3", batched, {"Ta", "Tb", "Tout"}},
      {"Einsum", [](const Node& node) { return product_kernel(parse(node.text("equation"))); }},
  };
}

}  // namespace fxstack
