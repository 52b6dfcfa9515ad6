//! Checkpoints that survive a crash, in the safetensors format.
