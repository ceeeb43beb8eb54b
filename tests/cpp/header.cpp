// What treadle.hpp adds to the C API. tests/python/test_cpp.py compiles and runs it.
#include <cstdlib>
#include <iostream>
#include <treadle.hpp>

#define EXPECT(...) ((__VA_ARGS__) ? void() : fail(__LINE__))

static void fail(int line) {
    std::cerr << "header.cpp:" << line << " does not hold\n";
    std::exit(1);
}

template <typename Action> static td_status status_of(Action action) {
    try {
        action();
    } catch (const td::Error &error) {
        return error.status;
    }
    return TD_OK;
}

using Floats = std::vector<float>;

static void braces_are_a_shape(const td::Context &context) {
    size_t rows = 2;
    td::Tensor x = td::zeros(context, TD_F32, {rows, 3});
    EXPECT(x.rank() == 2 && x.dim(0) == 2 && x.dim(1) == 3);
    EXPECT(td::zeros(context, TD_F32, {4}).shape() == td::Dims{4});
    EXPECT(td::zeros(context, TD_F32, {}).rank() == 0);
    EXPECT(td::reshape(x, std::vector<int>{3, 2}).shape() == td::Dims{3, 2});
    EXPECT(td::sum(x, {0}).shape() == td::Dims{3} && td::sum(x).rank() == 0 && td::sum(x, {}).rank() == 2);
    EXPECT(td::Op(td_repeat)(x, 2, 1).shape() == td::Dims{2, 6});
    EXPECT(status_of([&] { td::reshape(x, std::vector<int>(21, 1)); }) == TD_ERROR_LIMIT);
}

static void numbers_are_weak_scalars(const td::Context &context) {
    td::Tensor x = context.tensor<float>({1, -2, 4}), bytes = context.tensor<uint8_t>({7, 200});
    EXPECT((1 - x * 0.5).dtype() == TD_F32 && (1 - x * 0.5).to_vector<float>() == Floats{0.5f, 2, -1});
    EXPECT((-x % 3).to_vector<float>() == Floats{2, 2, 2});
    EXPECT(td::where(x > 0, x, 9).to_vector<float>() == Floats{1, 9, 4});
    EXPECT(((x > 0) & true).to_vector<bool>() == std::vector<bool>{true, false, true});
    EXPECT((bytes >> 1).dtype() == TD_U8 && (bytes >> 1).to_vector<int>() == std::vector<int>{3, 100});
    EXPECT((x[0] * std::complex<double>(0, 2)).item<std::complex<float>>() == std::complex<float>(0, 2));
    EXPECT((context.tensor<uint64_t>({0}) + UINT64_MAX).item<uint64_t>() == UINT64_MAX);
    EXPECT((!context.tensor<bool>({true, false})).to_vector<bool>() == std::vector<bool>{false, true});
    EXPECT(status_of([&] { bytes + -1; }) == TD_ERROR_OVERFLOW);
}

static void lists_and_further_results(const td::Context &context) {
    td::Tensor x = context.tensor<float>({3, 9, 5}), places;
    EXPECT(td::top_k(x, 2, 0, true, &places).to_vector<float>() == Floats{9, 5});
    EXPECT(places.to_vector<int>() == std::vector<int>{1, 2});
    EXPECT(td::top_k(x, 1, 0, false, nullptr).item<float>() == 3);
    EXPECT(td::concat({x, -x}).to_vector<float>() == Floats{3, 9, 5, -3, -9, -5});
    EXPECT(td::einsum("i,i", {x, x}).item<float>() == 115);
    EXPECT(td::linear(x, td::stack({x}), {}).item<float>() == 115);
}

static void failures_throw(const td::Context &context) {
    td::Tensor x = td::variable(context.tensor<float>({1, 2}));
    EXPECT(status_of([&] { x.item<float>(); }) == TD_ERROR_SHAPE);
    EXPECT(status_of([&] { x.write<int32_t>({1, 2}); }) == TD_ERROR_DTYPE);
    EXPECT(status_of([&] { td::take(x, context.tensor<int>({2}), 0).item<float>(); }) == TD_ERROR_INDEX);
    EXPECT(status_of([&] { context.record([&] { x.assign(x[5]); }); }) == TD_ERROR_INDEX);
    EXPECT(status_of([&] { td::Tensor() + 1; }) != TD_OK);
    x.write<float>({5, 6});
    EXPECT(x.to_vector<float>() == Floats{5, 6});
    static_assert(!std::is_assignable_v<td::Tensor, td::Tensor>, "x[0] = y would change nothing");
}

static uint64_t bytes_live(const td::Context &context) {
    td_stats stats{};
    stats.struct_size = sizeof stats;
    context.synchronize();
    td_context_stats(context, &stats);
    return stats.bytes_live;
}

static void a_loop_needs_no_scope(const td::Context &context) {
    uint64_t before = bytes_live(context);
    {
        td::Tensor x = context.tensor(Floats(1000));
        for (int step = 0; step < 50; step++) (x = x + 1).eval();
        EXPECT(td::max(x).item<float>() == 50 && bytes_live(context) < before + 8000);
    }
    EXPECT(bytes_live(context) == before);
}

static void a_tensor_may_outlive_its_context() {
    td::Tensor survivor = td::ones(td::Context(), TD_F32, {2});
    EXPECT(status_of([&] { survivor.to_vector<float>(); }) == TD_ERROR_STATE);
}

int main() {
    td::Context context;
    braces_are_a_shape(context);
    numbers_are_weak_scalars(context);
    lists_and_further_results(context);
    failures_throw(context);
    a_loop_needs_no_scope(context);
    a_tensor_may_outlive_its_context();
}
