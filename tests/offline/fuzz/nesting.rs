//! YAML readers recurse, and a stack overflow would end the process. A test thread has a worker thread's stack.

use prune_guard::{
    deployers::helm::manifest_members,
    model::{Catalog, documents::documents},
};

#[test]
fn a_helm_manifest_of_any_depth_is_read_or_reported() {
    for (depth, readable) in [(60, true), (120, true), (130, false), (2_000, false)] {
        let spec: String = (1..=depth).map(|level| format!("{}a:\n", " ".repeat(level))).collect();
        let manifest = format!("apiVersion: v1\nkind: Thing\nmetadata: {{name: deep}}\nspec:\n{spec}");
        let members = manifest_members(&manifest, "shop", &Catalog::default());
        assert_eq!(members.iter().map(Result::is_ok).collect::<Vec<_>>(), [readable], "at depth {depth}");
    }
}

#[test]
fn a_helm_manifest_of_lists_within_lists_is_read_or_reported() {
    for (depth, readable) in [(2, true), (60, true), (70, false)] {
        let object = "{apiVersion: v1, kind: Thing, metadata: {name: deep}}";
        let manifest = format!("{}{object}{}", "{kind: List, items: [".repeat(depth), "]}".repeat(depth));
        let members = manifest_members(&manifest, "shop", &Catalog::default());
        assert_eq!(members.iter().map(Result::is_ok).collect::<Vec<_>>(), [readable], "at depth {depth}");
    }
}

#[test]
fn a_render_of_any_depth_is_read_or_reported() {
    for (depth, readable) in [(120, true), (2_000, false)] {
        let text: String = (0..depth).map(|level| format!("{}a:\n", " ".repeat(level))).collect();
        assert_eq!(documents(&text).is_ok(), readable, "at depth {depth}");
    }
}
