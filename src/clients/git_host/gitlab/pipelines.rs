//! Pipelines: the jobs that made one fail, the commit that it tested, and starting one.

use reqwest::Method;
use serde_json::Map;

use super::{ci_config, projects};
use crate::clients::git_host::Repository;
use crate::clients::git_host::answers::FailedJob;
use crate::clients::git_host::session::{segment, unexpected_response};
use crate::clients::prelude::*;
use crate::domain::git::{PIPELINE_FILE, is_commit};

/// How many pipelines are read for one failure, its own included.
const MAX_PIPELINES: usize = 20;

/// Keeps a job that failed and was not allowed to. GitLab's lists leave out those that were retried.
fn if_failed(job: &Value) -> Option<Value> {
    (job["status"] == "failed" && job["allow_failure"] != true).then(|| job.clone())
}

fn oldest_first(mut jobs: Vec<Value>) -> Vec<Value> {
    jobs.sort_by_key(|job| job["id"].as_u64());
    jobs
}

/// A job that its script did not fail, as after a timeout, has a log that may not say why. So its name says it.
fn read_job(job: &Value, prefix: &str) -> Option<FailedJob> {
    let reason =
        job["failure_reason"].as_str().filter(|why| !matches!(*why, "script_failure" | "unknown_failure"));
    let reason = reason.map(|why| format!(" ({})", why.replace('_', " "))).unwrap_or_default();
    let name = format!("{prefix}{}{reason}", plain(&job["name"]));
    Some(FailedJob { id: job["id"].as_u64()?, name, step: None })
}

/// Goes into child pipelines. One in another project is named but not read, since the run may use only its own.
pub async fn failed_jobs(repository: &Repository, pipeline: u64) -> ClientResult<Vec<FailedJob>> {
    let (mut pipelines, mut next) = (vec![(pipeline, String::new())], 0_usize);
    let (mut jobs, mut unread) = (Vec::new(), Vec::new());
    while let Some((pipeline, prefix)) = pipelines.get(next).cloned() {
        next += 1;
        let path = |list: &str| repository.path(format!("/pipelines/{pipeline}/{list}?scope=failed"));
        for job in oldest_first(repository.session.pages(&path("jobs"), "", if_failed).await?) {
            jobs.extend(read_job(&job, &prefix));
        }
        for bridge in oldest_first(repository.session.optional_pages(&path("bridges"), if_failed).await?) {
            let downstream = &bridge["downstream_pipeline"];
            let is_read =
                projects::has_id(repository, &downstream["project_id"]) && pipelines.len() < MAX_PIPELINES;
            match downstream["id"].as_u64().filter(|_| is_read) {
                Some(child) => pipelines.push((child, format!("{prefix}{} / ", plain(&bridge["name"])))),
                None => unread.extend(read_job(&bridge, &prefix)),
            }
        }
    }
    jobs.append(&mut unread);
    Ok(jobs)
}

/// A merged results pipeline tests a merge whose second parent is the branch's commit. A merge train's commit may be
/// rebased or squashed, but a push takes a merge request off its train, so there the head is the one.
pub async fn merged_commit(repository: &Repository, pipeline: u64) -> ClientResult<Option<String>> {
    let path = repository.path(format!("/pipelines/{pipeline}"));
    let pipeline = repository.session.get_optional(&path).await?.unwrap_or_default();
    let git_ref = plain(&pipeline["ref"]);
    let commit = match git_ref.strip_prefix("refs/merge-requests/").and_then(|rest| rest.split_once('/')) {
        Some((_, "merge")) => {
            let path = repository.path(format!("/repository/commits/{}", segment(&plain(&pipeline["sha"]))));
            plain(&repository.session.get_optional(&path).await?.unwrap_or_default()["parent_ids"][1])
        }
        Some((number, "train")) => {
            repository.pull_request(number.parse().map_err(|_| unexpected_response())?).await?.head_sha
        }
        _ => return Ok(None),
    };
    Ok(Some(commit).filter(|commit| is_commit(commit)))
}

/// A project has one configuration, so a step that names another file was not written for it and starts nothing.
/// What that configuration declares as an input is sent as one, and the rest as variables.
pub async fn start(
    repository: &Repository,
    workflow: &str,
    git_ref: &str,
    given: Map<String, Value>,
) -> ClientResult<()> {
    let main = ci_config::main_file(repository).await?;
    let file_name = main.as_deref().and_then(|path| path.rsplit('/').next());
    if workflow != PIPELINE_FILE && Some(workflow) != file_name {
        return Err(ClientError::permanent(format!(
            "A GitLab project has one pipeline, and no workflow {}. Name {} as the workflow, and choose its jobs \
             with inputs.",
            quote(workflow, None),
            PIPELINE_FILE
        )));
    }
    let declared = match main.filter(|_| !given.is_empty()) {
        Some(path) => ci_config::declared_inputs(repository, &path, git_ref).await?,
        None => Value::Null,
    };
    let (mut inputs, mut variables) = (Map::new(), Vec::new());
    for (name, value) in given {
        let text = plain(&value);
        match declared.get(&name).map(|input| input["type"].as_str()) {
            Some(Some("number" | "boolean" | "array")) => {
                inputs.insert(name, serde_json::from_str(&text).unwrap_or(value));
            }
            Some(_) => {
                inputs.insert(name, value);
            }
            // GitLab would replace `$NAME` in a value with another variable, which may be a secret.
            None => variables.push(json!({ "key": name, "value": text.replace('$', "$$") })),
        }
    }
    let mut pipeline = json!({ "ref": git_ref });
    if !inputs.is_empty() {
        pipeline["inputs"] = inputs.into();
    }
    if !variables.is_empty() {
        pipeline["variables"] = variables.into();
    }
    repository.session.write(Method::POST, &repository.path("/pipeline"), &pipeline).await.map(drop)
}
