//! Creates the objects, and then gives them their parents and managers. A second run goes on where the first stopped.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex},
    time::Duration,
};

use futures::{StreamExt, stream};
use serde_json::Value;
use tokio::time::Instant;

use super::report::{Outcome, State};
use crate::{
    cli::{Session, history::Present, view::progress},
    model::{Facts, KindBuf, Object, ObjectId, Resource, json::Fields, kinds},
    rules::undo::{Manifest, give_up_taken, is_customised, rank},
    sources::{
        Source,
        api::{ApiError, Place, WriteKind},
        lock,
    },
};

/// It marks an object as half restored. Its start makes it yield its fields to any other manager, as kubectl does.
const MANAGER: &str = "kubectl-prune-guard-undo";
const AT_ONCE: usize = 16;
/// For an object to go, or a CRD to be served.
const PATIENCE: Duration = Duration::from_secs(45);
const POLL: Duration = Duration::from_millis(200);

pub struct Restorer<'a> {
    pub(super) session: &'a Session,
    pub(super) dry_run: bool,
    present: Present,
    /// All that this undo is to create.
    pub(super) coming: HashSet<ObjectId>,
    /// The kinds whose CRDs are among that.
    defined: HashSet<KindBuf>,
    /// The UIDs of the objects that an undo has created and not yet completed.
    unfinished: Mutex<HashMap<ObjectId, String>>,
}

/// Says why not, in a whole sentence.
pub(super) type Done<T = ()> = Result<T, String>;

impl<'a> Restorer<'a> {
    pub fn new(session: &'a Session, present: Present, dry_run: bool, manifests: &[Manifest]) -> Self {
        let coming = manifests.iter().map(|it| it.old.id.clone()).collect();
        let defines = |it: &Manifest| match it.old.facts() {
            Some(Facts::Definition { instances, .. }) => instances.as_ref().map(|resource| resource.kind.clone()),
            _ => None,
        };
        Self {
            session,
            dry_run,
            present,
            coming,
            defined: manifests.iter().filter_map(defines).collect(),
            unfinished: Mutex::default(),
        }
    }

    /// The manifests must be in order of rank.
    pub async fn run(self, manifests: &mut [Manifest]) -> Vec<Outcome> {
        let (bar, mut outcomes) = (progress("Restoring"), Vec::new());
        bar.set_length(2 * manifests.len() as u64);
        for group in manifests.chunk_by_mut(|a, b| rank(&a.old.id) == rank(&b.old.id)) {
            let definitions = group[0].old.id.is(kinds::CRD);
            let created = stream::iter(group).map(|manifest| self.bring_back(manifest)).buffered(AT_ONCE);
            outcomes.extend(created.inspect(|_| bar.inc(1)).collect::<Vec<_>>().await);
            if definitions && !self.dry_run {
                self.await_kinds().await;
            }
        }
        let completed = stream::iter(manifests.iter().zip(&mut outcomes)).for_each_concurrent(
            AT_ONCE,
            async |(manifest, outcome)| {
                if let Err(why) = self.complete(manifest, outcome).await {
                    outcome.state = State::Failed;
                    outcome.notes.push(format!("It is there, but not finished. {why} Run this again."));
                }
                bar.inc(1);
            },
        );
        completed.await;
        outcomes
    }

    async fn bring_back(&self, manifest: &mut Manifest) -> Outcome {
        let mut outcome = Outcome::new(&manifest.old.id, State::Restored);
        if let Err(why) = self.create(manifest, &mut outcome).await {
            return Outcome::new(&outcome.id, State::Failed).because(why);
        }
        outcome.notes.extend(manifest.lost(&self.session.policy()).filter(|_| outcome.state == State::Restored));
        outcome
    }

    async fn create(&self, manifest: &mut Manifest, outcome: &mut Outcome) -> Done {
        let id = manifest.old.id.clone();
        let existing = self.existing(&manifest.old).await?;
        let own = existing.as_ref().is_none_or(|it| it.managers.iter().any(|manager| manager.name == MANAGER));
        outcome.notes.extend(self.prepare_claim(manifest, existing.as_deref()).await?);
        if let Some(existing) = existing {
            outcome.state = if own || self.fill_in(manifest).await? { State::Restored } else { State::Exists };
            lock(&self.unfinished).extend(own.then(|| (id, existing.uid.clone())));
            return self.bind(manifest, &existing.uid).await;
        }
        if self.dry_run && self.defined.contains(&id.kind().owned()) {
            return Ok(());
        }
        let resource = self.resource(manifest)?;
        if self.dry_run {
            return Ok(());
        }
        loop {
            let place = Place::new(&resource, id.namespace(), id.name());
            match self.session.cluster.api.write_as(MANAGER, WriteKind::Create, place, &manifest.json).await {
                Ok(reply) => {
                    let uid = reply.json().text("metadata.uid").to_owned();
                    lock(&self.unfinished).insert(id, uid.clone());
                    return self.bind(manifest, &uid).await;
                }
                Err(ApiError { status: 409, .. }) if !id.is(kinds::CLAIM) => {
                    if !self.fill_in(manifest).await? {
                        (outcome.state, outcome.notes) = (State::Exists, Vec::new());
                    }
                    return Ok(());
                }
                Err(error) => {
                    match id.is(kinds::SERVICE).then(|| give_up_taken(&mut manifest.json, &error.cause)).flatten() {
                        Some(note) => outcome.notes.push(note),
                        None => return Err(failure(&id, error)),
                    }
                }
            }
        }
    }

    /// Kubernetes gives a Namespace a blank default account sooner than an undo can. Filling that in overwrites nothing.
    /// Returns whether it did.
    async fn fill_in(&self, manifest: &Manifest) -> Done<bool> {
        let (cluster, id) = (&self.session.cluster, &manifest.old.id);
        if !id.is(kinds::SERVICE_ACCOUNT) || id.name() != "default" {
            return Ok(false);
        }
        let resource = Arc::new(self.resource(manifest)?);
        let stored = cluster.fetch(&resource, id, true).await.map_err(|error| failure(id, error))?;
        let Some(blank) = stored.filter(|it| !is_customised(id.kind(), it)) else { return Ok(false) };
        if !self.dry_run {
            let (mut patch, place) = (manifest.json.clone(), Place::new(&resource, id.namespace(), id.name()));
            patch["metadata"]["resourceVersion"] = blank.at("metadata.resourceVersion").clone();
            cluster.api.write_as(MANAGER, WriteKind::Merge, place, &patch).await.map_err(|error| failure(id, error))?;
            lock(&self.unfinished).insert(id.clone(), blank.text("metadata.uid").into());
        }
        Ok(true)
    }

    /// What has the object's name, once the object itself has gone. If that cannot be read, the create will tell.
    async fn existing(&self, old: &Object) -> Done<Option<Arc<Object>>> {
        let (mut found, began) = (self.present.get(&old.id).cloned().and_then(Result::ok).flatten(), Instant::now());
        while let Some(going) = found.as_ref().filter(|it| it.terminating()) {
            let held = crate::rules::words::some(&going.finalizers, 3, 0);
            let waits_for = if held.is_empty() { held } else { format!(", and waits for {held}") };
            // The others in a terminating Namespace would each wait in turn.
            let container = self.coming.contains(&kinds::NAMESPACE.id("", old.id.namespace()))
                || self.defined.contains(&old.id.kind().owned());
            if self.dry_run {
                return Ok(None);
            }
            found = self.session.cluster.object(&old.id).await.map_err(|why| format!("Could not {why}."))?;
            if found.as_ref().is_some_and(|it| it.terminating()) {
                if container || began.elapsed() > PATIENCE {
                    return Err(format!("It is still terminating{waits_for}. Run this again once it has gone."));
                }
                tokio::time::sleep(POLL).await;
            }
        }
        // It was in a terminating Namespace or CRD, for which this has waited since.
        match found {
            Some(it) if it.uid == old.uid && self.dry_run => Ok(None),
            Some(it) if it.uid == old.uid => {
                self.session.cluster.object(&old.id).await.map_err(|why| format!("Could not {why}."))
            }
            found => Ok(found),
        }
    }

    /// In the version that the copy has.
    pub(super) fn resource(&self, manifest: &Manifest) -> Done<Resource> {
        let (kind, catalog) = (manifest.old.id.kind(), self.session.cluster.catalog());
        let version = manifest.json.text("apiVersion").rsplit('/').next().unwrap_or_default().to_owned();
        match catalog.get(kind) {
            Some(served) if served.versions.contains(&version) => {
                Ok(Resource { versions: vec![version], ..Resource::clone(served) })
            }
            Some(_) => Err(format!("The server no longer has {kind} in version {version}.")),
            None => Err(format!("The server has no kind {kind}. If its CRD was deleted, undo that first.")),
        }
    }

    /// Discovery lists a kind once its CRD is established. One that never is fails with its first instance.
    async fn await_kinds(&self) {
        let began = Instant::now();
        while began.elapsed() < PATIENCE {
            let catalog = self.session.cluster.fresh_catalog().await;
            if catalog.is_ok_and(|catalog| self.defined.iter().all(|kind| catalog.has(kind.kind()))) {
                return;
            }
            tokio::time::sleep(POLL).await;
        }
    }

    async fn complete(&self, manifest: &Manifest, outcome: &mut Outcome) -> Done {
        let id = &manifest.old.id;
        let Some(uid) = lock(&self.unfinished).get(id).cloned() else { return Ok(()) };
        let mut parents = HashMap::new();
        for parent in &manifest.old.parents {
            let made = lock(&self.unfinished).get(&parent.id).cloned();
            // A controller may have made it since this began.
            let found = match (made, self.present.get(&parent.id)) {
                (Some(uid), _) => Some(uid),
                (None, Some(Ok(Some(there)))) if !there.terminating() => Some(there.uid.clone()),
                (None, _) => self
                    .session
                    .cluster
                    .object(&parent.id)
                    .await
                    .map_err(|why| format!("Could not {why}."))?
                    .filter(|it| !it.terminating())
                    .map(|it| it.uid.clone()),
            };
            if found.is_none() && self.coming.contains(&parent.id) {
                return Err(format!("Its parent, {}, is not back.", parent.id));
            }
            outcome
                .notes
                .extend(found.is_none().then(|| format!("Its parent, {}, is gone, so it has none.", parent.id)));
            parents.insert(&parent.id, found);
        }
        if self.dry_run {
            return Ok(());
        }
        let patch = manifest.completion(&uid, |parent| parents.get(parent).cloned().flatten());
        self.patch(&self.resource(manifest)?, id, &patch).await
    }

    pub(super) async fn patch(&self, resource: &Resource, id: &ObjectId, patch: &Value) -> Done {
        let place = Place::new(resource, id.namespace(), id.name());
        self.session
            .cluster
            .api
            .write(WriteKind::Merge, place, patch)
            .await
            .map(drop)
            .map_err(|error| failure(id, error))
    }
}

fn failure(id: &ObjectId, mut error: ApiError) -> String {
    if error.status == 404 && error.cause.starts_with("namespaces ") {
        return format!("Its Namespace is gone. First run: prune-guard undo namespace/{}", id.namespace());
    }
    // A refusal can quote the values.
    if id.is(kinds::SECRET) && error.status != 0 && error.cause != "forbidden by RBAC" {
        error.cause = format!("status {}", error.status);
    }
    format!("Could not {error}.")
}
