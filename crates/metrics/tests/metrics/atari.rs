use stoke_metrics::{ATARI_100K_GAMES, AtariGame};

#[test]
fn every_game_is_found_by_its_ids_and_normalises_to_zero_and_one() {
    assert!(ATARI_100K_GAMES.is_sorted_by(|a, b| a.name < b.name));
    for game in &ATARI_100K_GAMES {
        for id in ["#", "#-v0", "#NoFrameskip-v4", "#Deterministic-v4", "ALE/#-v5", "gym:ALE/#-v5"]
        {
            assert_eq!(AtariGame::find(&id.replace('#', game.name)), Some(game), "{id}");
        }
        assert!(game.human > game.random);
        assert_eq!([game.random, game.human].map(|x| game.normalize(x)), [0.0, 1.0]);
    }
    let pong = AtariGame::find("Pong").unwrap();
    assert_eq!((pong.random, pong.human), (-20.7, 14.6));
}

#[test]
fn case_spaces_and_punctuation_do_not_matter() {
    for (name, spellings) in [
        (
            "MsPacman",
            &["ms_pacman", "Ms Pacman", " Ms. Pac-Man ", "ale_py:ALE/MsPacman-ram-v5"][..],
        ),
        ("UpNDown", &["Up N Down", "up_n_down", "Up'n Down", "Up and Down"]),
        ("Qbert", &["Q*bert", "Q*Bert"]),
        ("Jamesbond", &["James Bond", "JamesBond"]),
        ("Hero", &["H.E.R.O."]),
    ] {
        for spelling in spellings {
            assert_eq!(AtariGame::find(spelling).map(|game| game.name), Some(name), "{spelling}");
        }
    }
}

#[test]
fn other_names_are_not_guessed() {
    for name in
        ["", "-v5", "ALE/", "Pacman", "Pong2", "Pong-v", "Pongé", "X/Pong-v5", "CartPole-v1"]
    {
        assert_eq!(AtariGame::find(name), None, "{name}");
    }
}
