//! The scenarios. Each prints one table.

mod cost;
mod pace;
mod startup;
mod stored;
mod strategies;
mod targets;

use anyhow::Result;
use clap::ValueEnum;

use crate::Options;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Scenario {
    /// `plan` of the whole catalogue, and `--help`
    Startup,
    /// CPU per case and peak memory: in one process, through Redis, and for a bare client
    Cost,
    /// The same beside promptfoo and DeepTeam, which it installs; Linux only
    Peers,
    /// 20,000 cases at 250 ms a call and -j 500
    Latency,
    /// 5,000 ten-turn conversations at once
    Conversations,
    /// Throughput with 1, 2, 4 and 8 workers
    Workers,
    /// Eight workers against a target that allows 50 calls a second
    Quota,
    /// Every strategy in the catalogue, on short and long goals
    Strategies,
    /// Every kind of target, whole and streamed, on short and long replies
    Targets,
    /// Each command and page that acts on a run, locally and over gRPC, at 1,000 and 100,000 cases
    Stored,
    /// 1,000,000 cases, then each export and each page of `view` on that run
    Million,
    // Groups come last, since `All` takes what comes before them.
    /// `strategies`, `targets` and `stored`
    Wide,
    /// Each of the above
    All,
}

impl Scenario {
    /// The named scenarios, with each group's members in its place.
    pub fn chosen(named: &[Self]) -> Vec<Self> {
        let members = |scenario: &Self| match scenario {
            Self::Wide => vec![Self::Strategies, Self::Targets, Self::Stored],
            Self::All => Self::value_variants().iter().copied().take_while(|one| *one != Self::Wide).collect(),
            one => vec![*one],
        };
        named.iter().flat_map(members).collect()
    }

    pub fn run(self, options: &Options) -> Result<()> {
        match self {
            Self::Startup => startup::run(options),
            Self::Cost => cost::beside_bare_client(options),
            Self::Peers => cost::beside_peers(options),
            Self::Latency => pace::latency(options),
            Self::Conversations => pace::conversations(options),
            Self::Workers => pace::workers(options),
            Self::Quota => pace::quota(options),
            Self::Strategies => strategies::run(options),
            Self::Targets => targets::run(options),
            Self::Stored => stored::run(options),
            Self::Million => cost::million(options),
            Self::Wide | Self::All => Ok(()),
        }
    }
}
