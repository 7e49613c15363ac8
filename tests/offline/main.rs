//! Tests that need no cluster: tables, properties and recorded reviews.

mod updates;
