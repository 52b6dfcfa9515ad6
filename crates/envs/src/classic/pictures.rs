//! The classic tasks as pictures, at the sizes of Gymnasium's.

use std::f64::consts::FRAC_PI_2;

use super::canvas::{BLACK, Canvas, towards};
use crate::Frame;

pub(super) fn cart_pole([position, _, angle, _]: [f64; 4]) -> Frame {
    const SCALE: f64 = 125.0;
    let mut canvas = Canvas::new(600, 400);
    let (x, y) = (300.0 + SCALE * position, 100.0);
    canvas.bar([0.0, y + 0.5], [600.0, y + 0.5], 1.0, BLACK);
    canvas.bar([x - 25.0, y], [x + 25.0, y], 30.0, BLACK);
    let axle = [x, y + 7.5];
    canvas.bar(axle, towards(axle, FRAC_PI_2 - angle, SCALE - 5.0), 10.0, [202, 152, 101]);
    canvas.disc(axle, 5.0, [129, 132, 203]);
    canvas.finish()
}

pub(super) fn pendulum([angle, _]: [f64; 2]) -> Frame {
    const SCALE: f64 = 500.0 / 4.4;
    let (mut canvas, hinge) = (Canvas::new(500, 500), [250.0; 2]);
    canvas.line(hinge, towards(hinge, FRAC_PI_2 + angle, SCALE), 0.2 * SCALE, [204, 77, 77]);
    canvas.disc(hinge, 0.05 * SCALE, BLACK);
    canvas.finish()
}

pub(super) fn acrobot([upper, lower, _, _]: [f64; 4]) -> Frame {
    const SCALE: f64 = 500.0 / 4.4;
    let (mut canvas, mut joint) = (Canvas::new(500, 500), [250.0; 2]);
    canvas.bar([0.0, 250.0 + SCALE], [500.0, 250.0 + SCALE], 1.0, BLACK);
    for angle in [upper, upper + lower] {
        let end = towards(joint, angle - FRAC_PI_2, SCALE);
        canvas.bar(joint, end, 0.2 * SCALE, [0, 204, 204]);
        canvas.disc(joint, 0.1 * SCALE, [204, 204, 0]);
        joint = end;
    }
    canvas.finish()
}

pub(super) fn mountain_car(position: f64, goal: f64) -> Frame {
    const SCALE: f64 = 600.0 / 1.8;
    let ground = |x: f64| [SCALE * (x + 1.2), SCALE * (0.45 * (3.0 * x).sin() + 0.55)];
    let mut canvas = Canvas::new(600, 400);
    for i in 0..100 {
        let [from, to] = [i, i + 1].map(|i| ground(-1.2 + 0.018 * f64::from(i)));
        canvas.line(from, to, 1.5, BLACK);
    }

    let [x, y] = ground(goal);
    canvas.bar([x, y + 43.0], [x + 22.0, y + 43.0], 14.0, [204, 204, 0]);
    canvas.bar([x, y], [x, y + 50.0], 2.0, BLACK);

    let slope = (1.35 * (3.0 * position).cos()).atan();
    let at = |ahead, up| towards(towards(ground(position), slope, ahead), slope + FRAC_PI_2, up);
    canvas.bar(at(-20.0, 19.0), at(20.0, 19.0), 20.0, BLACK);
    for wheel in [-10.0, 10.0] {
        canvas.disc(at(wheel, 9.0), 8.0, [128; 3]);
    }
    canvas.finish()
}
