//! Downloading a program from its maker, checked against the SHA-256 that the maker publishes.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Seek};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use sha2::{Digest, Sha256};
use ureq::Agent;
use ureq::tls::RootCerts;

use super::{HELM_3, HELM_4, Program};

const ETCD: &str = "3.6.4";
const PROMETHEUS: &str = "3.5.0";

pub(super) struct Release {
    pub url: String,
    checksums: String,
    /// The program's path inside the download, if that is an archive.
    member: Option<String>,
}

impl Release {
    pub fn of(program: Program, kubernetes: &str, mirror: Option<&str>) -> Result<Self> {
        let name = program.file_name();
        ensure!(cfg!(target_os = "linux"), "only Linux releases can be downloaded; put {name} on PATH");
        let arch = match std::env::consts::ARCH {
            "x86_64" => "amd64",
            "aarch64" => "arm64",
            other => bail!("no release for {other} can be downloaded; put {name} on PATH"),
        };
        let base = mirror.map_or("https://".into(), |mirror| format!("{}/", mirror.trim_end_matches('/')));
        Ok(match program {
            Program::Etcd => {
                let folder = format!("{base}github.com/etcd-io/etcd/releases/download/v{ETCD}");
                let stem = format!("etcd-v{ETCD}-linux-{arch}");
                let (url, checksums) = (format!("{folder}/{stem}.tar.gz"), format!("{folder}/SHA256SUMS"));
                Self { url, checksums, member: Some(format!("{stem}/etcd")) }
            }
            Program::Prometheus | Program::Promtool => {
                let folder = format!("{base}github.com/prometheus/prometheus/releases/download/v{PROMETHEUS}");
                let stem = format!("prometheus-{PROMETHEUS}.linux-{arch}");
                let (url, checksums) = (format!("{folder}/{stem}.tar.gz"), format!("{folder}/sha256sums.txt"));
                Self { url, checksums, member: Some(format!("{stem}/{name}")) }
            }
            Program::Helm3 | Program::Helm4 => {
                let version = if program == Program::Helm3 { HELM_3 } else { HELM_4 };
                let url = format!("{base}get.helm.sh/helm-v{version}-linux-{arch}.tar.gz");
                Self { checksums: format!("{url}.sha256sum"), url, member: Some(format!("linux-{arch}/helm")) }
            }
            Program::ApiServer | Program::ControllerManager | Program::Kubectl => {
                let url = format!("{base}dl.k8s.io/release/v{kubernetes}/bin/linux/{arch}/{name}");
                Self { checksums: format!("{url}.sha256"), url, member: None }
            }
        })
    }

    /// Puts the program at `path`, whole and verified, or not at all.
    pub fn install(&self, path: &Path) -> Result<()> {
        let folder = path.parent().context("the path has no folder")?;
        fs::create_dir_all(folder)?;
        let expected = self.published_checksum()?;
        let mut download = tempfile::tempfile_in(folder)?;
        io::copy(&mut fetch(&self.url)?, &mut download).with_context(|| format!("cannot download {}", self.url))?;
        download.rewind()?;
        let mut hasher = Sha256::new();
        io::copy(&mut download, &mut hasher)?;
        let actual = format!("{:x}", hasher.finalize());
        ensure!(actual == expected, "wrong checksum for {}: expected {expected}, got {actual}", self.url);

        download.rewind()?;
        let mut program = tempfile::NamedTempFile::new_in(folder)?;
        self.unpack(download, program.as_file_mut())?;
        program.as_file().set_permissions(Permissions::from_mode(0o755))?;
        Ok(program.into_temp_path().persist(path)?)
    }

    /// The list holds a bare digest, or lines of a digest and a file name.
    fn published_checksum(&self) -> Result<String> {
        let list = io::read_to_string(fetch(&self.checksums)?)?;
        let file = self.url.rsplit('/').next().unwrap_or_default();
        let digest = list.lines().find_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [digest] => Some(digest),
            [digest, name] if name.trim_start_matches('*') == file => Some(digest),
            _ => None,
        });
        digest.map(str::to_lowercase).with_context(|| format!("{} has no checksum for {file}", self.checksums))
    }

    fn unpack(&self, mut download: File, program: &mut File) -> Result<u64> {
        let Some(member) = &self.member else { return Ok(io::copy(&mut download, program)?) };
        for entry in tar::Archive::new(flate2::read::GzDecoder::new(download)).entries()? {
            let mut entry = entry?;
            if entry.path()?.ends_with(member) {
                return Ok(io::copy(&mut entry, program)?);
            }
        }
        bail!("{} does not hold {member}", self.url)
    }
}

fn fetch(url: &str) -> Result<impl Read + use<>> {
    let config = Agent::config_builder()
        .tls_config(crate::client::tls(RootCerts::WebPki))
        .timeout_connect(Some(Duration::from_secs(30)))
        .timeout_global(Some(Duration::from_secs(1800)));
    let config = if url.starts_with("http://127.0.0.1:") { config.proxy(None) } else { config };
    let response = Agent::from(config.build()).get(url).call().with_context(|| format!("cannot download {url}"))?;
    Ok(response.into_body().into_reader())
}
