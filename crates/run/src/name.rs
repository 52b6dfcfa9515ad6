//! Names for folders.

/// Joins users' words into the name of one folder, which leads nowhere else.
///
/// ```
/// assert_eq!(stoke_run::folder_name(["ppo", "gym:ALE/Pong-v5"]), "ppo_gym_ALE_Pong-v5");
/// ```
pub fn folder_name<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    let safe = |word: &str| word.replace(|c: char| !c.is_alphanumeric() && c != '-', "_");
    words.into_iter().map(safe).collect::<Vec<_>>().join("_")
}
