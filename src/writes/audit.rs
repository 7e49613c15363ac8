//! The trail that a review leaves: metrics, one log line, and Events on the object and its owner.

use std::sync::{Arc, mpsc};

use super::events::{Events, MAX_MESSAGE, Note};
use crate::{
    model::{Reason, Request, Verdict},
    reports::message,
    rules::stops::STANDBY_RETRY_SECONDS,
    sources::{Cluster, Source},
};

/// The annotation of a takeover refusal's Event that lists the fields, as JSON.
pub const TAKEN_KEY: &str = "prune-guard.dev/taken";
const QUEUE: usize = 256;

pub struct Audit {
    queue: mpsc::SyncSender<(Request, Verdict)>,
    trail: Arc<Trail>,
}

struct Trail {
    cluster: Arc<Cluster>,
    events: Events,
}

impl Audit {
    pub fn start(cluster: Arc<Cluster>, events: Events) -> Self {
        let (queue, reviews) = mpsc::sync_channel::<(Request, Verdict)>(QUEUE);
        let trail = Arc::new(Trail { cluster, events });
        let writer = trail.clone();
        // A thread, since a slow reader of the log would block a task.
        std::thread::spawn(move || reviews.into_iter().for_each(|(request, verdict)| writer.write(&request, &verdict)));
        Self { queue, trail }
    }

    pub fn record(&self, mut request: Request, mut verdict: Verdict) {
        let dry_run = if request.dry_run { "true" } else { "false" };
        if let Some(reason) = verdict.reason() {
            metrics::counter!("prune_guard_refusals_total", "reason" => reason.as_str(), "dry_run" => dry_run)
                .increment(1);
        } else if let Some(warning) = verdict.warnings.first() {
            let name = if warning.advisory { "prune_guard_warnings_total" } else { "prune_guard_would_refuse_total" };
            metrics::counter!(name, "reason" => warning.reason.as_str(), "dry_run" => dry_run).increment(1);
        } else if verdict.approval.is_none() {
            return;
        }
        (request.change, verdict.cascade) = (None, Vec::new());
        // An audit line is never dropped: with the queue full, this review waits for it.
        if let Err(mpsc::TrySendError::Full((request, verdict))) = self.queue.try_send((request, verdict)) {
            self.trail.write(&request, &verdict);
        }
    }
}

impl Trail {
    fn write(&self, request: &Request, verdict: &Verdict) {
        let (object, owner, approval) = (&request.object, verdict.owner.as_ref(), verdict.approval.as_ref());
        let (outcome, reason, text) = match (verdict.reason(), verdict.warnings.first(), approval) {
            (Some(reason), ..) => (
                "refused",
                reason.as_str(),
                message::refusal_within(&object.id, verdict, &self.cluster.catalog(), MAX_MESSAGE),
            ),
            (_, _, Some(approved)) => {
                let (operation, by) = (request.operation.as_str(), &approved.by);
                let text = format!(
                    "{operation} of {} by {} was approved by {by} in {}: {}",
                    object.id, request.caller.name, approved.approval, approved.reason
                );
                ("approved", "Approved", message::defuse(&text))
            }
            (_, Some(warning), _) => ("warned", warning.reason.as_str(), message::defuse(&warning.to_string())),
            _ => return,
        };
        let standby = verdict.reason() == Some(Reason::ClusterStandby);
        tracing::info!(
            outcome,
            reason,
            operation = request.operation.as_str(),
            dry_run = request.dry_run,
            caller = request.caller.name,
            request_uid = request.uid,
            object = object.id.as_str(),
            object_uid = object.uid,
            resource_version = object.resource_version,
            field_manager = request.field_manager,
            owner = owner.map_or("", |owner| owner.id.as_str()),
            owner_generation = owner.map_or(0, |owner| owner.generation),
            revision = owner.map_or("", |owner| &owner.revision),
            cluster = self.cluster.known_id().unwrap_or_default(),
            approval = approval.map(|approved| approved.approval.path()).unwrap_or_default(),
            approved_by = approval.map_or("", |approved| &approved.by),
            marker = standby.then(|| self.cluster.policy().standby.marker.id().to_string()),
            retry_seconds = standby.then_some(STANDBY_RETRY_SECONDS),
            detail = text,
            "audit"
        );
        if request.dry_run {
            return;
        }
        let mut note = Note { warning: outcome != "approved", ..Note::warning(object, reason, text) };
        if let Some(owner) = owner.filter(|owner| owner.record != object.id) {
            self.events.publish(Note { about: owner.record.clone(), uid: owner.uid.clone(), ..note.clone() });
        }
        if !verdict.taken.is_empty() {
            note.annotations.push((TAKEN_KEY, serde_json::json!(verdict.taken).to_string()));
        }
        self.events.publish(note);
    }
}
