//! Config files and run folders for training programs.
