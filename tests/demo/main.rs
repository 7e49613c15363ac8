//! `cargo demo`: a short story played with real kubectl and Helm on a real control plane.
//!
//! A step that goes otherwise panics, so the exit code is not zero. The harness ends the cluster however this process
//! ends, Ctrl-C included.

mod scenes;
mod stage;

use clap::Parser;

use crate::stage::Stage;

/// Starts Kubernetes on loopback, installs prune-guard, and shows what it refuses and what it lets through
#[derive(Parser)]
#[command(name = "cargo demo", bin_name = "cargo demo")]
struct Options {
    /// Keep the cluster up afterwards, until Ctrl-C, and print its kubeconfig
    #[arg(long)]
    keep: bool,
}

fn main() {
    let options = Options::parse();
    let stage = Stage::start(env!("CARGO_BIN_EXE_prune-guard"));
    for (number, (title, play)) in (1..).zip(scenes::ALL) {
        stage.heading(&format!("{number}. {title}"));
        play(&stage);
    }
    stage.heading("Every step went as told.");
    if options.keep {
        stage.hand_over();
        loop {
            std::thread::park();
        }
    }
    stage.say("The cluster is being removed. `cargo demo --keep` leaves it up for you to try.");
}
