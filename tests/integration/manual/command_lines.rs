//! The manual's command lines and the real parser agree, both ways.

use std::sync::LazyLock;

use clap::error::ErrorKind;
use clap::{Command, CommandFactory, Parser};
use regex::Regex;
use sluicegate::cli::Cli;

use super::page::Page;

/// The arguments of each call of the binary in some shell text.
fn calls_in(text: &str) -> Vec<String> {
    static CALL: LazyLock<Regex> = LazyLock::new(|| {
        let lead = r"(?:^ *(?:\w+=\S* )*|\| |&& |\$\(|(?:sudo -u|docker exec) sluicegate )";
        Regex::new(&format!("(?m){lead}(?:sluicegate|cargo run --)( .*|)$")).unwrap()
    });
    let text = text.replace("\\\n", " ");
    CALL.captures_iter(&text).map(|call| call[1].trim_end_matches(')').to_owned()).collect()
}

/// With a value for each placeholder that the parser looks into.
fn parse(arguments: &str) -> Result<(), clap::Error> {
    let words = shlex::split(arguments).unwrap_or_else(|| panic!("a quote is left open in `{arguments}`"));
    let own = words.iter().take_while(|word| !word.starts_with(['|', '>', '<', '&']));
    let filled = own.map(|word| match word.trim_matches(['[', ']']) {
        "EMAIL" => "admin@example.com",
        "SHELL" => "bash",
        word if word.ends_with("URL") => "https://gate.example.com",
        word => word,
    });
    Cli::try_parse_from(["sluicegate"].into_iter().chain(filled)).map(drop)
}

#[test]
fn every_command_line_parses() {
    let (mut parsed, mut faults) = (0, Vec::new());
    for page in Page::all() {
        let blocks = page.blocks.iter().map(|block| (block, true));
        for (text, is_whole) in blocks.chain(page.spans.iter().map(|span| (span, false))) {
            for call in calls_in(text) {
                match parse(&call) {
                    Ok(()) => parsed += 1,
                    // A sentence may name a subcommand without its arguments.
                    Err(error) if !is_whole && error.kind() == ErrorKind::MissingRequiredArgument => {}
                    Err(error) => faults.push(format!("{}: sluicegate{call}\n{error}", page.path)),
                }
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(parsed > 50, "only {parsed} command lines were found");
}

/// Each subcommand as it is typed, and each flag and variable.
fn surface(command: &Command, typed: &str) -> Vec<String> {
    let mut names = vec![typed.to_owned()];
    for argument in command.get_arguments() {
        names.extend(argument.get_long().map(|long| format!("--{long}")));
        names.extend(argument.get_short().map(|short| format!("-{short}")));
        names.extend(argument.get_env().map(|variable| variable.to_string_lossy().into_owned()));
    }
    for subcommand in command.get_subcommands() {
        names.extend(surface(subcommand, &format!("{typed} {}", subcommand.get_name())));
    }
    names
}

#[test]
fn the_reference_has_every_subcommand_flag_and_variable() {
    let listed = format!(" {} ", Page::read("docs/cli.md").spans.join(" ").replace(['[', ']'], ""));
    let mut missing = surface(&Cli::command(), "sluicegate");
    missing.retain(|name| !listed.contains(&format!(" {name} ")));
    assert_eq!(missing, [""; 0]);
}
