/// A game of the Atari 100k benchmark, with the scores that normalise it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct AtariGame {
    /// The name in the game's Gymnasium id, such as `MsPacman`.
    pub name: &'static str,
    /// The score of random play.
    pub random: f64,
    /// The score of a human player.
    pub human: f64,
}

/// The 26 games of Atari 100k, in alphabetical order.
///
/// The scores are those used by Agarwal et al. (2021), "Deep Reinforcement Learning at the Edge of
/// the Statistical Precipice", in `google-research/rliable` (Apache-2.0).
pub static ATARI_100K_GAMES: [AtariGame; 26] = [
    AtariGame { name: "Alien", random: 227.8, human: 7127.7 },
    AtariGame { name: "Amidar", random: 5.8, human: 1719.5 },
    AtariGame { name: "Assault", random: 222.4, human: 742.0 },
    AtariGame { name: "Asterix", random: 210.0, human: 8503.3 },
    AtariGame { name: "BankHeist", random: 14.2, human: 753.1 },
    AtariGame { name: "BattleZone", random: 2360.0, human: 37187.5 },
    AtariGame { name: "Boxing", random: 0.1, human: 12.1 },
    AtariGame { name: "Breakout", random: 1.7, human: 30.5 },
    AtariGame { name: "ChopperCommand", random: 811.0, human: 7387.8 },
    AtariGame { name: "CrazyClimber", random: 10780.5, human: 35829.4 },
    AtariGame { name: "DemonAttack", random: 152.1, human: 1971.0 },
    AtariGame { name: "Freeway", random: 0.0, human: 29.6 },
    AtariGame { name: "Frostbite", random: 65.2, human: 4334.7 },
    AtariGame { name: "Gopher", random: 257.6, human: 2412.5 },
    AtariGame { name: "Hero", random: 1027.0, human: 30826.4 },
    AtariGame { name: "Jamesbond", random: 29.0, human: 302.8 },
    AtariGame { name: "Kangaroo", random: 52.0, human: 3035.0 },
    AtariGame { name: "Krull", random: 1598.0, human: 2665.5 },
    AtariGame { name: "KungFuMaster", random: 258.5, human: 22736.3 },
    AtariGame { name: "MsPacman", random: 307.3, human: 6951.6 },
    AtariGame { name: "Pong", random: -20.7, human: 14.6 },
    AtariGame { name: "PrivateEye", random: 24.9, human: 69571.3 },
    AtariGame { name: "Qbert", random: 163.9, human: 13455.0 },
    AtariGame { name: "RoadRunner", random: 11.5, human: 7845.0 },
    AtariGame { name: "Seaquest", random: 68.4, human: 42054.7 },
    AtariGame { name: "UpNDown", random: 533.4, human: 11693.2 },
];

/// What an env id may add to a game's name, in lower case. The empty ending comes last.
const VARIANTS: [&str; 6] =
    ["ramnoframeskip", "ramdeterministic", "noframeskip", "deterministic", "ram", ""];

impl AtariGame {
    /// Finds a game of [`ATARI_100K_GAMES`] by its name or env id, whatever the case, spaces and
    /// punctuation.
    ///
    /// `MsPacman`, `ms_pacman`, `Ms. Pac-Man`, `MsPacmanNoFrameskip-v4`, `ALE/MsPacman-v5` and
    /// `gym:ALE/MsPacman-v5` are one game. Nothing is guessed: `Pacman` is another.
    pub fn find(name: &str) -> Option<&'static Self> {
        let name = name.trim().to_lowercase();
        let mut id = name.as_str();
        for prefix in ["gym:", "ale_py:", "ale/"] {
            id = id.strip_prefix(prefix).unwrap_or(id);
        }
        let unnumbered = id.trim_end_matches(|c: char| c.is_ascii_digit());
        if unnumbered.len() < id.len() {
            id = unnumbered.strip_suffix('v')?.strip_suffix(['-', '_', ' '])?;
        }
        let key: String = id.chars().filter(|c| c.is_alphanumeric()).collect();
        let key = match VARIANTS.iter().find_map(|variant| key.strip_suffix(variant))? {
            "upanddown" => "upndown",
            key => key,
        };
        ATARI_100K_GAMES.iter().find(|game| game.name.eq_ignore_ascii_case(key))
    }

    /// The human-normalised score: 0 is random play and 1 is the human's.
    pub fn normalize(&self, score: f64) -> f64 {
        (score - self.random) / (self.human - self.random)
    }
}
