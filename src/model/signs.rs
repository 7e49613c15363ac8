//! What an object shows of itself, whatever its kind: that it asks for storage, has an address, names another object.
//!
//! Signs are stored among a projection's `settings`, under keys that no policy field can have.

use super::{Kind, Object, ObjectId, Pairs};

const PREFIX: char = '@';

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sign {
    /// One for each address in its status. For a Service that is no load balancer, its cluster IP.
    Address,
    /// One for each port of a load balancer, as `80/TCP`.
    Port,
    /// The field by which its spec asks for storage.
    Storage,
    /// The field by which its spec says that a delete keeps the data.
    Keeps,
    /// The field by which its spec picks other objects to act on.
    Selects,
    /// The key under which a ConfigMap maps cloud identities to users.
    Logins,
    /// The identity of what a claim was cloned or restored from.
    Source,
    /// The label selector for the one Node that can reach a volume.
    Node,
    /// The first ordinal of a StatefulSet's replicas and the one after their last, with a space between.
    Ordinals,
    /// One for each claim template of a StatefulSet: how the names of its claims begin.
    Claims,
    /// A StatefulSet deletes the claims of the replicas that it scales away.
    ErasesOnScale,
    /// When a Namespace expires, and after a space the key that says so.
    Expires,
    /// In the guard's record of a claim, the caller that made it, and the claim.
    Maker,
    Made,
    /// The grace of a volume that the guard retains for now, as JSON.
    Grace,
    /// The message that a Lease of the guard holds, as JSON.
    Delivery,
    /// The version in a Helm record failed because the guard refused a request, or was not reached.
    Refused,
    /// A Service has no selector, so nothing would make its Endpoints again.
    NoSelector,
}

impl Sign {
    const KEYS: [&str; 18] = [
        "@address",
        "@port",
        "@storage",
        "@keeps",
        "@selects",
        "@logins",
        "@source",
        "@node",
        "@ordinals",
        "@claims",
        "@erasesOnScale",
        "@expires",
        "@maker",
        "@made",
        "@grace",
        "@delivery",
        "@refused",
        "@noSelector",
    ];

    pub fn key(self) -> &'static str {
        Self::KEYS[self as usize]
    }
}

/// A place where an object with data or an address holds what may be another object's name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Mention<'a> {
    pub place: Place,
    /// The label's key, the volume's attribute, or the kind that a reference gives.
    pub key: &'a str,
    pub name: &'a str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Label,
    Volume,
    Reference,
}

impl Place {
    const ALL: [(Self, &str); 3] =
        [(Self::Label, "@label "), (Self::Volume, "@volume "), (Self::Reference, "@reference ")];
}

impl<'a> Mention<'a> {
    pub fn read((key, name): (&'a str, &'a str)) -> Option<Self> {
        Place::ALL.iter().find_map(|&(place, prefix)| Some(Self { place, key: key.strip_prefix(prefix)?, name }))
    }

    pub fn setting(self) -> (String, String) {
        (format!("{}{}", Place::ALL[self.place as usize].1, self.key), self.name.into())
    }

    /// The key under which the index has all that mention this name, among the referrers.
    pub fn of_name(name: &str) -> ObjectId {
        MENTIONED.id("", name)
    }
}

/// A name with this many hex digits in a row has an id in it, as a volume's handle does.
pub(crate) const ID_DIGITS: usize = 8;

pub(crate) fn has_id(name: &str) -> bool {
    name.split(|c| !matches!(c, '0'..='9' | 'a'..='f')).any(|digits| digits.len() >= ID_DIGITS)
}

pub(crate) const MENTIONED: Kind = Kind::new("prune-guard.dev", "Name");

impl Object {
    pub(crate) fn sign(&self, sign: Sign) -> Option<&str> {
        self.settings.get(sign.key())
    }

    pub(crate) fn signs(&self, sign: Sign) -> impl Iterator<Item = &str> {
        self.settings.iter().filter(move |(key, _)| *key == sign.key()).map(|(_, value)| value)
    }

    /// The ordinals of a StatefulSet that has claim templates.
    pub(crate) fn ordinals(&self) -> Option<std::ops::Range<u64>> {
        let (first, end) = self.sign(Sign::Ordinals)?.split_once(' ')?;
        Some(first.parse().ok()?..end.parse().ok()?)
    }

    pub(crate) fn mentions(&self) -> impl Iterator<Item = Mention<'_>> {
        self.settings.iter().filter_map(Mention::read)
    }

    /// Its settings without those that are no signs.
    pub(crate) fn only_signs(&self) -> Pairs {
        self.settings.iter().filter(|(key, _)| key.starts_with(PREFIX)).collect()
    }
}

impl Kind<'_> {
    /// Whether a CRD or an aggregated server adds it. Unlike `Resource::custom`, this counts Gateways and snapshots.
    pub(crate) fn is_added(self) -> bool {
        let built_in = |name: &str| !name.contains('.') || name.ends_with(".apiserver") || name == "rbac.authorization";
        self.group.contains('.') && !self.group.strip_suffix(".k8s.io").is_some_and(built_in)
    }

    /// Whether its name says that its objects stand for stored data.
    pub(crate) fn names_data(self) -> bool {
        let ends = ["Snapshot", "SnapshotContent", "Backup", "Volume", "Dump", "Archive"];
        self.is_added() && ends.iter().any(|end| self.name.ends_with(end))
    }
}
