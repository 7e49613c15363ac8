//! Basics.
