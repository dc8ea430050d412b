//! Each kind of connection, against loopback servers and child processes that speak its format.

mod configs;
mod http;
mod models;
mod processes;
mod retries;
mod services;
mod sessions;
mod sockets;
mod support;
