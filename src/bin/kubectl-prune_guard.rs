//! The same program, under the name by which kubectl finds the plugin `kubectl prune-guard`.

fn main() -> std::process::ExitCode {
    prune_guard::cli::main()
}
