//! Where each value of a YAML document stands, so that an error can name both its line and its key.
//!
//! The key matters as much as the line: Helm writes the policy from values, and nobody has seen its lines.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, SeqAccess, Visitor},
};
use serde_saphyr::{Location, Spanned};

/// Twice what a policy needs. Each level takes tens of kibibytes of stack in a debug build.
const MAX_DEPTH: usize = 12;

/// A line and a column.
type Position = (u64, u64);

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Null,
    Scalar,
    Empty,
    List,
    Map,
}

pub struct Place {
    /// Such as `overrides[1].mode`.
    pub path: String,
    pub shape: Shape,
    key: Position,
    value: Position,
}

impl Place {
    pub fn line(&self) -> u64 {
        self.key.0
    }
}

/// Every value below the root, parents first.
#[derive(Default)]
pub struct Outline(Vec<Place>);

impl Outline {
    pub fn of(text: &str) -> Result<Self, serde_saphyr::Error> {
        let mut outline = Self::default();
        let shallow = serde_saphyr::options! { budget: serde_saphyr::budget! { max_depth: MAX_DEPTH } };
        serde_saphyr::from_multiple_with_options(text, shallow)?.into_iter().for_each(|root| outline.add("", root));
        Ok(outline)
    }

    fn add(&mut self, parent: &str, node: Node) {
        for (number, (key, child)) in node.children.into_iter().enumerate() {
            let value = position(child.referenced);
            let (path, key) = match key {
                None => (format!("{parent}[{number}]"), value),
                Some(key) if parent.is_empty() => (key.value, position(key.referenced)),
                Some(key) => (format!("{parent}.{}", key.value), position(key.referenced)),
            };
            self.0.push(Place { path: path.clone(), shape: child.value.shape, key, value });
            self.add(&path, child.value);
        }
    }

    pub fn get(&self, path: &str) -> Option<&Place> {
        self.0.iter().find(|place| place.path == path)
    }

    pub fn gives(&self, path: &str) -> bool {
        self.get(path).is_some_and(|place| place.shape != Shape::Null)
    }

    /// The places that begin at or before a location, the nearest first.
    pub fn before(&self, location: Location) -> impl Iterator<Item = &Place> {
        self.0.iter().rev().filter(move |place| place.key <= position(location))
    }

    /// The outermost value that begins at a location.
    pub fn value_at(&self, location: Location) -> Option<&Place> {
        self.0.iter().find(|place| place.value == position(location))
    }
}

fn position(location: Location) -> Position {
    (location.line(), location.column())
}

struct Node {
    shape: Shape,
    children: Vec<(Option<Spanned<String>>, Spanned<Node>)>,
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(Node { shape: Shape::Scalar, children: Vec::new() })
    }
}

macro_rules! scalars {
    ($($method:ident: $type:ty),*) => {
        $(fn $method<E>(self, _: $type) -> Result<Self, E> { Ok(self) })*
    };
}

impl<'de> Visitor<'de> for Node {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any value")
    }

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(Self { shape: Shape::Null, ..self })
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(item) = items.next_element()? {
            self.children.push((None, item));
        }
        Ok(Self { shape: if self.children.is_empty() { Shape::Empty } else { Shape::List }, ..self })
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some((key, value)) = entries.next_entry()? {
            self.children.push((Some(key), value));
        }
        Ok(Self { shape: if self.children.is_empty() { Shape::Empty } else { Shape::Map }, ..self })
    }
}
