//! A Jira filter as a source. What is new follows from the seen set; the cursor only says which query that set
//! has a baseline for.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::json;

use super::{Found, Harvest, Pace, Poll};
use crate::clients::jira::{Hit, Jira, MAX_HITS, Unsearched};
use crate::clients::{Fault, Recourse};
use crate::domain::jira::{Issue, IssueKey, ProjectKey, Status};
use crate::domain::keys::Key;
use crate::domain::payload::Payload;
use crate::domain::polling::{Stall, StallCode};
use crate::domain::settings::Setting;
use crate::domain::sources::{Facts, Occurrence, SourceKind, jira, jira_filter};
use crate::domain::text::{clip, digest};
use crate::policy::grants::Grants;
use crate::policy::launch;
use crate::policy::settings::Settings;
use crate::store::catalog::Catalog;

const ISSUES_A_POLL: usize = 50;
const TIME_LIMIT: Duration = Duration::from_mins(4);
/// After this no further issue is read, so that a slow Jira still lets each poll store some.
const READING_TIME: Duration = Duration::from_mins(3);

pub(super) fn pace(catalog: &Catalog) -> Pace {
    let seconds = Settings::of(catalog, None).number(Setting::JiraPollSeconds).unwrap_or_default();
    Pace { every: Duration::from_secs(seconds.into()), time_limit: TIME_LIMIT }
}

pub(super) async fn poll(poll: &Poll<'_>, filters: &jira_filter::Filters) -> Result<Harvest, Stall> {
    let (catalog, automation) = (poll.catalog, poll.automation);
    let jql = filters.jql().map_err(|invalid| {
        StallCode::InvalidFilters.because(format!("The saved JQL {}. Edit the automation.", invalid.message))
    })?;
    // These forget the baseline, so that what piled up in the meantime starts nothing.
    let idle = |stall| Ok(Harvest { stall: Some(stall), ..Harvest::default() });
    let repository = automation.connection_id.as_ref().map(|id| catalog.connection(id)).transpose()?;
    if let Some(Err(problem)) = repository.map(launch::require_active) {
        return idle(StallCode::RepositoryInactive.because(problem.detail));
    }
    let team = catalog.team_of(&automation.owner());
    if let Some(team) = team.filter(|team| !team.active) {
        return idle(
            StallCode::RepositoryInactive
                .because(format!("The repository's team, {}, is inactive.", team.name)),
        );
    }
    let projects = Grants { catalog, team }.projects();
    let Some(query) = jql.narrowed(&projects) else {
        let fix = "No Jira project is granted to the team. An admin can grant one on the team's page.";
        return idle(StallCode::NoAllowedProjects.because(fix));
    };
    let (site, token) =
        catalog.jira(&poll.app_state.vault).map_err(|why| StallCode::TrackerUnavailable.because(why))?;
    let mut reader = Reader { poll, jira: Jira { site, token }, harvest: Harvest::default() };
    reader.harvest.cursor = poll.cursor();
    if let Err(failure) = reader.read(&query, &projects).await {
        reader.stall(failure);
    }
    Ok(reader.harvest)
}

enum Failure {
    Jira(Unsearched),
    Ours(Stall),
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        Self::Jira(fault.into())
    }
}

/// A match, with what it is remembered by.
struct Sighting {
    /// `None` if its key, or the status that matters, can never make an occurrence.
    key: Option<IssueKey>,
    status: Option<Status>,
    seen_as: Key,
}

struct Reader<'a> {
    poll: &'a Poll<'a>,
    jira: Jira<'a>,
    harvest: Harvest,
}

impl Reader<'_> {
    async fn read(&mut self, query: &str, projects: &BTreeSet<ProjectKey>) -> Result<(), Failure> {
        let hits = self.jira.search(query).await.map_err(Failure::Jira)?;
        let mut sightings: Vec<Sighting> =
            hits.into_iter().filter_map(|hit| self.visibility(hit, projects)).collect();
        let keys = sightings.iter().map(|sighting| sighting.seen_as.clone()).collect();
        // Another account may see more, and those issues are not new.
        let baseline = Some(json!(digest(format!("{} {query}", json!(self.jira.site)))));
        if self.harvest.cursor != baseline {
            self.jira.vouch_for_token().await?;
            (self.harvest.seen, self.harvest.cursor) = (keys, baseline);
            return Ok(());
        }
        let seen = self.poll.seen_among(keys).await.map_err(|problem| Failure::Ours(problem.into()))?;
        sightings.retain(|sighting| !seen.contains(&sighting.seen_as));
        sightings.sort_by(|one, other| one.key.cmp(&other.key));
        self.harvest.stops_at_failure = true;
        for sighting in sightings.into_iter().take(ISSUES_A_POLL) {
            match self.fetch(&sighting).await? {
                Ok(occurrence) => {
                    self.harvest
                        .found
                        .push(Found { seen_as: Some(sighting.seen_as), ..Found::of(occurrence) });
                }
                Err(why) => {
                    let (automation, issue) = (&self.poll.automation.id, sighting.seen_as.as_str());
                    tracing::warn!(%automation, issue, "a Jira issue is passed over for good, since {why}");
                    self.harvest.seen.push(sighting.seen_as);
                }
            }
            if self.poll.app_state.clock.now() > self.poll.now + READING_TIME {
                break;
            }
        }
        Ok(())
    }

    fn by_status(&self) -> bool {
        self.poll.state.source == SourceKind::JiraStatusChange
    }

    /// Whatever the query said, a match outside the granted projects is neither acted on nor remembered.
    fn visibility(&self, hit: Hit, projects: &BTreeSet<ProjectKey>) -> Option<Sighting> {
        let key: Option<IssueKey> = hit.key.parse().ok();
        if key.as_ref().is_some_and(|key| !projects.contains(&key.project)) {
            return None;
        }
        let status: Option<Status> = hit.status.as_ref().and_then(|name| name.parse().ok());
        let mut name = clip(&hit.key, 100);
        if self.by_status() {
            name = format!("{name} {}", status.as_ref().map_or(hit.status?, Status::folded));
        }
        let key = key.filter(|_| status.is_some() || !self.by_status());
        Some(Sighting { key, status, seen_as: Key::new(&["jira"], &name) })
    }

    /// The inner error is why this issue must not hold up those behind it.
    async fn fetch(&self, sighting: &Sighting) -> Result<Result<Occurrence, &'static str>, Fault> {
        let Some(key) = &sighting.key else { return Ok(Err("its key or status cannot be used")) };
        let Some(mut raw) = self.jira.issue(key, Issue::FIELDS).await? else {
            return Ok(Err("Jira refuses to show it"));
        };
        let Some(issue) = Issue::read(&raw).filter(|issue| issue.key == *key) else {
            return Ok(Err("it has moved and has a new key"));
        };
        Issue::confine(&mut raw);
        let facts = jira::Facts::of(self.jira.site, &issue, sighting.status.clone());
        Ok(Ok(Occurrence {
            facts: if self.by_status() { Facts::JiraStatusChange(facts) } else { Facts::JiraNewIssue(facts) },
            payload: Payload::of(json!({ "issue": raw })),
        }))
    }

    fn stall(&mut self, failure: Failure) {
        self.harvest.stall = Some(match failure {
            Failure::Ours(stall) => stall,
            Failure::Jira(Unsearched::Rejected) => StallCode::JqlRejected.because(
                "Jira refuses the query. Try it in Jira's own search, and check that each granted project exists.",
            ),
            Failure::Jira(Unsearched::TooMany) => StallCode::FilterTooBroad.because(format!(
                "The filter returns more than {MAX_HITS} issues, so none is acted on. Narrow it, for example with \
                 resolution = Unresolved."
            )),
            Failure::Jira(Unsearched::Endless) => StallCode::FilterTooBroad
                .because("Jira's result could not be read to the end, so none of it is acted on. Narrow the filter."),
            Failure::Jira(Unsearched::Fault(Fault { message, recourse })) => {
                if let Recourse::Retry(wait) = recourse {
                    let wait = wait.max(pace(self.poll.catalog).every);
                    self.harvest.next = Some(self.poll.app_state.clock.now() + wait);
                }
                StallCode::TrackerUnavailable.because(message)
            }
        });
    }
}
