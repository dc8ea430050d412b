//! A real Redis, a coordinator and workers, as processes on loopback.

use super::{Process, Project, wait_until};
use std::net::{TcpListener, TcpStream};
use std::process::Command;

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

pub fn wait_for_port(port: u16) {
    wait_until("the port is open", || TcpStream::connect(("127.0.0.1", port)).is_ok());
}

pub struct Farm<'a> {
    project: &'a Project,
    pub redis_port: u16,
    pub port: u16,
    /// For the coordinator and every worker.
    pub variables: Vec<(&'static str, String)>,
}

impl<'a> Farm<'a> {
    pub fn new(project: &'a Project) -> Self {
        Self { project, redis_port: free_port(), port: free_port(), variables: Vec::new() }
    }

    /// The argument that points a command at this farm.
    pub fn flag(&self) -> String {
        format!("--coordinator http://127.0.0.1:{}", self.port)
    }

    pub fn redis(&self) -> Process {
        self.redis_with(&[])
    }

    pub fn redis_with(&self, options: &[&str]) -> Process {
        let mut command = Command::new("redis-server");
        command
            .args(["--bind", "127.0.0.1", "--save", "", "--port", &self.redis_port.to_string()])
            .args(options)
            .current_dir(self.project.path(""));
        let redis = self.project.spawn(&mut command);
        wait_for_port(self.redis_port);
        redis
    }

    fn service(&self, arguments: &str, home: &str) -> Process {
        let mut command = self.project.command(&format!("{arguments} --redis redis://127.0.0.1:{}", self.redis_port));
        self.project.spawn(command.env("REDFARM_HOME", self.project.path(home)).envs(self.variables.clone()))
    }

    pub fn coordinator(&self, flags: &str) -> Process {
        let coordinator = self.service(&format!("coordinator --listen 127.0.0.1:{} {flags}", self.port), "farm");
        wait_for_port(self.port);
        coordinator
    }

    /// Returns once the coordinator knows of it.
    pub fn worker(&self, flags: &str) -> Process {
        let worker = self.service(&format!("worker {} {flags}", self.flag()), "worker");
        wait_until("the worker enlists", || worker.stderr().contains("enlisted"));
        worker
    }
}
