//! What the path of a file that names no task says about its scores.

use std::path::Path;

use crate::text::without_run;

/// A file with one of these words in its name is not named after a task.
const ALGORITHMS: &str = "a2c a3c c51 crossq ddpg ddqn dqn dreamer dreamerv3 drq impala iqn ppo qrdqn rainbow sac td3 tqc trpo";

/// The algorithm and the task: the folder and the stem, without the numbers of runs.
pub(super) fn algorithm_and_task(file: &Path) -> (String, String) {
    let path = file.with_extension("");
    let mut parts: Vec<_> =
        path.iter().filter_map(|part| without_run(&part.to_string_lossy())).collect();
    let names = [parts.pop().unwrap_or_default(), parts.join("/")];
    let [stem, folder] = names.map(|name| if name.is_empty() { "unnamed".into() } else { name });
    let is_algorithm = |word: &str| ALGORITHMS.split(' ').any(|it| it.eq_ignore_ascii_case(word));
    if stem.split(['_', '-', '.', ' ']).any(is_algorithm) { (stem, folder) } else { (folder, stem) }
}
