//! Output buffers, reused from step to step.
//!
//! A training step frees all its large tensors at once. glibc then hands the pages back to the
//! system and faults them in again a moment later, which costs more than the arithmetic. So each
//! thread keeps a handle to the buffers it made, and reuses one as soon as that handle is the last.
//! A thread's pool holds no more buffers of a size than were once alive together.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::Arc;

use burn::tensor::{Bytes, Shape};

use crate::Array;

/// Shorter buffers are rounded up to this length.
const SHORTEST: usize = 16;
/// Longer buffers are too much memory to hold idle.
const LONGEST: usize = 1 << 24;
/// The most buffers of one size that a pool watches.
const WATCHED: usize = 128;

thread_local! {
    /// Queue `i` holds buffers of `2^i` elements, the most recently used last.
    static POOL: RefCell<[VecDeque<Arc<Bytes>>; LONGEST.ilog2() as usize + 1]> = RefCell::default();
}

/// An array that is being written. It starts with arbitrary values.
#[derive(Debug)]
pub struct Buffer {
    storage: Arc<Bytes>,
    shape: Shape,
    len: usize,
}

fn size_class(len: usize) -> Option<usize> {
    (len <= LONGEST).then(|| len.max(SHORTEST).next_power_of_two().ilog2() as usize)
}

impl Buffer {
    /// Room for this shape.
    pub fn new(shape: impl Into<Shape>) -> Self {
        let shape = shape.into();
        let len = shape.num_elements();
        let allocate = |len| Arc::new(Bytes::from_elems(vec![0f32; len]));
        let storage = match size_class(len) {
            Some(class) => POOL.with_borrow_mut(|pool| {
                let idle = pool[class].iter().rposition(|bytes| Arc::strong_count(bytes) == 1);
                idle.and_then(|at| pool[class].remove(at)).unwrap_or_else(|| allocate(1 << class))
            }),
            None => allocate(len),
        };
        Self { storage, shape, len }
    }

    /// An array that `write` fills.
    pub fn fill(shape: impl Into<Shape>, write: impl FnOnce(&mut [f32])) -> Array {
        let mut buffer = Self::new(shape);
        write(buffer.values());
        buffer.finish()
    }

    /// The elements.
    pub fn values(&mut self) -> &mut [f32] {
        let bytes: &mut Bytes = Arc::make_mut(&mut self.storage);
        &mut bytemuck::cast_slice_mut(bytes)[..self.len]
    }

    /// What was written. The pool takes the room back once nothing else holds it.
    pub fn finish(self) -> Array {
        if let Some(class) = size_class(self.len) {
            POOL.with_borrow_mut(|pool| {
                if pool[class].len() == WATCHED {
                    pool[class].pop_front();
                }
                pool[class].push_back(Arc::clone(&self.storage));
            });
        }
        Array::new(self.storage, 0..self.len, self.shape)
    }
}
