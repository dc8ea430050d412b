//! A child process that answers JSON-RPC requests, a line each.

use crate::client::Received;
use crate::client::{failure::Failure, json::well_formed, transport::RawBody};
use parking_lot::Mutex;
use serde_json::{Value, json};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::task::JoinHandle;

const KEPT_STDERR_LINES: usize = 8;
const LONGEST_STDERR_LINE: u64 = 16 << 10;

/// Killed when dropped, with all that it started, so a time-out leaves nothing running.
pub struct Process {
    child: Child,
    stdin: Option<ChildStdin>,
    stdout: BufReader<ChildStdout>,
    last_errors: Arc<Mutex<Vec<String>>>,
    stderr_reader: JoinHandle<()>,
    requests: u64,
}

impl Process {
    pub fn spawn(words: &[String], variables: &[(String, String)]) -> Result<Self, Failure> {
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).envs(variables.iter().cloned()).kill_on_drop(true);
        #[cfg(unix)]
        command.process_group(0);
        let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child = spawned.map_err(|error| {
            let message = format!("cannot start `{}`: {error}", words[0]);
            if error.kind() == std::io::ErrorKind::NotFound {
                Failure::fatal(message)
            } else {
                Failure::permanent(message)
            }
        })?;
        let (mut stderr, last_errors) =
            (BufReader::new(child.stderr.take().expect("piped")), Arc::<Mutex<Vec<_>>>::default());
        let lines = last_errors.clone();
        let stderr_reader = tokio::spawn(async move {
            let mut line = Vec::new();
            while (&mut stderr).take(LONGEST_STDERR_LINE).read_until(b'\n', &mut line).await.is_ok_and(|read| read > 0)
            {
                let mut lines = lines.lock();
                lines.push(String::from_utf8_lossy(&std::mem::take(&mut line)).into_owned());
                if lines.len() > KEPT_STDERR_LINES {
                    lines.remove(0);
                }
            }
        });
        let stdout = BufReader::new(child.stdout.take().expect("piped"));
        Ok(Self { stdin: child.stdin.take(), stdout, child, last_errors, stderr_reader, requests: 0 })
    }

    pub fn is_running(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    /// Waits for the process to end. Gives its status and the end of its standard error.
    async fn wait(&mut self) -> Result<(std::process::ExitStatus, String), Failure> {
        let status = self.child.wait().await.map_err(Failure::permanent)?;
        // A process that it started may hold the pipe open.
        tokio::time::timeout(Duration::from_secs(1), &mut self.stderr_reader).await.ok();
        Ok((status, self.last_errors.lock().concat().trim().into()))
    }

    async fn death(&mut self) -> Failure {
        self.stdin = None;
        let ended = self.wait().await;
        ended.map_or_else(
            |failure| failure,
            |(status, errors)| Failure::permanent(format!("the process ended ({status}): {errors}")),
        )
    }

    /// Everything that a one-shot command prints. If it fails, that stays in `body`.
    pub async fn output(mut self, cap: usize, body: &mut RawBody) -> Result<String, Failure> {
        self.stdin = None;
        (&mut self.stdout).take(cap as u64 + 1).read_to_end(&mut body.bytes).await.map_err(Failure::permanent)?;
        if body.bytes.len() > cap {
            return Err(Failure::too_large(cap));
        }
        let (status, errors) = self.wait().await?;
        let output = body.text().trim().to_owned();
        if !status.success() || !errors.is_empty() && output.is_empty() {
            body.bytes.extend(["\n", &errors].concat().bytes());
            return Err(Failure::permanent(format!("the command failed ({status}): {errors} {output}")));
        }
        body.bytes.clear();
        Ok(output)
    }

    pub async fn write(&mut self, message: &Value) -> Result<(), Failure> {
        let Some(stdin) = &mut self.stdin else { return Err(Failure::permanent("the process has ended")) };
        match stdin.write_all(format!("{message}\n").as_bytes()).await {
            Ok(()) => Ok(()),
            Err(_) => Err(self.death().await),
        }
    }

    /// The next line. One that is too long or breaks off stays in `line`, and a read that was given up goes on from there.
    pub async fn read_line(&mut self, cap: usize, line: &mut RawBody) -> Result<String, Failure> {
        let room = cap.saturating_add(1).saturating_sub(line.bytes.len());
        match (&mut self.stdout).take(room as u64).read_until(b'\n', &mut line.bytes).await {
            Ok(_) if line.bytes.len() > cap => Err(Failure::too_large(cap)),
            Ok(_) if line.bytes.ends_with(b"\n") => Ok(std::mem::take(line).text().into()),
            _ => Err(self.death().await),
        }
    }

    /// Gives the response. Other lines, such as a script's own prints, are passed over.
    pub async fn request(
        &mut self,
        method: &str,
        params: &Value,
        cap: usize,
        received: &mut Received,
    ) -> Result<Value, Failure> {
        self.requests += 1;
        self.write(&json!({ "jsonrpc": "2.0", "id": self.requests, "method": method, "params": params })).await?;
        loop {
            let line = self.read_line(cap, &mut received.body).await?;
            let message: Value = serde_json::from_str(&well_formed(&line)).unwrap_or_default();
            if message["jsonrpc"] == "2.0" && message["id"] == self.requests && message.get("method").is_none() {
                return Ok(message);
            }
        }
    }
}

#[cfg(unix)]
impl Drop for Process {
    fn drop(&mut self) {
        // A child that has been waited for has no id, so this is never the reused id of another process.
        if let Some(group) = self.child.id().and_then(|id| libc::pid_t::try_from(id).ok()) {
            // SAFETY: `killpg` takes no pointer.
            unsafe { libc::killpg(group, libc::SIGKILL) };
        }
    }
}

/// Long-lived processes between calls. Each serves one call at a time, so that its death costs one case.
#[derive(Default)]
pub struct Idle(Mutex<Vec<Process>>);

impl Idle {
    pub fn take(&self) -> Option<Process> {
        let mut idle = self.0.lock();
        idle.retain_mut(Process::is_running);
        idle.pop()
    }

    pub fn put(&self, process: Process) {
        self.0.lock().push(process);
    }
}
