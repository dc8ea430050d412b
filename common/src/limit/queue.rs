//! Finds out how many calls an endpoint really serves at once. A local server takes any number and queues them.

use std::time::Duration;
use tokio::time::Instant;

/// A wait in the server's queue that is shorter than this may be the network's.
const SHORTEST_WAIT: Duration = Duration::from_millis(250);
/// Calls are slow once they take this part of their time-out.
const SLOW_PART: u32 = 4;
/// Calls that start or end within this part of their latency do so together, and in no known order.
const TOGETHER_PART: u32 = 50;

/// What is known of an answered call.
#[derive(Clone, Copy, Debug)]
pub struct Answer {
    /// How long the server says that it worked on it.
    pub served_for: Option<Duration>,
    pub timeout: Duration,
}

struct OpenCall {
    number: u64,
    started: Instant,
    /// The calls in flight when it started, itself too.
    among: u32,
    queue_moved_at: Option<Instant>,
}

/// One worker's calls in flight to an endpoint that has no limits set.
#[derive(Default)]
pub(super) struct Queue {
    open: Vec<OpenCall>,
    last_number: u64,
    /// The first of the latest answers that came together, and how many they are.
    together: Option<(Instant, u32)>,
    /// The most calls that it has been seen to serve at once.
    seen_at_once: u32,
}

impl Queue {
    pub fn start(&mut self, now: Instant) -> u64 {
        self.last_number += 1;
        let among = self.open.len() as u32 + 1;
        self.open.push(OpenCall { number: self.last_number, started: now, among, queue_moved_at: None });
        self.last_number
    }

    pub fn moved_at(&self, number: u64) -> Option<Instant> {
        self.open.iter().find(|call| call.number == number)?.queue_moved_at
    }

    /// If the call was answered and shows that calls wait at the server, gives how many are worth having in flight.
    pub fn end(&mut self, number: u64, answer: Option<Answer>, now: Instant) -> Option<u32> {
        let call = self.open.remove(self.open.iter().position(|call| call.number == number)?);
        let (answer, latency) = (answer?, now - call.started);
        let margin = latency / TOGETHER_PART;
        let mut overtaken = 0;
        for other in &mut self.open {
            match other.started + margin < call.started {
                true => overtaken += 1,
                false => other.queue_moved_at = Some(now),
            }
        }
        let (first, count) = self.together.filter(|(first, _)| now - *first <= margin).unwrap_or((now, 0));
        self.together = Some((first, count + 1));
        self.seen_at_once = self.seen_at_once.max(overtaken + 1).max(count + 1);
        match answer.served_for {
            // One more than it serves, so that it never stands idle.
            Some(served_for) => (latency > served_for + SHORTEST_WAIT.max(served_for / 2))
                .then(|| (f64::from(call.among) * served_for.div_duration_f64(latency)).round().max(1.0) as u32 + 1),
            // A slow call may only be a long one, so there is room left to be seen serving more.
            None => (latency > answer.timeout / SLOW_PART).then_some(2 * self.seen_at_once),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TIMEOUT: Duration = Duration::from_secs(300);

    /// Starts four calls at once, answers them after these seconds, and gives what the last answer shows.
    fn shown_by(answers: [u64; 4], served_for: Option<u64>) -> Option<u32> {
        let (mut queue, start) = (Queue::default(), Instant::now());
        let calls = answers.map(|seconds| (queue.start(start), start + Duration::from_secs(seconds)));
        let answer = Answer { served_for: served_for.map(Duration::from_secs), timeout: TIMEOUT };
        calls.map(|(number, end)| queue.end(number, Some(answer), end))[3]
    }

    #[test]
    fn a_server_that_times_its_work_shows_its_queue_at_any_pace() {
        assert_eq!(shown_by([2, 4, 6, 8], Some(2)), Some(2));
        assert_eq!(shown_by([2, 2, 4, 4], Some(2)), Some(3));
        assert_eq!(shown_by([2, 2, 2, 2], Some(2)), None);
    }

    #[test]
    fn any_other_is_held_back_only_when_slow_and_then_to_twice_what_it_was_seen_to_serve() {
        assert_eq!(shown_by([2, 4, 6, 8], None), None);
        assert_eq!(shown_by([30, 60, 90, 120], None), Some(2));
        assert_eq!(shown_by([120, 120, 120, 120], None), Some(8));
    }
}
