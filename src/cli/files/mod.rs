//! `sluicegate export`, `plan`, `apply` and `import-hooks`. All work whether or not a server is running.

mod report;

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, anyhow, bail, ensure};
use clap::Args;
use walkdir::WalkDir;

use super::operator;
use super::pause::existing;
use crate::app::Storage;
use crate::domain::secret::Secret;
use crate::domain::text::{counted, either};
use crate::explain::backtest;
use crate::manage::files::{self, ApplyRequest, ConfigFiles, MAX_FILE_BYTES, Variables};
use crate::manage::hooks_file::BaseDirectory;
use crate::manage::{Caller, hooks_file, teams};
use crate::store::ledger::PageOptions;

const MAX_FILES: usize = 2000;

#[derive(Args)]
pub(super) struct ExportFlags {
    /// Where to write the files
    #[arg(value_name = "DIR")]
    directory: PathBuf,
    /// Replace an earlier export, and any comments in it
    #[arg(long)]
    overwrite: bool,
}

#[derive(Args)]
pub(super) struct PlanFlags {
    /// YAML files, or directories to search for them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Remove the automations, schedules, endpoints and templates that the files leave out
    #[arg(long)]
    prune: bool,
}

#[derive(Args)]
pub(super) struct ApplyFlags {
    #[command(flatten)]
    plan: PlanFlags,
    /// Print the secrets that are generated, which cannot be read later
    #[arg(long)]
    show_secrets: bool,
}

#[derive(Args)]
pub(super) struct ImportFlags {
    /// adnanh/webhook's hooks file, in JSON or YAML
    #[arg(value_name = "FILE")]
    file: PathBuf,
    /// The team to own the hooks [default: the only one]
    #[arg(long, value_name = "NAME")]
    team: Option<String>,
    /// The directory in which webhook ran, where its commands and relative paths start [default: for relative paths, FILE's]
    #[arg(long, value_name = "DIR")]
    directory: Option<PathBuf>,
    /// Show what would be made, and write nothing
    #[arg(long)]
    plan: bool,
}

fn environment() -> Variables {
    let readable = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        Some((name.into_string().ok()?, Secret::new(value.into_string().ok()?)))
    };
    std::env::vars_os().filter_map(readable).collect()
}

/// Lists the YAML files under a path by name. Hidden files and directories, such as `.github`, are skipped.
fn yaml_under(path: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let is_shown = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let mut found = Vec::new();
    for entry in WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_shown)
    {
        let entry = entry.map_err(|error| {
            let cause = error.io_error().map_or_else(|| error.to_string(), |cause| cause.to_string());
            anyhow!("could not read {}: {cause}", error.path().unwrap_or(path).display())
        })?;
        let ending = entry.path().extension().unwrap_or_default().to_ascii_lowercase();
        if !entry.file_type().is_dir() && (entry.depth() == 0 || ending == "yaml" || ending == "yml") {
            found.push(entry.into_path());
        }
        ensure!(found.len() <= MAX_FILES, "{} has more than {MAX_FILES} YAML files", path.display());
    }
    Ok(found)
}

/// Opens the database, or creates one and says so: in the wrong directory a first apply would seem to have worked.
async fn existing_or_new(storage: &Storage) -> anyhow::Result<Caller> {
    let (existed, lacked_key) = (storage.exists(), storage.lacks_key()?);
    let caller = operator(storage).await?;
    if !existed {
        eprintln!("There is no database in {}, so a new one is made.", storage.data_dir.display());
    } else if lacked_key && !storage.lacks_key()? {
        eprintln!(
            "There is no master key in {}, so a new one is made. A server with another key cannot open the secrets.",
            storage.data_dir.display()
        );
    }
    Ok(caller)
}

async fn show_plan(caller: &Caller, request: ApplyRequest) -> anyhow::Result<()> {
    let mut outcome = files::plan(caller, Arc::new(request)).await?;
    let changed = outcome.changes.iter().filter_map(|change| change.automation.clone()).collect();
    let changes = std::mem::take(&mut outcome.changes);
    let backtests = backtest::of_planned(caller, outcome.catalog, changed).await?;
    report::print(&report::plan(&changes, &outcome.unlisted, &outcome.dependents, &backtests))
}

impl ExportFlags {
    pub(super) async fn run(self, storage: &Storage) -> anyhow::Result<()> {
        let (exported, directory) = (files::export(&existing(storage).await?).await?, &self.directory);
        if let Some((taken, _)) =
            exported.iter().find(|(name, _)| directory.join(name).exists() && !self.overwrite)
        {
            bail!("{} exists; give --overwrite to replace it", directory.join(taken).display());
        }
        fs::create_dir_all(directory).with_context(|| format!("could not make {}", directory.display()))?;
        for (name, text) in &exported {
            let path = directory.join(name);
            fs::write(&path, text).with_context(|| format!("could not write {}", path.display()))?;
        }
        report::print(&format!(
            "Wrote {} to {}.\n",
            counted(exported.len() as i64, "file"),
            directory.display()
        ))
    }
}

impl PlanFlags {
    fn read(&self) -> anyhow::Result<ApplyRequest> {
        let paths =
            self.paths.iter().map(|path| yaml_under(path)).collect::<anyhow::Result<Vec<_>>>()?.concat();
        ensure!(
            !paths.is_empty(),
            "there is no .yaml or .yml file in {}",
            either(self.paths.iter().map(|path| path.display()))
        );
        let files =
            ConfigFiles::read(paths.iter().map(|path| (path.display().to_string(), File::open(path))))?;
        Ok(ApplyRequest { files, variables: environment(), prunes: self.prune })
    }

    pub(super) async fn run(self, storage: &Storage) -> anyhow::Result<()> {
        let request = self.read()?;
        show_plan(&existing(storage).await?, request).await
    }
}

impl ApplyFlags {
    pub(super) async fn run(self, storage: &Storage) -> anyhow::Result<()> {
        let request = Arc::new(self.plan.read()?);
        let outcome = files::apply(&existing_or_new(storage).await?, request).await?;
        report::print(&report::applied(&outcome, self.show_secrets))
    }
}

impl ImportFlags {
    async fn owner(&self, caller: &Caller) -> anyhow::Result<String> {
        let teams = teams::list(caller, PageOptions::first(20)).await?.items;
        match (&self.team, teams.as_slice()) {
            (Some(typed), _) => Ok(typed.clone()),
            (None, [only]) => Ok(only.name.clone()),
            (None, several) => {
                bail!("give --team, such as {}", either(several.iter().map(|team| &team.name)))
            }
        }
    }

    fn base_directory(&self) -> anyhow::Result<BaseDirectory> {
        Ok(match &self.directory {
            Some(stated) => {
                BaseDirectory::Stated(std::path::absolute(stated).context("could not read --directory")?)
            }
            None => {
                let file = std::path::absolute(&self.file).context("could not find the current directory")?;
                BaseDirectory::OfFile(file.parent().unwrap_or(&file).to_owned())
            }
        })
    }

    pub(super) async fn run(self, storage: &Storage) -> anyhow::Result<()> {
        let name = self.file.display().to_string();
        let text = File::open(&self.file)
            .and_then(|file| std::io::read_to_string(file.take(MAX_FILE_BYTES as u64 + 1)));
        let text = text.with_context(|| format!("could not read {name}"))?;
        let caller = if self.plan { existing(storage).await? } else { existing_or_new(storage).await? };
        let import = hooks_file::read(
            &name,
            &text,
            &self.owner(&caller).await?,
            &environment(),
            &self.base_directory()?,
        )?;
        let (remarks, left_out) = (report::import(&import), import.left_out.len() as i64);
        match self.plan {
            true => show_plan(&caller, import.request).await?,
            false => report::print(&report::applied(
                &files::apply(&caller, Arc::new(import.request)).await?,
                false,
            ))?,
        }
        report::print(&remarks)?;
        ensure!(left_out == 0, "{} could not be carried over", counted(left_out, "hook"));
        Ok(())
    }
}
