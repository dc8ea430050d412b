//! End-to-end tests of the binary, against scripted models on loopback and a real Redis.

mod access;
mod catalogue;
mod config;
mod connections;
mod deploy;
mod farm;
mod faults;
mod generation;
mod grading;
mod init;
mod limits;
mod lists;
mod metrics;
mod outputs;
mod real_model;
mod recovery;
mod reports;
mod revisit;
mod scalars;
mod scan;
mod slips;
mod strategies;
mod strategy_limits;
mod support;
mod tracing;
mod variables;
