//! Reads review bodies under a cap on memory. A body counts against the cap on judging only once it has arrived whole,
//! so a slow client can delay other large bodies, but no small one.

use std::sync::Arc;

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use http_body_util::BodyExt;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{Instant, timeout_at},
};

use crate::projection::MAX_REVIEW_BYTES;

/// The kibibytes of small bodies that are judged at once.
const CAPACITY_KIB: usize = 16 * 1024;
/// The same of large ones. That is ten full Helm records, each of which also has its release read.
const LARGE_CAPACITY_KIB: usize = 12 * 1024;
/// The kibibytes of large bodies that are arriving. The largest must fit.
const ARRIVING_KIB: usize = MAX_REVIEW_BYTES / 1024;
/// What a connection may buffer without asking, and what the smallest review counts as.
const SMALL_KIB: usize = 32;
/// A JSON object takes about 600 bytes as a tree, however short its text. This many count as one kibibyte.
const OBJECTS_PER_KIB: usize = 12;

pub struct Intake {
    arriving: Arc<Semaphore>,
    judging: Arc<Semaphore>,
    /// A cap of their own, so that large bodies never queue ahead of small ones.
    judging_large: Arc<Semaphore>,
}

pub enum Rejection {
    TooLarge,
    Incomplete,
    Overloaded,
}

impl Intake {
    pub fn new() -> Self {
        let [arriving, judging, judging_large] =
            [ARRIVING_KIB, CAPACITY_KIB, LARGE_CAPACITY_KIB].map(Semaphore::new).map(Arc::new);
        Self { arriving, judging, judging_large }
    }

    /// The body, and its share of the memory cap. Hold the permit until the review is answered.
    pub async fn take(&self, mut body: Body, deadline: Instant) -> Result<(Bytes, OwnedSemaphorePermit), Rejection> {
        let announced = body.size_hint().exact().map_or(Ok(MAX_REVIEW_BYTES), usize::try_from);
        let most = announced.ok().filter(|length| *length <= MAX_REVIEW_BYTES).ok_or(Rejection::TooLarge)?;
        let (mut text, mut room) = (Vec::new(), None);
        let text = loop {
            let frame = timeout_at(deadline, body.frame()).await.map_err(|_| Rejection::Incomplete)?;
            let Some(frame) = frame else { break Bytes::from(text) };
            let data = frame.map_err(|_| Rejection::Incomplete)?.into_data().unwrap_or_default();
            let length = text.len() + data.len();
            if length > most {
                return Err(Rejection::TooLarge);
            }
            if text.is_empty() && body.is_end_stream() {
                break data;
            }
            if length > SMALL_KIB * 1024 && room.is_none() {
                room = Some(reserve(&self.arriving, most / 1024, deadline).await?);
                text.reserve_exact(most - text.len());
            }
            text.extend_from_slice(&data);
        };
        let objects = if room.is_some() { memchr::memchr_iter(b'{', &text).count() } else { 0 };
        let weight = (text.len() / 1024).max(objects / OBJECTS_PER_KIB);
        let pool = if room.is_some() { &self.judging_large } else { &self.judging };
        Ok((text, reserve(pool, weight, deadline).await?))
    }
}

async fn reserve(pool: &Arc<Semaphore>, kib: usize, deadline: Instant) -> Result<OwnedSemaphorePermit, Rejection> {
    let wanted = pool.clone().acquire_many_owned(kib.clamp(SMALL_KIB, LARGE_CAPACITY_KIB) as u32);
    timeout_at(deadline, wanted).await.ok().and_then(Result::ok).ok_or(Rejection::Overloaded)
}
