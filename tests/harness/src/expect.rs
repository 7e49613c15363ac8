//! What tests expect of a delete.

use serde_json::Value;

use crate::{ControlPlane, Object, Reply, wait_for, wait_until};

impl ControlPlane {
    /// Deletes the object, and asserts a refusal with this code that leaves it untouched. Returns the message.
    #[track_caller]
    pub fn refused(&self, object: &Value, code: &str, user: &str) -> String {
        let message = self.delete(object, user).assert_refused(code);
        self.survives(object);
        message
    }

    /// Deletes the object, and asserts that this was allowed.
    #[track_caller]
    pub fn passes(&self, object: &Value, user: &str) -> Reply {
        self.delete(object, user).assert_ok()
    }

    /// Asserts that the object exists and is not terminating.
    #[track_caller]
    pub fn survives(&self, object: &Value) {
        let Some(now) = self.get(object) else { panic!("{} is gone", object.describe()) };
        assert!(now["metadata"]["deletionTimestamp"].is_null(), "{} is terminating", object.describe());
    }

    /// Waits until the object no longer exists.
    #[track_caller]
    pub fn gone(&self, object: &Value) {
        wait_until(&format!("the end of {}", object.describe()), || self.get(object).is_none());
    }

    /// Waits until a dry-run delete gets this code. For verdicts from the guard's watches, which lag a little.
    #[track_caller]
    pub fn await_refusal(&self, object: &Value, code: &str, user: &str) {
        self.await_dry_run(object, &format!("[{code}]"), user, |reply| reply.code() == Some(code));
    }

    /// Waits until a dry-run delete is allowed.
    #[track_caller]
    pub fn await_pass(&self, object: &Value, user: &str) {
        self.await_dry_run(object, "a pass", user, Reply::is_ok);
    }

    #[track_caller]
    fn await_dry_run(&self, object: &Value, what: &str, user: &str, wanted: impl Fn(&Reply) -> bool) {
        let mut last = LastAnswer(None);
        wait_until(&format!("{what} on {}", object.describe()), || {
            wanted(last.0.insert(self.dry_delete(object, user)))
        });
    }

    /// The Events with this reason on the object, as of now.
    #[track_caller]
    pub fn events(&self, object: &Value, reason: &str) -> Vec<Value> {
        let about = |event: &Value| {
            let subject = &event["involvedObject"];
            subject["kind"] == object.kind()
                && subject["name"] == object.name()
                && (object.namespace().is_empty() || subject["namespace"] == object.namespace())
        };
        self.list("v1", "Event", "").into_iter().filter(|event| event["reason"] == reason && about(event)).collect()
    }

    /// Waits for an Event with this reason on the object.
    #[track_caller]
    pub fn event(&self, object: &Value, reason: &str) -> Value {
        wait_for(&format!("an Event {reason} on {}", object.describe()), || self.events(object, reason).pop())
    }
}

/// Says what came instead, if the wait runs out.
struct LastAnswer(Option<Reply>);

impl Drop for LastAnswer {
    fn drop(&mut self) {
        if let Some(reply) = self.0.as_ref().filter(|_| std::thread::panicking()) {
            eprintln!("the last answer was {}: {} {:?}", reply.status, reply.message(), reply.warnings);
        }
    }
}
