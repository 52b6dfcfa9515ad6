//! Plots as SVG and PNG. They need the feature `plot`.
//!
//! Text is drawn as outlines of an embedded font, so a plot looks the same on every machine.
//!
//! ```
//! use stoke_log::plot::{self, Curve, Plot, Point};
//! # let folder = tempfile::tempdir()?;
//!
//! let points = [Point::new(0.0, 20.0), Point::new(5e4, 480.0).with_band(450.0, 500.0)];
//! let plot = Plot::lines("CartPole", "Steps", "Return", vec![Curve::new("PPO", points)]);
//! let files = plot::save_all(&folder, [("return".to_string(), plot)])?;
//! assert!(files[0].ends_with("return.svg") && files[1].ends_with("return.png"));
//! # Ok::<(), std::io::Error>(())
//! ```

mod axis;
mod chart;
mod curves;
mod png;
mod runs;
mod save;
mod scene;
mod svg;
mod text;
mod trace;

use std::io;

pub use curves::Curves;
pub use runs::{of_rows, overlay};
pub use save::save_all;

/// A value, and the band around it if it has one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    x: f64,
    y: f64,
    band: Option<(f64, f64)>,
}

impl Point {
    /// Creates a point with no band. One that is not finite leaves a gap in its line.
    pub fn new(x: f64, y: f64) -> Self {
        Self { x, y, band: None }
    }

    /// Gives the point a band from `low` to `high`, unless one of them is not finite.
    #[must_use]
    pub fn with_band(self, low: f64, high: f64) -> Self {
        let is_finite = low.is_finite() && high.is_finite();
        Self { band: is_finite.then(|| (low.min(high), low.max(high))), ..self }
    }

    fn is_finite(&self) -> bool {
        self.x.is_finite() && self.y.is_finite()
    }

    /// The values that an axis must hold to show `y` and its band.
    fn extent(&self) -> [f64; 3] {
        let (low, high) = self.band.unwrap_or((self.y, self.y));
        [low, self.y, high]
    }
}

/// One line of a [`Plot`].
#[derive(Clone, Debug, PartialEq)]
pub struct Curve {
    label: String,
    points: Vec<Point>,
}

impl Curve {
    /// Joins `points` in their order. A curve with an empty label stays out of the legend.
    ///
    /// Of more than 2,000 points, the lowest and the highest of each pixel column are drawn, from
    /// left to right.
    pub fn new(label: impl Into<String>, points: impl IntoIterator<Item = Point>) -> Self {
        Self { label: label.into(), points: points.into_iter().collect() }
    }
}

/// A figure that can be written as SVG or PNG.
#[derive(Clone, Debug, PartialEq)]
pub struct Plot {
    title: String,
    kind: Kind,
}

#[derive(Clone, Debug, PartialEq)]
enum Kind {
    Lines { x_label: String, y_label: String, curves: Vec<Curve> },
    Intervals(Vec<(String, Point)>),
}

impl Plot {
    /// Draws each curve as a line in its band, with dots if it has at most 100 points.
    ///
    /// The legend stands below the axes. It names 42 curves and counts the rest.
    pub fn lines(
        title: impl Into<String>,
        x_label: impl Into<String>,
        y_label: impl Into<String>,
        curves: Vec<Curve>,
    ) -> Self {
        let kind = Kind::Lines { x_label: x_label.into(), y_label: y_label.into(), curves };
        Self { title: title.into(), kind }
    }

    /// Draws a row for each name: a mark at the point's `y`, on a bar that spans its band. The
    /// point's `x` is not used.
    ///
    /// It shows 200 rows and counts the rest.
    pub fn intervals(title: impl Into<String>, rows: Vec<(String, Point)>) -> Self {
        Self { title: title.into(), kind: Kind::Intervals(rows) }
    }

    /// The plot as an SVG document, 640 pixels wide.
    pub fn to_svg(&self) -> String {
        svg::encode(&self.scene(), &self.title)
    }

    /// The plot as a PNG file, 1,280 pixels wide.
    ///
    /// # Errors
    ///
    /// If the image is too large to draw.
    pub fn to_png(&self) -> io::Result<Vec<u8>> {
        png::encode(&self.scene(), &mut Vec::new())
    }

    fn scene(&self) -> scene::Scene {
        match &self.kind {
            Kind::Lines { x_label, y_label, curves } => {
                chart::lines(&self.title, x_label, y_label, curves)
            }
            Kind::Intervals(rows) => chart::intervals(&self.title, rows),
        }
    }
}
