//! Credentials that can be known by their shape. Publishing refuses them, and logs mask them.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::randomness::{is_placeholder, looks_random};

/// The most bytes between two lines of a private key. Headers of encryption, or a program's quotes, may stand there.
const MAX_KEY_GAP: usize = 300;
const MAX_KEY_BYTES: usize = 16 << 10;

/// How a match is told from an example.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Check {
    /// The pattern's group is the part that the issuer draws at random.
    Token,
    /// The pattern's group is a password that a person may have chosen, and a host follows it.
    Password,
    /// The pattern is only the first line, and the key follows it.
    PrivateKey,
}

/// What each is called, how it is checked, and the format that its issuer gives it. The first that fits names a match.
const SHAPES: &[(&str, Check, &str)] = &[
    ("a private key", Check::PrivateKey, r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"),
    ("an age private key", Check::Token, r"AGE-SECRET-KEY-1([A-Z0-9]{58})"),
    ("a GitHub token", Check::Token, r"gh[pousr]_([A-Za-z0-9]{36,})"),
    ("a GitHub token", Check::Token, r"github_pat_(\w{40,})"),
    (
        "a GitLab token",
        Check::Token,
        r"gl(?:pat|dt|rt|rtr|cbt|ptt|ft|imt|oas|agent|soat|ffct|wt)-([\w-]{20,})(?:\.[0-9a-z]{2}\.[0-9a-z]{9})?",
    ),
    ("an Anthropic key", Check::Token, r"sk-ant-[a-z]{3,5}\d\d-([\w-]{32,})"),
    ("an OpenAI key", Check::Token, r"sk-(?:proj|svcacct|admin)-([\w-]{32,})"),
    ("an OpenRouter key", Check::Token, r"sk-or-v1-([0-9a-f]{64})"),
    ("a model provider's key", Check::Token, r"sk-([A-Za-z0-9]{32,})"),
    ("a Hugging Face token", Check::Token, r"hf_([A-Za-z0-9]{34})\b"),
    ("an AWS access key", Check::Token, r"(?:AKIA|ASIA)([A-Z0-9]{16})\b"),
    (
        "an AWS secret key",
        Check::Token,
        r#"(?i:(?:aws_?)?secret_?access_?key)["']? *[=:] *["']?([A-Za-z0-9+/]{40})"#,
    ),
    ("a Google API key", Check::Token, r"AIza([\w-]{35})"),
    ("a Google OAuth secret", Check::Token, r"GOCSPX-([\w-]{28})"),
    ("a Google access token", Check::Token, r"ya29\.([\w-]{50,})"),
    ("an Azure storage key", Check::Token, r"AccountKey=([A-Za-z0-9+/]{86})=="),
    ("a DigitalOcean token", Check::Token, r"do[por]_v1_([0-9a-f]{64})"),
    ("a Vault token", Check::Token, r"hv[sb]\.([\w-]{24,})"),
    ("a Slack token", Check::Token, r"(?:xox[abeprs]|xapp)-(?:\d+-)+([A-Za-z0-9-]{20,})"),
    ("a Slack webhook", Check::Token, r"hooks\.slack\.com/services/T\w+/B\w+/([A-Za-z0-9]{24})"),
    ("a Stripe key", Check::Token, r"[sr]k_live_([A-Za-z0-9]{24,})"),
    ("a webhook's signing secret", Check::Token, r"whsec_([\w+/-]{32,})"),
    ("a SendGrid key", Check::Token, r"SG\.([\w-]{22}\.[\w-]{43})"),
    ("a Shopify token", Check::Token, r"shp(?:at|ca|pa|ss)_([0-9a-fA-F]{32})"),
    ("an Atlassian token", Check::Token, r"ATATT3([\w=-]{100,})"),
    ("an npm token", Check::Token, r"npm_([A-Za-z0-9]{36})\b"),
    ("a PyPI token", Check::Token, r"pypi-AgE([\w-]{50,})"),
    ("a RubyGems key", Check::Token, r"rubygems_([0-9a-f]{48})"),
    ("a Docker Hub token", Check::Token, r"dckr_[op]at_([\w-]{27,})"),
    ("a Sluicegate token", Check::Token, r"(?:sgm?|trgsec)_([\w-]{43})"),
    ("a password in a URL", Check::Password, r"[a-z][a-z0-9+]{1,15}://[\w.%-]*:([\w.%+=~!*-]{12,})@[\w.-]+"),
];

/// What may be a credential, but is too often something else to refuse a change for. Only logs mask these, since a
/// needless mask costs little there. A capture group, where there is one, is the part that is kept.
const SUSPECTS: &str = r#"(?x-u)
    (?s:-----BEGIN\ [A-Z\ ]*PRIVATE\ KEY-----.*?(?:-----END\ [A-Z\ ]*PRIVATE\ KEY-----|\z))
    | \b(?:gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|sk-|[sr]k_live_|whsec_|npm_|pypi-)[\w-]{16,}
    | \beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]+
    | (://[^/\s:@]+:)[^/\s@]+@
    | ((?i:authorization:\ *(?:bearer|basic|token)\ +))\S+
    | ((?i:password|passwd|secret|token|api[_-]?key|access[_-]?key)["']?\ *[=:]\ *["']?)[^\s"']{8,}"#;

fn pattern(fixed: &str) -> Regex {
    Regex::new(&format!("(?-u){fixed}")).expect("the pattern is fixed")
}

static EACH: LazyLock<Vec<Regex>> =
    LazyLock::new(|| SHAPES.iter().map(|(.., shape)| pattern(shape)).collect());

/// Any shape at the start of a word, which an escape such as `\n` or `%3D` may stand before.
static ANY: LazyLock<Regex> = LazyLock::new(|| {
    let shapes = Vec::from_iter(SHAPES.iter().map(|(.., shape)| *shape)).join("|");
    pattern(&format!(r"(?:^|[^A-Za-z0-9]|\\[nrt]|%[0-9A-F]{{2}})(?:{shapes})"))
});

/// Something in a text that has the shape of a credential.
pub(super) struct Shaped<'a> {
    pub name: &'static str,
    pub range: Range<usize>,
    /// A part that tells it from others of its shape, and stays the same when it is moved or indented.
    pub value: &'a [u8],
    /// Whether it is a placeholder, or an example from its issuer's manual.
    pub is_example: bool,
}

pub(super) fn find(text: &[u8]) -> impl Iterator<Item = Shaped<'_>> {
    ANY.find_iter(text).filter_map(move |found| {
        let fitting = SHAPES.iter().zip(&*EACH).filter(|(_, shape)| shape.is_match(found.as_bytes()));
        let captured = fitting.filter_map(|(entry, shape)| Some((entry, shape.captures(found.as_bytes())?)));
        let (&(name, check, _), groups) =
            captured.min_by_key(|(_, groups)| groups.get(0).map(|all| all.start()))?;
        let placed =
            |group| groups.get(group).map(|part| found.start() + part.start()..found.start() + part.end());
        let whole = placed(0)?;
        if check == Check::PrivateKey {
            return private_key(name, text, whole);
        }
        let drawn = placed(1)?;
        let value = &text[drawn.clone()];
        let words = String::from_utf8_lossy(value);
        if check == Check::Password {
            let is_made_up = !looks_random(&words) || is_no_real_host(&text[drawn.end + 1..whole.end]);
            return Some(Shaped {
                name,
                range: drawn,
                value,
                is_example: is_made_up || is_placeholder(&words),
            });
        }
        Some(Shaped { name, range: whole, value, is_example: is_placeholder(&words) })
    })
}

/// Code that reads keys names their first line too, so only one that key material follows is a key.
fn private_key<'a>(name: &'static str, text: &'a [u8], first_line: Range<usize>) -> Option<Shaped<'a>> {
    static PARTS: LazyLock<Regex> = LazyLock::new(|| pattern(r"-----|\\[nr]|[A-Za-z0-9+/]{40,}"));
    let rest = &text[first_line.end..text.len().min(first_line.end + MAX_KEY_BYTES)];
    let (mut lines, mut end) = (Vec::new(), 0);
    for part in PARTS.find_iter(rest).filter(|part| !part.as_bytes().starts_with(b"\\")) {
        let is_near = part.start() - end <= MAX_KEY_GAP;
        if is_near {
            end = part.end();
        }
        if !is_near || part.as_bytes() == b"-----" {
            break;
        }
        lines.push(part.as_bytes());
    }
    // The first lines of some kinds of key are the same in every key.
    let value = *lines.get(lines.len() / 2)?;
    let is_example = !lines.iter().any(|line| looks_random(&String::from_utf8_lossy(line)));
    Some(Shaped { name, range: first_line.start..first_line.end + end, value, is_example })
}

/// Whether the name is reserved for examples, or is one that only a developer's machine or containers know.
fn is_no_real_host(host: &[u8]) -> bool {
    static RESERVED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i)^[^.]*$|^127\.|(?:^|\.)(?:example(?:\.(?:com|org|net))?|test|invalid|localhost)$")
    });
    RESERVED.is_match(host)
}

/// Masks all that has the shape of a credential, examples too, and all that may be one.
pub fn mask_log(log: &str) -> String {
    const MASK: &[u8] = b"[redacted]";
    static SUSPECTED: LazyLock<Regex> = LazyLock::new(|| pattern(SUSPECTS));
    let log = SUSPECTED.replace_all(log.as_bytes(), [&b"${1}${2}${3}"[..], MASK].concat().as_slice());
    let (mut masked, mut copied) = (Vec::new(), 0);
    for Shaped { range, .. } in find(&log) {
        if range.start >= copied {
            masked.extend([&log[copied..range.start], MASK].concat());
        }
        copied = copied.max(range.end);
    }
    masked.extend(&log[copied..]);
    String::from_utf8_lossy(&masked).into_owned()
}
