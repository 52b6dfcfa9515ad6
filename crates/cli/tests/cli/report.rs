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
        ",a,Game,b,c\n0,0.5,Alien,1500.25,3\n1,-2,Pong,0.25",
        ",Env ID,Seed,Return,note\n0,Pong,1,-2,x\n1,Alien,1,3\n2,Alien,2,0.5\n3,Pong,2,2.5e-1\n4,Alien,3,1500.25\n",
        "SCORE\tTASK\tAlgo\n3\tAlien\tscores\n0,5\tAlien\tscores\n1500,25\tAlien\tscores\n-2\tPong\tscores\n0,25\tPong\tscores",
        &format!("{{\"scores\": {CLEAN}}}"),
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
        ("task,a,b,Mean\nPong,1,3,2", "`Mean` is not a run"),
        ("Pong,5,3\nAverage,5,3", "`Average` is a summary"),
        ("Atari,0,1,2\nPong,5,3,1", "could be a header or scores"),
        ("a,b\n1.5,2.5", "must name a task"),
        ("task,score", "no scores"),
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

    assert!(sandbox.run("report runs --out figures").contains("ppo        1      3"));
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
