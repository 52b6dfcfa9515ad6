//! Numbers as spreadsheets write them.

/// What marks the decimals in a file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Decimal {
    Point,
    Comma,
    /// Nothing shows whether `1,234` is above a thousand or below two.
    Unknown,
}

impl Decimal {
    /// Judges by the first cell that can be read in one way only, and else takes this one.
    pub(super) fn unless_told_by<'a>(self, cells: impl Iterator<Item = &'a str> + Clone) -> Self {
        let telling =
            cells.clone().find_map(|cell| match (Self::Point.read(cell), Self::Comma.read(cell)) {
                (Some(_), None) => Some(Self::Point),
                (None, Some(_)) => Some(Self::Comma),
                _ => None,
            });
        let has_comma = { cells }.any(|cell| cell.contains(','));
        telling.unwrap_or(if has_comma { self } else { Self::Point })
    }

    /// A finite number, perhaps with its thousands grouped.
    pub(super) fn read(self, cell: &str) -> Option<f64> {
        let (decimal, grouping) = match self {
            Self::Point => ('.', ','),
            Self::Comma => (',', '.'),
            Self::Unknown => return Self::Point.read(cell).filter(|_| !cell.contains(',')),
        };
        let cell = cell.replace('\u{2212}', "-");
        let (whole, fraction) =
            cell.split_once(decimal).map_or((&*cell, None), |(whole, rest)| (whole, Some(rest)));
        let groups: Vec<_> = whole.split([grouping, ' ', '\u{a0}', '\u{202f}', '\'']).collect();
        let first = groups[0].trim_start_matches(['-', '+']);
        let is_group =
            |group: &&str| group.len() == 3 && group.bytes().all(|byte| byte.is_ascii_digit());
        let is_grouped = (1..=3).contains(&first.len())
            && !first.starts_with('0')
            && groups[1..].iter().all(is_group);
        let plain =
            groups.concat() + &fraction.map_or_else(String::new, |fraction| format!(".{fraction}"));
        plain
            .parse()
            .ok()
            .filter(|number: &f64| number.is_finite() && (groups.len() == 1 || is_grouped))
    }
}

/// Whether the cell is a number in either notation.
pub(super) fn is_number(cell: &str) -> bool {
    Decimal::Point.read(cell).or(Decimal::Comma.read(cell)).is_some()
}
