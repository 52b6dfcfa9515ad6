//! Adding nodes, with what can be simplified at once: constants fold, and broadcasts stay lazy.

use stoke_kernels::{Function, Reduction, Spread};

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
            op => matches!(op, Op::Exact | Op::Source(_)),
        };
        if is_known { value } else { self.add(Op::Exact, &[value], &self.shape(value)) }
    }

    pub(crate) fn negate(&mut self, value: Value) -> Value {
        self.map_with(Function::Mul, value, -1.0)
    }

    fn is_sigmoid_of(&self, gate: Value, x: Value) -> bool {
        self[gate].op == Op::Map(Function::Sigmoid) && self[gate].args == [x]
    }

    fn joint_shape(&self, args: &[Value]) -> Vec<usize> {
        let longest =
            |axis: usize| args.iter().fold(1, |most, &arg| self[arg].shape[axis].max(most));
        (0..self[args[0]].shape.len()).map(longest).collect()
    }

    pub(crate) fn reduce(&mut self, reduction: Reduction, value: Value, axis: usize) -> Value {
        let mut shape = self.shape(value);
        match std::mem::replace(&mut shape[axis], 1) {
            1 if reduction != Reduction::ArgMax => value,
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

    /// `indices` has the shape of the result.
    pub(crate) fn gather(&mut self, table: Value, indices: Value, axis: usize) -> Value {
        let args = [table, self.lean_indices(indices, axis)];
        self.add(Op::Gather(axis), &args, &self.shape(indices))
    }

    /// `indices` has the shape of `picks`.
    pub(crate) fn scatter(
        &mut self,
        picks: Value,
        indices: Value,
        axis: usize,
        len: usize,
    ) -> Value {
        let (args, mut shape) = ([picks, self.lean_indices(indices, axis)], self.shape(picks));
        shape[axis] = len;
        self.add(Op::Scatter(axis), &args, &shape)
    }

    /// The indices before their broadcast, if that covers all or none of the axes on each side of `axis`.
    fn lean_indices(&self, indices: Value, axis: usize) -> Value {
        let lean = self.unbroadcast(indices);
        let (own, full) = (&self[lean].shape, &self[indices].shape);
        let is_even = |own: &[usize], full: &[usize]| own == full || len(own) == 1;
        let suits = own[axis] == full[axis]
            && is_even(&own[..axis], &full[..axis])
            && is_even(&own[axis + 1..], &full[axis + 1..]);
        if suits { lean } else { indices }
    }
}
