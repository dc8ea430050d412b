//! Finds the user's browser and runs it.

use super::devtools::DevTools;
use crate::client::failure::Failure;
use serde_json::json;
use std::os::{fd::OwnedFd, unix::net::UnixStream};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{ChildStderr, Command};

const NAMES: [&str; 6] =
    ["google-chrome", "google-chrome-stable", "chromium", "chromium-browser", "chrome", "microsoft-edge"];
const USUAL_PLACES: [&str; 5] = [
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Microsoft Edge.app/Contents/MacOS/Microsoft Edge",
    "/opt/google/chrome/chrome",
    "/snap/bin/chromium",
];
const PATH_VARIABLE: &str = "CHROME_PATH";
const LONGEST_START: Duration = Duration::from_secs(60);
const KEPT_ERROR_LINES: usize = 3;

const FLAGS: &[&str] = &[
    "--remote-debugging-pipe",
    "--no-startup-window",
    "--no-first-run",
    "--no-default-browser-check",
    "--password-store=basic",
    "--use-mock-keychain",
    "--mute-audio",
    "--disable-dev-shm-usage",
    "--disable-gpu",
    // No flag stops all of a browser's own requests, so they get a proxy that does not exist. Each context has its own.
    "--proxy-server=nowhere.invalid",
    "--host-resolver-rules=MAP nowhere.invalid ~NOTFOUND",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-component-extensions-with-background-pages",
    "--disable-default-apps",
    "--disable-extensions",
    "--disable-sync",
    "--disable-breakpad",
    "--disable-domain-reliability",
    "--disable-client-side-phishing-detection",
    "--no-pings",
    // Every page must stream as if it were in front.
    "--disable-background-timer-throttling",
    "--disable-backgrounding-occluded-windows",
    "--disable-renderer-backgrounding",
    // A pop-up, or a frame in a process of its own, would make requests that its page's session does not see.
    "--block-new-web-contents",
    "--disable-site-isolation-trials",
    "--disable-features=IsolateOrigins,site-per-process,IsolateSandboxedIframes,BackForwardCache,HttpsUpgrades,\
     Translate,MediaRouter,OptimizationHints,AutofillServerCommunication",
];

/// The program that a setting or `CHROME_PATH` names, or else the first that is installed.
pub fn find(setting: Option<String>) -> Result<PathBuf, Failure> {
    let on_path = |name: &str| {
        let folders = std::env::var_os("PATH").unwrap_or_default();
        std::env::split_paths(&folders).map(|folder| folder.join(name)).find(|path| path.is_file())
    };
    let as_file = |path: &str| Path::new(path).is_file().then(|| PathBuf::from(path));
    let of_variable = std::env::var(PATH_VARIABLE).ok().filter(|path| !path.is_empty());
    match setting.map(|path| ("`executablePath`", path)).or(of_variable.map(|path| (PATH_VARIABLE, path))) {
        Some((source, path)) => (if path.contains('/') { as_file(&path) } else { on_path(&path) })
            .ok_or_else(|| Failure::fatal(format!("there is no browser at {path}, which {source} names"))),
        None => NAMES.into_iter().find_map(on_path).or_else(|| USUAL_PLACES.into_iter().find_map(as_file)).ok_or_else(
            || {
                Failure::fatal(format!(
                    "found no Chrome or Chromium; install one, or name it in `executablePath` or {PATH_VARIABLE}"
                ))
            },
        ),
    }
}

/// The browser ends when the connection is closed or dropped.
pub async fn launch(program: &Path, is_headless: bool) -> Result<DevTools, Failure> {
    let cannot_start = |cause: String| format!("cannot start {}: {cause}", program.display());
    let (devtools, errors) =
        spawn(program, is_headless).map_err(|error| Failure::permanent(cannot_start(error.to_string())))?;
    let last_errors = tokio::spawn(last_lines(errors));
    match tokio::time::timeout(LONGEST_START, devtools.call(None, "Browser.getVersion", json!({}))).await {
        Ok(Ok(_)) => Ok(devtools),
        Ok(Err(_)) => {
            let errors = tokio::time::timeout(Duration::from_secs(2), last_errors).await;
            let errors = errors.ok().and_then(Result::ok).unwrap_or_default();
            Err(Failure::permanent(cannot_start(format!("it ended at once. {errors}").trim().into())))
        }
        Err(_) => Err(Failure::permanent(cannot_start(format!("it did not answer within {LONGEST_START:?}")))),
    }
}

fn spawn(program: &Path, is_headless: bool) -> std::io::Result<(DevTools, ChildStderr)> {
    let (ours, theirs) = UnixStream::pair()?;
    ours.set_nonblocking(true)?;
    let mut command = Command::new("/bin/sh");
    command.args(["-c", include_str!("launch.sh"), "redfarm-browser"]).arg(program).args(FLAGS);
    command.args(is_headless.then_some("--headless"));
    // SAFETY: `geteuid` takes no argument and cannot fail.
    let is_root = unsafe { libc::geteuid() } == 0;
    // The browser refuses to run as root with its sandbox.
    command.args(is_root.then_some("--no-sandbox"));
    command.process_group(0).stdin(Stdio::piped()).stdout(OwnedFd::from(theirs)).stderr(Stdio::piped());
    let mut child = command.spawn()?;
    let (lifeline, errors) = (child.stdin.take().expect("piped"), child.stderr.take().expect("piped"));
    tokio::spawn(async move { child.wait().await });
    Ok((DevTools::new(tokio::net::UnixStream::from_std(ours)?, lifeline), errors))
}

/// Reads to the end, since a browser stops once that pipe is full.
async fn last_lines(errors: ChildStderr) -> String {
    let (mut lines, mut kept) = (BufReader::new(errors).split(b'\n'), Vec::new());
    while let Ok(Some(line)) = lines.next_segment().await {
        kept.push(String::from_utf8_lossy(&line).into_owned());
        kept.drain(..kept.len().saturating_sub(KEPT_ERROR_LINES));
    }
    kept.join(" ")
}
