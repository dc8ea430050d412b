//! Child processes, and what the kernel says they cost.

use std::{
    fs::{self, File},
    net::{SocketAddr, TcpListener, TcpStream},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use wait4::{ResUse, Wait4};

const START_WITHIN: Duration = Duration::from_secs(20);
const LOG_LINES_SHOWN: usize = 20;

/// Over a process's whole life, start-up included.
#[derive(Clone, Copy)]
pub struct Cost {
    pub cpu: Duration,
    pub elapsed: Duration,
    pub peak_bytes: u64,
}

/// Killed when dropped, so that a failed benchmark leaves nothing running.
pub struct Process {
    name: String,
    /// Until it is reaped.
    child: Option<Child>,
    log: PathBuf,
    started: Instant,
}

impl Cost {
    pub fn megabytes(&self) -> f64 {
        self.peak_bytes as f64 / 1e6
    }
}

impl std::fmt::Display for Cost {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{:.1} MB, {:.2} s", self.megabytes(), self.elapsed.as_secs_f64())
    }
}

pub fn microseconds_each(cpu: Duration, count: impl Into<u64>) -> f64 {
    cpu.as_secs_f64() * 1e6 / count.into() as f64
}

pub fn free_address() -> Result<SocketAddr> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?)
}

impl Process {
    pub fn start(name: &str, command: &mut Command, folder: &Path) -> Result<Self> {
        let log = folder.join(format!("{name}.log"));
        let output = File::create(&log)?;
        command.current_dir(folder).stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
        let started = Instant::now();
        let child = command.spawn().with_context(|| format!("cannot start {}", command.get_program().display()))?;
        Ok(Self { name: name.to_owned(), child: Some(child), log, started })
    }

    pub fn listening_on(self, address: SocketAddr) -> Result<Self> {
        while TcpStream::connect(address).is_err() {
            ensure!(
                self.started.elapsed() < START_WITHIN,
                "{} does not listen on {address}{}",
                self.name,
                self.log_tail()
            );
            sleep(Duration::from_millis(10));
        }
        Ok(self)
    }

    /// Only where there is a `/proc`, which counts in hundredths of a second.
    pub fn cpu_so_far(&self) -> Option<Duration> {
        const FIELDS_BETWEEN_NAME_AND_USER_TIME: usize = 11;
        let status = fs::read_to_string(format!("/proc/{}/stat", self.child.as_ref()?.id())).ok()?;
        let times = status.rsplit_once(") ")?.1.split(' ').skip(FIELDS_BETWEEN_NAME_AND_USER_TIME).take(2);
        times.map(|ticks| Some(Duration::from_millis(10) * ticks.parse::<u32>().ok()?)).sum()
    }

    pub fn wait_for_exit(self, code: i32) -> Result<(String, Cost)> {
        self.reap(Some(code))
    }

    /// Fails if the process has already exited, since it then did not do all of its part.
    pub fn stop(mut self) -> Result<(String, Cost)> {
        self.child.as_mut().map_or(Ok(()), Child::kill)?;
        self.reap(None)
    }

    fn reap(mut self, expected_code: Option<i32>) -> Result<(String, Cost)> {
        let ResUse { status, rusage } = self.child.take().context("reaped twice")?.wait4()?;
        ensure!(status.code() == expected_code, "{} ended with {status}{}", self.name, self.log_tail());
        Ok((
            self.name.clone(),
            Cost { cpu: rusage.utime + rusage.stime, elapsed: self.started.elapsed(), peak_bytes: rusage.maxrss },
        ))
    }

    fn log_tail(&self) -> String {
        let log = fs::read_to_string(&self.log).unwrap_or_default();
        let lines: Vec<_> = log.lines().collect();
        format!("; its last output:\n{}", lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..].join("\n"))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Some(mut child) = self.child.take() {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}
