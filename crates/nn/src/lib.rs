//! MLPs, spectral norm, initialisers, target networks and action distributions for Burn.
