// Runs one 3x3 convolution, compares it with plain loops, and prints the kernel's name.
#include <cstdio>
#include <vector>

#include <dnnl.hpp>

using dnnl::memory;
using Layout = memory::format_tag;

namespace {

const int channels = 32, side = 8, window = 3, out_side = side - window + 1;

// Small whole numbers, so that every order of summing gives the same float.
std::vector<float> pattern(int size, int period) {
    std::vector<float> values(size);
    for (int i = 0; i < size; i++) values[i] = i % period - period / 2;
    return values;
}

float expected(const std::vector<float> &image, const std::vector<float> &filter, int index) {
    const int x = index % out_side, y = index / out_side % out_side;
    const float *weight = &filter[index / (out_side * out_side) * channels * window * window];
    float sum = 0;
    for (int c = 0; c < channels; c++)
        for (int i = 0; i < window; i++)
            for (int j = 0; j < window; j++)
                sum += image[(c * side + y + i) * side + x + j] * *weight++;
    return sum;
}

memory::desc floats(const memory::dims &shape, Layout layout = Layout::any) {
    return memory::desc(shape, memory::data_type::f32, layout);
}

}  // namespace

int main() {
    const memory::dims in = {1, channels, side, side}, out = {1, channels, out_side, out_side};
    const memory::dims weights = {channels, channels, window, window}, one = {1, 1}, none = {0, 0};
    auto image = pattern(channels * side * side, 7);
    auto filter = pattern(channels * channels * window * window, 5);
    std::vector<float> result(channels * out_side * out_side);

    dnnl::engine engine(dnnl::engine::kind::cpu, 0);
    dnnl::stream stream(engine);
    const auto training = dnnl::prop_kind::forward_training;
    const auto direct = dnnl::algorithm::convolution_direct;
#if DNNL_VERSION_MAJOR >= 3
    dnnl::convolution_forward::primitive_desc plan(
        engine, training, direct, floats(in), floats(weights), floats(out), one, none, none);
#else
    dnnl::convolution_forward::primitive_desc plan(
        {training, direct, floats(in), floats(weights), floats(out), one, none, none}, engine);
#endif

    auto reordered = [&](memory from, memory to) {
        dnnl::reorder(from, to).execute(stream, from, to);
        stream.wait();
        return to;
    };
    memory source = reordered({floats(in, Layout::nchw), engine, image.data()},
                              {plan.src_desc(), engine});
    memory kernel = reordered({floats(weights, Layout::oihw), engine, filter.data()},
                              {plan.weights_desc(), engine});
    memory target(plan.dst_desc(), engine);
    dnnl::convolution_forward(plan).execute(
        stream, {{DNNL_ARG_SRC, source}, {DNNL_ARG_WEIGHTS, kernel}, {DNNL_ARG_DST, target}});
    reordered(target, {floats(out, Layout::nchw), engine, result.data()});

    std::puts(plan.impl_info_str());
    for (int i = 0; i < static_cast<int>(result.size()); i++) {
        if (result[i] != expected(image, filter, i)) {
            std::fprintf(stderr, "Output %d is %g, not %g\n", i, result[i], expected(image, filter, i));
            return 1;
        }
    }
}
