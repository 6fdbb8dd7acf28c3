//! What counts as a secret in a change, and what does not.

use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use sluicegate::domain::leaks::{ChangedFile, GivenSecret, Leak, SecretFinder, mask_log};
use sluicegate::domain::secret::Secret;

use super::*;

const CAPITALS: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";
const HEX: &str = "0123456789abcdef";

fn finder(given: &[(&str, &str)]) -> SecretFinder {
    SecretFinder::new(&Vec::from_iter(
        given.iter().map(|(name, value)| GivenSecret::new(*name, Secret::new(*value))),
    ))
}

fn file(path: &str, before: impl Into<Vec<u8>>, after: impl Into<Vec<u8>>) -> ChangedFile {
    ChangedFile { path: path.to_owned(), before: before.into(), after: after.into() }
}

fn found(finder: &SecretFinder, files: &[ChangedFile]) -> Vec<String> {
    finder.in_change(files).iter().map(Leak::to_string).collect()
}

fn wrapped(text: &str, width: usize, between: &str) -> String {
    Vec::from_iter(text.as_bytes().chunks(width).map(|line| str::from_utf8(line).unwrap())).join(between)
}

fn private_key(seed: u32, between: &str) -> String {
    let [first, last] = ["BEGIN", "END"].map(|edge| format!("-----{edge} PRIVATE KEY-----"));
    [first, wrapped(&drawn(seed, 300), 64, between), last].join(between)
}

/// A made-up credential of each shape, with what it is called.
fn credentials(seed: u32) -> Vec<(&'static str, String)> {
    let token = |name, prefix: &str, length| (name, format!("{prefix}{}", drawn(seed, length)));
    let of = |alphabet, name, prefix: &str, length| {
        (name, format!("{prefix}{}", drawn_from(alphabet, seed, length)))
    };
    vec![
        ("a private key", private_key(seed, "\n")),
        ("a private key", private_key(seed, r"\n")),
        of(CAPITALS, "an age private key", "AGE-SECRET-KEY-1", 58),
        token("a GitHub token", "ghp_", 36),
        token("a GitHub token", "github_pat_", 82),
        token("a GitLab token", "glpat-", 20),
        token("a GitLab token", "glrt-", 40),
        token("an Anthropic key", "sk-ant-api03-", 95),
        token("an OpenAI key", "sk-proj-", 156),
        of(HEX, "an OpenRouter key", "sk-or-v1-", 64),
        token("a model provider's key", "sk-", 48),
        token("a Hugging Face token", "hf_", 34),
        of(CAPITALS, "an AWS access key", "AKIA", 16),
        token("an AWS secret key", "aws_secret_access_key = ", 40),
        token("a Google API key", "AIza", 35),
        token("a Google OAuth secret", "GOCSPX-", 28),
        token("a Google access token", "ya29.", 120),
        ("an Azure storage key", format!("AccountKey={}==", drawn(seed, 86))),
        of(HEX, "a DigitalOcean token", "dop_v1_", 64),
        token("a Vault token", "hvs.", 90),
        token("a Slack token", "xoxb-2847193-8829104-", 24),
        token("a Slack webhook", "hooks.slack.com/services/T81K/B27Q/", 24),
        token("a Stripe key", "sk_live_", 99),
        token("a webhook's signing secret", "whsec_", 32),
        token("a SendGrid key", &format!("SG.{}.", drawn(seed + 1, 22)), 43),
        of(HEX, "a Shopify token", "shpat_", 32),
        token("an Atlassian token", "ATATT3", 186),
        token("an npm token", "npm_", 36),
        token("a PyPI token", "pypi-AgE", 150),
        of(HEX, "a RubyGems key", "rubygems_", 48),
        token("a Docker Hub token", "dckr_pat_", 27),
        token("a Sluicegate token", "sgm_", 43),
        ("a password in a URL", format!("postgres://app:{}@db.acme.io/app", drawn(seed, 40))),
    ]
}

#[test]
fn a_given_secret_is_found_in_every_spelling_and_named_by_its_line() {
    let secret = format!("{}/+ \"é{}", drawn(1, 14), drawn(2, 14));
    let (finder, bytes) = (finder(&[("API_KEY", &secret)]), secret.as_bytes());
    let in_base64 = |before: &str| STANDARD.encode(format!("{before}{secret}!"));
    let texts = [
        secret.clone(),
        in_base64(""),
        in_base64("a"),
        in_base64("me"),
        URL_SAFE_NO_PAD.encode(bytes),
        wrapped(&in_base64("a"), 10, "\r\n    "),
        STANDARD.encode(json!({ "key": secret }).to_string()),
        hex::encode(bytes),
        wrapped(&hex::encode_upper(bytes), 12, "\n"),
        wrapped(&hex::encode(bytes), 2, " "),
        String::from_iter(form_urlencoded::byte_serialize(bytes)),
        String::from_iter(bytes.iter().map(|byte| format!("%{byte:02X}"))),
        json!(json!(secret).to_string()).to_string(),
        String::from_iter(secret.encode_utf16().map(|unit| format!("\\u{unit:04x}"))),
    ];
    let binaries: [Vec<u8>; 3] = [
        secret.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        secret.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        [&b"\xff\0\x89"[..], bytes, &b"\0\xfe"[..]].concat(),
    ];
    for spelled in texts.map(String::into_bytes).into_iter().chain(binaries) {
        let after = [&b"one\ntwo\nkey = "[..], &spelled, &b"\nfour\n"[..]].concat();
        let (shown, masked) = (String::from_utf8_lossy(&spelled), finder.mask(&after));
        let mut leaks = found(&finder, &[file("a/b", "one\n", after)]);
        // A secret's parts are found too.
        leaks.dedup();
        assert_eq!(leaks, ["line 3 of a/b holds a secret of this run (API_KEY)"], "{shown}");
        assert_eq!(found(&finder, &[file("a/b", "", masked)]), [""; 0], "{shown}");
    }
}

#[test]
fn a_key_of_a_usual_length_is_found_wherever_it_is_cut_in_two() {
    let key = drawn(6, 40);
    let finder = finder(&[("KEY", &key)]);
    for (first, second) in (1..40).map(|cut| key.split_at(cut)) {
        let after = format!("const a = '{first}';\nconst b = '{second}';\n");
        assert!(!found(&finder, &[file("key.js", "", after.as_str())]).is_empty(), "{after}");
    }
}

#[test]
fn a_secret_is_found_where_a_long_file_is_cut_into_windows() {
    let secret = drawn(3, 18);
    let after = format!("{}{secret}", " ".repeat((1 << 20) - 9));
    assert_eq!(found(&finder(&[("KEY", &secret)]), &[file("a", "", after)]).len(), 1);
}

#[test]
fn the_telling_parts_of_a_secret_are_found_and_its_common_parts_are_not() {
    let (key, password, token) = (private_key(4, "\n"), "correct-horse", format!("svc-v1-{}", drawn(5, 70)));
    let account =
        json!({ "type": "service_account", "token_uri": "https://oauth2.acme.io/token", "private_key": key });
    let url = format!("postgres://app:{password}@db.acme.io:5432/shop");
    let finder = finder(&[("ACCOUNT", &account.to_string()), ("DATABASE", &url), ("SERVICE", &token)]);

    for part in [key.lines().nth(2).unwrap(), password, &token[7..], &token[..50]] {
        assert!(!found(&finder, &[file("a", "", part)]).is_empty(), "{part}");
    }
    for common in
        ["service_account", "https://oauth2.acme.io/token", key.lines().next().unwrap(), "db.acme.io:5432"]
    {
        assert_eq!(
            found(&finder, &[file("a", "", format!("{common} {}", STANDARD.encode(common)))]),
            [""; 0]
        );
    }
}

#[test]
fn a_setting_that_was_given_as_a_secret_stops_nothing_and_a_weak_password_does() {
    for (name, value, is_found) in [
        ("API_KEY", "true", false),
        ("TOKEN", "production", false),
        ("NODE_ENV", "Integration", false),
        ("PORT", "8080", false),
        ("REGION", "eu-central-1", false),
        ("VERSION", "v20.11.10", false),
        ("BASE_URL", "http://localhost:3000", false),
        ("EMPTY", "", false),
        ("DB_PASSWORD", "hunter2", true),
        ("DB_PASSWORD", "swordfish", true),
        ("LICENCE", "correct horse battery", true),
    ] {
        let leaks = finder(&[(name, value)]).in_change(&[file("a", "", format!("x = {value}"))]);
        assert_eq!(leaks.len(), usize::from(is_found), "{value}");
        assert!(leaks.iter().all(|leak| leak.unless_known.is_some()));
    }
}

#[test]
fn each_shape_is_refused_when_it_is_added_passes_when_it_is_moved_and_is_masked_in_a_log() {
    let finder = finder(&[]);
    for (name, credential) in (10..14).flat_map(credentials) {
        let text = format!("# Settings\nkey: \"{credential}\"\n");
        let wide = Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
        for after in [text.clone().into_bytes(), wide] {
            assert_eq!(
                found(&finder, &[file("a", "", after)]),
                [format!("line 2 of a holds what looks like {name}")]
            );
        }
        let moved =
            [file("old", text.clone(), ""), file("new", "", format!("\n{text}").replace('\n', "\r\n\t"))];
        assert_eq!(found(&finder, &moved), [""; 0]);
        let middle = &credential[credential.len() / 2..][..10];
        assert!(!mask_log(&text).contains(middle) && !finder.mask_text(&text).contains(middle), "{name}");
    }
}

#[test]
fn examples_placeholders_and_hashes_pass() {
    let made = |prefix: &str, rest: &str| format!("{prefix}{rest}");
    let harmless = [
        made("AKIA", "IOSFODNN7EXAMPLE"),
        made("aws_secret_access_key = ", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"),
        made("ghp_", &"x".repeat(36)),
        made("ghp_", "1234567890abcdefghijklmnopqrstuvwxyz"),
        made("ghp_", "16C7e42F292c6912E7710c838347Ae178B4a"),
        made("glpat-", "put-the-access-token-here"),
        made("sk-ant-api03-", &"0".repeat(95)),
        made("sk_test_", &drawn(1, 24)),
        made("sg_", "query_the_state_of_a_buffer_and_its_overflow"),
        made("risk-", &drawn(1, 40)),
        made("\"integrity\": \"sha512-", &STANDARD.encode(drawn(2, 64))),
        made("checksum = ", &drawn_from(HEX, 3, 64)),
        made("postgres://app:", &format!("{}@localhost/app", drawn(4, 20))),
        made("https://user:", "${DEPLOY_PASSWORD}@git.acme.io"),
        made("password = ", "request.form.password"),
        private_key(5, "\n").replace(&wrapped(&drawn(5, 300), 64, "\n"), "..."),
    ];
    let finder = finder(&[]);
    for text in harmless {
        assert_eq!(found(&finder, &[file("a", "", text.clone())]), [""; 0], "{text}");
    }
}

#[test]
fn a_given_key_may_stay_on_its_line_and_go_nowhere_else() {
    let key = drawn(6, 18);
    let (finder, line) = (finder(&[("KEY", &key)]), format!("key = {key}\n"));

    assert_eq!(found(&finder, &[file("a", line.clone(), format!("more\n  {line}"))]), [""; 0]);
    let copied = finder.in_change(&[file("a", line.clone(), format!("{line}copy = {key}"))]);
    assert_eq!(copied[0].to_string(), "line 2 of a holds a secret of this run (KEY)");
    assert!(copied[0].unless_known.is_none());
    assert_eq!(
        found(&finder, &[file(&format!("keys/{key}.txt"), "", "")]),
        ["the name of the file keys/[secret].txt holds a secret of this run (KEY)"]
    );
}

#[test]
fn a_change_with_more_findings_than_are_looked_up_is_never_excused() {
    let many = String::from_iter((0..150).map(|seed| format!("{}{}\n", "ghp_", drawn(seed, 36))));
    let leaks = finder(&[]).in_change(&[file("a", "", many)]);
    assert_eq!((leaks.len(), leaks[99].unless_known.is_none()), (100, true));
}

#[test]
fn escaping_for_markdown_hides_no_secret_and_masking_undoes_no_escape() {
    let finder = finder(&[("PASSWORD", "p4ss!@word")]);
    let escaped = "@\u{200b}all !p4ss!@\u{200b}word(https://a.invalid)";
    assert_eq!(finder.in_text("the description", escaped).len(), 1);
    assert_eq!(finder.mask_text(escaped), "@\u{200b}all !\u{200b}[secret](https://a.invalid)");
}

/// With `SLUICEGATE_TEST_SCAN` set to a file that lists paths, it reads those, which measures false alarms on any code.
#[test]
fn real_code_raises_no_alarm() {
    let listed = std::env::var("SLUICEGATE_TEST_SCAN").map(|list| std::fs::read_to_string(list).unwrap());
    let paths: Vec<PathBuf> = match listed {
        Ok(list) => list.lines().map(PathBuf::from).collect(),
        Err(_) => ["Cargo.lock", "docs", "src/domain/leaks"]
            .into_iter()
            .flat_map(|path| walkdir::WalkDir::new(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)))
            .map(|entry| entry.unwrap().into_path())
            .filter(|path| path.extension().is_some_and(|kind| kind != "png"))
            .collect(),
    };
    let finder = finder(&[]);
    let read =
        |path: &PathBuf| found(&finder, &[file(&path.to_string_lossy(), "", std::fs::read(path).unwrap())]);
    let alarms = Vec::from_iter(paths.iter().flat_map(read));
    assert!(paths.len() > 10 && alarms.is_empty(), "{alarms:#?}");
}
