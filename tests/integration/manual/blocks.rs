//! Every block of code in the manual is run, or is listed here with the reason that it is not.

use super::examples::POSTED;
use super::page::{Mark, Page};
use super::walk_throughs::{GETTING_STARTED, README};

/// With the test that runs each.
const RUN_ELSEWHERE: &[(Mark, &str)] = &[
    (Mark("docs/agents.md", "commands:"), "agent::setting_up"),
    (Mark("docs/batches.md", "team_…"), "batches::reading"),
    (Mark("docs/change-senders.md", "database.watch("), "changes::replica_set"),
    (Mark("docs/configuration-files.md", "automations:"), "files::round_trip"),
];

/// Calls of `sluicegate` in these are still parsed.
const NOT_RUN: &[(Mark, &str)] = &[
    (Mark("README.md", "cargo test"), "it builds the project and runs these tests"),
    (Mark("docs/agents.md", "npm install"), "it downloads an agent"),
    (Mark("docs/architecture.md", "cargo test"), "it runs these tests"),
    (Mark("docs/backups.md", "sluicegate backup"), "its path is the operator's; `backups` runs the command"),
    (
        Mark("docs/backups.md", "sluicegate restore"),
        "its paths are the operator's; `backups` runs the command",
    ),
    (Mark("docs/backups.md", "createdb"), "its database is the operator's; `backups` runs the command"),
    (Mark("docs/benchmarks.md", "cargo bench"), "it takes minutes and needs an idle machine"),
    (Mark("docs/change-senders.md", "collMod"), "it is for MongoDB's shell"),
    (Mark("docs/change-senders.md", "debezium.sink"), "it configures Debezium"),
    (Mark("docs/change-senders.md", "REPLICA IDENTITY"), "it is for the sender's database"),
    (Mark("docs/change-senders.md", "supabase_functions"), "it needs Supabase"),
    (Mark("docs/cli.md", "sluicegate send"), "its URLs and files are the reader's; `cli` runs the command"),
    (
        Mark("docs/configuration-files.md", "sluicegate export"),
        "`files` runs these commands on its own files",
    ),
    (Mark("docs/configuration-files.md", "error: "), "it is output"),
    (Mark("docs/from-webhook.md", "import-hooks"), "its file is the reader's; `hooks_file` runs the command"),
    (Mark("docs/installing.md", "cargo install"), "it builds the project; packaging/check-install runs it"),
    (Mark("docs/installing.md", "systemctl"), "it changes the machine"),
    (Mark("docs/installing.md", "sudo -u"), "it needs the installed service"),
    (Mark("docs/installing.md", "docker "), "it needs Docker"),
    (Mark("docs/installing.md", "sluicegate completions"), "it writes to the reader's home directory"),
    (Mark("docs/interface.md", "<"), "it is part of a page's template"),
    (Mark("docs/interface.md", "{% "), "it is part of a page's template"),
    (Mark("docs/interface.md", "Listing::new"), "it is part of a page's handler"),
    (Mark("docs/monitoring.md", "scrape_configs"), "it configures Prometheus"),
    (Mark("docs/monitoring.md", r#""request_id""#), "it is output"),
    (Mark("docs/operating.md", "proxy_pass"), "it configures nginx; `browser::proxied` runs one like it"),
    (Mark("docs/operating.md", "reverse_proxy"), "it configures Caddy"),
    (Mark("docs/reliability.md", "cargo test"), "it runs these tests"),
    (Mark("docs/signatures.md", "def signature"), "it is part of a sender's program"),
    (
        Mark("docs/temporal.md", "sluicegate worker"),
        "it builds the project; `temporal::workers` runs workers",
    ),
];

#[test]
fn every_block_is_run_or_has_a_reason_not_to_be() {
    let excused = RUN_ELSEWHERE.iter().chain(NOT_RUN).map(|(mark, _)| *mark);
    let marks =
        Vec::from_iter(POSTED.iter().map(|(mark, _)| *mark).chain([README, GETTING_STARTED]).chain(excused));
    let (mut unknown, mut unused) = (Vec::new(), marks.clone());
    for page in Page::all() {
        for block in &page.blocks {
            unused.retain(|mark| !mark.names(&page, block));
            if !marks.iter().any(|mark| mark.names(&page, block)) {
                unknown.push(format!("{}:\n{block}", page.path));
            }
        }
    }
    assert!(
        unknown.is_empty(),
        "add these to POSTED, or with a reason to NOT_RUN:\n\n{}",
        unknown.join("\n")
    );
    assert!(unused.is_empty(), "these name no block: {unused:?}");
}
