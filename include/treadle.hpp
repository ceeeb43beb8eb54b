// Treadle for C++17: ownership, operators and exceptions over the C API, and braces that are a shape.
// docs/cpp.md introduces it; treadle.h says what each op does.
#ifndef TREADLE_HPP
#define TREADLE_HPP

#include <complex>
#include <exception>
#include <memory>
#include <ostream>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "treadle.h"

namespace td {

class Error : public std::runtime_error {
  public:
    explicit Error(const td_error &error) : std::runtime_error(error.message), status(error.status) {}
    td_status status;
};

/// Calls a C function that returns a status and takes a td_error last, and throws if it fails.
template <typename Function, typename... Arguments> void check(Function function, Arguments &&...arguments) {
    td_error error{};
    if (function(std::forward<Arguments>(arguments)..., &error) != TD_OK) throw Error(error);
}

/// A shape, or a list of axes or strides: `{2, 3}`, `3`, or `{}` for none.
struct Dims : td_dims {
    template <typename... Integers, typename = std::enable_if_t<(std::is_integral_v<Integers> && ...)>>
    constexpr Dims(Integers... each) : td_dims{sizeof...(each), {static_cast<int64_t>(each)...}} {}
    constexpr Dims(const td_dims &dims) : td_dims(dims) {}
    template <typename Integer> Dims(const std::vector<Integer> &each) : td_dims{} {
        if (each.size() > TD_MAX_RANK)
            throw Error({TD_ERROR_LIMIT, 0, "dims: more than TD_MAX_RANK values", {}});
        for (Integer value : each) values[count++] = static_cast<int64_t>(value);
    }

    const int64_t *begin() const { return values; }
    const int64_t *end() const { return values + (count > 0 ? count : 0); }
    friend bool operator==(const Dims &a, const Dims &b) {
        return a.count == b.count && std::vector(a.begin(), a.end()) == std::vector(b.begin(), b.end());
    }
    friend bool operator!=(const Dims &a, const Dims &b) { return !(a == b); }
};

inline constexpr Dims all_axes = TD_ALL_AXES;

/// The dtype whose elements are laid out as a T.
template <typename T> constexpr td_dtype dtype_of() {
    if constexpr (std::is_same_v<T, bool>) {
        return TD_BOOL;
    } else if constexpr (std::is_integral_v<T>) {
        constexpr int width = (sizeof(T) > 1) + (sizeof(T) > 2) + (sizeof(T) > 4);
        return static_cast<td_dtype>((std::is_signed_v<T> ? TD_I8 : TD_U8) + width);
    } else if constexpr (std::is_same_v<T, float> || std::is_same_v<T, double>) {
        return std::is_same_v<T, float> ? TD_F32 : TD_F64;
    } else {
        static_assert(std::is_same_v<T, std::complex<float>> || std::is_same_v<T, std::complex<double>>,
                      "no dtype has this layout");
        return std::is_same_v<T, std::complex<float>> ? TD_C64 : TD_C128;
    }
}

/// A counted reference to a tensor, which belongs to no scope. Copies refer to the same tensor.
class Tensor {
  public:
    /// No tensor, for an op's optional operand.
    Tensor() = default;

    /// Takes over the result of a C call, and throws if that is poisoned.
    explicit Tensor(td_tensor *result) : Tensor() {
        handle = td_detach(result);
        check(td_check, handle);
    }

    /// Adds a reference to a tensor that C code goes on using.
    static Tensor retain(td_tensor *x) {
        Tensor kept;
        kept.handle = td_retain(x);
        return kept;
    }

    Tensor(const Tensor &other) noexcept : handle(td_retain(other.handle)) {}
    Tensor(Tensor &&other) noexcept : handle(std::exchange(other.handle, nullptr)) {}
    ~Tensor() { td_release(handle); }

    /// Refers to another tensor. `x[0] = y` does not compile: to change a variable, use `assign`.
    Tensor &operator=(Tensor other) &noexcept {
        std::swap(handle, other.handle);
        return *this;
    }

    td_tensor *get() const { return handle; }
    td_dtype dtype() const { return td_dtype_of(handle); }
    Dims shape() const { return td_shape(handle); }
    int rank() const { return td_rank(handle); }
    int64_t size() const { return td_size(handle); }
    int64_t dim(int axis) const { return td_dim(handle, axis); }
    Tensor operator[](int64_t index) const { return Tensor(td_select(handle, 0, index)); }

    void eval() const { check(td_eval, &handle, size_t{1}); }
    void assign(const Tensor &value) const { check(td_assign, handle, value.handle); }

    /// Sets a variable from row-major values of its own dtype, without waiting.
    template <typename T> void write(const std::vector<T> &values) const {
        require<T>("write");
        check(td_write, handle, values.data(), values.size() * sizeof(T));
    }

    /// The elements in row-major order, converted as td_astype does. Waits for the device.
    template <typename T> std::vector<T> to_vector() const {
        Tensor converted(td_astype(handle, dtype_of<T>()));
        std::vector<std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>> values(
            static_cast<size_t>(size()));
        check(td_read, converted.handle, values.data(), values.size() * sizeof values[0]);
        if constexpr (std::is_same_v<T, bool>)
            return std::vector<bool>(values.begin(), values.end());
        else
            return values;
    }

    /// The only element.
    template <typename T> T item() const { return Tensor(td_reshape(handle, Dims())).to_vector<T>()[0]; }

    friend std::ostream &operator<<(std::ostream &stream, const Tensor &x) {
        td_error error{};
        std::unique_ptr<td_text, void (*)(td_text *)> text(td_to_string(x.handle, nullptr, &error),
                                                           td_text_destroy);
        if (!text) throw Error(error);
        return stream << td_text_string(text.get());
    }

  private:
    template <typename T> void require(const std::string &op) const {
        check(td_check, handle);
        if (dtype() == dtype_of<T>()) return;
        td_error error{TD_ERROR_DTYPE, 0, "", {}};
        (op + ": the values are " + td_dtype_name(dtype_of<T>()) + ", and the tensor is " +
         td_dtype_name(dtype()))
            .copy(error.message, sizeof error.message - 1);
        throw Error(error);
    }

    td_tensor *handle = nullptr;
};

/// A recorded step.
class Program {
  public:
    explicit Program(td_program *program) : handle(program, td_program_destroy) {}
    td_program *get() const { return handle.get(); }
    void run() const { check(td_program_run, get()); }
    void encode(WGPUCommandEncoderImpl *encoder) const { check(td_program_encode, get(), encoder); }
    void check_faults() const { check(td_program_check, get()); }
    void replace_texture(WGPUTextureImpl *recorded, WGPUTextureImpl *replacement) const {
        check(td_program_replace_texture, get(), recorded, replacement);
    }

  private:
    std::unique_ptr<td_program, void (*)(td_program *)> handle;
};

/// Owns a context, and passes for one wherever C takes it. Tensors that outlive it throw when they are used.
class Context {
  public:
    /// `struct_size` need not be set.
    explicit Context(td_context_desc desc = {}) : handle(nullptr, td_context_destroy) {
        td_error error{};
        desc.struct_size = sizeof desc;
        handle.reset(td_context_create(&desc, &error));
        if (!handle) throw Error(error);
    }

    operator td_context *() const { return handle.get(); }
    void flush() const { check(td_flush, *this); }
    void synchronize() const { check(td_synchronize, *this); }

    /// Copies row-major values. Without a shape the tensor has one axis.
    template <typename T> Tensor tensor(const std::vector<T> &values, Dims shape) const {
        if constexpr (std::is_same_v<T, bool>)
            return Tensor(td_bitcast(tensor<uint8_t>({values.begin(), values.end()}, shape).get(), TD_BOOL));
        else
            return Tensor(
                td_from_host(*this, dtype_of<T>(), shape, values.data(), values.size() * sizeof(T)));
    }
    template <typename T> Tensor tensor(const std::vector<T> &values) const {
        return tensor(values, values.size());
    }

    /// Calls `step` once and records what it assigns. What it throws passes through.
    template <typename Step> Program record(Step step) const {
        std::pair<Step &, std::exception_ptr> state(step, nullptr);
        auto call = [](td_context *, void *user, td_error *) noexcept {
            auto *given = static_cast<decltype(state) *>(user);
            try {
                given->first();
                return TD_OK;
            } catch (...) {
                given->second = std::current_exception();
                return TD_ERROR_CANCELLED;
            }
        };
        td_error error{};
        Program program(td_record(*this, call, &state, &error));
        if (state.second) std::rethrow_exception(state.second);
        if (!program.get()) throw Error(error);
        return program;
    }

  private:
    std::unique_ptr<td_context, void (*)(td_context *)> handle;
};

namespace detail {

/// A tensor, or a number, which becomes a weak scalar in the context of the call's tensors.
class Operand {
  public:
    Operand() = default;
    Operand(const Tensor &x) : tensor(x) {}
    Operand(std::complex<double> value) : kind(TD_C128), number(value) {}
    template <typename T, typename = std::enable_if_t<std::is_arithmetic_v<T>>>
    Operand(T value) : kind(dtype_of<T>()), number(static_cast<double>(value)) {
        if constexpr (std::is_integral_v<T>) bits = static_cast<uint64_t>(value);
    }

    td_context *context() const { return td_context_of(tensor.get()); }
    td_tensor *in(td_context *context) {
        if (kind && context) tensor = Tensor(scalar(context));
        return tensor.get();
    }

  private:
    td_tensor *scalar(td_context *context) const {
        switch (kind) {
        case TD_BOOL: return (bits ? td_ones : td_zeros)(context, TD_BOOL, Dims());
        case TD_U64: return td_scalar_uint(context, bits);
        case TD_F32:
        case TD_F64: return td_scalar(context, number.real());
        case TD_C128: return td_scalar_complex(context, number.real(), number.imag());
        default: return td_scalar_int(context, static_cast<int64_t>(bits));
        }
    }

    Tensor tensor;
    td_dtype kind = TD_DTYPE_DEFAULT;
    std::complex<double> number;
    uint64_t bits = 0;
};

/// Where an op leaves a further result: a `Tensor *`, or nullptr.
class Output {
  public:
    Output(Tensor *place) : target(place) {}
    td_tensor **address() { return target ? &result : nullptr; }
    void deliver() const {
        if (target) *target = Tensor(result);
    }

  private:
    Tensor *target;
    td_tensor *result = nullptr;
};

// clang-format off
template <typename C> struct Parameter { using type = C; };
template <> struct Parameter<td_tensor *> { using type = Operand; };
template <> struct Parameter<td_tensor **> { using type = Output; };
template <> struct Parameter<td_dims> { using type = Dims; };
// clang-format on

template <typename T> void find_context(const T &argument, td_context *&context) {
    if constexpr (std::is_same_v<T, Operand>) context = context ? context : argument.context();
}

template <typename T> auto to_c(T &argument, [[maybe_unused]] td_context *context) {
    if constexpr (std::is_same_v<T, Operand>)
        return argument.in(context);
    else if constexpr (std::is_same_v<T, Output>)
        return argument.address();
    else
        return argument;
}

template <typename T> void deliver(const T &argument) {
    if constexpr (std::is_same_v<T, Output>) argument.deliver();
}

inline std::vector<td_tensor *> handles(const std::vector<Tensor> &tensors) {
    std::vector<td_tensor *> all;
    for (const Tensor &x : tensors) all.push_back(x.get());
    return all;
}

template <typename A, typename B>
using IfOperands = std::enable_if_t<(std::is_same_v<A, Tensor> ||
                                     std::is_same_v<B, Tensor>)&&std::is_convertible_v<A, Operand> &&
                                        std::is_convertible_v<B, Operand>,
                                    Tensor>;

} // namespace detail

/// Any C function that returns a tensor, in C++'s terms: `td::Op(td_tile)(x, {2, 1})`. For a tensor it takes
/// a Tensor, a number, or `{}` for none; for a td_dims, braces; for a further result, a `Tensor *`.
template <typename... C> class Op {
  public:
    constexpr explicit Op(td_tensor *(*c_function)(C...)) : function(c_function) {}

    Tensor operator()(typename detail::Parameter<C>::type... arguments) const {
        td_context *context = nullptr;
        (detail::find_context(arguments, context), ...);
        Tensor result(function(detail::to_c(arguments, context)...));
        (detail::deliver(arguments), ...);
        return result;
    }

  private:
    td_tensor *(*function)(C...);
};

// clang-format off
#define TD_OP(name) inline constexpr Op name{td_##name};
TD_OP(zeros) TD_OP(ones) TD_OP(iota) TD_OP(arange) TD_OP(eye) TD_OP(scalar) TD_OP(scalar_int) TD_OP(variable)
TD_OP(snapshot) TD_OP(random_uniform) TD_OP(random_normal) TD_OP(from_texture) TD_OP(with_usage)
TD_OP(reshape) TD_OP(permute) TD_OP(transpose) TD_OP(slice) TD_OP(select) TD_OP(flip) TD_OP(broadcast_to)
TD_OP(expand_dims) TD_OP(squeeze) TD_OP(bitcast) TD_OP(contiguous) TD_OP(tile) TD_OP(roll) TD_OP(pad) TD_OP(take)
TD_OP(astype) TD_OP(where) TD_OP(clip) TD_OP(abs) TD_OP(sign) TD_OP(square) TD_OP(sqrt) TD_OP(rsqrt) TD_OP(exp)
TD_OP(log) TD_OP(sin) TD_OP(cos) TD_OP(tan) TD_OP(tanh) TD_OP(atan2) TD_OP(floor) TD_OP(ceil) TD_OP(round)
TD_OP(pow) TD_OP(maximum) TD_OP(minimum) TD_OP(hypot) TD_OP(floor_divide) TD_OP(sigmoid) TD_OP(relu) TD_OP(gelu)
TD_OP(softmax) TD_OP(layer_norm) TD_OP(linear) TD_OP(matmul) TD_OP(cross) TD_OP(vector_norm) TD_OP(solve)
TD_OP(inv) TD_OP(qr) TD_OP(svd) TD_OP(sort) TD_OP(argsort) TD_OP(top_k) TD_OP(fft) TD_OP(ifft)
#undef TD_OP

#define TD_REDUCTION(name) \
    inline Tensor name(const Tensor &x, Dims axes = all_axes, bool keepdims = false) { \
        return Tensor(td_##name(x.get(), axes, keepdims)); \
    }
TD_REDUCTION(sum) TD_REDUCTION(prod) TD_REDUCTION(mean) TD_REDUCTION(max) TD_REDUCTION(min) TD_REDUCTION(argmax)
TD_REDUCTION(argmin) TD_REDUCTION(all) TD_REDUCTION(any)
#undef TD_REDUCTION

#define TD_OPERATOR(symbol, name) \
    template <typename A, typename B> detail::IfOperands<A, B> operator symbol(const A &a, const B &b) { \
        return Op(td_##name)(a, b); \
    }
TD_OPERATOR(+, add) TD_OPERATOR(-, subtract) TD_OPERATOR(*, multiply) TD_OPERATOR(/, divide)
TD_OPERATOR(%, remainder) TD_OPERATOR(&, bitwise_and) TD_OPERATOR(|, bitwise_or) TD_OPERATOR(^, bitwise_xor)
TD_OPERATOR(<<, bitwise_left_shift) TD_OPERATOR(>>, bitwise_right_shift) TD_OPERATOR(==, equal)
TD_OPERATOR(!=, not_equal) TD_OPERATOR(<, less) TD_OPERATOR(<=, less_equal) TD_OPERATOR(>, greater)
TD_OPERATOR(>=, greater_equal)
#undef TD_OPERATOR
    // clang-format on

    inline Tensor
    operator-(const Tensor &x) {
    return Tensor(td_negative(x.get()));
}
inline Tensor operator~(const Tensor &x) { return Tensor(td_bitwise_invert(x.get())); }
inline Tensor operator!(const Tensor &x) { return Tensor(td_logical_not(x.get())); }

inline Tensor concat(const std::vector<Tensor> &parts, int axis = 0) {
    return Tensor(td_concat(detail::handles(parts).data(), parts.size(), axis));
}
inline Tensor stack(const std::vector<Tensor> &parts, int axis = 0) {
    return Tensor(td_stack(detail::handles(parts).data(), parts.size(), axis));
}
inline Tensor einsum(const char *subscripts, const std::vector<Tensor> &operands) {
    return Tensor(td_einsum(subscripts, detail::handles(operands).data(), operands.size()));
}

} // namespace td

#endif
