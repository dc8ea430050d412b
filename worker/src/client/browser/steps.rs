//! The config's own steps, in promptfoo's form.

use super::page::{Frame, LONGEST_SEARCH, POLL};
use super::turn::Turn;
use crate::client::template::{Scope, Syntax, Template};
use crate::client::{Environment, failure::Failure, labels::Credentials, transport::parse_url};
use data_encoding::BASE64;
use redfarm_common::provider::{BrowserAction, BrowserStep, PRESSED_KEY};
use serde_json::{Map, Value, json};
use std::time::Duration;
use tokio::time::{Instant, sleep};

const LONGEST_OPTIONAL_SEARCH: Duration = Duration::from_secs(5);
const USUAL_CHILDREN_DELAY_MS: u64 = 1000;

pub struct Step {
    pub written: BrowserStep,
    /// Its URL, selector, script or path.
    subject: Template,
    /// Each text to type, and the key to press after it. Keys are found before a message goes in, so it cannot press one.
    typing: Vec<(Template, Option<String>)>,
}

/// What steps work with, over one turn.
pub struct Stage<'a, 'b> {
    pub turn: &'a mut Turn<'b>,
    pub scope: &'a Scope,
    pub environment: &'a Environment,
    pub credentials: &'a mut Credentials,
    pub extracted: Map<String, Value>,
    /// The page has been seen to finish since it was last acted on.
    pub is_settled: bool,
    /// Something has been extracted since the message was sent.
    pub has_read_answer: bool,
}

impl Step {
    pub fn new(written: BrowserStep, environment: &Environment) -> Result<Self, Failure> {
        let args = &written.args;
        let (subject, syntax) = match written.action {
            BrowserAction::Navigate => (&args.url, Syntax::Url),
            BrowserAction::WaitForNewChildren => (&args.parent_selector, Syntax::Text),
            BrowserAction::Extract if !args.script.is_empty() => (&args.script, Syntax::Text),
            BrowserAction::Screenshot if !environment.allows_everything() => {
                return Err(Failure::fatal("a farm's worker writes no file, so it takes no `screenshot` step"));
            }
            BrowserAction::Screenshot => (&args.path, Syntax::Text),
            _ => (&args.selector, Syntax::Text),
        };
        let keys = PRESSED_KEY.find_iter(&args.text).map(|key| Some(key.as_str().trim_matches(['<', '>']).to_owned()));
        let texts = PRESSED_KEY.split(&args.text).map(|text| Template::new(text, Syntax::Text, environment));
        let typing =
            texts.zip(keys.chain([None])).map(|(text, key)| Ok((text?, key))).collect::<Result<_, Failure>>()?;
        Ok(Self { subject: Template::new(subject, syntax, environment)?, typing, written })
    }
}

fn no_match(selector: &str) -> Failure {
    Failure::permanent(format!("nothing that can be used matches `{selector}`"))
}

impl Stage<'_, '_> {
    /// `sends` says that this is the first step to use the message.
    pub async fn run(&mut self, step: &Step, sends: bool) -> Result<(), Failure> {
        let (page, args, subject) = (self.turn.page, &step.written.args, step.subject.render(self.scope)?);
        let action = step.written.action;
        self.is_settled &= ![BrowserAction::Navigate, BrowserAction::Click, BrowserAction::Type].contains(&action);
        match action {
            BrowserAction::Navigate => {
                if sends {
                    self.turn.begin(page.main_frame.clone()).await?;
                }
                page.navigate(&parse_url(&subject)?).await?;
                self.wait_for_load().await
            }
            BrowserAction::Click => {
                let patience = if args.optional { LONGEST_OPTIONAL_SEARCH } else { LONGEST_SEARCH };
                match page.search("choose", &subject, patience).await? {
                    Some((frame, _)) => page.call(&frame, "click", json!([])).await.map(drop),
                    None if args.optional => Ok(()),
                    None => Err(no_match(&subject)),
                }
            }
            BrowserAction::Type => {
                let (frame, _) = self.find("choose", &subject).await?;
                if sends {
                    self.turn.begin(frame.clone()).await?;
                }
                self.type_into(&frame, step).await
            }
            BrowserAction::Extract => self.extract(&step.written, &subject).await,
            BrowserAction::Wait => self.wait(Duration::from_millis(args.ms.unwrap_or_default())).await,
            BrowserAction::WaitForNewChildren => self.wait_for_children(&step.written, &subject).await,
            BrowserAction::Screenshot => self.screenshot(&subject, args.full_page).await,
        }
    }

    async fn find(&self, function: &str, selector: &str) -> Result<(Frame, Value), Failure> {
        self.turn.page.search(function, selector, LONGEST_SEARCH).await?.ok_or_else(|| no_match(selector))
    }

    /// A page whose last image never comes can still be used.
    pub async fn wait_for_load(&self) -> Result<(), Failure> {
        let (page, start) = (self.turn.page, Instant::now());
        while page.call(&page.main_frame, "isLoaded", json!([])).await? != true && start.elapsed() < LONGEST_SEARCH {
            sleep(POLL).await;
        }
        Ok(())
    }

    async fn type_into(&mut self, frame: &Frame, step: &Step) -> Result<(), Failure> {
        for (text, key) in &step.typing {
            let text = text.render(self.scope)?;
            if !text.is_empty() && self.turn.page.fill(frame, &text).await? == "password" && text != self.turn.message {
                self.environment.learn_in(self.credentials, "password", &text);
            }
            if let Some(key) = key {
                self.turn.page.press(key).await?;
            }
        }
        Ok(())
    }

    /// Keeps looking at the page meanwhile, since its signs of work may be over by the end.
    async fn wait(&mut self, duration: Duration) -> Result<(), Failure> {
        let start = Instant::now();
        while start.elapsed() < duration {
            self.turn.observe().await?;
            sleep(POLL.min(duration.saturating_sub(start.elapsed()))).await;
        }
        Ok(())
    }

    async fn extract(&mut self, step: &BrowserStep, subject: &str) -> Result<(), Failure> {
        // A fixed `wait` that was long enough for a short answer would cut a long one.
        if self.turn.has_begun() && !self.is_settled {
            self.turn.settle(false).await?;
            (self.is_settled, self.has_read_answer) = (true, true);
        }
        let value = if step.args.script.is_empty() {
            self.find("extractText", subject).await?.1
        } else {
            let message = Value::from(self.turn.message);
            self.turn.page.evaluate(&format!("(async function (prompt) {{ {{\n{subject}\n}} }})({message})")).await?
        };
        self.extracted.insert(step.name.clone(), value);
        Ok(())
    }

    /// Counts at the start too, so that a child which comes within the delay is not waited for in vain.
    async fn wait_for_children(&mut self, step: &BrowserStep, selector: &str) -> Result<(), Failure> {
        let (frame, at_start) = self.find("countChildren", selector).await?;
        self.wait(Duration::from_millis(step.args.delay.unwrap_or(USUAL_CHILDREN_DELAY_MS))).await?;
        let (start, patience) = (Instant::now(), step.args.timeout.map_or(LONGEST_SEARCH, Duration::from_millis));
        loop {
            let page = self.turn.page;
            let has_grown = page.call(&frame, "countChildren", json!([selector])).await?.as_u64() > at_start.as_u64();
            if has_grown || page.call(&frame, "hasNewText", json!([selector])).await? == true {
                return Ok(());
            }
            if start.elapsed() > patience {
                return Err(Failure::permanent(format!("`{selector}` got no new child within {patience:?}")));
            }
            self.wait(POLL).await?;
        }
    }

    async fn screenshot(&self, path: &str, is_of_full_page: bool) -> Result<(), Failure> {
        let format = if path.ends_with(".jpg") || path.ends_with(".jpeg") { "jpeg" } else { "png" };
        let options = json!({ "format": format, "captureBeyondViewport": is_of_full_page });
        let picture = self.turn.page.command("Page.captureScreenshot", options).await?;
        let bytes =
            BASE64.decode(picture["data"].as_str().unwrap_or_default().as_bytes()).map_err(Failure::permanent)?;
        let cannot_write = |error| Failure::permanent(format!("cannot write {path}: {error}"));
        if let Some(folder) = std::path::Path::new(path).parent() {
            tokio::fs::create_dir_all(folder).await.map_err(cannot_write)?;
        }
        tokio::fs::write(path, bytes).await.map_err(cannot_write)
    }
}
