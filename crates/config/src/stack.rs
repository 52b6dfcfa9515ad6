//! Merging. It happens as the settings are read, because it depends on their types: two maps merge
//! as a struct, while as an enum they may be different variants.

use std::collections::HashMap;

use crate::error::{Fault, excerpt};
use crate::node::{Entry, Node};
use crate::scalar::Scalar;

/// What the layers say about one key.
pub(crate) struct Stack<'a> {
    /// The key's dotted path.
    pub(crate) path: String,
    pub(crate) top: &'a Node,
    /// What `top` overrides, oldest first.
    pub(crate) below: Vec<&'a Node>,
    /// Keys that a struct passes over, because another struct reads them from the same map.
    pub(crate) foreign: &'a [&'a str],
}

/// One key of a merged map: its latest entry, and all its values.
pub(crate) type Child<'a> = (&'a Entry, Stack<'a>);

impl<'a> Stack<'a> {
    pub(crate) fn new(path: String, top: &'a Node) -> Self {
        Self { path, top, below: Vec::new(), foreign: &[] }
    }

    pub(crate) fn push(&mut self, node: &'a Node) {
        self.below.push(std::mem::replace(&mut self.top, node));
    }

    pub(crate) fn path_of(&self, key: &str) -> String {
        let dot = if self.path.is_empty() { "" } else { "." };
        format!("{}{dot}{}", self.path, excerpt(key))
    }

    pub(crate) fn expected(&self, what: &str) -> Fault {
        let hint = match self.top {
            Node::Scalar(scalar) if scalar.is_ambiguous_octal() => {
                " (a leading zero may or may not mean octal; drop it)"
            }
            _ => "",
        };
        Fault::Loose(format!("expected {what}, found {}{hint}", self.top.describe()))
    }

    /// Reads the top layer as a single value.
    pub(crate) fn scalar<T>(
        &self,
        what: &str,
        read: impl FnOnce(&'a Scalar) -> Option<T>,
    ) -> Result<T, Fault> {
        let value = if let Node::Scalar(scalar) = self.top { read(scalar) } else { None };
        value.ok_or_else(|| self.expected(what))
    }

    /// Forgets the latest overridden layer that cannot be merged, and all before it.
    pub(crate) fn keep_latest(&mut self, merges: impl Fn(&Node) -> bool) {
        let start = self.below.iter().rposition(|node| !merges(node)).map_or(0, |index| index + 1);
        self.below.drain(..start);
    }

    /// Merges the layers as maps. Keys keep the order in which they first appear.
    pub(crate) fn children(&mut self) -> Result<Vec<Child<'a>>, Fault> {
        if self.top.entries().is_none() {
            return Err(self.expected("a map of `key: value`"));
        }
        self.keep_latest(|node| node.entries().is_some());
        let mut children = Vec::<Child>::new();
        let mut positions = HashMap::new();
        let layers = self.below.iter().copied().chain([self.top]);
        for entry in layers.filter_map(Node::entries).flatten() {
            let position = *positions.entry(&entry.key.text).or_insert(children.len());
            if let Some((latest, stack)) = children.get_mut(position) {
                *latest = entry;
                stack.push(&entry.value);
            } else {
                children.push((entry, Stack::new(self.path_of(&entry.key.text), &entry.value)));
            }
        }
        Ok(children)
    }
}
