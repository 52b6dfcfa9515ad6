//! Policies, collectors, rollout storage, GAE and evaluation.
