//! Schedules, against their formulas.

use burn::lr_scheduler::LrScheduler;
use stoke_optim::Schedule;

fn factors(schedule: Schedule) -> [f64; 6] {
    [0, 1, 2, 3, 4, 5].map(|step| (schedule.factor(step) * 1e9).round() / 1e9)
}

#[test]
fn factors_follow_their_formulas_and_stop_at_their_end() {
    assert_eq!(factors(Schedule::warmup(4)), [0.0, 0.25, 0.5, 0.75, 1.0, 1.0]);
    assert_eq!(factors(Schedule::warmup(0)), [1.0; 6]);
    assert_eq!(factors(Schedule::linear(4)), [1.0, 0.75, 0.5, 0.25, 0.0, 0.0]);
    assert_eq!(
        factors(Schedule::warmup(2).then(Schedule::cosine(3))),
        [0.0, 0.5, 1.0, 0.75, 0.25, 0.0]
    );
    let halving = Schedule::from_fn(|step| 0.5f64.powi(step as i32));
    assert_eq!(factors(Schedule::warmup(2) * halving), [0.0, 0.25, 0.25, 0.125, 0.0625, 0.03125]);
    assert_eq!(Schedule::cosine(3).factor(u64::MAX), 0.0);
}

#[test]
fn as_a_burn_scheduler_it_resumes_in_the_warm_up() {
    let mut scheduler = Schedule::warmup(4).scheduler(2.0);
    assert_eq!([scheduler.step(), scheduler.step()], [0.0, 0.5]);
    let mut resumed = Schedule::warmup(4).scheduler(2.0);
    resumed.load_record(scheduler.to_record());
    assert_eq!(resumed.step(), 1.0);
}
