//! Reads a streamed body in batches. A stream has a chunk for every few letters, and waking a whole case for each one
//! would cost several times what reading it does.

use super::failure::Failure;
use bytes::BytesMut;
use parking_lot::Mutex;
use reqwest::Response;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout};
use tokio_util::task::AbortOnDropHandle;

const FULL_BYTES: usize = 16 << 10;
/// A batch that is not full, and does not end the body, waits this share of the time so far, within these bounds. Only a
/// server that leaves the body open after its last event makes a call take longer by that.
const WAITING_SHARE: u32 = 32;
const SHORTEST_WAIT: Duration = Duration::from_millis(5);
const LONGEST_WAIT: Duration = Duration::from_millis(200);

#[derive(Default)]
struct Shared {
    waiting: Mutex<Waiting>,
    begun: Notify,
    ready: Notify,
    taken: Notify,
}

#[derive(Default)]
struct Waiting {
    bytes: BytesMut,
    end: Option<Result<(), Failure>>,
}

pub struct Batches {
    shared: Arc<Shared>,
    started: Instant,
    _gatherer: AbortOnDropHandle<()>,
}

async fn gather(mut response: Response, shared: Arc<Shared>) {
    let end = loop {
        let chunk = match response.chunk().await {
            Ok(Some(chunk)) => chunk,
            ended => break ended.map(drop).map_err(Failure::from),
        };
        let length = {
            let bytes = &mut shared.waiting.lock().bytes;
            bytes.extend_from_slice(&chunk);
            bytes.len()
        };
        if length == chunk.len() {
            shared.begun.notify_one();
        }
        if length >= FULL_BYTES {
            shared.ready.notify_one();
            shared.taken.notified().await;
        }
    };
    shared.waiting.lock().end = Some(end);
    shared.begun.notify_one();
    shared.ready.notify_one();
}

impl Batches {
    pub fn new(response: Response) -> Self {
        let shared = Arc::<Shared>::default();
        let gatherer = AbortOnDropHandle::new(tokio::spawn(gather(response, shared.clone())));
        Self { shared, started: Instant::now(), _gatherer: gatherer }
    }

    /// Adds the next batch, which may be empty, to `buffer`. Gives false at the end of the body.
    pub async fn read(&self, buffer: &mut BytesMut) -> Result<bool, Failure> {
        if self.shared.waiting.lock().end.is_none() {
            self.shared.begun.notified().await;
            let wait = (self.started.elapsed() / WAITING_SHARE).clamp(SHORTEST_WAIT, LONGEST_WAIT);
            timeout(wait, self.shared.ready.notified()).await.ok();
        }
        if self.take(buffer) > 0 {
            return Ok(true);
        }
        self.shared.waiting.lock().end.take().map_or(Ok(true), |end| end.map(|()| false))
    }

    /// Adds what has come to `buffer`, and gives its length.
    pub fn take(&self, buffer: &mut BytesMut) -> usize {
        let bytes = &mut self.shared.waiting.lock().bytes;
        let length = bytes.len();
        if buffer.is_empty() {
            std::mem::swap(buffer, bytes);
        } else {
            buffer.extend_from_slice(bytes);
            bytes.clear();
        }
        if length >= FULL_BYTES {
            self.shared.taken.notify_one();
        }
        length
    }
}
