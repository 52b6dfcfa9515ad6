"""The Python contenders of `cargo xtask bench`."""
