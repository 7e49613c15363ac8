//! The Addons of k3s and RKE2: one for each file in a server's `manifests` folder. An Addon lists kinds and no objects,
//! and deleting it deletes nothing.

use serde_json::{Value, json};

use super::{Behaviour, Deployer, Details, Inventory, MarkKeys, Records};
use crate::model::{Caller, Catalog, Kind, Mark, Object, ObjectId, Owner, Policy, Proof, Tool, json::Fields, kinds};

const OWNER_KIND: &str = "objectset.rio.cattle.io/owner-gvk";
const OWNER_NAME: &str = "objectset.rio.cattle.io/owner-name";
const OWNER_NAMESPACE: &str = "objectset.rio.cattle.io/owner-namespace";
const PRUNE: &str = "objectset.rio.cattle.io/prune";
const KINDS: &str = "addon.k3s.cattle.io/gvks";
const SUPERVISORS: [&str; 2] = ["system:k3s-supervisor", "system:rke2-supervisor"];

pub struct Addon;

impl Deployer for Addon {
    fn tool(&self) -> Tool {
        Tool::Addon
    }

    fn records(&self) -> &'static [Records] {
        &[Records(kinds::ADDON, "")]
    }

    fn read(&self, record: &Object, json: &Value, _: &Catalog) -> Option<Owner> {
        // The checksum is written only after a file has been applied and pruned.
        let settled = json.at("spec.checksum").as_str().map(Into::into);
        Some(Owner { settled, ..Owner::new(self.tool(), record, record.id.path()) })
    }

    fn mark_keys(&self) -> MarkKeys {
        MarkKeys { labels: &[], annotations: &[OWNER_KIND, OWNER_NAME, OWNER_NAMESPACE] }
    }

    fn mark(&self, object: &Object, _: &Policy) -> Option<Mark> {
        let [namespace, name] =
            [OWNER_NAMESPACE, OWNER_NAME].map(|key| object.annotations.get(key).unwrap_or_default());
        is_marked(object).then(|| match ObjectId::checked(kinds::ADDON, namespace, name) {
            Ok(owner) => Mark::new(self.tool(), owner.path(), owner, Proof::Plain),
            Err(_) => Mark::new(self.tool(), name, kinds::ADDON.id("", "unknown"), Proof::Garbled),
        })
    }

    fn keep_mark(&self, object: &Object) -> Option<&'static str> {
        (is_marked(object) && object.labels.get(PRUNE) == Some("false"))
            .then_some("objectset.rio.cattle.io/prune: false")
    }

    fn next_step(&self, _: &Owner) -> String {
        "Once the hold is released, the server goes on within 15 seconds.".into()
    }

    fn back_out(&self, _: &Owner) -> String {
        "To back out, restore the file on every server and add a comment to it, or the server will skip it as applied."
            .into()
    }
}

impl Behaviour for Addon {
    fn name(&self) -> &'static str {
        "the Addon controller"
    }

    fn inventory(&self) -> Inventory {
        Inventory::None
    }

    fn usual_account(&self, _: &Owner) -> Option<String> {
        Some(SUPERVISORS[0].into())
    }

    fn runs_among_others_as(&self, caller: &Caller) -> bool {
        SUPERVISORS.contains(&caller.name.as_str())
    }

    fn details(&self) -> Option<fn(&Owner, &Value) -> Details> {
        Some(|_, json| {
            let listed = json["metadata"]["annotations"][KINDS].as_str().unwrap_or_default().split(';');
            Details {
                member_kinds: listed.filter_map(parse_kind).map(|kind| kind.owned()).collect(),
                ..Details::default()
            }
        })
    }

    fn keep_patch(&self, _: &Object) -> Option<Value> {
        Some(json!({"labels": {PRUNE: "false"}}))
    }
}

/// Other users of Rancher's wrangler library write the same keys, for owners of other kinds.
fn is_marked(object: &Object) -> bool {
    object.annotations.get(OWNER_KIND).and_then(parse_kind) == Some(kinds::ADDON)
}

/// `apps/v1, Kind=Deployment`, or `/v1, Kind=Service`
fn parse_kind(text: &str) -> Option<Kind<'_>> {
    let (version, name) = text.split_once(", Kind=")?;
    Some(Kind::new(version.split_once('/')?.0, name))
}
