//! Nodes as text.

use super::{Graph, Op, Product, Value};

impl Graph {
    /// Such as `v7 [64, 2] = Product+Bias(v5, s2, s3)`, where `s` stands for a source.
    pub(crate) fn describe(&self, value: Value) -> String {
        let node = &self[value];
        let op = match &node.op {
            Op::Map(function) => format!("{function:?}"),
            Op::Reduce(reduction, axis) => format!("{reduction:?} along {axis}"),
            Op::Scan(scan, axis) => format!("Cumulative{scan:?} along {axis}"),
            Op::Product(Product { patches, transposes_left, has_bias, finish, .. }) => format!(
                "{}{}{}{}",
                if *transposes_left { "Transposed" } else { "" },
                if patches.is_some() { "Patches" } else { "Product" },
                if *has_bias { "+Bias" } else { "" },
                finish.map_or_else(String::new, |finish| format!("+{finish:?}")),
            ),
            other => format!("{other:?}").chars().take_while(char::is_ascii_alphabetic).collect(),
        };
        let args: Vec<_> = node.args.iter().map(|&arg| self.name(arg)).collect();
        format!("{} {:?} = {op}({})", self.name(value), node.shape, args.join(", "))
    }

    fn name(&self, value: Value) -> String {
        let value = self.base(value);
        match &self[value].op {
            Op::Source(at) => format!("s{at}"),
            Op::Constant(bits) if bits.len() == 1 => format!("{:?}", f32::from_bits(bits[0])),
            _ => format!("v{}", value.0),
        }
    }
}
