//! Rust's operators, with NumPy's meanings.

use std::ops;

use crate::{Operand, Tensor};

macro_rules! binary {
    ($($trait:ident $method:ident, $assigning:ident $assign:ident: $op:ident, $($left:ty)*;)*) => {$(
        impl<T: Operand> ops::$trait<T> for &Tensor {
            type Output = Tensor;
            fn $method(self, other: T) -> Tensor {
                Tensor::$op(self, other)
            }
        }

        impl<T: Operand> ops::$trait<T> for Tensor {
            type Output = Tensor;
            fn $method(self, other: T) -> Tensor {
                Tensor::$op(&self, other)
            }
        }

        /// Makes this handle the result. To change a variable, use [`Tensor::assign`].
        impl<T: Operand> ops::$assigning<T> for Tensor {
            fn $assign(&mut self, other: T) {
                *self = Tensor::$op(self, other);
            }
        }

        $(
            impl ops::$trait<&Tensor> for $left {
                type Output = Tensor;
                fn $method(self, other: &Tensor) -> Tensor {
                    Tensor::$op(&other.context().scalar(self), other)
                }
            }

            impl ops::$trait<Tensor> for $left {
                type Output = Tensor;
                fn $method(self, other: Tensor) -> Tensor {
                    ops::$trait::$method(self, &other)
                }
            }
        )*
    )*};
}

// One type of each kind on the left: with two, Rust could not tell the type of `2.0 * x`.
binary! {
    Add add, AddAssign add_assign: add, f64 i64;
    Sub sub, SubAssign sub_assign: subtract, f64 i64;
    Mul mul, MulAssign mul_assign: multiply, f64 i64;
    Div div, DivAssign div_assign: divide, f64 i64;
    Rem rem, RemAssign rem_assign: remainder, f64 i64;
    BitAnd bitand, BitAndAssign bitand_assign: bitwise_and, i64;
    BitOr bitor, BitOrAssign bitor_assign: bitwise_or, i64;
    BitXor bitxor, BitXorAssign bitxor_assign: bitwise_xor, i64;
    Shl shl, ShlAssign shl_assign: bitwise_left_shift, i64;
    Shr shr, ShrAssign shr_assign: bitwise_right_shift, i64;
}

macro_rules! unary {
    ($($trait:ident $method:ident: $op:ident for $type:ty;)*) => {$(
        impl ops::$trait for $type {
            type Output = Tensor;
            fn $method(self) -> Tensor {
                self.$op()
            }
        }
    )*};
}

unary! {
    Neg neg: negative for Tensor;
    Neg neg: negative for &Tensor;
    Not not: bitwise_invert for Tensor;
    Not not: bitwise_invert for &Tensor;
}
