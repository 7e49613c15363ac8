//! Finding or installing the Kubernetes programs.
//!
//! Each program comes from the first of these that has it: `PATH`, the tools folder, conda-forge, its maker's release.
//! promtool is not in conda-forge, and comes from Debian's archive where there is `apt-get`.
//!
//! | Variable | Meaning |
//! | --- | --- |
//! | `PRUNE_GUARD_TOOLS` | The tools folder, `.tools` by default. Checkouts can share one. |
//! | `PRUNE_GUARD_KUBERNETES` | A version such as `1.34.3`. Programs on `PATH` then count only if they match. |
//! | `PRUNE_GUARD_NO_CONDA` | If set, installs from the makers' releases even where conda is present. |
//! | `PRUNE_GUARD_MIRROR` | A URL that serves those releases as `MIRROR/HOST/PATH`. |

mod debian;
mod release;

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{OnceLock, mpsc};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

const KUBERNETES: &str = "1.34.3";
const HELM_3: &str = "3.19.0";
const HELM_4: &str = "4.2.0";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Program {
    Etcd,
    ApiServer,
    ControllerManager,
    Kubectl,
    Helm3,
    Helm4,
    Prometheus,
    Promtool,
}

impl Program {
    pub const HELMS: [Self; 2] = [Self::Helm3, Self::Helm4];

    /// Where it is, after installing it if need be.
    pub fn path(self) -> &'static Path {
        static FOUND: [OnceLock<Result<PathBuf>>; 8] = [const { OnceLock::new() }; 8];
        match FOUND[self as usize].get_or_init(|| Toolbox::from_env().find(self)) {
            Ok(path) => path,
            Err(error) => panic!("cannot get {}: {error:#}", self.file_name()),
        }
    }

    fn file_name(self) -> &'static str {
        match self {
            Self::Etcd => "etcd",
            Self::ApiServer => "kube-apiserver",
            Self::ControllerManager => "kube-controller-manager",
            Self::Kubectl => "kubectl",
            Self::Helm3 | Self::Helm4 => "helm",
            Self::Prometheus => "prometheus",
            Self::Promtool => "promtool",
        }
    }
}

/// Where programs are looked for and installed.
#[derive(Debug, Clone, Default)]
pub struct Toolbox {
    pub folder: PathBuf,
    pub search_path: Vec<PathBuf>,
    pub kubernetes: Option<String>,
    pub no_conda: bool,
    pub mirror: Option<String>,
}

impl Toolbox {
    pub fn from_env() -> Self {
        let setting = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        Self {
            folder: crate::scene::project_root().join(setting("PRUNE_GUARD_TOOLS").unwrap_or(".tools".into())),
            search_path: std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect(),
            kubernetes: setting("PRUNE_GUARD_KUBERNETES").map(|version| version.trim_start_matches('v').into()),
            no_conda: setting("PRUNE_GUARD_NO_CONDA").is_some(),
            mirror: setting("PRUNE_GUARD_MIRROR"),
        }
    }

    pub fn find(&self, program: Program) -> Result<PathBuf> {
        if let Some(path) = self.on_path(program.file_name()).find(|path| self.suits(program, path)) {
            return Ok(std::path::absolute(path)?);
        }
        let package = self.package(program);
        let prefix = self.folder.join(package.replace('=', "-"));
        let path = prefix.join("bin").join(program.file_name());
        // Written last, so that an install that was cut off is done again.
        let complete = prefix.join("complete");
        let installed = || complete.exists() && path.exists();
        if installed() {
            return Ok(path);
        }
        fs::create_dir_all(&self.folder).with_context(|| format!("cannot make {}", self.folder.display()))?;
        let lock = File::create(self.folder.join("lock"))?;
        if lock.try_lock().is_err() {
            with_progress("waiting for another install", || lock.lock())?;
        }
        if !installed() {
            self.install(program, &package, &prefix, &path)?;
            ensure!(path.exists(), "{package} has no {}", program.file_name());
            File::create(&complete)?;
        }
        Ok(path)
    }

    fn install(&self, program: Program, package: &str, prefix: &Path, path: &Path) -> Result<()> {
        let conda = ["micromamba", "mamba", "conda"].into_iter().find_map(|name| self.on_path(name).next());
        if program == Program::Promtool && !self.no_conda && self.on_path("apt-get").next().is_some() {
            return with_progress("unpacking promtool from Debian's archive", || debian::install_promtool(path));
        }
        let Some(conda) = conda.filter(|_| !self.no_conda && program != Program::Promtool) else {
            let release = release::Release::of(program, self.version(), self.mirror.as_deref())?;
            return with_progress(&format!("downloading {}", release.url), || release.install(path));
        };
        if prefix.exists() {
            fs::remove_dir_all(prefix)?;
        }
        let mut command = Command::new(&conda);
        command.args(["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge", "--prefix"]);
        command.arg(prefix).arg(package);
        let output = with_progress(&format!("installing {package} from conda-forge"), || command.output())?;
        ensure!(
            output.status.success(),
            "{} cannot install {package}; set PRUNE_GUARD_NO_CONDA=1 to download the maker's release instead\n{}",
            conda.display(),
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat()),
        );
        Ok(())
    }

    fn version(&self) -> &str {
        self.kubernetes.as_deref().unwrap_or(KUBERNETES)
    }

    fn package(&self, program: Program) -> String {
        match program {
            Program::Etcd => "etcd".into(),
            Program::ApiServer | Program::ControllerManager => format!("kubernetes-server={}", self.version()),
            Program::Kubectl => format!("kubernetes-client={}", self.version()),
            Program::Helm3 => format!("kubernetes-helm={HELM_3}"),
            Program::Helm4 => format!("kubernetes-helm={HELM_4}"),
            Program::Prometheus | Program::Promtool => program.file_name().into(),
        }
    }

    fn on_path(&self, name: &str) -> impl Iterator<Item = PathBuf> {
        self.search_path.iter().map(move |folder| folder.join(name)).filter(|path| path.is_file())
    }

    /// Whether it runs without the caller's environment, as the harness will run it, and is the version wanted.
    fn suits(&self, program: Program, path: &Path) -> bool {
        let kubernetes = self.kubernetes.as_ref().map(|version| format!("v{version}")).unwrap_or_default();
        let (args, wanted): (&[&str], &str) = match program {
            Program::Etcd | Program::Prometheus | Program::Promtool => (&["--version"], ""),
            Program::ApiServer | Program::ControllerManager => (&["--version"], &kubernetes),
            Program::Kubectl => (&["version", "--client"], &kubernetes),
            Program::Helm3 => (&["version", "--short"], "v3"),
            Program::Helm4 => (&["version", "--short"], "v4"),
        };
        let search_path = std::env::var_os("PATH").unwrap_or_default();
        let mut command = Command::new(path);
        command.args(args).env_clear().env("PATH", search_path);
        // Some kubectl wrappers first ask a server for its version. Nothing listens on port 0.
        command.env("KUBECONFIG", "/dev/null").env("KUBERNETES_MASTER", "http://127.0.0.1:0");
        let Ok(output) = command.output() else { return false };
        let is_wanted = |word: &str| word.strip_prefix(wanted).is_some_and(|rest| !rest.starts_with(char::is_numeric));
        let text = String::from_utf8_lossy(&output.stdout);
        output.status.success() && (wanted.is_empty() || text.split_whitespace().any(is_wanted))
    }
}

/// Says what is going on, at once and every ten seconds. Not with `eprintln!`, which the test runner holds back.
fn with_progress<T>(what: &str, work: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let _ = writeln!(std::io::stderr(), "{what} ...");
    let (working, done) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            while done.recv_timeout(Duration::from_secs(10)) == Err(mpsc::RecvTimeoutError::Timeout) {
                let _ = writeln!(std::io::stderr(), "still {what} ({} s)", start.elapsed().as_secs());
            }
        });
        let _working = working;
        work()
    })
}
