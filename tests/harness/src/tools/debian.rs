//! promtool from Debian's archive, since conda-forge's Prometheus comes without it. It needs no root.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

/// Unpacks the package's promtool to `path`, and installs nothing on the machine.
pub(super) fn install_promtool(path: &Path) -> Result<()> {
    let folder = path.parent().context("the path has no folder")?;
    fs::create_dir_all(folder)?;
    let scratch = tempfile::tempdir_in(folder)?;
    let scratch = std::path::absolute(scratch.path())?;
    fs::create_dir_all(scratch.join("lists/partial"))?;
    let run = |program: &str, args: &[&str]| {
        let output = Command::new(program).args(args).current_dir(&scratch).output()?;
        ensure!(output.status.success(), "{program} failed: {}", String::from_utf8_lossy(&output.stderr));
        Ok(())
    };
    let (lists, cache) =
        (format!("-oDir::State::Lists={}/lists", scratch.display()), format!("-oDir::Cache={}", scratch.display()));
    let apt = |args: &[&str]| run("apt-get", &[&[lists.as_str(), &cache], args].concat());
    apt(&["update"])?;
    // It has had a package of its own since Debian 13.
    apt(&["download", "promtool"]).or_else(|_| apt(&["download", "prometheus"]))?;
    let mut files = fs::read_dir(&scratch)?.flatten().map(|entry| entry.path());
    let package =
        files.find(|file| file.extension().is_some_and(|end| end == "deb")).context("apt-get gave no package")?;
    run("dpkg-deb", &["--extract", &package.to_string_lossy(), "unpacked"])?;
    Ok(fs::rename(scratch.join("unpacked/usr/bin/promtool"), path)?)
}
