//! SIMD loops behind Stoke's fused Burn operations (internal).
