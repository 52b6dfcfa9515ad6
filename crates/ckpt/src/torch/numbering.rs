//! Which parameter each of an optimiser's numbers stands for, from their order and their shapes alone.

use std::collections::HashMap;

/// The most ways of dealing out parameters that are followed at once.
const MAX_WAYS: usize = 10_000;

/// Pairs of an optimiser's number and the index of a parameter, in ascending order.
pub(super) type Pairs = Vec<(usize, usize)>;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Found {
    Nothing,
    One(Pairs),
    Several,
}

impl Found {
    pub(super) fn or(self, other: Self) -> Self {
        match (self, other) {
            (Self::Nothing, found) | (found, Self::Nothing) => found,
            (a, b) if a == b => a,
            _ => Self::Several,
        }
    }

    fn with(&self, pair: Option<(usize, usize)>) -> Self {
        let mut found = self.clone();
        if let (Self::One(pairs), Some(pair)) = (&mut found, pair) {
            pairs.insert(pairs.partition_point(|other| *other < pair), pair);
        }
        found
    }
}

/// Deals `params` out to `groups` of numbers, so that each group takes its own in that order. Some may be left over.
///
/// `fits` tells whether a number's state has a parameter's shape. It is `None` for a number without a state, which
/// may stand for any.
pub(super) fn deal(
    groups: &[&[usize]],
    params: &[usize],
    fits: impl Fn(usize, usize) -> Option<bool>,
) -> Found {
    let wanted: usize = groups.iter().map(|group| group.len()).sum();
    // By how many each group has taken.
    let mut ways = HashMap::from([(vec![0; groups.len()], Found::One(Vec::new()))]);
    for (dealt, &param) in (1..).zip(params) {
        let mut next = HashMap::new();
        let mut add = |taken: Vec<usize>, found: Found| {
            if taken.iter().sum::<usize>() + params.len() - dealt >= wanted {
                let known = next.remove(&taken).unwrap_or(Found::Nothing);
                next.insert(taken, known.or(found));
            }
        };
        for (taken, found) in ways {
            for (at, group) in groups.iter().enumerate() {
                if let Some(&number) = group.get(taken[at])
                    && let fit @ (None | Some(true)) = fits(number, param)
                {
                    let mut taken = taken.clone();
                    taken[at] += 1;
                    add(taken, found.with(fit.map(|_| (number, param))));
                }
            }
            add(taken, found);
        }
        if next.len() > MAX_WAYS {
            return Found::Several;
        }
        ways = next;
    }
    ways.remove(&groups.iter().map(|group| group.len()).collect::<Vec<_>>())
        .unwrap_or(Found::Nothing)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each letter is a shape, and `?` is a number without a state.
    fn dealt(groups: &[&[usize]], states: &str, params: &str) -> Found {
        let (states, params) = (states.as_bytes(), params.as_bytes());
        let fits =
            |at: usize, param: usize| (states[at] != b'?').then(|| states[at] == params[param]);
        deal(groups, &Vec::from_iter(0..params.len()), fits)
    }

    #[test]
    fn only_one_way_to_deal_counts() {
        let by_decay = dealt(&[&[0, 1], &[2, 3]], "WWbb", "WbWb");
        assert_eq!(by_decay, Found::One(vec![(0, 0), (1, 2), (2, 1), (3, 3)]));
        assert_eq!(dealt(&[&[0, 1], &[2, 3]], "WbWb", "WbWb"), Found::Several);
        assert_eq!(dealt(&[&[0, 1]], "bW", "Wb"), Found::Nothing);
        // A frozen first layer, of another shape or of the same.
        assert_eq!(dealt(&[&[0]], "V", "WV"), Found::One(vec![(0, 1)]));
        assert_eq!(dealt(&[&[0]], "W", "WW"), Found::Several);
        assert_eq!(dealt(&[&[0, 1], &[2]], "?W?", "abW"), Found::One(vec![(1, 2)]));
    }
}
