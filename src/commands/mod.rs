//! What the binary does.

mod banner;
mod health;
mod logs;
mod park_delay;
mod serve;
mod service;
mod token;

use crate::config::Command;
use std::{io::Write, process::ExitCode};

pub fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Serve(flags) => return serve::run(*flags),
        Command::Token(flags) => print(&(token::mint(flags)? + "\n"))?,
        Command::Openapi => print(&crate::api::openapi())?,
        Command::Health { listen } => health::check(listen)?,
    }
    Ok(ExitCode::SUCCESS)
}

/// `print!` would panic on a closed pipe.
fn print(text: &str) -> anyhow::Result<()> {
    Ok(std::io::stdout().write_all(text.as_bytes())?)
}
