//! Child processes and a scratch folder that never outlive their owner.
//!
//! Destructors do not run on Ctrl-C, on SIGKILL or for a `static`, so the clean-up is done by two small shells that
//! wait for a pipe to close. The kernel closes it however this process ends.

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::{logs, wait_for, wait_within};

/// Leads the process group of all children, and kills that group. The kernel sends HUP to an orphaned group that has
/// a stopped member.
const WATCHDOG: &str = "trap '' HUP INT TERM; read -r _; kill -s KILL 0";
/// Waits for the watchdog to die. A killed process may still finish one write, hence the retries.
const JANITOR: &str = r#"trap '' HUP INT TERM; read -r _; for _ in 1 2 3 4 5; do rm -rf "$1" && break; sleep 1; done"#;
const LONGEST_COMMAND: Duration = Duration::from_secs(180);

/// Locks even if a test panicked while holding the lock: the other tests still need the plane.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) struct Sandbox {
    pub dir: PathBuf,
    watchdog: Child,
    janitor: Child,
    children: Mutex<Vec<Process>>,
}

impl Sandbox {
    pub fn new() -> Self {
        let shell = |script| {
            let mut command = Command::new("sh");
            command.args(["-c", script, "sh"]).process_group(0).stdout(Stdio::null()).stderr(Stdio::null());
            command
        };
        let mut private = tempfile::Builder::new();
        private.prefix("prune-guard-").permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let dir = private.tempdir().expect("cannot make a temporary folder").keep();
        let mut watchdog = shell(WATCHDOG).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("cannot run sh");
        let alive = watchdog.stdout.take().expect("piped above");
        let janitor = shell(JANITOR).arg(&dir).stdin(alive).spawn().expect("cannot run sh");
        Self { dir, watchdog, janitor, children: Mutex::default() }
    }

    fn adopt(&self, command: &mut Command) -> Child {
        let group = i32::try_from(self.watchdog.id()).expect("a pid fits");
        let child = command.process_group(group).spawn();
        child.unwrap_or_else(|error| panic!("cannot run {}: {error}", command.get_program().display()))
    }

    /// Starts a server, with its output appended to `NAME.log`, but for what goes to `stdout`.
    pub fn spawn(&self, name: &str, command: &mut Command, stdout: Option<Stdio>) -> Process {
        let log = self.dir.join(format!("{name}.log"));
        let file = || File::options().create(true).append(true).open(&log).expect("cannot open a log");
        let stdout = stdout.unwrap_or_else(|| file().into());
        let child = self.adopt(command.stdin(Stdio::null()).stdout(stdout).stderr(file()));
        let process = Process { child: Arc::new(Mutex::new(child)), log };
        lock(&self.children).push(process.clone());
        process
    }

    /// Runs a command to its end. Its streams are files, so that none of them can fill up and block.
    #[track_caller]
    pub fn run(&self, command: &mut Command, input: &str) -> Output {
        let mut files = [(); 3].map(|()| tempfile::tempfile_in(&self.dir).expect("cannot make a temporary file"));
        files[0].write_all(input.as_bytes()).and_then(|()| files[0].rewind()).expect("cannot write the input");
        let [stdin, stdout, stderr] = files.each_ref().map(|file| file.try_clone().expect("cannot share a file"));
        let words = std::iter::once(command.get_program()).chain(command.get_args());
        let line = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
        let mut child = self.adopt(command.stdin(stdin).stdout(stdout).stderr(stderr));
        let status = wait_within(&format!("the end of {line}"), LONGEST_COMMAND, || child.try_wait().ok()?);
        let [_, stdout, stderr] = files.map(|mut file| {
            let mut bytes = Vec::new();
            file.rewind().and_then(|()| file.read_to_end(&mut bytes)).expect("cannot read the output");
            String::from_utf8_lossy(&bytes).into_owned()
        });
        Output { command: line, code: status.code().unwrap_or(-1), stdout, stderr }
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        lock(&self.children).iter().rev().for_each(Process::kill);
        // `wait` closes the watchdog's input first.
        let _ = self.watchdog.wait();
        let _ = self.janitor.wait();
    }
}

/// A server that the harness started. It ends with its control plane at the latest.
#[derive(Clone)]
pub struct Process {
    child: Arc<Mutex<Child>>,
    log: PathBuf,
}

impl Process {
    pub fn id(&self) -> u32 {
        lock(&self.child).id()
    }

    /// How it ended, if it has.
    pub fn exit_status(&self) -> Option<ExitStatus> {
        lock(&self.child).try_wait().expect("cannot check on a child")
    }

    #[track_caller]
    pub fn wait(&self) -> ExitStatus {
        wait_for("the end of a process", || self.exit_status())
    }

    /// Sends SIGKILL and waits for the end.
    pub fn kill(&self) {
        let mut child = lock(&self.child);
        let _ = child.kill();
        let _ = child.wait();
    }

    /// Sends a signal by name, such as `TERM`, `STOP` or `CONT`.
    #[track_caller]
    pub fn signal(&self, name: &str) {
        // While the lock is held nobody can reap the child, so its id cannot pass to another process.
        let mut child = lock(&self.child);
        assert!(matches!(child.try_wait(), Ok(None)), "cannot send {name}: the process has ended");
        let sent = Command::new("sh").args(["-c", r#"kill -s "$0" "$1""#, name, &child.id().to_string()]).status();
        assert!(sent.is_ok_and(|status| status.success()), "cannot send {name}");
    }

    pub fn log_path(&self) -> &Path {
        &self.log
    }

    /// Fails at once, with the log, instead of waiting for a server that has died.
    #[track_caller]
    pub(crate) fn assert_running(&self) {
        if let Some(status) = self.exit_status() {
            panic!("a server ended with {status}\n{}", logs::tail(&self.log));
        }
    }
}

/// What a command printed, and its exit code (-1 if a signal ended it).
#[derive(Debug, Clone)]
pub struct Output {
    pub command: String,
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn assert_ok(self) -> Self {
        self.assert_code(0)
    }

    #[track_caller]
    pub fn assert_code(self, code: i32) -> Self {
        assert!(self.code == code, "`{}` exited with {}, not {code}:\n{}", self.command, self.code, self.text());
        self
    }

    /// Both streams.
    pub fn text(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("`{}` printed no JSON ({error}):\n{}", self.command, self.text()),
        }
    }
}
