#pragma once

#include <memory>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "graph/ir/expr.hpp"

// Everything that passes and back ends have to know about. The types and shapes of the results are in the node's
// outputs. A primitive marked "Epilogue" may have a formula that is applied to its result: see Node::formula.

namespace netkiln {

struct Graph;

/// No operands: every element is the node's formula. Covers elementwise work, data movement and sampling.
struct Map {
  bool operator==(const Map&) const = default;
};

/// (x): the same elements in the same order.
struct Reshape {
  bool operator==(const Reshape&) const = default;
};

/// (parts...)
struct Concat {
  size_t axis;
  bool operator==(const Concat&) const = default;
};

/// (a [batch..., M, K], b [batch..., K, N] or [K, N]) to [batch..., M, N]. Epilogue.
/// Products of int16, which is what quantised values minus their zero point are, give int32.
struct MatMul {
  /// Where b is quantised, a back end may round a to 8 bits too, with scales for its rows or for blocks of them.
  bool may_round = false;
  bool operator==(const MatMul&) const = default;
};

/// Along each spatial axis, output position o and tap k read input position o * stride + k * dilation - pad.
/// Positions outside the input are left out. The output's size implies the padding at the far end.
struct Window {
  Ints kernel, strides, dilations;
  Shape pads;
  size_t rank() const { return kernel.size(); }
  bool operator==(const Window&) const = default;
};

/// (x [N, spatial..., C], w [kernel..., C / groups, M]) to [N, spatial..., M]. Epilogue. int16 gives int32.
struct Conv {
  Window window;
  int64_t groups = 1;
  bool operator==(const Conv&) const = default;
};

/// (x [N, spatial..., C]) to [N, spatial..., C], combined with Add or Max. Max passes over NaN. Epilogue.
struct Pool {
  Window window;
  Op combine = Op::Max;
  bool operator==(const Pool&) const = default;
};

/// (x): axes `first` up to, not including, `last` become 1, combined with Add, Mul, Min or Max. Epilogue.
struct Reduce {
  Op combine;
  size_t first, last;
  bool operator==(const Reduce&) const = default;
};

/// (x): the running sum or product along an axis, each element included in its own result.
struct Prefix {
  Op combine;
  size_t axis;
  bool operator==(const Prefix&) const = default;
};

/// (x), along an axis. Epilogue.
struct Softmax {
  size_t axis;
  bool log = false;
  bool operator==(const Softmax&) const = default;
};

/// (x), along an axis. Epilogue.
struct Normalize {
  enum class Kind : uint8_t {
    Standard,        ///< (x - mean) / sqrt(variance + epsilon)
    RootMeanSquare,  ///< x / sqrt(mean(x * x) + epsilon)
    Length,          ///< x / (sqrt(sum(x * x)) + epsilon)
  };
  Kind kind;
  size_t axis;
  double epsilon;
  bool operator==(const Normalize&) const = default;
};

/// (q [B, Q, H, D], k [B, K, G, D], v [B, K, G, E]) to [B, Q, H, E]: softmax(score(q * k)) * v for each of H heads,
/// of which every H / G neighbours share their keys and values. Epilogue.
///
/// The formulas have the coordinates batch, query, head and key, and may load from any tensor.
struct Attention {
  Expr score;  ///< Of argument 0, the product. Scales and masks are in here.
  /// A query sees only the keys from `first_key` up to, not including, `end_key`, and gives zeros if that is none.
  /// Either may be null. They hold causal offsets, windows and valid lengths, and don't depend on the key.
  Expr first_key, end_key;
  bool zeros_for_nan = false;  ///< A query whose weights are NaN, as when every score is -inf, gives zeros too.
  bool operator==(const Attention&) const = default;
};

/// One direction of an LSTM, GRU or RNN, with the input's product and the biases already in `x`.
///
/// (x [T, B, X, H], r [H, G, H], initial [S, B, H], parameters [P, H]) to (y [T, B, H], final [S, B, H]).
///
/// State 0 is the hidden state h, and y holds it after each step. A step multiplies h by r, which gives G products,
/// and then computes state s of each unit as `next[s]`. The formulas read only the arguments below. P may be 0.
struct Recurrent {
  std::vector<Expr> next;
  /// If set, the last of the G products multiplies this formula, not h: a GRU that resets before its product.
  Expr gated_hidden;
  bool reverse = false;

  static constexpr int kGroup = 8;  ///< Argument positions are kGroup * (input, product, state, parameter) + k.
  static Expr input(int k, DType type) { return argument(k, type); }
  static Expr product(int k, DType type) { return argument(kGroup + k, type); }
  static Expr state(int k, DType type) { return argument(2 * kGroup + k, type); }
  static Expr parameter(int k, DType type) { return argument(3 * kGroup + k, type); }
  bool operator==(const Recurrent&) const = default;
};

/// (data [R, C], rows [U] int32, updates [U, C]) to [R, C]. In order, update u replaces row rows[u], or is combined
/// with it. An update whose row is out of range is dropped.
struct Scatter {
  std::optional<Op> combine;
  bool operator==(const Scatter&) const = default;
};

/// (x [R, N]) to the int32 positions [R, K] of each row's K largest or smallest elements, in order. Of equal
/// elements the earlier comes first, and NaN counts as larger than any number.
struct TopK {
  bool largest = true;
  bool operator==(const TopK&) const = default;
};

/// Greedy non-maximum suppression of B images' boxes, for each of C classes. Of equal scores the earlier goes first.
/// (boxes [B, N, 4] as low, low, high, high corners; scores [B, C, N]; limit [] int32, the most to keep; overlap [],
/// the most intersection over union that both of two boxes survive; least [], which a score must exceed unless it is
/// NaN) to int32 (kept [B, C, N], counts [B, C]). A row of `kept` lists its count of boxes, best first, and then
/// anything.
struct Suppress {
  bool operator==(const Suppress&) const = default;
};

/// (x [A, N, B, 1 or 2]) to [A, K, B, 2]: the first K terms of the discrete Fourier transform along axis 1, unscaled.
/// The last axis has the real part, and then any imaginary one. N is at least 1.
struct Fourier {
  bool inverse = false;
  bool operator==(const Fourier&) const = default;
};

/// (x, int32 or int64 with a static shape), no result: binds one symbol to each element, saturated to the symbol's
/// bounds. This is how a size comes to depend on data.
struct ReadSizes {
  std::vector<Dim> symbols;
  bool operator==(const ReadSizes&) const = default;
};

/// (failed [] bool), no result: rejects the run if it is true.
struct Check {
  std::string message;
  bool operator==(const Check&) const = default;
};

// A subgraph reads outer tensors only through its inputs, but shares the outer symbols. Wherever tensors are handed
// over (a graph's inputs, the results of If and Loop), a size that is a symbol not yet bound takes the actual size.

/// (the inputs of `then`..., the inputs of `otherwise`...) to the outputs of the branch taken.
struct If {
  Dim condition;
  std::shared_ptr<const Graph> then, otherwise;
  bool operator==(const If&) const = default;
};

/// (carried..., captured...) to (carried..., stacked...). Runs `body` at most `trips` times.
/// The body takes (iteration [] int64, carried..., captured...) to (go on [] bool, carried..., slices...), and a
/// stacked result holds every iteration's slice along a new first axis.
struct Loop {
  Dim trips;
  size_t carried;
  std::shared_ptr<const Graph> body;
  bool operator==(const Loop&) const = default;
};

/// A back end's kernel, chosen and given its operands in the layout it wants. Only that back end makes and reads
/// these, as its last step before planning. Epilogue.
struct Call {
  using Sizes = std::vector<std::pair<std::string, Dim>>;
  using Constants = std::vector<std::pair<std::string, int64_t>>;
  using Formulas = std::vector<std::pair<std::string, Expr>>;

  std::string kernel;   ///< The name of a template, in which the next three have their names too.
  Sizes sizes;          ///< These may be known only at run time.
  Constants constants;  ///< A GPU kernel is specialised for these. On wasm, it is for every static size.
  Formulas formulas;
  /// On a GPU, the shape of the tensor that a formula stands for, where that isn't the result's.
  std::vector<std::pair<std::string, Shape>> shapes;

  Dim operations;             ///< See operation_count().
  Dim tiles = 1;              ///< On wasm, the pieces of work that threads can share.
  int64_t scratch_bytes = 0;  ///< On wasm, the arrays that the kernel keeps on its stack.

  bool operator==(const Call&) const = default;
};

using Primitive = std::variant<Map, Reshape, Concat, MatMul, Conv, Pool, Reduce, Prefix, Softmax, Normalize, Attention,
                               Recurrent, Scatter, TopK, Suppress, Fourier, ReadSizes, Check, If, Loop, Call>;

std::string_view name_of(const Primitive& primitive);
bool takes_epilogue(const Primitive& primitive);
/// A primitive's own formulas that may load tensors or hold sizes.
std::vector<Expr*> formulas_of(Primitive& primitive);
std::vector<Expr> formulas_in(Primitive primitive);

/// For std::visit. Visit without a catch-all where every primitive needs an answer, so a new one doesn't compile.
template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};

}  // namespace netkiln
