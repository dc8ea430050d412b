//! One page in a context of its own, and the calls into its frames.

use super::devtools::DevTools;
use super::network::Network;
use crate::client::failure::{Cause, Failure};
use serde_json::{Value, json};
use std::sync::{Arc, LazyLock};
use std::time::Duration;
use tokio::time::{Instant, sleep, timeout};
use url::Url;

/// How often a page is looked at.
pub const POLL: Duration = Duration::from_millis(100);
/// How long an element may take to appear.
pub const LONGEST_SEARCH: Duration = Duration::from_secs(30);
/// A browser that takes longer to open or close a page is taken to hang.
const LONGEST_HOUSEKEEPING: Duration = Duration::from_secs(30);
/// Our scripts run in a world of this name, where the page's own cannot see or change them.
const WORLD: &str = "redfarm";

/// The modules as one script, whose functions are its world's globals.
static SCRIPTS: LazyLock<String> = LazyLock::new(|| {
    let modules = [
        include_str!("scripts/tree.mjs"),
        include_str!("scripts/selectors.mjs"),
        include_str!("scripts/controls.mjs"),
        include_str!("scripts/lines.mjs"),
        include_str!("scripts/echo.mjs"),
        include_str!("scripts/signs.mjs"),
        include_str!("scripts/turn.mjs"),
    ];
    let lines = modules.into_iter().flat_map(str::lines).filter(|line| !line.starts_with("import "));
    lines.flat_map(|line| [line.strip_prefix("export ").unwrap_or(line), "\n"]).collect()
});

/// How each context reaches the network.
#[derive(Clone)]
pub struct Route {
    pub proxy: String,
    pub bypassed_hosts: String,
    pub trusts_anyone: bool,
}

/// Closed when dropped, with its cookies and all else that it stored.
struct Context {
    devtools: DevTools,
    id: Value,
}

impl Drop for Context {
    fn drop(&mut self) {
        let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
        let (devtools, context) = (self.devtools.clone(), json!({ "browserContextId": self.id }));
        runtime.spawn(async move {
            if timeout(LONGEST_HOUSEKEEPING, devtools.call(None, "Target.disposeBrowserContext", context))
                .await
                .is_err()
            {
                devtools.close();
            }
        });
    }
}

pub struct Page {
    context: Context,
    session: String,
    pub main_frame: Frame,
    pub network: Arc<Network>,
}

/// A frame's id.
#[derive(Clone)]
pub struct Frame(Value);

impl Page {
    pub async fn open(devtools: DevTools, route: Route, network: Network) -> Result<Self, Failure> {
        let hangs = || Failure::new(Cause::Unreachable, "the browser does not respond");
        // As a task of its own it is not dropped half-way, with a context that nothing would close.
        let opening = tokio::spawn(async move {
            let opened = timeout(LONGEST_HOUSEKEEPING, Self::create(&devtools, route, network.into())).await;
            opened.inspect_err(|_| devtools.close())
        });
        opening.await.map_err(Failure::permanent)?.map_err(|_| hangs())?
    }

    async fn create(devtools: &DevTools, route: Route, network: Arc<Network>) -> Result<Self, Failure> {
        let proxy = json!({ "proxyServer": route.proxy, "proxyBypassList": route.bypassed_hosts });
        let id = devtools.call(None, "Target.createBrowserContext", proxy).await?["browserContextId"].take();
        let context = Context { devtools: devtools.clone(), id };
        let no_downloads = json!({ "behavior": "deny", "browserContextId": context.id });
        devtools.call(None, "Browser.setDownloadBehavior", no_downloads).await?;
        let blank = json!({ "url": "about:blank", "browserContextId": context.id, "width": 1280, "height": 900 });
        let target = devtools.call(None, "Target.createTarget", blank).await?["targetId"].take();
        let attached =
            devtools.call(None, "Target.attachToTarget", json!({ "targetId": target, "flatten": true })).await?;
        let session = attached["sessionId"].as_str().unwrap_or_default().to_owned();
        network.clone().watch(devtools, &session);
        let page = Self { context, session, main_frame: Frame(target), network };
        let commands = [
            ("Inspector.enable", json!({})),
            ("Page.enable", json!({})),
            ("Network.enable", json!({ "maxPostDataSize": 1 << 20 })),
            ("Network.setBypassServiceWorker", json!({ "bypass": true })),
            ("Fetch.enable", json!({})),
            ("Emulation.setFocusEmulationEnabled", json!({ "enabled": true })),
            ("Security.setIgnoreCertificateErrors", json!({ "ignore": route.trusts_anyone })),
            ("Page.addScriptToEvaluateOnNewDocument", json!({ "source": include_str!("scripts/guard.js") })),
            ("Page.addScriptToEvaluateOnNewDocument", json!({ "source": *SCRIPTS, "worldName": WORLD })),
        ];
        futures::future::try_join_all(commands.map(|(method, params)| page.command(method, params))).await?;
        Ok(page)
    }

    pub fn is_alive(&self) -> bool {
        self.context.devtools.is_alive(Some(&self.session))
    }

    pub async fn command(&self, method: &str, params: Value) -> Result<Value, Failure> {
        self.context.devtools.call(Some(&self.session), method, params).await
    }

    /// Returns once the document has begun to arrive.
    pub async fn navigate(&self, url: &Url) -> Result<(), Failure> {
        self.network.origins.lock().admit(url)?;
        let outcome = self.command("Page.navigate", json!({ "url": url.as_str() })).await?;
        if let Some(failure) = self.network.activity.lock().refused_document(&outcome["loaderId"]) {
            return Err(failure.during(format!("cannot open {url}")));
        }
        let Some(cause) = outcome["errorText"].as_str() else { return Ok(()) };
        let hint = if cause.contains("_CERT_") {
            "; to accept any certificate, set `tls.rejectUnauthorized: false`"
        } else {
            ""
        };
        let refusal = self.network.origins.lock().hint();
        Err(Failure::new(Cause::Unreachable, format!("cannot open {url}: {cause}{hint}{refusal}")))
    }

    /// The main one comes first.
    pub async fn frames(&self) -> Result<Vec<Frame>, Failure> {
        let tree = unless_replaced(self.command("Page.getFrameTree", json!({})).await)?;
        let (mut trees, mut frames) = (vec![&tree["frameTree"]], Vec::new());
        while let Some(tree) = trees.pop().filter(|tree| !tree.is_null()) {
            frames.push(Frame(tree["frame"]["id"].clone()));
            trees.extend(tree["childFrames"].as_array().into_iter().flatten().rev());
        }
        Ok(frames)
    }

    /// Calls a function of our scripts. Gives null if the frame has no document of ours, as while one replaces another.
    pub async fn call(&self, frame: &Frame, function: &str, arguments: Value) -> Result<Value, Failure> {
        let world = self.command("Page.createIsolatedWorld", json!({ "frameId": frame.0, "worldName": WORLD })).await;
        let call = json!({
            "executionContextId": unless_replaced(world)?["executionContextId"],
            "functionDeclaration": format!("(given) => typeof {function} === 'function' ? {function}(...given) : null"),
            "arguments": [{ "value": arguments }],
            "returnByValue": true,
            "userGesture": true,
        });
        value_of(unless_replaced(self.command("Runtime.callFunctionOn", call).await)?)
    }

    /// Runs JavaScript among the main frame's own scripts.
    pub async fn evaluate(&self, expression: &str) -> Result<Value, Failure> {
        let script = json!({ "expression": expression, "returnByValue": true, "awaitPromise": true });
        value_of(self.command("Runtime.evaluate", script).await?)
    }

    /// Calls a function in each frame until one gives more than null or false.
    pub async fn search(
        &self,
        function: &str,
        selector: &str,
        patience: Duration,
    ) -> Result<Option<(Frame, Value)>, Failure> {
        let start = Instant::now();
        loop {
            for frame in self.frames().await? {
                let found = self.call(&frame, function, json!([selector])).await?;
                if !found.is_null() && found != false {
                    return Ok(Some((frame, found)));
                }
            }
            if start.elapsed() >= patience {
                return Ok(None);
            }
            sleep(POLL).await;
        }
    }

    /// Puts a text in place of what the frame's chosen element holds. Gives its kind, such as `password`.
    pub async fn fill(&self, frame: &Frame, text: &str) -> Result<Value, Failure> {
        let kind = self.call(frame, "fill", json!([text])).await?;
        if kind == "editor" {
            self.command("Input.insertText", json!({ "text": text })).await?;
        } else {
            // Some pages enable their button only when a key is let go.
            self.press("End").await?;
        }
        Ok(kind)
    }

    /// `key` is Enter, Tab, Escape or End, in any case.
    pub async fn press(&self, key: &str) -> Result<(), Failure> {
        let (key, code, text) = match key.to_lowercase().as_str() {
            "enter" => ("Enter", 13, "\r"),
            "tab" => ("Tab", 9, ""),
            "escape" => ("Escape", 27, ""),
            _ => ("End", 35, ""),
        };
        for (kind, text) in [("keyDown", text), ("keyUp", "")] {
            let event = json!({ "type": kind, "key": key, "code": key, "windowsVirtualKeyCode": code, "text": text });
            unless_replaced(self.command("Input.dispatchKeyEvent", event).await)?;
        }
        Ok(())
    }
}

/// The browser refuses a command for a document that another is replacing.
fn unless_replaced(outcome: Result<Value, Failure>) -> Result<Value, Failure> {
    outcome.or_else(|failure| if failure.cause == Cause::Permanent { Ok(Value::Null) } else { Err(failure) })
}

fn value_of(mut outcome: Value) -> Result<Value, Failure> {
    let thrown = &outcome["exceptionDetails"];
    if thrown.is_null() {
        return Ok(outcome["result"]["value"].take());
    }
    let description = thrown["exception"]["description"].as_str().or(thrown["text"].as_str()).unwrap_or_default();
    Err(Failure::permanent(description.lines().next().unwrap_or_default().trim_start_matches("Error: ")))
}
