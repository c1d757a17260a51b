//! What the binary does.

mod health;
mod logs;
mod park_delay;
mod serve;
mod token;

use crate::config::Command;
use std::io::Write;

pub fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Serve(flags) => serve::run(&flags),
        Command::Token(flags) => print(&(token::mint(flags)? + "\n")),
        Command::Openapi => print(&crate::api::openapi()),
        Command::Health { listen } => health::check(listen),
    }
}

/// `print!` would panic on a closed pipe.
fn print(text: &str) -> anyhow::Result<()> {
    Ok(std::io::stdout().write_all(text.as_bytes())?)
}
