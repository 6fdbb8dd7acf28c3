//! Which registered repository a git host's delivery is about, and following that repository's renames.

use crate::domain::git::deliveries::RepositoryRef;
use crate::domain::repository::is_full_name;
use crate::domain::text::clip;
use crate::engine::prelude::*;
use crate::store::models::{Connection, Endpoint, EndpointKind};

pub(super) fn find<'c>(
    named: RepositoryRef<'_>,
    endpoint: &Endpoint,
    catalog: &'c Catalog,
) -> Result<Option<&'c Connection>> {
    let is = |known: Option<i64>| named.id.is_some() && known == named.id;
    if let Some(id) = &endpoint.connection_id {
        let connection = catalog.connection(id)?;
        if is(connection.host_repository_id)
            || is(connection.app_repository_id)
            || connection.is_called(&connection.host, named.full_name)
        {
            return Ok(Some(connection));
        }
        let (expected, other) = (&connection.full_name, clip(named.full_name, 200));
        return Err(Code::RepositoryMismatch
            .because(format!("This URL is for {expected}, but the delivery is about {other}.")));
    }
    // An App hears every repository it is installed on, so one that merely took over a name is a stranger.
    let on_host = || catalog.connections.values().filter(|connection| connection.host == endpoint.address);
    let by_name = |connection: &&Connection| {
        connection.vouched_name().eq_ignore_ascii_case(named.full_name)
            && (connection.app_repository_id.is_none() || named.id.is_none())
    };
    Ok(on_host().find(|connection| is(connection.app_repository_id)).or_else(|| on_host().find(by_name)))
}

/// The repository with the host's id for it and its present name, if either is news.
fn updated(named: RepositoryRef<'_>, endpoint: &Endpoint, catalog: &Catalog) -> Option<Connection> {
    let (connection, by_app) = (find(named, endpoint, catalog).ok()??, endpoint.kind == EndpointKind::App);
    let known = if by_app {
        (connection.app_repository_id, connection.vouched_name())
    } else {
        (connection.host_repository_id, &*connection.full_name)
    };
    let is_name_taken = || {
        catalog
            .connections
            .values()
            .any(|other| other.id != connection.id && other.is_called(&connection.host, named.full_name))
    };
    if known == (named.id, named.full_name)
        || named.id.is_none()
        || !is_full_name(named.full_name)
        || (!by_app && is_name_taken())
    {
        return None;
    }
    let renamed = Connection { full_name: named.full_name.to_owned(), ..connection.clone() };
    Some(if by_app {
        let origin = connection.url.strip_suffix(connection.vouched_name())?;
        Connection { app_repository_id: named.id, url: format!("{origin}{}", named.full_name), ..renamed }
    } else {
        Connection { host_repository_id: named.id, ..renamed }
    })
}

/// Stores the repository's id and name as the delivery gives them. If this fails, the next delivery tries again.
pub(super) async fn record(
    engine: &Engine,
    named: RepositoryRef<'_>,
    endpoint: &Endpoint,
    catalog: &Catalog,
) {
    if updated(named, endpoint, catalog).is_none() {
        return;
    }
    let (endpoint, full_name, id) = (endpoint.clone(), named.full_name.to_owned(), named.id);
    let recorded = engine.app_state.store.configure(move |conn, catalog| {
        let named = RepositoryRef { full_name: &full_name, id, default_branch: None };
        Ok(updated(named, &endpoint, catalog).map(|connection| connection.save(conn)).transpose()?)
    });
    if let Err(problem) = recorded.await {
        tracing::warn!(%problem, "could not record a repository's name and id");
    }
}
