//! `apf`: API Priority and Fairness, for the day that a runaway controller starves the API server.

mod account;
mod classify;
mod cluster;
mod exempt;
mod isolate;
mod isolation;
mod levels;
mod output;
mod schemas;

pub use cluster::Unavailable;
use output::Format;

/// See API Priority and Fairness, isolate a runaway caller, audit exemptions
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  prune-guard apf levels
  prune-guard apf classify sa/widget-operator -n operators
  prune-guard apf isolate sa/widget-operator -n operators")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// List FlowSchemas in the order that the API server tries them
    #[command(after_help = "Examples:
  prune-guard apf schemas
  prune-guard apf schemas -o tsv")]
    Schemas,
    /// List priority levels with their seats and queues
    #[command(after_help = "Examples:
  prune-guard apf levels
  prune-guard apf levels -o json")]
    Levels,
    /// Ask the API server which FlowSchema a service account's request matches
    #[command(after_help = "Examples:
  prune-guard apf classify sa/widget-operator -n operators
  prune-guard apf classify system:serviceaccount:operators:widget-operator --path /api/v1/nodes?limit=1")]
    Classify(classify::Args),
    /// Give a service account a small priority level of its own, and prove that it moved
    #[command(after_help = "Examples:
  prune-guard apf isolate sa/widget-operator -n operators
  prune-guard apf isolate sa/widget-operator -n operators --shares 2 --dry-run -o yaml
  prune-guard apf isolate sa/widget-operator -n operators --undo")]
    Isolate(isolate::Args),
    /// Check the FlowSchemas that escape all limits against an allow-list
    #[command(after_help = "Examples:
  prune-guard apf exempt
  prune-guard apf exempt --allow allowed-schemas.txt")]
    Exempt(exempt::Args),
}

/// What the global flags and the policy decide.
pub struct Context {
    pub client: kube::Client,
    pub namespace: String,
    /// `json`, `yaml` or `tsv`; a table otherwise.
    pub output: Option<String>,
    /// The policy's globs for the names of FlowSchemas that may be exempt.
    pub allowed_exempt: Vec<String>,
}

/// What to print, and whether to exit with 1.
#[derive(Debug)]
pub struct Report {
    pub text: String,
    pub findings: bool,
}

/// Runs one subcommand. An error that holds [`Unavailable`] is the cluster's doing; any other is bad input.
pub async fn run(args: Args, context: Context) -> anyhow::Result<Report> {
    let format = Format::named(context.output.as_deref())?;
    match args.command {
        Command::Schemas => schemas::run(&context, format).await,
        Command::Levels => levels::run(&context, format).await,
        Command::Classify(args) => classify::run(args, &context, format).await,
        Command::Isolate(args) => isolate::run(args, &context, format).await,
        Command::Exempt(args) => exempt::run(args, &context, format).await,
    }
}
