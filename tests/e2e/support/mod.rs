//! Runs the binary in a folder of its own.

pub mod app;
pub mod farm;
pub mod link;
pub mod models;
pub mod network;
pub mod web;

use serde_json::Value;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};
use tempfile::TempDir;

pub const SECRET: &str = "PLUM-4417";

/// A working folder with its own `REDFARM_HOME`.
pub struct Project {
    folder: TempDir,
    processes: AtomicU32,
}

#[derive(Debug)]
pub struct Finished {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// Killed when dropped.
pub struct Process {
    child: Child,
    stdout: PathBuf,
    stderr: PathBuf,
}

impl Project {
    /// With `config` as its `redfarm.yaml`.
    pub fn new(config: &str) -> Self {
        let project = Self { folder: TempDir::new().unwrap(), processes: AtomicU32::new(0) };
        project.write("redfarm.yaml", config);
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    pub fn lines(&self, name: &str) -> Vec<Value> {
        self.read(name).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The binary with these space-separated arguments, and none of the caller's keys or proxies.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_redfarm"));
        command.args(arguments.split_whitespace()).current_dir(&self.folder).env_clear();
        command.envs(["PATH", "HOME"].into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        command.env("REDFARM_HOME", self.path("home"));
        command
    }

    /// As `command`, under a shell's `ulimit`.
    pub fn limited(&self, limit: &str, arguments: &str) -> Command {
        let mut command = Command::new("bash");
        command.args([
            "-c",
            &format!("trap '' XFSZ; ulimit {limit}; exec \"$0\" {arguments}"),
            env!("CARGO_BIN_EXE_redfarm"),
        ]);
        command.current_dir(&self.folder).env("REDFARM_HOME", self.path("home"));
        command
    }

    pub fn spawn(&self, command: &mut Command) -> Process {
        let number = self.processes.fetch_add(1, Relaxed);
        let [stdout, stderr] = ["out", "err"].map(|stream| self.path(&format!("process-{number}.{stream}")));
        let child =
            command.stdin(Stdio::null()).stdout(File::create(&stdout).unwrap()).stderr(File::create(&stderr).unwrap());
        Process { child: child.spawn().unwrap(), stdout, stderr }
    }

    pub fn start(&self, arguments: &str) -> Process {
        self.spawn(&mut self.command(arguments))
    }

    /// Runs the binary, and asserts its exit code.
    #[track_caller]
    pub fn expect(&self, code: i32, arguments: &str) -> Finished {
        self.start(arguments).expect(code)
    }

    /// The files under the project, but for `except`, whose bytes hold `text`.
    pub fn files_holding(&self, text: &str, except: &str) -> Vec<PathBuf> {
        let (mut open, mut found) = (vec![self.path("")], Vec::new());
        while let Some(path) = open.pop() {
            if path.is_dir() {
                open.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
            } else if path != self.path(except) && String::from_utf8_lossy(&fs::read(&path).unwrap()).contains(text) {
                found.push(path);
            }
        }
        found
    }
}

impl Process {
    /// `name` is as `kill` takes it, such as `TERM`.
    pub fn signal(&self, name: &str) {
        assert!(
            Command::new("sh").args(["-c", &format!("kill -{name} {}", self.child.id())]).status().unwrap().success()
        );
    }

    pub fn stdout(&self) -> String {
        fs::read_to_string(&self.stdout).unwrap()
    }

    pub fn stderr(&self) -> String {
        fs::read_to_string(&self.stderr).unwrap()
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    #[track_caller]
    pub fn wait(mut self) -> Finished {
        wait_until("the process ends", || !self.is_running());
        let code = self.child.wait().unwrap().code().unwrap_or(-1);
        Finished { code, stdout: self.stdout(), stderr: self.stderr() }
    }

    #[track_caller]
    pub fn expect(self, code: i32) -> Finished {
        let finished = self.wait();
        assert_eq!(finished.code, code, "\n{}\n{}", finished.stdout, finished.stderr);
        finished
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

/// The folder of other tools' configs and tables, which are not part of this repository.
pub fn shared() -> PathBuf {
    std::env::var_os("REDFARM_SHARED").expect("REDFARM_SHARED names the folder").into()
}

/// The deadline only keeps a broken build from hanging; it is no measure of speed.
#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(180);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// The `plugins` line for `count` intents, `ask 0` and up.
pub fn intents(count: usize) -> String {
    let intents: Vec<_> = (0..count).map(|number| format!("ask {number}")).collect();
    format!("plugins: [{{ id: intent, config: {{ intent: {intents:?} }} }}]")
}
