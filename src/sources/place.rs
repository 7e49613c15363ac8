//! The URLs of resources, objects and lists, and their names in errors.

use std::fmt::Write;

use crate::model::{Listing, Resource};

/// The address of a resource, or of one object of it.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub resource: &'a Resource,
    pub namespace: &'a str,
    pub name: &'a str,
}

impl<'a> Place<'a> {
    pub fn new(resource: &'a Resource, namespace: &'a str, name: &'a str) -> Self {
        Self { resource, namespace: if resource.namespaced { namespace } else { "" }, name }
    }

    pub(super) fn path(&self) -> String {
        let segment =
            |text: &str| url::form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>().replace('+', "%20");
        let root = if self.resource.kind.group.is_empty() { "api" } else { "apis" };
        let mut path = format!("/{root}/{}", self.resource.api_version());
        if !self.namespace.is_empty() {
            _ = write!(path, "/namespaces/{}", segment(self.namespace));
        }
        _ = write!(path, "/{}", self.resource.plural);
        if !self.name.is_empty() {
            _ = write!(path, "/{}", segment(self.name));
        }
        path
    }

    pub fn action(&self, verb: &str) -> String {
        let name = if self.name.is_empty() { String::new() } else { format!(" {}", self.name) };
        let namespace = if self.namespace.is_empty() { String::new() } else { format!(" in {}", self.namespace) };
        format!("{verb} {}{name}{namespace}", self.resource.qualified())
    }
}

pub fn list_place(listing: &Listing) -> Place<'_> {
    Place::new(&listing.resource, &listing.namespace, "")
}

pub(super) fn list_url(listing: &Listing, options: &[(&str, &str)]) -> String {
    let name = listing.name.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
    let by_name = if name.is_empty() { name } else { format!("metadata.name={name}") };
    let selectors = [("labelSelector", listing.labels.as_str()), ("fieldSelector", &by_name)];
    let mut query = url::form_urlencoded::Serializer::new(String::new());
    query.extend_pairs(selectors.iter().chain(options).filter(|(_, value)| !value.is_empty()));
    format!("{}?{}", list_place(listing).path(), query.finish())
}
