//! Who owns an object, by its marks and by the inventories, and which of those owners is acting.

use std::sync::Arc;

use super::case::{Case, Read, all, or_nothing};
use crate::{
    deployers::{self, ARGO_SETTINGS},
    model::{Caller, Facts, Finding, Lookup, Mark, Object, ObjectId, Owner, Proof, Reason, Tool, kinds},
};

/// One owner's relation to an object.
#[derive(Clone, Debug)]
pub struct Tie {
    pub tool: Tool,
    pub id: ObjectId,
    /// `None` if only a mark speaks of it.
    pub owner: Option<Arc<Owner>>,
    /// The mark that names it, if one does.
    pub proof: Option<Proof>,
    pub listed: bool,
    /// It is not here because it is in another cluster.
    pub elsewhere: bool,
}

impl Tie {
    fn to(owner: &Arc<Owner>, object: &Object, proof: Option<Proof>) -> Self {
        let listed = owner.member(&object.id).is_some();
        Self { tool: owner.tool, id: owner.id.clone(), owner: Some(owner.clone()), proof, listed, elsewhere: false }
    }

    pub fn unit(&self) -> &ObjectId {
        self.owner.as_ref().map_or(&self.id, |owner| owner.unit())
    }

    /// Whether this owner is alive and would miss the object.
    pub fn wants(&self, object: &Object) -> bool {
        let believed =
            matches!(self.proof, Some(Proof::Exact)) || (self.proof == Some(Proof::Plain) && object.parents.is_empty());
        match &self.owner {
            None => self.elsewhere && believed,
            // With no inventory, or one that cannot be read, the mark is all there is.
            Some(owner) if owner.broken.is_some() || !owner.tool.keeps_inventory() => {
                owner.living() && (believed || owner.wants(&object.id))
            }
            Some(owner) => owner.living() && owner.wants(&object.id),
        }
    }

    fn rank(&self) -> (bool, bool, bool) {
        let marked = self.proof.is_some_and(|proof| proof != Proof::Weak);
        (marked && self.listed, self.listed, self.proof.is_some() && self.owner.is_some())
    }
}

/// The owners of an object, the most likely first.
pub fn ties(case: &Case, object: &Object) -> Read<Vec<Tie>> {
    let listers = case.owners(Lookup::Listers(object.id.clone()));
    let marked = all(object.marks.iter().map(|mark| marked(case, object, mark)));
    let mut ties: Vec<Tie> = marked?.into_iter().flatten().collect();
    for owner in listers? {
        if !ties.iter().any(|tie| tie.id == owner.id) {
            ties.push(Tie::to(owner, object, None));
        }
    }
    ties.sort_by_key(|tie| std::cmp::Reverse(tie.rank()));
    Ok(ties)
}

fn marked(case: &Case, object: &Object, mark: &Mark) -> Read<Vec<Tie>> {
    if matches!(mark.proof, Proof::Copied | Proof::Garbled) {
        return Ok(Vec::new());
    }
    let mut ties = Vec::new();
    let named = case.owners(Lookup::Marked(mark.tool, mark.alias.clone()))?;
    for owner in named.iter().filter(|owner| deploys_here(owner, object, Some(mark.proof))) {
        let tie = Tie::to(owner, object, Some(mark.proof));
        if (tie.listed || mark.proof != Proof::Weak) && same_installation(case, mark, owner)? {
            ties.push(tie);
        }
    }
    if ties.is_empty() && mark.proof != Proof::Weak {
        // Helm, kapp and ApplySets keep their records in the cluster that they deploy to.
        let has_crd = !matches!(mark.tool, Tool::Helm | Tool::Kapp | Tool::ApplySet | Tool::Kpt);
        let elsewhere = (has_crd && !case.catalog.has(mark.owner.kind())) || foreign_installation(case, mark)?;
        ties.push(Tie {
            tool: mark.tool,
            id: mark.owner.clone(),
            owner: None,
            proof: Some(mark.proof),
            listed: false,
            elsewhere,
        });
    }
    Ok(ties)
}

/// Argo CD can know this cluster by any name. An object that names its owner and is listed by it shows that it does.
fn deploys_here(owner: &Owner, object: &Object, proof: Option<Proof>) -> bool {
    !owner.remote || (proof == Some(Proof::Exact) && owner.member(&object.id).is_some())
}

fn installation(settings: &Object) -> Option<&str> {
    match settings.facts() {
        Some(Facts::ArgoSettings { installation }) => Some(installation),
        _ => None,
    }
}

fn same_installation(case: &Case, mark: &Mark, owner: &Owner) -> Read<bool> {
    if mark.tool != Tool::ArgoCD || mark.proof == Proof::Weak {
        return Ok(true);
    }
    let settings = case.known(&kinds::CONFIG_MAP.id(&owner.controller_namespace, ARGO_SETTINGS))?;
    Ok(settings.and_then(|s| installation(s)).is_none_or(|own| own == mark.installation.as_deref().unwrap_or_default()))
}

fn foreign_installation(case: &Case, mark: &Mark) -> Read<bool> {
    let Some(wanted) = &mark.installation else { return Ok(false) };
    let settings = case.indexed(Lookup::All(kinds::CONFIG_MAP.owned()))?;
    Ok(!settings.iter().any(|settings| installation(settings) == Some(wanted)))
}

/// A deployer at work on an object.
#[derive(Clone, Debug)]
pub struct Actor {
    pub tool: Tool,
    /// The owner that it acts for, if anything names one.
    pub tie: Option<Tie>,
    /// The HelmRelease or BundleDeployment in front of a Helm release.
    pub front: Option<Arc<Owner>>,
    pub hub: bool,
}

impl Actor {
    pub fn owner(&self) -> Option<&Arc<Owner>> {
        self.tie.as_ref()?.owner.as_ref()
    }

    /// The owner as people know it.
    pub fn face(&self) -> Option<&Arc<Owner>> {
        self.front.as_ref().or(self.owner())
    }
}

/// The deployer that this caller is, for this object. `live` reads its owner live even where the index would do.
pub fn actor(case: &Case, caller: &Caller, object: &Object, ties: &[Tie], live: bool) -> Read<Option<Actor>> {
    let account = case.policy.deployer(caller);
    let impersonated =
        || ties.iter().find(|tie| tie.owner.as_ref().is_some_and(|o| o.acts_as.as_ref() == Some(&caller.name)));
    let tool = account.map(|account| account.tool).or_else(|| impersonated().map(|tie| tie.tool));
    let hub = account.is_some_and(|account| account.hub);
    // Anyone may be running Helm.
    let driven = ties.iter().filter(|tie| tool.unwrap_or(Tool::Helm).drives(tie.tool));
    let in_own_namespace =
        |tie: &Tie| tie.owner.as_ref().is_some_and(|o| Some(&*o.controller_namespace) == caller.account_namespace());
    let plans = |tie: &Tie| tie.owner.as_ref().is_some_and(|owner| owner.plans(&object.id));
    let marked = |tie: &Tie| tie.proof.is_some_and(|proof| proof != Proof::Weak);
    // A release knows better than the owner in front of it, unless only the latter can be read.
    let in_front = ties.iter().any(|tie| tie.listed && Some(tie.tool) == tool && tie.tool != Tool::Helm);
    let release = |tie: &Tie| (tie.tool == Tool::Helm && (tie.owner.is_some() || !in_front), tie.tool != Tool::Helm);
    let mut tie =
        driven.rev().max_by_key(|tie| (release(tie), plans(tie), marked(tie), in_own_namespace(tie))).cloned();
    if let Some(tie) = &mut tie {
        if hub && tie.tool != Tool::Helm {
            // An owner of the same name in this cluster is another one.
            let id = if tie.owner.is_some() { tie.id.kind().id("", tie.id.name()) } else { tie.id.clone() };
            *tie = Tie { id, owner: None, listed: false, elsewhere: true, ..tie.clone() };
        } else if live || !tie.listed || (matches!(tie.tool, Tool::ArgoCD | Tool::Helm) && !plans(tie)) {
            let reread = reread(case, caller, object, tie).map(Some);
            if let Some(fresh) = if live { reread? } else { or_nothing(reread)? } {
                *tie = fresh;
            }
        }
    }
    let Some(tool) = tool.or(tie.as_ref().filter(|tie| plans(tie)).map(|_| Tool::Helm)) else { return Ok(None) };
    let front = match &tie {
        Some(tie) if tie.tool == Tool::Helm => front(case, &tie.id)?,
        _ => None,
    };
    Ok(Some(Actor { tool, tie, front, hub }))
}

pub fn front(case: &Case, release: &ObjectId) -> Read<Option<Arc<Owner>>> {
    Ok(or_nothing(case.owners(Lookup::Unit(release.clone())))?.iter().find(|owner| owner.id != *release).cloned())
}

fn reread(case: &Case, caller: &Caller, object: &Object, tie: &Tie) -> Read<Tie> {
    let id = match tie.id.namespace() {
        "" if tie.tool == Tool::ArgoCD => {
            tie.id.kind().id(caller.account_namespace().unwrap_or_default(), tie.id.name())
        }
        _ => tie.id.clone(),
    };
    // Live reads of these two kinds bring metadata only, which holds no record.
    if tie.elsewhere || id.namespace().is_empty() || id.is(kinds::SECRET) || id.is(kinds::CONFIG_MAP) {
        return Ok(tie.clone());
    }
    let stored_in = tie.owner.as_ref().map_or(id.namespace(), |owner| owner.record.namespace());
    Ok(match case.owner(&id, stored_in)?.filter(|owner| deploys_here(owner, object, tie.proof)) {
        Some(owner) => Tie::to(&owner, object, tie.proof),
        None => Tie { owner: None, listed: false, ..tie.clone() },
    })
}

/// Why a deployer has no business pruning this protected object.
pub fn unknown_owner(case: &Case, actor: &Actor, object: &Object) -> Option<Finding> {
    let deployer = deployers::of(actor.tool);
    let id = &object.id;
    let doubtful =
        object.marks.iter().find(|m| actor.tool.drives(m.tool) && matches!(m.proof, Proof::Copied | Proof::Garbled));
    let wrote_it = object.managers.iter().any(|manager| deployer.managers().contains(&manager.name.as_str()));
    let no_records = deployer.records().iter().all(|records| !case.catalog.has(records.0));
    let why = match (doubtful, &actor.tie) {
        (Some(mark), _) if mark.proof == Proof::Garbled => {
            format!(
                "the mark that names its owner, {:?}, cannot be read",
                mark.alias.chars().take(80).collect::<String>()
            )
        }
        (Some(_), _) => "its tracking id was copied from another object".into(),
        _ if deployers::is_hook(object) => return None,
        (_, Some(Tie { owner: Some(owner), .. })) if owner.broken.is_some() => {
            format!("the record of {} cannot be trusted: {}", owner.id, owner.broken.as_deref().unwrap_or_default())
        }
        (_, Some(Tie { proof: Some(Proof::Exact), owner: Some(_), .. })) => return None,
        (_, Some(Tie { tool, owner: Some(_), .. })) if !tool.keeps_inventory() && object.parents.is_empty() => {
            return None;
        }
        // Argo CD's list is only a report of what carries its label.
        (_, Some(tie)) if tie.listed && (tie.tool != Tool::ArgoCD || wrote_it) => return None,
        (_, Some(Tie { owner: Some(owner), .. })) => format!("{} never applied it; its marks may be a copy", owner.id),
        (_, Some(tie))
            if tie.elsewhere && (wrote_it || tie.proof == Some(Proof::Exact) || object.parents.is_empty()) =>
        {
            return None;
        }
        (_, Some(tie)) if tie.elsewhere => format!("{} never applied it; its marks may be a copy", tie.id),
        (_, Some(tie)) => format!("its marks name {}, which is not in this cluster", tie.id),
        (_, None) if (actor.hub || no_records) && wrote_it => return None,
        (_, None) => "no owner of that deployer marks or lists it".into(),
    };
    Some(Finding::new(Reason::UnknownOwner, format!("{id} is being pruned by {}, but {why}.", actor.tool)))
}
