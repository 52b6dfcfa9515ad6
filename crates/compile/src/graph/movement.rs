//! Adding nodes that only move elements. Those that undo each other cancel.

use std::ops::Range;

use super::{Graph, Node, Op, Value, Window, len};

impl Graph {
    pub(crate) fn view(&mut self, value: Value, window: Window, shape: &[usize]) -> Value {
        match is_whole(&window, shape, &self[value].shape) {
            true => self.reshape(value, shape),
            false => self.add(Op::View(window), &[value], shape),
        }
    }

    pub(crate) fn place(&mut self, value: Value, window: Window, shape: &[usize]) -> Value {
        match is_whole(&window, &self[value].shape, shape) {
            true => self.reshape(value, shape),
            false => self.add(Op::Place(window), &[value], shape),
        }
    }

    pub(crate) fn flip(&mut self, value: Value, axes: &[usize]) -> Value {
        let shape = self.shape(value);
        let mut window = Window::whole(&shape);
        for &axis in axes {
            window = window.skip(axis, shape[axis] - 1);
            window.strides[axis] *= -1;
        }
        self.view(value, window, &shape)
    }

    pub(crate) fn permute(&mut self, value: Value, axes: &[usize]) -> Value {
        let Node { op, args, shape: own } = self[value].clone();
        let shape = permuted(&own, axes);
        match op {
            Op::Permute(first) => self.permute(args[0], &permuted(&first, axes)),
            Op::Broadcast => {
                let small = self.permute(args[0], axes);
                self.broadcast(small, &shape)
            }
            _ if axes.iter().filter(|&&axis| own[axis] > 1).is_sorted() => {
                self.reshape(value, &shape)
            }
            _ => self.add(Op::Permute(axes.to_vec()), &[value], &shape),
        }
    }

    /// The reverse of [`permute`](Self::permute).
    pub(crate) fn unpermute(&mut self, value: Value, axes: &[usize]) -> Value {
        let mut inverse: Vec<_> = (0..axes.len()).collect();
        inverse.sort_by_key(|&axis| axes[axis]);
        self.permute(value, &inverse)
    }

    /// `range` is not empty.
    pub(crate) fn slice(&mut self, value: Value, axis: usize, range: Range<usize>) -> Value {
        let (mut shape, Range { start, end }) = (self.shape(value), range);
        if std::mem::replace(&mut shape[axis], end - start) == end - start {
            return value;
        }
        let first = self[value].args.first().copied().unwrap_or(value);
        match self[value].op {
            Op::Broadcast => {
                let small = if self[first].shape[axis] == 1 {
                    first
                } else {
                    self.slice(first, axis, start..end)
                };
                self.broadcast(small, &shape)
            }
            Op::Slice { axis: own, start: skipped } if own == axis => {
                self.slice(first, axis, skipped + start..skipped + end)
            }
            Op::Concat(own) if own == axis => {
                let (mut parts, mut at) = (Vec::new(), 0);
                for part in self[value].args.clone() {
                    let own = at..at + self[part].shape[axis];
                    if start < own.end && own.start < end {
                        parts.push(self.slice(
                            part,
                            axis,
                            start.max(at) - at..end.min(own.end) - at,
                        ));
                    }
                    at = own.end;
                }
                self.concat(&parts, axis)
            }
            _ => self.add(Op::Slice { axis, start }, &[value], &shape),
        }
    }

    pub(crate) fn concat(&mut self, parts: &[Value], axis: usize) -> Value {
        if let [only] = parts {
            return *only;
        }
        let mut shape = self.shape(parts[0]);
        shape[axis] = parts.iter().map(|&part| self[part].shape[axis]).sum();
        let flat = parts.iter().flat_map(|part| match &self[*part] {
            Node { op: Op::Concat(own), args, .. } if *own == axis => &args[..],
            _ => std::slice::from_ref(part),
        });
        self.add(Op::Concat(axis), &flat.copied().collect::<Vec<_>>(), &shape)
    }

    /// `value` with this many of the one number `fill` before and after it along `axis`.
    pub(crate) fn pad(
        &mut self,
        value: Value,
        axis: usize,
        counts: [usize; 2],
        fill: Value,
    ) -> Value {
        let mut shape = self.shape(value);
        let [before, after] = counts.map(|count| {
            shape[axis] = count;
            (count > 0).then(|| self.broadcast(fill, &shape))
        });
        self.concat(&[before, Some(value), after].into_iter().flatten().collect::<Vec<_>>(), axis)
    }
}

fn permuted(items: &[usize], axes: &[usize]) -> Vec<usize> {
    axes.iter().map(|&axis| items[axis]).collect()
}

/// Whether a window of this shape is all of the `outer` array, in its order.
fn is_whole(window: &Window, shape: &[usize], outer: &[usize]) -> bool {
    let whole = Window::whole(shape);
    len(shape) == len(outer)
        && (0..shape.len())
            .all(|axis| shape[axis] == 1 || window.strides[axis] == whole.strides[axis])
}
