//! prune-guard: an admission webhook that refuses destructive Kubernetes requests when the evidence is thin.
//!
//! A module imports only from those above it, and the first five do no I/O.

pub mod model;

pub mod deployers;

pub mod projection;

pub mod rules;

pub mod reports;

pub mod sources;

pub mod writes;

pub mod server;

pub mod cli;
