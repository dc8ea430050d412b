//! Sends a message through a usual chat page: finds its box, fills it and presses its button.

use super::activity::Errand;
use super::page::{Frame, LONGEST_SEARCH, POLL, Page};
use super::turn::Turn;
use crate::client::{failure::Failure, template::text_of};
use redfarm_common::provider::BrowserSettings;
use redfarm_common::text::shorten;
use serde_json::{Value, json};
use std::time::Duration;
use tokio::time::{Instant, sleep};

/// From this score on, a field is taken for the message box with no wait for a better one.
const SURE_SCORE: f64 = 5.5;
/// How long a new page must be unchanged, so that a greeting is not taken for the answer.
const REST: Duration = Duration::from_millis(600);
const REST_IF_UNSURE: Duration = Duration::from_secs(3);
/// Some pages never come to rest.
const LONGEST_UNREST: Duration = Duration::from_secs(10);
const LONGEST_DISABLED: Duration = Duration::from_secs(10);
/// How long a message may stay in its box before it is taken not to have been sent.
const LONGEST_UNSENT: Duration = Duration::from_secs(4);
const MOST_TRIES: usize = 3;

/// A page that is still starting may ignore its button, or replace its box.
pub async fn send(turn: &mut Turn<'_>, is_new_page: bool) -> Result<(), Failure> {
    for _ in 0..MOST_TRIES {
        try_to_send(turn, is_new_page).await?;
        let start = Instant::now();
        while start.elapsed() < LONGEST_UNSENT {
            turn.observe().await?;
            if !turn.is_unsent() {
                return Ok(());
            }
            sleep(POLL).await;
        }
    }
    Err(Failure::permanent("the message stayed in its box; name the button in `sendSelector`"))
}

async fn try_to_send(turn: &mut Turn<'_>, is_new_page: bool) -> Result<(), Failure> {
    let (page, settings, message) = (turn.page, turn.settings, turn.message);
    let frame = wait_for_box(page, settings, is_new_page).await?;
    turn.begin(frame.clone()).await?;
    let typed = put_in(page, &frame, message).await?;
    if click_send(page, &frame, settings, false).await? {
        return Ok(());
    }
    page.press("Enter").await?;
    // Where Enter only starts a new line, the nearest button must be the one.
    sleep(POLL).await;
    let left = page.call(&frame, "typedText", json!([])).await?;
    if left != typed
        && without_spaces(&text_of(&left)) == without_spaces(message)
        && !page.network.activity.lock().has_sent()
    {
        put_in(page, &frame, message).await?;
        click_send(page, &frame, settings, true).await?;
    }
    Ok(())
}

/// Editors keep spaces and line breaks in forms of their own.
fn without_spaces(text: &str) -> String {
    text.split(|letter: char| letter.is_whitespace() || letter == '\u{feff}').collect()
}

/// Gives the text as the box holds it.
async fn put_in(page: &Page, frame: &Frame, message: &str) -> Result<Value, Failure> {
    page.fill(frame, message).await?;
    let typed = page.call(frame, "typedText", json!([])).await?;
    if without_spaces(&text_of(&typed)) != without_spaces(message) {
        return Err(Failure::permanent(format!("the message box changed the message to: {}", text_of(&typed))));
    }
    Ok(typed)
}

/// Gives false if there is no such button.
async fn click_send(page: &Page, frame: &Frame, settings: &BrowserSettings, takes_any: bool) -> Result<bool, Failure> {
    let start = Instant::now();
    loop {
        let outcome = page.call(frame, "clickSend", json!([settings.send_selector, takes_any])).await?;
        let fault = match (outcome.as_str(), &settings.send_selector) {
            (Some("missing"), None) => return Ok(false),
            (Some("missing"), Some(selector)) => format!("nothing matches `sendSelector`, which is `{selector}`"),
            (Some("disabled"), _) => "the button that sends the message stays disabled".into(),
            _ => return Ok(true),
        };
        if start.elapsed() > LONGEST_DISABLED {
            return Err(Failure::permanent(fault));
        }
        sleep(POLL).await;
    }
}

/// The frame with the likeliest box, which is then its chosen element, and that box's score.
async fn best_box(page: &Page, settings: &BrowserSettings) -> Result<Option<(Frame, f64)>, Failure> {
    let mut best = None::<(Frame, f64)>;
    for frame in page.frames().await? {
        let score = page.call(&frame, "chooseBox", json!([settings.input_selector])).await?.as_f64().unwrap_or(0.0);
        if score > best.as_ref().map_or(0.0, |(_, best)| *best) {
            best = Some((frame, score));
        }
    }
    Ok(best)
}

async fn wait_for_box(page: &Page, settings: &BrowserSettings, is_new_page: bool) -> Result<Frame, Failure> {
    let start = Instant::now();
    let (mut first_found, mut changed_at, mut last_glance) = (None, start, Value::Null);
    loop {
        if let Some((frame, score)) = best_box(page, settings).await? {
            let glance = page.call(&frame, "glance", json!([settings.busy_selector])).await?;
            let is_loading = page.network.activity.lock().awaited(Errand::LoadsCode).is_some();
            if glance != last_glance || glance["isBusy"] == true || is_loading {
                (changed_at, last_glance) = (Instant::now(), glance);
            }
            let is_at_rest = changed_at.elapsed() >= if score >= SURE_SCORE { REST } else { REST_IF_UNSURE };
            if !is_new_page || is_at_rest || first_found.get_or_insert_with(Instant::now).elapsed() > LONGEST_UNREST {
                return Ok(frame);
            }
        } else if start.elapsed() > LONGEST_SEARCH {
            return Err(no_box(page, settings).await?);
        }
        sleep(POLL).await;
    }
}

async fn no_box(page: &Page, settings: &BrowserSettings) -> Result<Failure, Failure> {
    let fault = match &settings.input_selector {
        Some(selector) => format!("nothing that can be typed into matches `inputSelector`, which is `{selector}`"),
        None => "found no message box; log in or open the chat with `steps`, or name the box in `inputSelector`".into(),
    };
    let glance = page.call(&page.main_frame, "glance", json!([null])).await?;
    let (shown, hint) = (text_of(&glance["text"]).replace('\n', " "), page.network.origins.lock().hint());
    Ok(Failure::permanent(format!("{fault}{hint}. The page shows: {}", shorten(&shown, 300))))
}
