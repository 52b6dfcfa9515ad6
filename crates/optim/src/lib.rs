//! PyTorch's AdamW for Burn, with parameter groups, schedules and global clipping.
