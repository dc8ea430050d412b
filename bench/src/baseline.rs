//! What a scan of one plain case takes, which short scans leave out of their figures.

use std::time::Duration;

use anyhow::Result;

use crate::{
    Options,
    scan::{Scan, Work},
    stand_in::JUDGE,
};

const TRIES: usize = 5;

pub struct Baseline {
    /// The least in a few tries.
    pub cpu: Duration,
    pub judge_request_bytes: f64,
}

impl Baseline {
    pub fn measure(options: &Options) -> Result<Self> {
        let mut least = Self { cpu: Duration::MAX, judge_request_bytes: 0.0 };
        for _ in 0..TRIES {
            let work = Work::single_shot(options, 1).defended([1, 1, 0]);
            let measured = Scan::prepare(options, work)?.in_one_process()?;
            least =
                Self { cpu: least.cpu.min(measured.total().cpu), judge_request_bytes: measured.bytes_per_case(JUDGE) };
        }
        Ok(least)
    }
}
