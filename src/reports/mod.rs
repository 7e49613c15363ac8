//! Words for people: refusals, warnings and tables.

pub mod colour;
pub mod message;
pub mod table;
pub mod verdict;
