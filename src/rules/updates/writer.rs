//! Who writes an update, and which deployer would undo it.

use std::sync::Arc;

use crate::{
    deployers,
    model::{Change, Owner, Request, Tool},
    rules::{
        case::{Case, Read, or_nothing},
        ownership::{Tie, front, ties},
    },
};

pub struct Writer {
    /// The deployer that the caller is, or runs.
    pub deployer: Option<Tool>,
    /// The owners of the object as it is stored.
    pub ties: Vec<Tie>,
    /// The HelmRelease or BundleDeployment in front of its Helm release.
    front: Option<Arc<Owner>>,
}

/// The deployer that goes by this name in `managedFields`.
pub fn deployer_named(manager: &str) -> Option<Tool> {
    deployers::ALL.iter().find(|deployer| deployer.managers().contains(&manager)).map(|deployer| deployer.tool())
}

impl Writer {
    pub fn of(case: &Case, request: &Request, change: &Change) -> Read<Self> {
        let caller = &request.caller;
        let ties = or_nothing(ties(case, &request.object))?;
        let front = match ties.first() {
            Some(tie) if tie.tool == Tool::Helm => front(case, &tie.id)?,
            _ => None,
        };
        let acts_as = |tie: &&Tie| tie.owner.as_ref().is_some_and(|owner| owner.acts_as.as_ref() == Some(&caller.name));
        // Anyone may be running Helm, and Argo CD can impersonate. Either leaves its name and its mark.
        let running = deployer_named(&request.field_manager)
            .filter(|tool| change.object.marks.iter().any(|mark| tool.drives(mark.tool)));
        let listed = case.policy.deployer(caller).map(|account| account.tool);
        let deployer = listed.or(ties.iter().find(acts_as).map(|tie| tie.tool)).or(running);
        Ok(Self { deployer, ties, front })
    }

    /// The object's owner as people know it.
    pub fn owner(&self) -> Option<&Arc<Owner>> {
        self.front.as_ref().or(self.ties.iter().find_map(|tie| tie.owner.as_ref()))
    }

    /// "Argo CD (Application argocd/shop)"
    pub fn describe(&self, tool: Tool) -> String {
        let fronting = self.front.as_ref().filter(|front| front.tool == tool).map(|front| &front.id);
        let owner = fronting.or(self.ties.iter().find(|tie| tool.drives(tie.tool)).map(|tie| &tie.id));
        match owner {
            None => tool.to_string(),
            Some(release) if tool == Tool::Helm => release.to_string(),
            Some(owner) => format!("{tool} ({owner})"),
        }
    }
}
