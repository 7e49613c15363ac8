//! Reads aggregated discovery (`APIGroupDiscoveryList`).

use serde_json::Value;

use crate::model::{Catalog, KindBuf, Resource, json::Fields};

/// Adds the groups of one discovery document.
pub fn read_discovery(document: &Value, catalog: &mut Catalog) {
    for group in document.items("items") {
        let name = group.text("metadata.name");
        let versions = group.items("versions");
        if versions.iter().any(|version| version["freshness"] == "Stale") {
            catalog.broken.push(name.into());
        }
        // Versions come in order of preference.
        for (version, entry) in versions.iter().flat_map(|v| v.items("resources").iter().map(move |entry| (v, entry))) {
            let kind = KindBuf { group: name.into(), name: entry.text("responseKind.kind").into() };
            let stored =
                ["list", "watch", "delete"].iter().all(|verb| entry.texts("verbs").any(|found| found == *verb));
            let mut resource = match catalog.get(kind.kind()) {
                Some(known) if known.plural == entry.text("resource") => Resource::clone(known),
                // Some aggregated servers serve one kind under a second name.
                Some(known) if known.stored => continue,
                _ => Resource {
                    kind,
                    plural: entry.text("resource").into(),
                    short_names: entry.texts("shortNames").map(Into::into).collect(),
                    namespaced: entry["scope"] == "Namespaced",
                    stored,
                    subresources: entry
                        .items("subresources")
                        .iter()
                        .map(|sub| sub.text("subresource").into())
                        .collect(),
                    versions: Vec::new(),
                },
            };
            resource.versions.push(version.text("version").into());
            catalog.insert(resource);
        }
    }
}
