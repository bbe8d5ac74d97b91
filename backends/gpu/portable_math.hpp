#pragma once

#include "backends/gpu/float_bits.hpp"

// Shader languages leave most edge cases undefined, and allow errors in sin() or pow() that tests of a model would see.
// So formulas are rewritten, for both languages at once, into the few operations on which all drivers agree:
//
//     floats     + - * floor ceil round abs from_half, comparisons, and within their domains / min max sqrt exp log
//     integers   + - * abs min max, comparisons, bit operations, / and % of natural numbers, shifts by 0 to 31

namespace netkiln::gpu {

/// The same values from those operations alone.
Expr portable(const Expr& formula);

/// One operation on operands that are portable already.
Expr portable_operation(const Expr& operation);

/// Its part for operations from Floor to Max on floats.
Expr portable_float_operation(const Expr& operation);

/// A float32 Fold of Min or Max in integers, which needs no infinity to start from.
Expr portable_extreme(const Expr& extreme);

}  // namespace netkiln::gpu
