//! The sort, against the standard library's.

use stoke_kernels::argsort;

use crate::{for_each_isa, noise};

#[test]
fn ties_keep_their_order_and_nan_is_the_largest() {
    const SPECIAL: [f32; 7] =
        [0.0, -0.0, f32::NAN, -f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 1e-45];
    let order = |a: f32, b: f32| a.partial_cmp(&b).unwrap_or_else(|| a.is_nan().cmp(&b.is_nan()));
    let shapes =
        [1, 2, 15, 16, 17, 50, 128, 129, 1000].into_iter().flat_map(|len| [[len, 1], [len, 3]]);
    for dims @ [len, inner] in shapes {
        let special = |x: f32| SPECIAL.get((x.abs() * 40.0) as usize).copied().unwrap_or(x);
        let values: Vec<_> = noise(2 * len * inner, len).into_iter().map(special).collect();
        for descending in [false, true] {
            let mut expected = vec![0.0; values.len()];
            for first in (0..inner).flat_map(|col| [col, len * inner + col]) {
                let mut places: Vec<_> = (0..len).collect();
                places.sort_by(|a, b| {
                    let order = order(values[first + a * inner], values[first + b * inner]);
                    if descending { order.reverse() } else { order }
                });
                for (rank, place) in places.into_iter().enumerate() {
                    expected[first + rank * inner] = place as f32;
                }
            }
            for_each_isa(|isa| {
                let mut found = vec![f32::NAN; values.len()];
                argsort(&mut found, &values, dims, descending);
                assert_eq!(found, expected, "{isa}: {dims:?}, descending: {descending}");
            });
        }
    }
}
