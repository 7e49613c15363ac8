//! Words for people: refusals, warnings and tables.

pub mod message;
pub mod table;
