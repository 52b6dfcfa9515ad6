//! Reinforcement-learning algorithms built from Stoke's public crates.
