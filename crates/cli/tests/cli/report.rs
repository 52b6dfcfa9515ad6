//! `stoke report`, `stoke plot` and `stoke eval --video`.

use std::fs;

use serde_json::Value;

use crate::Sandbox;

const CLEAN: &str = r#"{"Alien": [0.5, 1500.25, 3], "Pong": [-2, 0.25]}"#;

fn report(sandbox: &Sandbox, contents: impl AsRef<[u8]>, flags: &str) -> Value {
    fs::write(sandbox.path().join("scores.txt"), contents).unwrap();
    serde_json::from_str(&sandbox.run(&format!("report scores.txt --json {flags}"))).unwrap()
}

#[test]
fn the_aggregates_follow_their_definitions() {
    let sandbox = Sandbox::new();
    let found = &report(&sandbox, CLEAN, "")["scores"];
    for (key, expected) in
        [("mean", 250.1875), ("median", 250.1875), ("iqm", 1.25), ("optimality_gap", 0.85)]
    {
        let [low, value, high] =
            ["low", "value", "high"].map(|field| found[key][field].as_f64().unwrap());
        assert!((value - expected).abs() < 1e-9 && low < value && value < high, "{key}: {found}");
    }
    assert!(sandbox.run("report scores.txt").contains("scores     2      5     250.188 ["));
    assert_eq!(report(&sandbox, "Pong,3", "")["scores"]["iqm"]["low"], Value::Null);
    sandbox.fails("report scores.txt", 0, "gives no interval");
}

#[test]
fn files_as_people_save_them_read_like_the_clean_one() {
    let sandbox = Sandbox::new();
    let expected = report(&sandbox, CLEAN, "");
    for text in [
        "Alien,0.5,1500.25,3\nPong,-2,0.25",
        "\u{feff}Game;Run 1;Run 2;Run 3\r\nPong;-2;0,25;\r\n;;;\r\nAlien;0,5;1.500,25;3\r\n",
        "sep=;\nResults, 2026\n\ntask;0;1;2\rAlien;0,5;1500,25;3\rPong;\u{2212}2;;0,25",
        ",0,1,2\nAlien,0.5,\"1,500.25\",3\nPong,-2,0.25,\n",
        ",s1,Game,seed_2,run3\n0,0.5,Alien,1500.25,3\n1,-2,Pong,0.25",
        ",Env ID,Seed,Return,note\n0,Pong,1,-2,x\n1,Alien,1,3\n2,Alien,2,0.5\n3,Pong,2,2.5e-1\n4,Alien,3,1500.25\n",
        "SCORE\tTASK\tAlgo\n3\tAlien\tscores\n0,5\tAlien\tscores\n1500,25\tAlien\tscores\n-2\tPong\tscores\n0,25\tPong\tscores",
        &format!("{{\"scores\": {CLEAN}}}"),
        "game,final\nAlien,0.5\nalien,1500.25\nALIEN,3\nPong,-2\nPong,0.25",
        r#"{"Alien": {"0": 0.5, "1": 1500.25, "2": 3}, "Pong": {"seed 0": -2, "seed 1": 0.25}}"#,
        r#"[{"env": "Alien", "return": 0.5}, {"env": "Alien", "return": 1500.25}, {"env": "Alien", "return": 3},
            {"return": -2, "env": "Pong", "note": null}, {"env": "Pong", "return": 0.25}]"#,
    ] {
        assert_eq!(report(&sandbox, text, ""), expected, "{text}");
    }
    let utf_16: Vec<_> =
        format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(report(&sandbox, utf_16, ""), expected);
}

#[test]
fn what_cannot_be_read_is_named() {
    let sandbox = Sandbox::new();
    for (text, expected) in [
        ("Pong,1.5,n/a", "line 1: the score `n/a` of `Pong` is not a number"),
        ("task,score\nPong,NaN", "`NaN` of `Pong`"),
        (r#"{"Pong": [1, "x"]}"#, "of `Pong` is not a number"),
        (r#"{"Pong": [NaN]}"#, "in `Pong`"),
        (r#"{"Pong": [1], "Pong": [2]}"#, "`Pong` is given twice"),
        ("task,score\nChess,1", "`Chess` is not one of the 26 games"),
        ("task\ta\nPong\t1,234", "the decimal mark is unclear"),
        ("task,score\nPong,1,5", "line 2 has more cells"),
        ("task,seed,score\nPong,1,3\nPong,1,4", "lines 2 and 3 are both seed `1`"),
        ("task,seed,points\nPong,1,3", "none called `score`"),
        ("task,1,2,Mean\nPong,1,3,2", "`Mean` is not a run"),
        ("Pong,5,3\nAverage,5,3", "`Average` is a summary"),
        ("Atari,0,1,2\nPong,5,3,1", "could be a header or scores"),
        ("a,b\n1.5,2.5", "must name a task"),
        ("task,score", "no scores"),
        ("[]", "no scores"),
        (r#"[{"task": "Pong", "score": "x"}]"#, "record 1: the score `x`"),
        (r#"{"Pong": {"mean": 1, "std": 2}}"#, "`mean` is a summary"),
        ("", "expected JSON"),
        (&format!("{{\"Pong\": {}", "[".repeat(100_000)), "recursion limit"),
        (&"Pong,1\n".repeat(700_000), "larger than the limit"),
    ] {
        fs::write(sandbox.path().join("bad"), text).unwrap();
        sandbox.fails("report bad --normalize atari100k", 2, expected);
    }
    fs::write(sandbox.path().join("a.JSON"), "// mine\n{\"Pong\": [1]}").unwrap();
    sandbox.fails("report a.JSON", 2, "this with `// mine`");
}

#[test]
fn spellings_of_a_game_are_one_task() {
    // A random player scores 307.3, and a human 6951.6.
    let text = "MsPacman,307.3\nms_pacman,6951.6\nMs Pacman,307.3\nMsPacmanNoFrameskip-v4,6951.6\nALE/MsPacman-v5,6951.6";
    let median =
        &report(&Sandbox::new(), text, "--normalize atari100k")["scores"]["median"]["value"];
    assert!((median.as_f64().unwrap() - 0.6).abs() < 1e-9);
}

#[test]
fn runs_end_with_plots_and_are_overlaid_reported_and_filmed() {
    let sandbox = Sandbox::new();
    for flags in ["--seed 1", "--seed 2", "--seed 1 --set lr=0.01"] {
        sandbox.run(&format!(
            "train ppo CartPole-v1 --steps 512 --set update_epochs=1 --set eval_episodes=1 {flags}"
        ));
    }
    let count = |folder: &str, end: &str| {
        let files = fs::read_dir(sandbox.path().join(folder)).unwrap();
        files
            .filter(|file| file.as_ref().unwrap().file_name().to_string_lossy().ends_with(end))
            .count()
    };
    let run = "runs/ppo_CartPole-v1_1";
    assert_eq!([".svg", ".png"].map(|end| count(&format!("{run}/plots"), end)), [10; 2]);
    assert_eq!(count(&format!("{run}/tensorboard"), ""), 1);

    let files = sandbox.run("plot runs");
    let svg = sandbox.read(
        files
            .lines()
            .find(|file| file.contains("episodic_return") && file.ends_with(".svg"))
            .unwrap(),
    );
    assert!(
        svg.contains("ppo CartPole-v1, lr: 0.001") && svg.contains("ppo CartPole-v1, lr: 0.01")
    );

    let table = sandbox.run(&format!("report runs {run} --out figures --format csv"));
    assert!(
        table.contains("\"ppo, lr: 0.001\",1,2,") && table.contains("\"ppo, lr: 0.01\",1,1,"),
        "{table}"
    );
    assert_eq!(count("figures", ".png"), 5);

    let played: Value =
        serde_json::from_str(&sandbox.run(&format!("eval {run} --json --video clip.gif"))).unwrap();
    let decoder = gif::DecodeOptions::new()
        .read_info(fs::File::open(sandbox.path().join("clip.gif")).unwrap())
        .unwrap();
    // CartPole pays 1 a step.
    assert_eq!(decoder.into_iter().map(Result::unwrap).count() as f64, played["eval_return_mean"]);
    sandbox.fails(&format!("eval {run} --video clip.mp4"), 2, "must end in .gif");
    sandbox.fails("train ppo", 2, "name an env");
}

/// Each row's name, tasks, runs and mean.
#[track_caller]
fn rows(sandbox: &Sandbox, args: &str) -> Vec<String> {
    let table = sandbox.run(&format!("report {args} --format csv"));
    let records = csv::Reader::from_reader(table.as_bytes()).into_records();
    records.map(|record| Vec::from_iter(record.unwrap().iter().take(4)).join(" ")).collect()
}

fn write(sandbox: &Sandbox, file: &str, contents: &str) {
    let path = sandbox.path().join(file);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, contents).unwrap();
}

#[test]
fn what_could_mean_two_things_is_refused_until_a_flag_chooses() {
    let sandbox = Sandbox::new();
    let (paper, curve) =
        ("task,DQN,PPO\nPong,1,2\nAlien,3,8", "task,step,score\nPong,20,5\nPong,30,7\nPong,10,0");
    for (text, flag, expected) in [
        (paper, "--columns algorithms", &["DQN 2 2 2", "PPO 2 2 5"][..]),
        (paper, "--columns runs", &["t 2 4 3.5"]),
        ("task,final,return_std\nreach,10,1\npush,20,2", "--score final", &["t 2 2 15"]),
        (curve, "--rows steps", &["t 1 1 7"]),
        (curve, "--rows runs", &["t 1 3 4"]),
        (
            "task,seed,step,score\nPong,0,1,1\nPong,0,2,2\nPong,1,1,3\nPong,1,2,4",
            "--rows steps",
            &["t 1 2 3"],
        ),
    ] {
        write(&sandbox, "t.csv", text);
        sandbox.fails("report t.csv", 2, &flag.replace("final", "NAME"));
        assert_eq!(rows(&sandbox, &format!("t.csv {flag}")), expected);
    }
    write(&sandbox, "t.csv", "task,lr,score\nPong,1,5\nPong,2,7");
    sandbox.fails("report t.csv", 0, "though they differ in `lr`");
    sandbox.fails("report t.csv --score final", 2, "no column is `final`; there are `lr`, `score`");
}

#[test]
fn files_of_one_stem_stay_apart_and_a_run_counts_once() {
    let sandbox = Sandbox::new();
    write(&sandbox, "dqn/scores.csv", "task,score\nPong,1\nPong,2");
    write(&sandbox, "ppo/scores.csv", "task,score\nPong,5");
    let found = rows(&sandbox, "dqn/scores.csv ppo/scores.csv ./dqn/scores.csv");
    assert_eq!(found, ["dqn/scores.csv 1 2 1.5", "ppo/scores.csv 1 1 5"]);
    for file in ["a", "b"] {
        write(&sandbox, file, "algo,task,seed,score\nA,Pong,1,2");
    }
    sandbox.fails("report a b", 2, "seed `1` of `A` on `Pong` is in a, and again in b");
}

#[test]
fn presets_make_one_row_and_failed_runs_none() {
    let sandbox = Sandbox::new();
    let run = |folder: &str, env: &str, settings: &str, score: u32| {
        write(
            &sandbox,
            &format!("runs/{folder}/config.yaml"),
            &format!("algo: ppo\nenv: {env}\n{settings}"),
        );
        write(&sandbox, &format!("runs/{folder}/metrics.jsonl"), "");
        write(
            &sandbox,
            &format!("runs/{folder}/summary.json"),
            &format!(r#"{{"eval_return_mean": {score}}}"#),
        );
    };
    run("a", "CartPole-v1", "seed: 0", 1);
    run("a_copy", "CartPole-v1", "seed: 0\nthreads: 1", 1);
    run("b", "CartPole-v1", "seed: 0\nlr: 0.5", 10);
    run("c", "MountainCar-v0", "seed: 0", 3);
    run("d", "Acrobot-v1", "seed: 0\nlr: 0.5", 20);
    run("e", "CartPole-v1", "seed: 1", 1000);
    write(&sandbox, "runs/e/failed.txt", "training diverged");
    assert_eq!(rows(&sandbox, "runs"), ["ppo 2 2 2", "ppo, lr: 0.5 2 2 15"]);
    sandbox.fails("report runs", 0, "runs/e failed, and is left out: training diverged");
    sandbox.fails("report runs/e", 2, "every run has failed");
}

#[test]
fn monitors_of_stable_baselines3_are_runs() {
    let sandbox = Sandbox::new();
    let monitor = |file: &str, episodes: &str| {
        write(
            &sandbox,
            file,
            &format!("#{{\"t_start\": 5.0, \"env_id\": \"CartPole-v1\"}}\nr,l,t\r\n{episodes}"),
        );
    };
    monitor(
        "logs/a2c/CartPole-v1_1/0.monitor.csv",
        &format!("1000,1,0.5\r\n{}", "2.0,2,3\r\n".repeat(50)),
    );
    monitor("logs/a2c/CartPole-v1_1/1.monitor.csv", &"4.0,4,2\r\n".repeat(50));
    monitor("logs/a2c/CartPole-v1_2/monitor.csv", "9.0,9,1\r\n");
    monitor("logs/lr_0.1_seed0.monitor.csv", "1.0,1,1\r\n");
    monitor("logs/lr_0.2_seed0.monitor.csv", "2.0,1,1\r\n");
    assert_eq!(
        rows(&sandbox, "logs"),
        ["logs/a2c 1 2 6", "logs/lr_0.1 1 1 1", "logs/lr_0.2 1 1 2"]
    );
    assert_eq!(rows(&sandbox, "logs/a2c/CartPole-v1_2/monitor.csv"), ["logs/a2c 1 1 9"]);
    sandbox.run("plot logs --out figures");
    assert!(sandbox.read("figures/charts_episodic_return.svg").contains("logs/a2c CartPole-v1"));
    monitor("logs/monitor.csv", "1.0,1,1\r\nx,1,1\r\n");
    sandbox.fails("plot logs/monitor.csv", 2, "line: 4");
}

#[test]
fn names_stay_text_in_every_format() {
    let sandbox = Sandbox::new();
    write(&sandbox, "t.json", r#"{"=a|b_<i> & 5% \\x": {"Pong": [-1, -1]}}"#);
    for (format, expected) in [
        ("markdown", r"| =a\|b\_&lt;i&gt; &amp; 5% \\x | 1 | 2 | -1.000 [-1.000, -1.000] |"),
        (
            "latex",
            r"=a\textbar{}b\_\textless{}i\textgreater{} \& 5\% \textbackslash{}x & 1 & 2 & $-1.000$ [$-1.000$, ",
        ),
        ("csv", r"'=a|b_<i> & 5% \x,1,2,-1,-1,-1,"),
    ] {
        let table = sandbox.run(&format!("report t.json --format {format}"));
        assert!(table.lines().any(|line| line.starts_with(expected)), "{table}");
    }
}
