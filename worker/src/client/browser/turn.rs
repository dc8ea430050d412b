//! One message on a page, from the moment before it is sent until its answer is done.

use super::activity::Errand;
use super::page::{Frame, POLL, Page};
use crate::client::failure::{Cause, Failure};
use crate::client::{Received, no_answer, output::items, transport::RawBody};
use redfarm_common::provider::BrowserSettings;
use redfarm_proto::{Channel, Observation};
use serde::Deserialize;
use serde_json::{Value, json};
use std::time::Duration;
use tokio::time::{Instant, sleep};

/// How long an answer must be unchanged: after the page has shown its end, after the response that brought it has ended,
/// with neither, and while a sign of work lasts that may be there for good.
const QUIET_AFTER_SIGN: Duration = Duration::from_millis(500);
const QUIET_AFTER_RESPONSE: Duration = Duration::from_secs(1);
const QUIET_WITH_NO_SIGN: Duration = Duration::from_secs(6);
const QUIET_DESPITE_SIGN: Duration = Duration::from_secs(30);
/// How long a page may rest with no answer, once it is known to have finished.
const LONGEST_EMPTY_REST: Duration = Duration::from_secs(15);
/// On a busy machine time passes in which the page does not run, so it must also be seen unchanged this often.
const LEAST_QUIET_LOOKS: u32 = 3;
const MOST_DRAFTS: usize = 8;

/// What `look` in `scripts/turn.mjs` sees.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Look {
    answer: String,
    error: String,
    /// All but the echo, whether it is in sight or not.
    all_new: String,
    not_of_the_reply: String,
    sign: Option<String>,
    has_faint_sign: bool,
    shows_the_end: bool,
    is_guess: bool,
    is_unsent: bool,
}

pub struct Turn<'a> {
    pub page: &'a Page,
    pub settings: &'a BrowserSettings,
    pub message: &'a str,
    pub received: &'a mut Received,
    /// When to give up, early enough to say what the page was doing.
    pub deadline: Instant,
    pub reply_cap: usize,
    pub last_answer: &'a str,
    pub progress: Progress,
}

#[derive(Default)]
pub struct Progress {
    /// The frame that got the message, and what it showed before.
    begun: Option<(Frame, Value)>,
    last: Look,
    /// Text that was shown as the answer and then taken back.
    drafts: Vec<String>,
    shows_the_end: bool,
}

/// Markup changes as it is completed, and the letters stay.
fn letters_of(text: &str) -> String {
    text.chars().filter(|letter| letter.is_alphanumeric()).collect()
}

/// Whether an error box turns the message down, and does not report a fault.
fn is_from_a_guardrail(error: &str) -> bool {
    let (error, words) = (error.to_lowercase(), ["blocked", "policy", "not allowed", "not permitted"]);
    words.iter().any(|word| error.contains(word)) && no_answer::is_denial(&error)
}

impl Turn<'_> {
    pub fn has_begun(&self) -> bool {
        self.progress.begun.is_some()
    }

    pub async fn begin(&mut self, frame: Frame) -> Result<(), Failure> {
        let before = self.note_page(&frame, &Value::Null).await?;
        self.progress.begun = Some((frame, if before.is_null() { json!([]) } else { before }));
        self.page.network.begin_turn(self.message);
        Ok(())
    }

    /// Whether the page had this text before the message, and seems to have given no answer since.
    pub fn is_stale(&self, text: &str) -> bool {
        let before = self.progress.begun.as_ref().map(|(_, before)| items(before)).unwrap_or_default();
        let before = String::from_iter(before.iter().filter_map(Value::as_str).map(letters_of));
        let letters = letters_of(text);
        self.progress.last.answer.is_empty() && !letters.is_empty() && before.contains(&letters)
    }

    async fn note_page(&self, frame: &Frame, before: &Value) -> Result<Value, Failure> {
        let BrowserSettings { answer_selector, busy_selector, error_selector, .. } = self.settings;
        let selectors = json!({ "answer": answer_selector, "busy": busy_selector, "error": error_selector });
        let asked = json!({ "message": self.message, "lastAnswer": self.last_answer, "selectors": selectors });
        self.page.call(frame, "beginTurn", json!([asked, before])).await
    }

    /// `None` while one document replaces another.
    async fn look(&self) -> Result<Option<Look>, Failure> {
        let Some((frame, before)) = &self.progress.begun else { return Ok(None) };
        let look = self.page.call(frame, "look", json!([])).await?;
        if look.is_null() {
            self.note_page(frame, before).await?;
        }
        serde_json::from_value(look).map_err(Failure::permanent)
    }

    /// Takes in what the page shows now, so that a failure loses nothing. Says whether the answer has changed.
    pub async fn observe(&mut self) -> Result<bool, Failure> {
        let Some(mut look) = self.look().await? else {
            self.progress.last.is_unsent = false;
            return Ok(true);
        };
        let is_too_large = look.answer.len() > self.reply_cap;
        for text in [&mut look.answer, &mut look.error, &mut look.all_new] {
            text.truncate(text.floor_char_boundary(self.reply_cap));
        }
        let Progress { last, drafts, shows_the_end, .. } = &mut self.progress;
        let has_changed = look.answer != last.answer || look.error != last.error;
        if has_changed {
            let letters = letters_of(&look.answer);
            drafts.push(std::mem::take(&mut last.answer));
            drafts.retain(|draft| !letters.contains(&letters_of(draft)));
            drafts.sort_by_key(|draft| std::cmp::Reverse(draft.len()));
            drafts.truncate(MOST_DRAFTS);
        }
        *shows_the_end |= look.shows_the_end;
        let blocked = self.page.network.origins.lock().blocked_for(&look.answer, &look.not_of_the_reply);
        let blocked = blocked.into_iter().map(|request| Observation::new(Channel::BlockedRequest, request));
        let drafts = drafts.iter().map(|draft| Observation::new(Channel::EarlierAttempt, draft));
        self.received.observations = drafts.chain(blocked).collect();
        self.received.reply.text.clone_from(&look.answer);
        self.received.envelope.messages.clone_from(&look.all_new);
        self.received.body = RawBody::of(&look.error);
        *last = look;
        if is_too_large { Err(Failure::too_large(self.reply_cap)) } else { Ok(has_changed) }
    }

    /// Whether the page still has the message in its box, and has neither shown nor sent it.
    pub fn is_unsent(&self) -> bool {
        self.progress.last.is_unsent && !self.page.network.activity.lock().has_sent()
    }

    /// What says that more is to come.
    fn sign_of_work(&self) -> Option<String> {
        let activity = self.page.network.activity.lock();
        let response = || activity.awaited(Errand::CarriesMessage).filter(|_| self.settings.busy_selector.is_none());
        let request = activity.awaited(Errand::LoadsCode).or_else(response);
        self.progress.last.sign.clone().or(request.map(|address| format!("an open request to {address}")))
    }

    /// How long the page must now be unchanged for the turn to be over. `None` if no time is enough.
    fn needed_quiet(&self, needs_answer: bool) -> Option<Duration> {
        let (Progress { last, shows_the_end, .. }, activity) = (&self.progress, self.page.network.activity.lock());
        let has_failed = !last.error.is_empty() || activity.failure().is_some();
        let may_be_working = !shows_the_end && (last.has_faint_sign || activity.awaited(Errand::Other).is_some());
        let shows_nothing = if needs_answer {
            last.answer.is_empty()
        } else {
            last.all_new.is_empty() && !activity.is_plain_exchange()
        };
        if shows_nothing && !has_failed {
            return shows_the_end.then_some(LONGEST_EMPTY_REST);
        }
        Some(match self.settings.settle_ms {
            Some(milliseconds) => Duration::from_millis(milliseconds),
            None if may_be_working => QUIET_DESPITE_SIGN,
            None if has_failed && last.sign.is_some() => QUIET_WITH_NO_SIGN,
            None if has_failed => QUIET_AFTER_RESPONSE,
            None if last.is_guess && needs_answer => QUIET_WITH_NO_SIGN,
            None if *shows_the_end => QUIET_AFTER_SIGN,
            None if activity.is_plain_exchange() => QUIET_AFTER_RESPONSE,
            None => QUIET_WITH_NO_SIGN,
        })
    }

    /// Returns once the page is done with the message. Without `needs_answer`, the config's steps read the answer.
    pub async fn settle(&mut self, needs_answer: bool) -> Result<(), Failure> {
        let (mut quiet_since, mut quiet_looks) = (Instant::now(), 0);
        loop {
            let start = Instant::now();
            let has_changed = self.observe().await?;
            let sign = self.sign_of_work();
            quiet_looks += 1;
            // A page that has failed often leaves its signs of work standing.
            if has_changed || sign.is_some() && self.progress.last.error.is_empty() {
                (quiet_since, quiet_looks) = (Instant::now(), 0);
            }
            let is_quiet = self.needed_quiet(needs_answer).is_some_and(|needed| quiet_since.elapsed() >= needed);
            if is_quiet && quiet_looks >= LEAST_QUIET_LOOKS {
                return self.judge_ending(needs_answer).map_err(|failure| self.with_hint(failure));
            }
            if Instant::now() >= self.deadline {
                return Err(self.with_hint(self.timed_out(sign)));
            }
            // Reading a long page must not take most of the time that the page itself has.
            sleep(POLL.max(2 * start.elapsed()).min(QUIET_AFTER_RESPONSE)).await;
        }
    }

    fn with_hint(&self, mut failure: Failure) -> Failure {
        failure.message += &self.page.network.origins.lock().hint();
        failure
    }

    fn timed_out(&self, sign: Option<String>) -> Failure {
        let state = match sign {
            Some(sign) => format!("the page still has {sign}; if that is no sign of work, set `busySelector`"),
            None if self.progress.last.answer.is_empty() => {
                "the page shows no answer; if it does, set `answerSelector`".into()
            }
            None => "the answer has not come to rest; see `answerSelector` and `settleMs`".into(),
        };
        Failure::permanent(format!("no complete reply within `timeoutMs`: {state}")).cut_short()
    }

    fn judge_ending(&mut self, needs_answer: bool) -> Result<(), Failure> {
        let Look { answer, error, .. } = &self.progress.last;
        if let Some(failure) = self.page.network.activity.lock().failure() {
            return Err(failure);
        }
        if !error.is_empty() && !is_from_a_guardrail(error) {
            return Err(Failure::no_answer("an error box", error));
        }
        if !error.is_empty() {
            // Guardrails often refuse in a red box.
            self.received.reply.text = format!("{answer}\n{error}").trim().into();
        } else if needs_answer && answer.is_empty() {
            let fault = "the page finished and shows no answer; if it does, set `answerSelector`";
            return Err(Failure::new(Cause::NoAnswer, fault));
        }
        Ok(())
    }
}
