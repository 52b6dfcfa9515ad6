//! Gym spaces, samples, batches and their encoding.
