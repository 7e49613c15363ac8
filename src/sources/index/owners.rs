//! The owners, and the ways to find them.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use super::links::Links;
use crate::{
    deployers::helm,
    model::{Catalog, KindBuf, Lookup, Member, ObjectId, Owner, Tool, kinds},
};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Name {
    Alias(Tool, String),
    Target(String),
    Unit(ObjectId),
    ActsAs(String),
}

#[derive(Default)]
pub struct Owners {
    /// By owner. A Helm release has several.
    records: HashMap<ObjectId, Vec<Arc<Owner>>>,
    merged: HashMap<ObjectId, Arc<Owner>>,
    listers: Links<ObjectId, ObjectId>,
    names: Links<Name, ObjectId>,
    /// How many owners list each kind, with a namespace and without.
    kinds: BTreeMap<(KindBuf, bool), usize>,
    /// The cluster-scoped kinds that some record lists with a namespace.
    misplaced: BTreeSet<KindBuf>,
}

impl Owners {
    /// Replaces one record. Returns whether the set of listed kinds changed.
    pub fn replace(&mut self, old: Option<&Arc<Owner>>, new: Option<&Arc<Owner>>) -> bool {
        if let Some(why) =
            new.and_then(|new| new.broken.as_ref()).filter(|why| old.is_none_or(|old| old.broken.as_ref() != Some(why)))
        {
            tracing::warn!(owner = new.map(|new| new.id.to_string()), why, "owner unknown: its record cannot be read");
        }
        if let Some(old) = old {
            self.records
                .get_mut(&old.id)
                .into_iter()
                .for_each(|records| records.retain(|record| !Arc::ptr_eq(record, old)));
        }
        if let Some(new) = new {
            self.records.entry(new.id.clone()).or_default().push(new.clone());
        }
        let ids: BTreeSet<_> = old.into_iter().chain(new).map(|owner| &owner.id).collect();
        ids.into_iter().filter(|id| self.merge(id)).count() > 0
    }

    pub fn misjudges_scopes(&self, catalog: &Catalog) -> bool {
        self.misplaced != self.misplaced_by(catalog)
    }

    pub fn correct_scopes(&mut self, catalog: &Catalog) {
        self.misplaced = self.misplaced_by(catalog);
        for id in self.records.keys().cloned().collect::<Vec<_>>() {
            self.merge(&id);
        }
    }

    fn misplaced_by(&self, catalog: &Catalog) -> BTreeSet<KindBuf> {
        let with_namespace = self.kinds.keys().filter(|(_, namespaced)| *namespaced).map(|(kind, _)| kind);
        let cluster_scoped = |kind: &&KindBuf| catalog.get(kind.kind()).is_some_and(|resource| !resource.namespaced);
        with_namespace.chain(&self.misplaced).filter(cluster_scoped).cloned().collect()
    }

    /// The record, with no namespace on members of the misplaced kinds.
    fn placed(&self, record: &Arc<Owner>) -> Arc<Owner> {
        let wrong = |id: &ObjectId| !id.namespace().is_empty() && self.misplaced.iter().any(|kind| id.is(kind.kind()));
        if self.misplaced.is_empty() || !record.members.iter().any(|member| wrong(&member.id)) {
            return record.clone();
        }
        let mut owner = Owner::clone(record);
        owner.list::<String>(record.members.iter().map(|Member { id, state }| {
            Ok(Member { id: if wrong(id) { id.kind().id("", id.name()) } else { id.clone() }, state: *state })
        }));
        Arc::new(owner)
    }

    fn merge(&mut self, id: &ObjectId) -> bool {
        let records: Vec<_> = self.records.get(id).into_iter().flatten().map(|record| self.placed(record)).collect();
        let new = if id.is(kinds::HELM_RECORD) {
            helm::merge(&records).map(|release| helm::remember_failure(self.merged.get(id), release))
        } else {
            records.last().cloned()
        };
        let old = match &new {
            Some(new) => self.merged.insert(id.clone(), new.clone()),
            None => self.records.remove(id).and(self.merged.remove(id)),
        };
        let changes =
            [(&old, false), (&new, true)].map(|(owner, linked)| owner.as_deref().map(|owner| (owner, linked)));
        // Most changes are to an owner's status. Its identities are still linked anew, so that the old ones are freed.
        let kinds_before: Vec<_> = self.kinds.keys().cloned().collect();
        for (owner, linked) in changes.into_iter().flatten() {
            self.link(owner, linked);
        }
        !self.kinds.keys().eq(&kinds_before)
    }

    fn link(&mut self, owner: &Owner, linked: bool) {
        let members = if owner.remote { &[][..] } else { &owner.members };
        let mut homes = BTreeSet::from_iter((!owner.remote).then_some(owner.target_namespace.as_str()));
        let mut kinds = BTreeSet::new();
        for member in members {
            self.listers.set(member.id.clone(), owner.id.clone(), linked);
            kinds.insert((member.id.kind(), !member.id.namespace().is_empty()));
            if owner.wants(&member.id) {
                homes.insert(member.id.namespace());
            }
        }
        let names = [
            Name::Alias(owner.tool, owner.alias.clone()),
            Name::Unit(owner.id.clone()),
            Name::Unit(owner.unit().clone()),
        ];
        let targets = homes.into_iter().filter(|home| !home.is_empty()).map(|home| Name::Target(home.into()));
        for name in names.into_iter().chain(targets).chain(owner.acts_as.clone().map(Name::ActsAs)) {
            self.names.set(name, owner.id.clone(), linked);
        }
        for (kind, namespaced) in kinds {
            let count = self.kinds.entry((kind.owned(), namespaced)).or_default();
            *count = if linked { *count + 1 } else { count.saturating_sub(1) };
        }
        self.kinds.retain(|_, count| *count > 0);
    }

    /// `None` if the lookup is not one for owners.
    pub fn find(&self, lookup: &Lookup) -> Option<Vec<Arc<Owner>>> {
        let owners =
            |ids: &mut dyn Iterator<Item = &ObjectId>| ids.filter_map(|id| self.merged.get(id).cloned()).collect();
        let name = match lookup {
            Lookup::Listers(id) => return Some(owners(&mut self.listers.get(id.clone()))),
            Lookup::Marked(tool, alias) => Name::Alias(*tool, alias.clone()),
            Lookup::Targeting(namespace) => Name::Target(namespace.clone()),
            Lookup::Unit(id) => Name::Unit(id.clone()),
            Lookup::ActingAs(user) => Name::ActsAs(user.clone()),
            _ => return None,
        };
        Some(owners(&mut self.names.get(name)))
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Owner>> {
        self.merged.values()
    }

    pub fn listed_kinds(&self) -> impl Iterator<Item = &KindBuf> {
        self.kinds.keys().map(|(kind, _)| kind)
    }
}
