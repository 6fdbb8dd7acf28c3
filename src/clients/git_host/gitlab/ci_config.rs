//! The files that define a project's pipeline: the one that its settings name, and all that this includes.

use std::collections::BTreeSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use regex::{Regex, regex};
use serde_saphyr::DuplicateKeyPolicy;

use crate::clients::git_host::Repository;
use crate::clients::git_host::session::{segment, unexpected_response};
use crate::clients::prelude::*;
use crate::domain::git::PIPELINE_FILE;
use crate::domain::pattern::glob;

/// GitLab allows a pipeline 150 includes, and each child pipeline has its own.
const MAX_FILES: usize = 300;

/// GitLab includes no other files.
fn is_yaml(path: &str) -> bool {
    path.to_lowercase().rsplit_once('.').is_some_and(|(_, extension)| matches!(extension, "yml" | "yaml"))
}

/// Whether a project's path, as a configuration writes it, may be this project's.
fn may_be(own: &str, project: &str) -> bool {
    project.contains('$') || project.trim_matches('/').eq_ignore_ascii_case(own)
}

/// The path of the pipeline's main file, unless that is in another project or at a URL.
pub async fn main_file(repository: &Repository) -> ClientResult<Option<String>> {
    let set = plain(&repository.session.get(&repository.api_path).await?["ci_config_path"]);
    Ok(match set.trim().split_once('@') {
        _ if set.trim().is_empty() => Some(PIPELINE_FILE.to_owned()),
        _ if set.contains("://") => None,
        Some((path, project)) => {
            let project = project.split(':').next().unwrap_or(project);
            may_be(&repository.full_name, project).then(|| Location::new(path).0)
        }
        None => Some(Location::new(&set).0),
    })
}

async fn read_file(repository: &Repository, path: &str, git_ref: &str) -> ClientResult<Option<String>> {
    let path = repository.path(format!("/repository/files/{}?ref={}", segment(path), segment(git_ref)));
    let Some(file) = repository.session.find(&path).await? else { return Ok(None) };
    let bytes = STANDARD.decode(plain(&file["content"])).map_err(|_| unexpected_response())?;
    Ok(Some(String::from_utf8_lossy(&bytes).into_owned()))
}

fn documents(yaml: &str) -> Option<Vec<Value>> {
    let options = serde_saphyr::options! {
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        with_snippet: false,
    };
    serde_saphyr::from_multiple_with_options(yaml, options).ok()
}

/// The inputs that a configuration's header declares, by name.
pub async fn declared_inputs(repository: &Repository, path: &str, git_ref: &str) -> ClientResult<Value> {
    let documents = read_file(repository, path, git_ref).await?.and_then(|yaml| documents(&yaml));
    Ok(documents
        .unwrap_or_default()
        .first()
        .map(|header| header["spec"]["inputs"].clone())
        .unwrap_or_default())
}

/// A path from the repository's root, which may have wildcards.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Location(String);

impl Location {
    /// A variable or an input can stand for anything.
    fn new(written: &str) -> Self {
        let variable = regex!(r"\$\[\[.*?\]\]|\$\{\w+\}|\$\w+|%\w+%");
        let path = variable.replace_all(written.trim(), "**");
        Self(Vec::from_iter(path.split('/').filter(|part| !matches!(*part, "" | "."))).join("/"))
    }

    fn matching<'a>(&self, paths: &'a [String]) -> Vec<&'a String> {
        let matcher = Regex::new(&format!("(?s)^{}$", glob::expression_as_written(&self.0, true))).ok();
        let matches = |path: &&String| matcher.as_ref().is_none_or(|matcher| matcher.is_match(path));
        paths.iter().filter(|path| is_yaml(path)).filter(matches).collect()
    }

    /// The files that it stands for at a commit.
    async fn files(&self, repository: &Repository, commit: &str) -> ClientResult<Vec<String>> {
        let Some((fixed, _)) = self.0.split_once('*') else { return Ok(vec![self.0.clone()]) };
        let folder = fixed.rsplit_once('/').map(|(folder, _)| format!("&path={}", segment(folder)));
        let tree =
            format!("/repository/tree?recursive=true&ref={}{}", segment(commit), folder.unwrap_or_default());
        // GitLab answers 404 for a folder that is not there.
        if repository.session.find(&repository.path(format!("{tree}&per_page=1"))).await?.is_none() {
            return Ok(Vec::new());
        }
        let file = |entry: &Value| (entry["type"] == "blob").then(|| plain(&entry["path"]));
        let all = repository.session.pages(&repository.path(tree), "", file).await?;
        Ok(self.matching(&all).into_iter().cloned().collect())
    }
}

/// What a file includes from the project `own`, for its own pipeline or for a child's, whatever the rules say. Of a
/// file that cannot be parsed, every name of a YAML file counts.
fn includes(yaml: &str, own: &str) -> Vec<Location> {
    let file_name = regex!(r"[\w./*${}%-]+\.ya?ml");
    let Some(documents) = documents(yaml) else {
        return file_name.find_iter(yaml).map(|name| Location::new(name.as_str())).collect();
    };
    let mut found = Vec::new();
    for document in &documents {
        let jobs = document.as_object().into_iter().flat_map(|members| members.values());
        let lists = jobs
            .map(|job| &job["trigger"]["include"])
            .chain([&document["include"], &document["spec"]["include"]]);
        lists.for_each(|list| add_included(list, own, &mut found));
    }
    found
}

fn add_included(entry: &Value, own: &str, found: &mut Vec<Location>) {
    match entry {
        Value::String(path) if !path.contains("://") => found.push(Location::new(path)),
        Value::Array(entries) => entries.iter().for_each(|entry| add_included(entry, own, found)),
        Value::Object(_) => {
            add_included(&entry["local"], own, found);
            if entry["project"].as_str().is_some_and(|project| may_be(own, project)) {
                add_included(&entry["file"], own, found);
            }
            // A component is written `host/project/name@version`, and lives under `templates`.
            let component =
                entry["component"].as_str().and_then(|address| address.split('@').next()?.split_once('/'));
            if let Some((project, name)) = component.and_then(|(_, path)| path.rsplit_once('/'))
                && may_be(own, project)
            {
                found.push(Location::new(&format!("templates/{name}.yml")));
                found.push(Location::new(&format!("templates/{name}/template.yml")));
            }
        }
        _ => {}
    }
}

/// Finds one of `paths` that the pipeline at `commit` is defined by, or would be once the file exists.
pub async fn file_among(
    repository: &Repository,
    commit: &str,
    paths: &[String],
) -> ClientResult<Option<String>> {
    let Some(main) = main_file(repository).await? else { return Ok(None) };
    if paths.contains(&main) {
        return Ok(Some(main));
    }
    if !paths.iter().any(|path| is_yaml(path)) {
        return Ok(None);
    }
    let (mut known, mut expanded, mut unread) = (BTreeSet::from([main.clone()]), BTreeSet::new(), vec![main]);
    while let Some(file) = unread.pop() {
        let yaml = read_file(repository, &file, commit).await?.unwrap_or_default();
        for location in includes(&yaml, &repository.full_name) {
            if let Some(changed) = location.matching(paths).first() {
                return Ok(Some((*changed).clone()));
            }
            if expanded.insert(location.clone()) {
                let files = location.files(repository, commit).await?;
                unread.extend(files.into_iter().filter(|file| known.insert(file.clone())));
            }
            if known.len().max(expanded.len()) > MAX_FILES {
                return Err(ClientError::permanent(format!(
                    "The project's pipeline includes more than {MAX_FILES} files, so a changed YAML file cannot be \
                     told apart from them."
                )));
            }
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_to_include_a_file_of_the_project_is_found() {
        let yaml = "spec: {inputs: {stage: null}}\n---\n\
            include:\n- /a.yml\n- https://example.com/no.yml\n- {local: 'ci/$KIND/*.yml', rules: [{when: never}]}\n\
            - {project: acme/other, file: no.yml}\n- {project: $CI_PROJECT_PATH, file: [b.yml]}\n- {template: No.yml}\n\
            - component: $CI_SERVER_FQDN/acme/shop/lint@main\n\
            .base: &base {script: [cat no.yml]}\n\
            test: {<<: *base, after_script: !reference [.base, script]}\n\
            child: {trigger: {include: ./c.yml}}\n";
        let mut found = Vec::from_iter(includes(yaml, "acme/shop").into_iter().map(|location| location.0));
        found.sort();
        assert_eq!(
            found,
            ["a.yml", "b.yml", "c.yml", "ci/**/*.yml", "templates/lint.yml", "templates/lint/template.yml"]
        );
        assert_eq!(includes("include: [ci/a.yml", "acme/shop"), [Location::new("ci/a.yml")]);
    }
}
