//! Redis, a coordinator and its workers, as processes on loopback.

use std::{process::Command, time::Duration};

use anyhow::Result;

use crate::{
    process::{Process, free_address},
    scan::Scan,
};

/// A Redis that has just started grants no calls for two seconds, which a running farm does not pay.
const REDIS_WARM_UP: Duration = Duration::from_millis(2100);

pub struct Farm {
    pub coordinator_url: String,
    pub services: Vec<Process>,
}

impl Farm {
    pub fn start(scan: &Scan, coordinator_flags: &[&str], workers: u32, worker_flags: &[&str]) -> Result<Self> {
        let address = free_address()?;
        let mut redis = Command::new("redis-server");
        redis.args(["--bind", "127.0.0.1", "--port", &address.port().to_string(), "--save", ""]);
        let mut services = vec![scan.start("Redis", &mut redis)?.listening_on(address)?];
        let redis = format!("redis://{address}");

        let address = free_address()?;
        let mut coordinator = scan.redfarm(&["coordinator", "--listen", &address.to_string(), "--redis", &redis]);
        coordinator.env("REDFARM_HOME", scan.path("farm")).args(coordinator_flags);
        services.push(scan.start("coordinator", &mut coordinator)?.listening_on(address)?);
        let coordinator_url = format!("http://{address}");

        for number in 1..=workers {
            let mut worker = scan.redfarm(&["worker", "--coordinator", &coordinator_url, "--redis", &redis]);
            worker.args(["--allow-host", "127.0.0.1"]);
            services.push(scan.start(&format!("worker {number}"), worker.args(worker_flags))?);
        }
        std::thread::sleep(REDIS_WARM_UP);
        Ok(Self { coordinator_url, services })
    }
}
