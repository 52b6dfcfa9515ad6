//! Reaching the parts and leaves of samples and batches.

use smallvec::SmallVec;

use crate::tree::{Node, Tree};

/// The branches that a walk is inside.
type Trail<I> = SmallVec<[I; 8]>;

pub(crate) fn leaves<T: Tree>(root: &T) -> impl Iterator<Item = &T> {
    let (mut level, mut trail) = (std::slice::from_ref(root).iter(), Trail::new());
    std::iter::from_fn(move || {
        loop {
            match level.next().map(|next| (next, next.node())) {
                Some((next, Node::Leaf(_))) => return Some(next),
                Some((_, Node::Branch(_, parts))) => {
                    trail.push(std::mem::replace(&mut level, parts.iter()));
                }
                None => level = trail.pop()?,
            }
        }
    })
}

pub(crate) fn leaves_mut<T: Tree>(root: &mut T) -> impl Iterator<Item = &mut T> {
    let (mut level, mut trail) = (std::slice::from_mut(root).iter_mut(), Trail::new());
    std::iter::from_fn(move || {
        loop {
            match level.next() {
                Some(next) if matches!(next.node(), Node::Leaf(_)) => return Some(next),
                Some(next) => {
                    if let Node::Branch(_, parts) = next.node_mut() {
                        trail.push(std::mem::replace(&mut level, parts.iter_mut()));
                    }
                }
                None => level = trail.pop()?,
            }
        }
    })
}

/// Implements [`Tree`] and the methods for nesting that `Sample` and `Batch` have alike.
macro_rules! nested {
    ($type:ident) => {
        impl $crate::tree::Tree for $type {
            fn wrap(node: Node<Self>) -> Self {
                Self(node)
            }

            #[inline]
            fn node(&self) -> &Node<Self> {
                &self.0
            }

            #[inline]
            fn node_mut(&mut self) -> &mut Node<Self> {
                &mut self.0
            }
        }

        impl $type {
            /// The keys of a Dict, or "0", "1" and so on for a Tuple. A leaf has none.
            pub fn keys(&self) -> &[String] {
                self.0.keys()
            }

            /// The part under one of the [`keys`](Self::keys).
            pub fn get(&self, key: &str) -> Result<&Self> {
                self.0.get(key)
            }

            /// The part under one of the [`keys`](Self::keys), to write.
            pub fn get_mut(&mut self, key: &str) -> Result<&mut Self> {
                self.0.get_mut(key)
            }

            /// The leaves, depth first. A leaf gives itself.
            ///
            /// In a value made from a space, the order is that of [`Space::leaves`].
            pub fn leaves(&self) -> impl Iterator<Item = &Self> {
                $crate::walk::leaves(self)
            }

            /// The [`leaves`](Self::leaves), to write.
            pub fn leaves_mut(&mut self) -> impl Iterator<Item = &mut Self> {
                $crate::walk::leaves_mut(self)
            }

            /// A leaf's elements as bytes, in the machine's byte order.
            pub fn as_bytes(&self) -> Result<&[u8]> {
                Ok(typed!(&self.0.leaf()?.values, vec => bytemuck::cast_slice(vec)))
            }

            /// A leaf's elements as bytes to write, in the machine's byte order.
            pub fn as_mut_bytes(&mut self) -> Result<&mut [u8]> {
                Ok(typed!(&mut self.0.leaf_mut()?.values, vec => bytemuck::cast_slice_mut(vec)))
            }
        }
    };
}
pub(crate) use nested;
