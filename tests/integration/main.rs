//! Sluicegate through its real routes, on a real database.
//!
//! Plain `cargo test` needs nothing else. These variables widen it:
//!
//! | Variable | Holds | Effect |
//! |---|---|---|
//! | `SLUICEGATE_TEST_POSTGRES` | a server's URL | Every test gets a database there; `replicas::` can run. |
//! | `SLUICEGATE_TEST_PAYLOADS` | a directory of real payloads | `corpus::` can run. |
//! | `SLUICEGATE_TEST_PYTHON` | a Python with standardwebhooks, stripe, slack_sdk, twilio, cloudevents and pymongo | `senders::` can run. |
//! | `SLUICEGATE_TEST_MONGOD` | the path of `mongod` | With Python, `changes::replica_set::` can run. |
//! | `SLUICEGATE_TEST_MAILPIT` | the path of Mailpit | Tests that send mail can run. |
//! | `SLUICEGATE_TEST_DOVECOT` | the path of Dovecot 2.3 | `mail::imap::` can run. |
//! | `SLUICEGATE_TEST_OIDC_PROVIDER` | the directory of the npm package `oidc-provider` | With Node, `sso::` can run. |
//! | `SLUICEGATE_TEST_GITEA` | the path of Gitea | `git_hosts::gitea::` can run. |
//! | `SLUICEGATE_TEST_TEMPORAL` | the path of the `temporal` CLI | With Python and its temporalio, `temporal::` can run. |
//! | `SLUICEGATE_TEST_CLAUDE`, `_CODEX`, `_AIDER` | the path of each agent | With bubblewrap, its test in `real_agents::` can run. |
//!
//! Those tests are ignored unless `--include-ignored` is given. So is `browser::`, which needs Chromium,
//! chromedriver, nginx, sh, curl and openssl on the `PATH`, and so are the tests that need bubblewrap or git.

#![allow(clippy::unwrap_used, reason = "a helper that unwraps fails the test that called it")]

mod support;

mod access;
mod agent;
mod architecture;
mod automations;
mod backups;
mod batches;
mod bodies;
mod browser;
mod bulk;
mod calls;
mod changes;
mod cli;
mod clients;
mod clock;
mod commands;
mod completions;
mod concurrency;
mod corpus;
mod decide_again;
mod defaults;
mod durability;
mod editor;
mod events;
mod explaining;
mod faults;
mod files;
mod filters;
#[cfg(target_os = "linux")]
mod gateway;
mod git;
mod git_events;
mod git_hosts;
mod glue_jobs;
mod guards;
mod hooks_file;
mod http_bodies;
mod http_step;
mod ingress;
mod jira;
mod language;
mod leaks;
mod mail;
mod manual;
mod matching;
mod metering;
mod monitoring;
mod openapi;
mod outages;
mod pages;
mod permissions;
mod prefix;
mod presets;
mod real_agents;
mod recipes;
mod replicas;
mod request_heads;
mod responding;
mod retention;
mod revisions;
mod runs;
mod schedules;
mod schemes;
mod secrecy;
mod senders;
mod slack;
mod sso;
mod starting;
mod template_webhooks;
mod templates;
mod temporal;
mod tester;
mod triggers;
mod upgrades;
mod week;
mod wording;
