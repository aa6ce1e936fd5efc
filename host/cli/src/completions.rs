//! `pintle completions`.

use std::process::ExitCode;

use clap::CommandFactory;

use crate::common::{Exit, print};

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(after_help = "Examples:
  source <(pintle completions bash)
  pintle completions fish > ~/.config/fish/completions/pintle.fish")]
pub struct Args {
    /// The shell that will read it
    shell: clap_complete::Shell,
}

pub fn run(Args { shell }: Args) -> Exit {
    let whole = crate::Cli::command();
    // The generator would offer hidden commands too.
    let shown = whole.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
    let mut command =
        clap::Command::new("pintle").version(env!("CARGO_PKG_VERSION")).subcommands(shown);
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "pintle", &mut script);
    print(script)?;
    Ok(ExitCode::SUCCESS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_has_help_with_an_example() {
        let whole = crate::Cli::command();
        whole.clone().debug_assert();
        for command in whole.get_subcommands().filter(|command| !command.is_hide_set()) {
            let (name, help) = (command.get_name(), command.clone().render_long_help().to_string());
            assert!(
                command.get_about().is_some() && help.contains(&format!("  pintle {name}")),
                "{help}"
            );
        }
    }
}
