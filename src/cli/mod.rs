//! The command line. One file per command.

mod apf;
mod approve;
mod holds;
mod session;

use std::{io::Write, process::ExitCode};

use clap::{Parser, Subcommand};
use tracing_subscriber::{filter::Targets, layer::SubscriberExt, util::SubscriberInitExt};

use self::session::{Globals, Session};
use crate::{model::Unavailable, server, sources::api::ApiError};

/// Refuses destructive Kubernetes requests when the evidence for them is thin
#[derive(Parser)]
#[command(
    name = "prune-guard",
    version,
    after_help = "Exit codes: 0 fine, 1 refused or findings, 2 bad usage or input, 3 evidence unavailable."
)]
struct Cli {
    #[command(flatten)]
    globals: Globals,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the admission webhook
    Serve(server::Options),
    Approve(approve::Args),
    /// List the deletes that wait for a person
    Holds,
    Apf(apf::Args),
}

/// What a command prints, and how it ends.
pub struct Report {
    pub text: String,
    pub exit: Exit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Fine = 0,
    Findings = 1,
    BadInput = 2,
    Unavailable = 3,
}

impl Report {
    pub fn fine(text: impl Into<String>) -> Self {
        Self { text: text.into(), exit: Exit::Fine }
    }
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    // Two threads, so that a relist does not hold up reviews. More only cost memory.
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
    let exit = match runtime.map_err(anyhow::Error::from).and_then(|runtime| runtime.block_on(run(cli))) {
        Ok(report) => {
            // A closed pipe only means that the reader has seen enough.
            _ = std::io::stdout().write_all(report.text.as_bytes());
            report.exit
        }
        Err(error) => {
            let exit = exit_for(&error);
            let lead = if error.is::<ApiError>() || error.is::<Unavailable>() { "could not " } else { "" };
            _ = writeln!(std::io::stderr(), "error: {lead}{error:#}");
            exit
        }
    };
    ExitCode::from(exit as u8)
}

fn exit_for(error: &anyhow::Error) -> Exit {
    match error.downcast_ref::<ApiError>() {
        Some(error) if error.cause.contains("[InvalidApproval]") || matches!(error.status, 400 | 422) => Exit::BadInput,
        Some(_) => Exit::Unavailable,
        None if error.is::<Unavailable>() || error.is::<apf::Unavailable>() => Exit::Unavailable,
        None => Exit::BadInput,
    }
}

async fn run(Cli { globals, command }: Cli) -> anyhow::Result<Report> {
    match command {
        Command::Serve(options) => {
            log_as_json();
            let client = globals.client().await?;
            let namespace = globals.guard_namespace.unwrap_or_else(|| client.default_namespace().into());
            server::serve(client, namespace, options).await.map(|()| Report::fine(""))
        }
        Command::Approve(args) => approve::run(args, &Session::open(globals).await?).await,
        Command::Holds => holds::run(&Session::open(globals).await?).await,
        Command::Apf(args) => {
            let session = Session::open(globals).await?;
            let allowed_exempt = session.policy().exempt_flow_schemas.iter().map(|glob| glob.as_str().into()).collect();
            let context = apf::Context {
                client: session.cluster.api.client().clone(),
                namespace: session.namespace,
                output: session.output,
                allowed_exempt,
            };
            let report = apf::run(args, context).await?;
            Ok(Report { text: report.text, exit: if report.findings { Exit::Findings } else { Exit::Fine } })
        }
    }
}

fn log_as_json() {
    let format = tracing_subscriber::fmt::layer()
        .json()
        .flatten_event(true)
        .with_target(false)
        .with_current_span(false)
        .with_span_list(false);
    // Libraries log each failed call, which the guard reports once in its own words.
    tracing_subscriber::registry()
        .with(format)
        .with(Targets::new().with_target("prune_guard", tracing::Level::INFO))
        .init();
}
