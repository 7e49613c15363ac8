//! Lists and then watches, for ever.
//!
//! kube's watcher is not used: it parses a whole page at once, which takes too much memory, and it does not say when a
//! broken watch has caught up, which the indexes must know.

use std::{
    io::BufRead,
    time::{Duration, Instant},
};

use http_body_util::BodyExt;
use serde_json::Value;
use tokio::sync::{Semaphore, watch};

use super::api::{Api, ApiError, Failure, list_place};
use crate::{
    model::{Listing, digest::digest, json::Fields},
    projection::read_json,
};

/// The API server sends a bookmark every minute if etcd reports its progress, so a longer silence is suspect.
const SILENCE: Duration = Duration::from_secs(80);
/// A resumed watch that has been silent this long has sent all that it missed.
const CAUGHT_UP: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
/// For how long a throttled watch is asked for again before it counts as broken. The API server answers 429 while
/// the cache of a new kind warms up.
const WARM_UP: Duration = Duration::from_secs(3);
/// What the API server asks for during a warm-up, being the least that the header can say. The watch is asked for
/// sooner than that, because until it opens the index misses changes while it counts as up to date.
const WARM_UP_RETRY_AFTER: Duration = Duration::from_secs(1);
/// Bounds the pages in memory when every watch breaks at once.
static LISTS: Semaphore = Semaphore::const_new(4);

pub enum Event {
    /// A full list begins. What it does not mention before `Listed` is gone.
    Listing,
    Present(Value),
    Listed,
    Deleted(Value),
    /// What was seen may be out of date until the next `Listed`.
    Failed(ApiError),
}

/// How far a watch has got.
struct Position {
    version: String,
    /// Whether it has yet to catch up with what it missed.
    behind: bool,
    /// When it was last open and not behind.
    in_sync: Instant,
}

impl Position {
    fn at(version: String) -> Self {
        Self { version, behind: false, in_sync: Instant::now() }
    }
}

pub async fn follow(api: &Api, listing: &Listing, sink: impl FnMut(Event)) {
    follow_resuming(api, listing, Duration::ZERO, sink).await;
}

/// Within this time of its last use, a broken watch goes on from its version with no list. Once it has caught up, the
/// sink gets a `Listed` with no `Listing` before it.
pub(super) async fn follow_resuming(api: &Api, listing: &Listing, within: Duration, mut sink: impl FnMut(Event)) {
    let api = api.uncounted();
    let (mut failing_since, mut position) = (None, None::<Position>);
    loop {
        let started = Instant::now();
        let from = match position.take().filter(|it| it.in_sync.elapsed() < within) {
            Some(position) => Ok(Position { behind: true, ..position }),
            None => list(&api, listing, &mut sink).await.map(Position::at),
        };
        let Failure { error, retry_after } = match from {
            Ok(from) => stream(&api, listing, position.insert(from), &mut sink).await,
            Err(failure) => failure,
        };
        // The server no longer has that version, or something else is wrong that only a list can tell.
        position.take_if(|_| error.status == 410 || !error.is_passing());
        if started.elapsed() > Duration::from_secs(5) && error.action.starts_with("watch") {
            failing_since = None;
        }
        // An expired version is routine, and so is a kind that has just been removed.
        if failing_since.is_none() && ![404, 410].contains(&error.status) {
            tracing::warn!(%error, "watch failed");
        }
        sink(Event::Failed(error));
        // The pause grows with the outage, so that recovery from a short one is quick.
        let outage = failing_since.get_or_insert_with(Instant::now).elapsed();
        tokio::time::sleep((outage / 8).clamp(Duration::from_millis(200), LONGEST_PAUSE).max(retry_after)).await;
    }
}

async fn list(api: &Api, listing: &Listing, sink: &mut impl FnMut(Event)) -> Result<String, Failure> {
    // A list that hangs must not keep the others waiting.
    let _permit = tokio::time::timeout(Duration::from_secs(5), LISTS.acquire()).await;
    sink(Event::Listing);
    let mut page = listing.clone();
    loop {
        let end = api.try_list(&page, |item| sink(Event::Present(item))).await?;
        if end.cursor.is_empty() {
            sink(Event::Listed);
            return Ok(end.resource_version);
        }
        page.cursor = end.cursor;
    }
}

async fn open(api: &Api, listing: &Listing, version: &str, seconds: u64) -> Result<kube::client::Body, Failure> {
    let began = Instant::now();
    loop {
        match api.try_watch(listing, version, seconds).await {
            Err(Failure { error: ApiError { status: 429, .. }, retry_after })
                if retry_after <= WARM_UP_RETRY_AFTER && began.elapsed() < WARM_UP =>
            {
                tokio::time::sleep(began.elapsed().clamp(Duration::from_millis(100), WARM_UP / 4)).await
            }
            result => return result,
        }
    }
}

async fn stream(api: &Api, listing: &Listing, position: &mut Position, sink: &mut impl FnMut(Event)) -> Failure {
    let error =
        |status, cause: &str| ApiError { action: list_place(listing).action("watch"), status, cause: cause.into() };
    let fail = |status, cause| Failure::from(error(status, cause));
    // Spread out, so that the watches are not all renewed together.
    let seconds = 1500 + digest(&listing.resource.plural) % 600;
    loop {
        let opened = Instant::now();
        let mut body = match open(api, listing, &position.version, seconds).await {
            Ok(body) => body,
            Err(failure) => return failure,
        };
        let mut line = Vec::new();
        // After a silence it is opened again from the same version, which shows whether the server is there.
        loop {
            let frame = tokio::time::timeout(if position.behind { CAUGHT_UP } else { SILENCE }, body.frame()).await;
            if !position.behind {
                position.in_sync = Instant::now();
            }
            let frame = match frame {
                Ok(Some(Ok(frame))) => Some(frame),
                Ok(Some(Err(_))) => return fail(0, "the connection broke"),
                Err(_) if position.behind => None,
                _ => break,
            };
            // The server sends what was missed from memory and at once. A busy kind may never pause after that.
            if position.behind && (frame.is_none() || opened.elapsed() > CAUGHT_UP * 10) {
                position.behind = false;
                sink(Event::Listed);
            }
            let Some(frame) = frame else { continue };
            let mut data: &[u8] = frame.data_ref().map_or(&[], |data| data);
            while data.read_until(b'\n', &mut line).is_ok_and(|_| line.ends_with(b"\n")) {
                let Some(mut event) = read_json(&std::mem::take(&mut line)).ok().filter(Value::is_object) else {
                    return fail(410, "an event cannot be read");
                };
                let object = event["object"].take();
                if event["type"] == "ERROR" {
                    let error = error(object["code"].as_u64().unwrap_or_default() as u16, object.text("message"));
                    return Failure::new(error, object.at("details.retryAfterSeconds").as_u64());
                }
                position.version = object.text("metadata.resourceVersion").into();
                match event.text("type") {
                    "DELETED" => sink(Event::Deleted(object)),
                    "BOOKMARK" => {}
                    _ => sink(Event::Present(object)),
                }
            }
        }
        if opened.elapsed() < Duration::from_secs(1) {
            return fail(0, "the server ended it at once");
        }
    }
}

/// The state of one object.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Seen {
    #[default]
    NotYet,
    Absent,
    Present(Value),
}

impl Seen {
    pub fn object(&self) -> Option<&Value> {
        match self {
            Self::Present(object) => Some(object),
            _ => None,
        }
    }
}

/// Follows the one object that the listing names.
pub async fn follow_one(api: &Api, listing: &Listing, mut sink: impl FnMut(Seen)) {
    let mut found = false;
    let sink = move |event| match event {
        Event::Listing => found = false,
        Event::Present(object) => {
            found = true;
            sink(Seen::Present(object));
        }
        Event::Listed if found => {}
        Event::Listed | Event::Deleted(_) => sink(Seen::Absent),
        Event::Failed(_) => {}
    };
    follow(api, listing, sink).await;
}

/// Follows one object in a task of its own, until nobody is interested.
pub fn mirror(api: &Api, listing: Listing) -> watch::Receiver<Seen> {
    let (api, (sender, receiver)) = (api.clone(), watch::channel(Seen::NotYet));
    tokio::spawn(async move {
        tokio::select! {
            () = follow_one(&api, &listing, |seen| _ = sender.send_replace(seen)) => {}
            () = sender.closed() => {}
        }
    });
    receiver
}
