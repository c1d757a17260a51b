use presenced::{commands, config::Cli};
use std::process::ExitCode;

fn main() -> ExitCode {
    match commands::run(Cli::read().command) {
        Ok(code) => code,
        Err(error) => {
            eprintln!("presenced: {error:#}");
            ExitCode::FAILURE
        }
    }
}
