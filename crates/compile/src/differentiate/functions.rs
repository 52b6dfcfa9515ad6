//! The derivatives of the element-wise functions.

use std::f32::consts::FRAC_2_SQRT_PI;

use stoke_kernels::Function::{self, *};

use crate::graph::{Graph, Value};

/// The gradient of argument number `place`, from `grad`, that of the result `y`. It may still have the result's shape.
pub(super) fn map_rule(
    graph: &mut Graph,
    function: Function,
    args: &[Value],
    y: Value,
    place: usize,
    grad: Value,
) -> Value {
    let x = args[place];
    let slope = match (function, place) {
        (Add, _) | (Sub | Remainder, 0) => return grad,
        (Sub, _) => {
            let sum = graph.sum_to(grad, &graph.shape(x));
            return graph.negate(sum);
        }
        (Sign | Floor | Round | Trunc, _) => return graph.number(0.0, grad),
        (Relu, _) => return graph.map(ReluSlope, &[grad, y]),
        (Tanh, _) => return graph.map(TanhSlope, &[grad, y]),
        (Elu, _) => return graph.map(EluSlope, &[grad, y]),
        (Sigmoid, _) => return graph.map(SigmoidSlope, &[grad, y]),
        (Select, _) => {
            let mut sides = [args[0], graph.number(0.0, grad), graph.number(0.0, grad)];
            sides[place] = grad;
            return graph.map(Select, &sides);
        }
        (Ln, _) => return graph.map(Div, &[grad, x]),
        (Ln1p, _) => {
            let sum = graph.map_with(Add, x, 1.0);
            return graph.map(Div, &[grad, sum]);
        }
        (Sqrt, _) => {
            let twice = graph.map_with(Mul, y, 2.0);
            return graph.map(Div, &[grad, twice]);
        }
        (Div, 0) => return graph.map(Div, &[grad, args[1]]),
        (Div, _) => {
            // The divisor is often one number for a whole row, so the row is summed first.
            let weighted = graph.map(Mul, &[grad, y]);
            let sum = graph.sum_to(weighted, &graph.shape(x));
            let quotient = graph.map(Div, &[sum, x]);
            return graph.negate(quotient);
        }
        (Asin | Acos, _) => {
            let square = one_less_square(graph, x);
            let grad = if function == Asin { grad } else { graph.negate(grad) };
            return over_root(graph, grad, square);
        }
        (Atan, _) => {
            let divisor = one_plus_square(graph, x);
            return graph.map(Div, &[grad, divisor]);
        }
        (Asinh, _) => {
            let square = one_plus_square(graph, x);
            return over_root(graph, grad, square);
        }
        (Acosh, _) => {
            let negated = one_less_square(graph, x);
            let square = graph.negate(negated);
            return over_root(graph, grad, square);
        }
        (Atanh, _) => {
            let divisor = one_less_square(graph, x);
            return graph.map(Div, &[grad, divisor]);
        }
        (Mul, _) => args[1 - place],
        (Abs, _) => graph.map(Sign, &[x]),
        (Exp, _) => y,
        (Sin, _) => graph.map(Cos, &[x]),
        (Cos, _) => {
            let sine = graph.map(Sin, &[x]);
            graph.negate(sine)
        }
        (Tan, _) => one_plus_square(graph, y),
        (Sinh, _) => graph.map(Cosh, &[x]),
        (Cosh, _) => graph.map(Sinh, &[x]),
        (Atan2, _) => {
            let squares = [args[0], args[1]].map(|side| graph.map(Mul, &[side, side]));
            let sum = graph.map(Add, &squares);
            let other = if place == 0 { args[1] } else { graph.negate(args[0]) };
            graph.map(Div, &[other, sum])
        }
        (Hypot, _) => graph.map(Div, &[x, y]),
        (Remainder, _) => {
            let quotient = graph.map(Div, args);
            let whole = graph.map(Floor, &[quotient]);
            graph.negate(whole)
        }
        (Erf, _) => {
            let square = graph.map(Mul, &[x, x]);
            let exponent = graph.negate(square);
            let bell = graph.map(Exp, &[exponent]);
            graph.map_with(Mul, bell, FRAC_2_SQRT_PI)
        }
        (Pow, 0) => {
            let lesser = graph.map_with(Sub, args[1], 1.0);
            let power = graph.map(Pow, &[x, lesser]);
            graph.map(Mul, &[power, args[1]])
        }
        (Pow, _) => {
            let log = graph.map(Ln, &[args[0]]);
            graph.map(Mul, &[log, y])
        }
        (Less | LessOrEqual | Equal | NormalCdf, _) => {
            unreachable!("no gradient flows back through {function:?}")
        }
        (
            MulAdd | ReluOfMulAdd | ReluSlope | TanhSlope | EluSlope | SigmoidSlope | SiluSlope
            | GeluSlope,
            _,
        ) => unreachable!("{function:?} is made only by later stages"),
    };
    graph.map(Mul, &[grad, slope])
}

/// `1 + x^2`.
fn one_plus_square(graph: &mut Graph, x: Value) -> Value {
    let square = graph.map(Mul, &[x, x]);
    graph.map_with(Add, square, 1.0)
}

/// `1 - x^2`, as a product that loses no digits near 1.
fn one_less_square(graph: &mut Graph, x: Value) -> Value {
    let one = graph.number(1.0, x);
    let factors = [Sub, Add].map(|function| graph.map(function, &[one, x]));
    graph.map(Mul, &factors)
}

fn over_root(graph: &mut Graph, numerator: Value, square: Value) -> Value {
    let root = graph.map(Sqrt, &[square]);
    graph.map(Div, &[numerator, root])
}
