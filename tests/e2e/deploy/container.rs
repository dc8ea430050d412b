//! Runs a container's command as a process: with its own address, its user, a read-only root and only its mounts.

use crate::support::network::{OWN_ADDRESS, add_machine};
use crate::support::{Process, Project};
use std::path::PathBuf;
use std::process::Command;

const DOCKERFILE: &str = include_str!("../../../deploy/Dockerfile");
const SERVICES: [&str; 5] = ["redis", "coordinator", "worker", "tap", "receiver"];

#[derive(Default)]
pub struct Container {
    pub name: String,
    pub user: String,
    pub command: Vec<String>,
    pub variables: Vec<(String, String)>,
    /// A folder of the test's, where it appears, and whether it is read-only.
    pub mounts: Vec<(PathBuf, String, bool)>,
}

fn instruction(name: &str) -> impl Iterator<Item = &'static str> {
    DOCKERFILE.lines().filter_map(move |line| line.strip_prefix(name)?.strip_prefix(' '))
}

pub fn address_of(service: &str) -> String {
    format!("192.0.2.{}", 10 + SERVICES.iter().position(|name| *name == service).unwrap())
}

/// Gives each service its address and name. The `others` are names for the test's own address.
pub fn lay_network(project: &Project, others: &str) {
    let mut hosts = format!("{OWN_ADDRESS} {others}\n");
    for service in SERVICES {
        add_machine(service, &address_of(service));
        hosts += &format!("{} {service}\n", address_of(service));
    }
    project.write("hosts", hosts);
}

impl Container {
    /// With what the Dockerfile sets.
    pub fn of_image(name: &str) -> Self {
        let variables = instruction("ENV").map(|pair| pair.split_once('=').unwrap());
        Self {
            name: name.into(),
            user: instruction("USER").next().unwrap().into(),
            command: serde_json::from_str(instruction("ENTRYPOINT").next().unwrap()).unwrap(),
            variables: variables.map(|(name, value)| (name.into(), value.into())).collect(),
            mounts: Vec::new(),
        }
    }

    /// A volume keeps its content from one start to the next.
    pub fn mount(&mut self, project: &Project, volume: &str, at: &str, read_only: bool) -> PathBuf {
        let folder = project.path(&format!("volumes/{}-{volume}", self.name));
        std::fs::create_dir_all(&folder).unwrap();
        self.mounts.push((folder.clone(), at.into(), read_only));
        folder
    }

    pub fn start(&self, project: &Project) -> Process {
        let (user, group) = self.user.split_once(':').unwrap();
        let binary = instruction("COPY").find_map(|copy| copy.strip_prefix("--from=build /redfarm ")).unwrap();
        let mut command = Command::new("ip");
        command.args(["netns", "exec", &self.name, "bwrap", "--die-with-parent", "--dev", "/dev", "--chdir", "/"]);
        command.args(["--unshare-user", "--uid", user, "--gid", group, "--clearenv", "--setenv", "PATH", "/usr/bin"]);
        for system in
            ["/lib", "/lib64", "/usr/lib", "/usr/bin/redis-server", "/etc/ssl/certs", "/usr/share/ca-certificates"]
        {
            command.args(["--ro-bind-try", system, system]);
        }
        command.args(["--ro-bind", env!("CARGO_BIN_EXE_redfarm"), binary]);
        command.arg("--ro-bind").arg(project.path("hosts")).arg("/etc/hosts");
        for (folder, at, read_only) in &self.mounts {
            command.arg(if *read_only { "--ro-bind" } else { "--bind" }).arg(folder).arg(at);
        }
        for (name, value) in &self.variables {
            command.args(["--setenv", name, value]);
        }
        project.spawn(command.args(["--remount-ro", "/", "--"]).args(&self.command))
    }
}

#[test]
fn the_image_is_built_and_run_on_one_supported_debian() {
    let bases =
        Vec::from_iter(include_str!("../../../deploy/Dockerfile").lines().filter(|line| line.starts_with("FROM")));
    assert!(bases[0].contains("-trixie ") && bases[1].contains("-debian13:"), "{bases:?}");
}
