//! Adding nodes, with what can be simplified at once: constants fold, and broadcasts stay lazy.

use stoke_kernels::{Function, Reduction, Scan, Spread};

use super::{EXACT_LIMIT, Graph, Op, Value, len};

impl Graph {
    pub(crate) fn constant(&mut self, values: &[f32], shape: &[usize]) -> Value {
        self.add(Op::Constant(values.iter().map(|value| value.to_bits()).collect()), &[], shape)
    }

    /// One number, all over `shape`.
    pub(crate) fn filled(&mut self, number: f32, shape: &[usize]) -> Value {
        let one = self.constant(&[number], &vec![1; shape.len()]);
        self.broadcast(one, shape)
    }

    /// One number, in the shape of `like`.
    pub(crate) fn number(&mut self, number: f32, like: Value) -> Value {
        self.filled(number, &self.shape(like))
    }

    pub(crate) fn as_number(&self, value: Value) -> Option<f32> {
        match &self[value].op {
            Op::Constant(bits) if bits.len() == 1 => Some(f32::from_bits(bits[0])),
            _ => None,
        }
    }

    /// What was broadcast to give `value`, or else `value`.
    pub(crate) fn unbroadcast(&self, value: Value) -> Value {
        if self[value].op == Op::Broadcast { self[value].args[0] } else { value }
    }

    pub(crate) fn reshape(&mut self, value: Value, shape: &[usize]) -> Value {
        let (base, small) = (self.base(value), self.unbroadcast(value));
        match &self[base].op {
            _ if self[base].shape == shape => base,
            op @ Op::Constant(_) => self.add(op.clone(), &[], shape),
            _ if small != value && len(&self[small].shape) == 1 => {
                let one = self.reshape(small, &vec![1; shape.len()]);
                self.broadcast(one, shape)
            }
            _ => self.add(Op::Reshape, &[base], shape),
        }
    }

    /// Axes that `value` lacks are added in front.
    pub(crate) fn broadcast(&mut self, value: Value, shape: &[usize]) -> Value {
        let value = self.unbroadcast(value);
        let own = [vec![1; shape.len() - self[value].shape.len()], self.shape(value)].concat();
        let value = self.reshape(value, &own);
        if own == shape { value } else { self.add(Op::Broadcast, &[value], shape) }
    }

    pub(crate) fn map(&mut self, function: Function, args: &[Value]) -> Value {
        let shape = self.joint_shape(args);
        let args: Vec<_> = args.iter().map(|&arg| self.unbroadcast(arg)).collect();
        let (small, numbers) =
            (self.joint_shape(&args), args.iter().map(|&arg| self.as_number(arg)));
        let result = match (function, &numbers.collect::<Vec<_>>()[..]) {
            (_, numbers) if numbers.iter().all(Option::is_some) => {
                let operands: Vec<_> = numbers.iter().map(Option::as_slice).collect();
                let mut folded = [0.0];
                let spreads = &[Spread::Scalar; 3][..operands.len()];
                stoke_kernels::map(function, &mut folded, 1, &operands, spreads);
                self.constant(&folded, &small)
            }
            (Function::Mul | Function::Div, [_, Some(1.0)]) => args[0],
            (Function::Mul, [Some(1.0), _]) => args[1],
            (Function::Mul, _) if self.is_sigmoid_of(args[1], args[0]) => {
                self.add(Op::Gated(Function::SiluSlope), &args, &small)
            }
            (Function::Select, _) if self.is_elu(&args) => {
                self.add(Op::Map(Function::Elu), &args[1..2], &small)
            }
            _ => self.add(Op::Map(function), &args, &small),
        };
        self.broadcast(result, &shape)
    }

    /// `function` of `value` and a number.
    pub(crate) fn map_with(&mut self, function: Function, value: Value, number: f32) -> Value {
        let number = self.number(number, value);
        self.map(function, &[value, number])
    }

    /// `value`, checked to hold exact integers unless that is known.
    pub(crate) fn exact(&mut self, value: Value) -> Value {
        let is_known = match &self[self.base(value)].op {
            Op::Constant(bits) => bits.iter().all(|&bits| f32::from_bits(bits).abs() < EXACT_LIMIT),
            // An input is checked when it is read, but a single number may be a scalar operand.
            Op::Source(_) => len(&self[value].shape) > 1,
            op => *op == Op::Exact,
        };
        if is_known { value } else { self.add(Op::Exact, &[value], &self.shape(value)) }
    }

    /// `indices` along an axis of this length, checked to be exact if that is too long for all to be.
    pub(crate) fn exact_below(&mut self, indices: Value, len: usize) -> Value {
        if len > EXACT_LIMIT as usize { self.exact(indices) } else { indices }
    }

    pub(crate) fn negate(&mut self, value: Value) -> Value {
        self.map_with(Function::Mul, value, -1.0)
    }

    fn is_sigmoid_of(&self, gate: Value, x: Value) -> bool {
        self[gate].op == Op::Map(Function::Sigmoid) && self[gate].args == [x]
    }

    /// Whether a `Select` of these is `x` where `0 < x`, and else `exp(x) - 1`. The exponent may have zeros where it is not used.
    fn is_elu(&self, args: &[Value]) -> bool {
        let of = |function, value: Value| match self[value].op == Op::Map(function) {
            true => &self[value].args[..],
            false => &[],
        };
        let &[mask, x, other] = args else { return false };
        let (&[zero, compared], &[power, one]) =
            (of(Function::Less, mask), of(Function::Sub, other))
        else {
            return false;
        };
        let &[exponent] = of(Function::Exp, power) else { return false };
        [zero, one].map(|number| self.as_number(number)) == [Some(0.0), Some(1.0)]
            && compared == x
            && (exponent == x || of(Function::Select, exponent) == [mask, zero, x])
    }

    fn joint_shape(&self, args: &[Value]) -> Vec<usize> {
        let longest =
            |axis: usize| args.iter().fold(1, |most, &arg| self[arg].shape[axis].max(most));
        (0..self[args[0]].shape.len()).map(longest).collect()
    }

    pub(crate) fn reduce(&mut self, reduction: Reduction, value: Value, axis: usize) -> Value {
        let mut shape = self.shape(value);
        match std::mem::replace(&mut shape[axis], 1) {
            len if reduction == Reduction::ArgMax => {
                let places = self.add(Op::Reduce(reduction, axis), &[value], &shape);
                self.exact_below(places, len)
            }
            1 => value,
            _ => self.add(Op::Reduce(reduction, axis), &[value], &shape),
        }
    }

    /// The reverse of a broadcast: sums over the axes on which `shape` has length 1.
    pub(crate) fn sum_to(&mut self, mut value: Value, shape: &[usize]) -> Value {
        for axis in (0..shape.len()).filter(|&axis| shape[axis] == 1) {
            // Neighbours are summed as one axis.
            let run = axis..axis + shape[axis..].iter().take_while(|&&len| len == 1).count();
            let mut merged = self.shape(value);
            let count = len(&merged[run.clone()]);
            merged[run].fill(1);
            merged[axis] = count;
            let merged = self.reshape(value, &merged);
            value = self.reduce(Reduction::Sum, merged, axis);
        }
        value
    }

    pub(crate) fn mean(&mut self, x: Value, axis: usize) -> Value {
        let sum = self.reduce(Reduction::Sum, x, axis);
        self.map_with(Function::Div, sum, self[x].shape[axis] as f32)
    }

    pub(crate) fn scan(&mut self, scan: Scan, args: &[Value], axis: usize) -> Value {
        let shape = self.shape(args[0]);
        let result = self.add(Op::Scan(scan, axis), args, &shape);
        if scan == Scan::ArgMax { self.exact_below(result, shape[axis]) } else { result }
    }
}
