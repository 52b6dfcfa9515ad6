//! A training logger and its sinks.
