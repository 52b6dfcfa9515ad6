//! Burn devices, and a module's parameters, gradients and state by path.
