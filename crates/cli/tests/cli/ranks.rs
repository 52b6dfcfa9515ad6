//! Runs under an MPI launcher.

use crate::{Sandbox, text};

#[test]
#[cfg(not(feature = "mpi"))]
fn a_build_without_mpi_refuses_several_ranks() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command("train ppo CartPole-v1 --out run");
    let output = command.env("OMPI_COMM_WORLD_SIZE", "2").output().unwrap();
    assert!(
        output.status.code() == Some(2) && text(&output.stderr).contains("`mpi`"),
        "{output:?}"
    );
    assert!(!sandbox.path().join("run").exists());
}

#[cfg(feature = "mpi")]
pub(crate) mod launched {
    use std::process::{Child, Command, Stdio};

    use super::*;
    use crate::resume::{outcome, state, train, wait_for};

    /// On this host only. The timeout turns a hang into a failure.
    const OPTIONS: &str = "--mca btl self,vader --mca oob_tcp_if_include lo --mca pml ob1 \
        --mca mpi_yield_when_idle 1 --host localhost --oversubscribe --bind-to none --timeout 300";

    pub(crate) fn launch(sandbox: &Sandbox, ranks: usize, args: &str) -> Child {
        (Command::new("mpirun").args(OPTIONS.split_whitespace()))
            .args(["-n", &ranks.to_string(), env!("CARGO_BIN_EXE_stoke")])
            .args(args.split_whitespace())
            .envs([("OMPI_ALLOW_RUN_AS_ROOT", "1"), ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1")])
            .env("XDG_DATA_HOME", sandbox.path().join(".data"))
            .current_dir(sandbox.path())
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .expect("mpirun is not installed")
    }

    #[track_caller]
    pub(crate) fn ends(job: Child, code: i32, expected: &str) {
        let output = job.wait_with_output().unwrap();
        let message = text(&output.stderr);
        assert!(output.status.code() == Some(code) && message.contains(expected), "{output:?}");
    }

    /// Signals the last rank that the launcher started.
    fn signal_a_rank(job: &Child, signal: &str) {
        let children = format!("/proc/{0}/task/{0}/children", job.id());
        let children = std::fs::read_to_string(children).unwrap();
        let script = format!("kill -{signal} {}", children.split_whitespace().last().unwrap());
        assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
    }

    #[test]
    #[ignore = "needs MPI"]
    fn all_ranks_end_early_together() {
        let sandbox = Sandbox::new();
        let args = train("ppo CartPole-v1 --set eval_every=1 --set stop_at_return=1", 8000, "run");
        ends(launch(&sandbox, 2, &args), 0, "on each of 2 ranks");
        assert_eq!(sandbox.summary("run")["ended_by"], "stop_at_return");
    }

    #[test]
    #[ignore = "needs MPI"]
    fn a_killed_or_signalled_rank_ends_the_job_and_it_resumes_to_the_same_bits() {
        let sandbox = Sandbox::new();
        let args = |out| train("ppo CartPole-v1 --set target_kl=0.001", 8000, out);
        ends(launch(&sandbox, 2, &args("whole")), 0, "on each of 2 ranks");
        assert_eq!(sandbox.summary("whole")["steps"], 8000);
        let steps = sandbox.metrics("whole").into_iter().map(|row| row["step"].as_u64().unwrap());
        assert!(steps.is_sorted_by(|a, b| a < b), "a row was logged twice");
        for (signal, code, message) in
            [("KILL", 137, "signal 9"), ("USR1", 143, "stopped and saved")]
        {
            let mut job = launch(&sandbox, 2, &args(signal));
            wait_for(&mut job, state(&sandbox, signal));
            signal_a_rank(&job, signal);
            ends(job, code, message);

            let resume = format!("resume {signal}");
            sandbox.fails(&resume, 2, "`ranks: 2`");
            ends(launch(&sandbox, 4, &resume), 2, "`ranks: 2`");
            ends(launch(&sandbox, 2, &resume), 0, "resuming at step");
            assert_eq!(outcome(&sandbox, signal), outcome(&sandbox, "whole"));
        }
        ends(launch(&sandbox, 2, "resume whole"), 0, ".run_is_over");
    }

    #[test]
    #[ignore = "needs MPI"]
    fn a_rank_that_hangs_ends_the_job() {
        let sandbox = Sandbox::new();
        let mut job = launch(
            &sandbox,
            2,
            &train("ppo CartPole-v1 --set rank_timeout_seconds=5", 1_000_000, "run"),
        );
        wait_for(&mut job, state(&sandbox, "run"));
        signal_a_rank(&job, "STOP");
        ends(job, 1, "for another rank, and ends the job");
    }

    /// Two hosts, each a network namespace that has nothing but a cable to the other.
    #[test]
    #[ignore = "a long study"]
    fn release_check_two_hosts_over_tcp_resume_to_the_same_bits() {
        let sandbox = Sandbox::new();
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/two_hosts.sh");
        let launch = |args: &str| {
            (Command::new("unshare").args([
                "--map-root-user",
                "--net",
                "--uts",
                "sh",
                script,
                env!("CARGO_BIN_EXE_stoke"),
            ]))
            .args(args.split_whitespace())
            .current_dir(sandbox.path())
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .expect("unshare is not installed")
        };
        ends(launch(&train("ppo CartPole-v1", 20_000, "whole")), 0, "on each of 2 ranks");
        let mut job = launch(&train("ppo CartPole-v1", 20_000, "killed"));
        wait_for(&mut job, state(&sandbox, "killed"));
        let far = sandbox.read("far.pid");
        assert!(
            Command::new("sh")
                .args(["-c", &format!("kill -KILL {far}")])
                .status()
                .unwrap()
                .success()
        );
        ends(job, 137, "signal 9");
        ends(launch("resume killed"), 0, "resuming at step");
        assert_eq!(outcome(&sandbox, "killed"), outcome(&sandbox, "whole"));
    }

    #[test]
    #[ignore = "needs MPI"]
    fn what_cannot_be_split_is_refused() {
        let sandbox = Sandbox::new();
        ends(
            launch(&sandbox, 3, "train ppo CartPole-v1 --device cpu"),
            2,
            "`num_envs` must be a multiple",
        );
        ends(
            launch(&sandbox, 2, "train dqn CartPole-v1 --device cpu"),
            2,
            "`num_envs` must be a multiple",
        );
        ends(launch(&sandbox, 2, "report runs"), 2, "run on several ranks");
        assert!(!sandbox.path().join("runs").exists());
    }

    #[test]
    #[ignore = "needs MPI"]
    fn ranks_share_seeds_as_runs_of_their_own() {
        let sandbox = Sandbox::new();
        let train = "train ppo CartPole-v1 --device cpu --steps 256 --set eval_episodes=1";
        ends(launch(&sandbox, 2, &format!("{train} --seeds 0-2 --out seeds")), 0, "seed 2: return");
        sandbox.run(&format!("{train} --seed 2 --out alone"));
        let [shared, alone] = ["seeds/seed_2", "alone"].map(|run| sandbox.summary(run));
        assert_eq!(shared["weights_hash"], alone["weights_hash"]);
    }

    fn final_return(settings: &str) -> f64 {
        let sandbox = Sandbox::new();
        let args =
            format!("train ppo CartPole-v1 --device cpu --threads 1 --seed 0 --out run {settings}");
        ends(launch(&sandbox, 2, &args), 0, "training");
        sandbox.evaluation("run")
    }

    #[test]
    #[ignore = "needs MPI"]
    fn two_ranks_learn_cart_pole() {
        // A random policy gets about 22.
        assert!(final_return("--steps 8000 --set eval_episodes=10") > 80.0);
    }

    #[test]
    #[ignore = "needs MPI"]
    fn an_off_policy_run_on_two_ranks_resumes_to_the_same_bits() {
        resumes_to_the_same_bits("sac");
    }

    #[test]
    #[ignore = "needs MPI"]
    fn so_does_one_with_running_statistics() {
        resumes_to_the_same_bits("crossq --set policy.critic_hidden=[8] --set policy.hidden=[8]");
    }

    fn resumes_to_the_same_bits(algorithm: &str) {
        let sandbox = Sandbox::new();
        let settings = "--set env=Pendulum-v1 --device cpu --threads 1 --seed 0 --set num_envs=2 --set learning_starts=20 \
            --set batch_size=8 --set normalize_observations=true --set reset_every=90 --set eval_episodes=1 --set run_epochs=1";
        let train = format!("train {algorithm} {settings}");
        ends(
            launch(&sandbox, 2, &format!("{train} --steps 120 --out whole")),
            0,
            "on each of 2 ranks",
        );
        ends(
            launch(&sandbox, 2, &format!("{train} --steps 60 --out halves")),
            0,
            "on each of 2 ranks",
        );
        ends(launch(&sandbox, 2, "resume halves --steps 120"), 0, "on each of 2 ranks");
        let [whole, halves] = ["whole", "halves"].map(|run| sandbox.summary(run));
        assert_eq!((&whole["steps"], &whole["updates"]), (&120.into(), &100.into()));
        assert_eq!(whole["weights_hash"], halves["weights_hash"]);
    }

    #[test]
    #[ignore = "a long study"]
    fn release_check_sac_learns_pendulum_on_two_ranks() {
        let sandbox = Sandbox::new();
        let args =
            "train sac Pendulum-v1 --device cpu --threads 1 --seed 0 --set num_envs=2 --out run";
        ends(launch(&sandbox, 2, args), 0, "on each of 2 ranks");
        assert!(sandbox.evaluation("run") > -200.0);
    }

    #[test]
    #[ignore = "a long study"]
    fn release_check_two_ranks_solve_cart_pole() {
        assert!(final_return("") >= 475.0);
    }
}
