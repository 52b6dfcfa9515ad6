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
        ("Pong,1.5,n/a", "line 1, column 3: the score `n/a` of `Pong` is not a number"),
        ("task,score\n\n\nPong,-", "line 4, column `score`: the score `-`"),
        ("{\n\"Pong\": [1,]}", "line 2, column 12, near `\"Pong\": [1,]}`"),
        (r#"{"Pong": {"return": 90, "success": 0.9}}"#, "`return` is a measure and not a task"),
        ("name,s1,s2\nreturn,90,80\nsuccess,1,0", "line 2: `return` is a measure"),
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
        (r#"[{"task": "Pong", "score": "x"}]"#, "record 1, column `score`: the score `x`"),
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
    let variants = "task,seed,net,score\nPong,0,wide,1\nPong,1,wide,3\nPong,2,deep,8";
    for (text, flag, expected) in [
        (paper, "--columns algorithms", &["DQN 2 2 2", "PPO 2 2 5"][..]),
        (paper, "--columns runs", &["t 2 4 3.5"]),
        ("task,final,return_std\nreach,10,1\npush,20,2", "--score final", &["t 2 2 15"]),
        ("task,lr,score\nPong,1,5\nPong,2,7", "--rows runs", &["t 1 2 6"]),
        ("task,lr,score\nPong,1,5\nPong,2,7", "--where lr=1", &["t 1 1 5"]),
        (
            "task,metric,s1,s2\nPong,return,4,8\nPong,success,0,1",
            "--where metric=return",
            &["t 1 2 6"],
        ),
        ("task,tag,score\nPong,return,4\nAlien,success,1", "--where tag=return", &["t 1 1 4"]),
        (variants, "--where net=wide", &["t 1 2 2"]),
        (variants, "--ignore net", &["t 1 3 4"]),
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
    sandbox.fails(
        "report t.csv --score final",
        2,
        "no column is `final`; there are `task`, `seed`",
    );
    sandbox.fails("report t.csv --where seed=7", 2, "no row has `7` in `seed`; there are `0`, `1`");
}

#[test]
fn the_steps_of_a_run_are_of_one_measure_and_one_setting() {
    let sandbox = Sandbox::new();
    for (name, step) in [("metric", 200), ("metric", 250), ("what", 250)] {
        let seed = |seed, last| {
            format!(
                "reach,{seed},return,100,40\nreach,{seed},return,200,{last}\nreach,{seed},success,{step},1\n"
            )
        };
        write(
            &sandbox,
            "t.csv",
            &format!("task,seed,{name},step,value\n{}{}", seed(0, 90), seed(1, 110)),
        );
        sandbox.fails("report t.csv --rows steps", 2, &format!("lines 2 and 4 differ in `{name}`"));
        assert_eq!(
            rows(&sandbox, &format!("t.csv --rows steps --where {name}=return")),
            ["t 1 2 100"]
        );
    }
    write(&sandbox, "t.csv", "task,lr,step,score\nPong,1,10,0\nPong,1,20,5\nPong,2,10,9");
    sandbox.fails("report t.csv --rows steps", 2, "They differ in `lr`");

    // Other measurements, dates and the runs' names tell no rows apart.
    let text = "task;seed;name;date;loss;epoch;step;score\nPong;0;ann;1 May;3;0;500;0,5\n\
        Pong;0;ann;2 May;2;0;1.000;1,5\nPong;1;bob;2 May;nan;0;1.000;2,5";
    write(&sandbox, "t.csv", text);
    assert_eq!(rows(&sandbox, "t.csv --rows steps"), ["t 1 2 2"]);
}

#[test]
fn a_file_without_tasks_is_one_task_of_its_folder() {
    let sandbox = Sandbox::new();
    write(&sandbox, "sac/hop.csv", "step,reward,seed\n0,2,1\n1000,30,1\n0,1,2\n1000,50,2");
    write(&sandbox, "sac/swim.csv", "step,reward,seed\n0,0,1\n1000,10,1\n0,3,2\n1000,30,2");
    write(&sandbox, "sac/.copies/swim.csv", "step,reward,seed\n0,0,1");
    for paths in ["sac", "sac/hop.csv ./sac/swim.csv"] {
        assert_eq!(rows(&sandbox, &format!("{paths} --rows steps")), ["sac 2 4 30"]);
    }
    for (file, text) in [
        ("a/hop/seed_0.csv", "Wall time,Step,Value\n5.5,1,0\n6.5,2,1"),
        ("a/hop/seed_1.csv", ",step,return\n0,1,0\n1,2,3"),
        ("a/swim_seed0.tsv", "score\n6"),
        ("b/hop.json", "[1, 3]"),
        ("b/swim.csv", "step,0,1\n1,0,0\n2,7,9"),
        ("c/hop/ppo.json", r#"[{"seed": 0, "return": 1}]"#),
        ("c/hop/TD3_small.csv", "seed,score\n0,2"),
    ] {
        write(&sandbox, file, text);
    }
    assert_eq!(rows(&sandbox, "a b --rows steps"), ["a 2 3 4", "b 2 4 5"]);
    assert_eq!(rows(&sandbox, "c"), ["TD3_small 1 1 2", "ppo 1 1 1"]);
}

#[test]
fn algorithms_are_compared_on_the_same_tasks() {
    let sandbox = Sandbox::new();
    write(&sandbox, "t.json", r#"{"A": {"Pong": [2], "Alien": [900]}, "B": {"Pong": [4]}}"#);
    sandbox.fails("report t.json", 2, "`B` has no score on `Alien`");
    assert_eq!(rows(&sandbox, "t.json --tasks shared"), ["A 1 1 2", "B 1 1 4"]);
    assert_eq!(rows(&sandbox, "t.json --tasks all"), ["A 2 2 451", "B 1 1 4"]);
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
fn presets_make_one_row_and_no_run_is_lost_or_pooled_unasked() {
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
    for command in ["report", "plot"] {
        sandbox.fails(
            &format!("{command} runs"),
            2,
            "runs/e failed, and the other seeds alone would flatter",
        );
    }
    assert_eq!(
        rows(&sandbox, "runs --skip-failed --tasks all"),
        ["ppo 2 2 2", "ppo, lr: 0.5 2 2 15"]
    );
    sandbox.fails("report runs/b runs/e", 0, "runs/e failed, and is left out: training diverged");
    sandbox.fails("report runs/e", 2, "every run has failed");

    write(&sandbox, "paper.csv", "algo,task,score\nppo,CartPole-v1,5");
    write(&sandbox, "a2c/monitor.csv", &format!("{MONITOR}7,7,1"));
    let apart = ["a2c (training) 1 1 7", "ppo 1 1 1", "ppo (file) 1 1 5"];
    assert_eq!(rows(&sandbox, "runs/a paper.csv a2c"), apart);

    run("a_copy", "CartPole-v1", "seed: 0", 2);
    sandbox.fails(
        "report runs/a runs/a_copy",
        2,
        "the same settings and seed, but not the same result",
    );
    write(&sandbox, "runs/a/summary.json", r#"{"eval_return_mean": "NaN"}"#);
    sandbox.fails("report runs/a", 2, r#"runs/a/summary.json: `eval_return_mean` is "NaN""#);
    write(&sandbox, "runs/a/metrics.jsonl", "{\"step\": 1, \"loss\": \"x\"}\n");
    sandbox.fails(
        "plot runs/a",
        2,
        r#"line 1: `{"step": 1, "loss": "x"}` is not a row of numbers"#,
    );
}

const MONITOR: &str = "#{\"t_start\": 5.0, \"env_id\": \"CartPole-v1\"}\nr,l,t\r\n";

#[test]
fn monitors_of_stable_baselines3_are_runs() {
    let sandbox = Sandbox::new();
    let monitor = |file: &str, episodes: &str| {
        write(&sandbox, file, &format!("{MONITOR}{episodes}"));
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
    monitor("logs/monitor.csv", "21.5,21.0,0.012");
    assert_eq!(rows(&sandbox, "logs/monitor.csv"), ["logs 1 1 21.5"]);
    for (row, expected) in [
        ("x,1,1", "logs/monitor.csv: line 4, column `r`: `x` is not"),
        ("\n1,2.5,1", "line 5, column `l`: `2.5` is not a whole number"),
        ("1,5,1,1", "line 4 has 4 cells"),
    ] {
        monitor("logs/monitor.csv", &format!("1.0,1,1\r\n{row}"));
        sandbox.fails("plot logs/monitor.csv", 2, expected);
    }
    write(&sandbox, "evaluated/evaluations.npz", "PK");
    for args in ["report evaluated/evaluations.npz", "plot evaluated"] {
        sandbox.fails(args, 2, "name the run's monitor.csv in its place");
    }
}

#[test]
fn a_monitor_that_was_appended_to_keeps_its_order() {
    let sandbox = Sandbox::new();
    let job = |score, seconds| String::from_iter((1..=seconds).map(|t| format!("{score},1,{t}\n")));
    for (env, score) in [(0, 8), (1, 10)] {
        write(
            &sandbox,
            &format!("logs/{env}.monitor.csv"),
            &[MONITOR, &job(1, 400), &job(score, 150)].concat(),
        );
    }
    assert_eq!(rows(&sandbox, "logs/0.monitor.csv"), ["logs 1 1 8"]);
    // The last 100 episodes are 50 of each env.
    assert_eq!(rows(&sandbox, "logs"), ["logs 1 1 9"]);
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
