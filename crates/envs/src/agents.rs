//! The names of agents in multi-agent envs.

use std::collections::BTreeMap;

use rand::seq::SliceRandom;
use stoke_rng::Rng;

use crate::{Error, Result};

/// The class in an agent's name: `predator` for both `predator12` and `predator_12`.
///
/// # Errors
///
/// If the name is not ASCII letters, then at most one underscore, then digits.
pub fn agent_class(agent: &str) -> Result<&str> {
    let stem = agent.trim_end_matches(|c: char| c.is_ascii_digit());
    let class = stem.strip_suffix('_').unwrap_or(stem);
    let letters = !class.is_empty() && class.bytes().all(|byte| byte.is_ascii_alphabetic());
    if letters && stem.len() < agent.len() {
        Ok(class)
    } else {
        Err(Error::InvalidConfig(format!(
            "the agent name {agent:?} is not letters and a number, \
             like \"predator12\" or \"predator_12\""
        )))
    }
}

/// How the agents of a game fall into classes, each with its own spaces.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Classes {
    /// The agents that are each a class of their own.
    pub apart: Vec<String>,
}

impl Classes {
    /// An agent's class: its name without the number at its end, as [`agent_class`] has it, or `agent` if it is only a number.
    pub fn of<'a>(&self, agent: &'a str) -> &'a str {
        let stem = agent.trim_end_matches(|c: char| c.is_ascii_digit());
        if stem == agent || self.apart.iter().any(|name| name == agent) {
            return agent;
        }
        Some(stem.strip_suffix('_').unwrap_or(stem)).filter(|it| !it.is_empty()).unwrap_or("agent")
    }
}

/// Shuffles agents, each only among the places of agents with its own policy.
///
/// The order depends only on the seed and on which places share a policy, so every process gets
/// the same one.
///
/// ```
/// use stoke_envs::{agent_class, shuffled_within_classes};
///
/// let agents = ["predator0", "prey0", "predator1", "predator2"];
/// let shuffled = shuffled_within_classes(&agents, |name| agent_class(name).ok(), 7);
/// assert_eq!(shuffled[1], "prey0");
/// ```
pub fn shuffled_within_classes<'a, A: Clone, P: Ord>(
    agents: &'a [A],
    mut policy: impl FnMut(&'a A) -> P,
    seed: u64,
) -> Vec<A> {
    let mut classes = BTreeMap::<P, Vec<usize>>::new();
    for (place, agent) in agents.iter().enumerate() {
        classes.entry(policy(agent)).or_default().push(place);
    }
    // By first place, since the policies' own order may differ between processes, as addresses do.
    let mut classes: Vec<_> = classes.into_values().collect();
    classes.sort_unstable();

    let (mut shuffled, mut rng) = (agents.to_vec(), Rng::new(seed));
    for places in classes {
        let mut sources = places.clone();
        sources.shuffle(&mut rng);
        for (place, source) in places.into_iter().zip(sources) {
            shuffled[place].clone_from(&agents[source]);
        }
    }
    shuffled
}
