//! Made-up hooks and calls. Names and values come from short lists, so that hooks often find what calls send.

use std::path::Path;

use aws_lc_rs::hmac;
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::{SECRET, at, is, signed};
use crate::support::*;

/// The variables that name a file: one by its `envname`, and one by default.
pub const FILE_VARIABLES: [&str; 2] = ["UPLOAD", "HOOK_B"];

const KEYS: &[&str] = &["a", "a", "a", "b", "b", "a.b", "b.a", "0", "Full Name", "é<"];
const NAMES: &[&str] = &[
    "a",
    "a",
    "b",
    "b",
    "a.b",
    "a.a",
    "a.b.a",
    "b.a.b",
    "a.0",
    "a.01",
    "b.0.a",
    "root",
    "root.0",
    "root.1.a",
    "Full Name",
    "é<",
    "a.-x",
    "a.#text",
    "a.a.1",
    "a.b.-x",
];
const TEXTS: &[&str] = &[
    "main",
    "main",
    "77",
    "77",
    "1.0",
    " main",
    "",
    "<nil>",
    "true",
    "two\nlines\r\n",
    "$(id) 'q' \" \\ *",
    "<a&b>\u{2028}\u{8}",
    "٣é😀",
    "aGk=",
    "/wD+\naGkh",
    "aGkh!",
    "{{now}}",
    "[secret /body/a]",
    "[not sent]",
    r#"{"a":1E2,"b":{"a":null}}"#,
    "null",
    "[1]",
];
const LITERALS: &[&str] =
    &["77", "1.0", "1", "-0", "1E5", "2.50e-3", "12345678901234567890123", "true", "false", "null"];
const VALUES: &[&str] = &["main", "77", "1", "1.0", "", "<nil>", "true", "[]", "POST"];
const PATTERNS: &[&str] = &[
    "",
    "^main$",
    "a|7",
    r"^\d+$",
    r"^\w*$",
    "^.*$",
    r"(?i)\bMAIN",
    r"^[^\s]+$",
    r#"{"a"#,
    r"\Q1.\E",
    "[[{<]",
];
const HEADERS: &[&str] = &["X-One", "x-one", "X-TWO", "X-Two.a", "Content-Type", "Host"];
const JSON_TYPES: &[&str] =
    &["application/json", "application/json", "application/json; charset=utf-8", "application/vnd.api+json"];
const OTHER_TYPES: &[&str] = &[
    "",
    "text/plain",
    "application/octet-stream",
    "APPLICATION/JSON",
    "application/x-ndjson",
    FORM,
    "text/xml",
];
const FORM: &str = "application/x-www-form-urlencoded";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum BodyKind {
    Json,
    Form,
    Xml,
    Multipart,
    /// Bytes of any of those kinds, or of none, under a type that may not fit them.
    Mislabelled,
    Empty,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum ProofKind {
    Signature,
    Header,
    Query,
}

pub struct Hook {
    pub typed: Value,
    proof: Option<ProofKind>,
}

#[derive(Debug)]
pub struct Call {
    pub number: usize,
    pub kind: BodyKind,
    pub has_wrong_proof: bool,
    method: &'static str,
    path: String,
    headers: Vec<(&'static str, String)>,
    body: Vec<u8>,
}

impl Call {
    pub fn to(&self, origin: &str) -> Request {
        let request = Request::new(self.method, format!("{origin}/hooks/{}", self.path)).body(&self.body);
        self.headers.iter().fold(request, |request, (name, value)| request.header(name, value))
    }

    pub fn describe(&self) -> String {
        format!(
            "{} {} {:?} {:.2000}",
            self.method,
            self.path,
            self.headers,
            self.body.escape_ascii().to_string()
        )
    }
}

pub struct Generator(StdRng);

impl Generator {
    pub fn new(seed: u64) -> Self {
        Self(StdRng::seed_from_u64(seed))
    }

    fn below(&mut self, limit: usize) -> usize {
        self.0.random_range(0..limit)
    }

    fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == 0
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    fn several<T>(&mut self, least: usize, most: usize, mut make: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..least + self.below(most - least + 1)).map(|_| make(self)).collect()
    }

    fn parameter(&mut self) -> Value {
        match self.below(14) {
            0 | 1 => at("header", self.pick(HEADERS)),
            2 | 3 => at(self.pick(&["url", "query"]), self.pick(&["a", "b", "a.b", "b.a", "Full Name"])),
            4 => at("request", "Method"),
            5 => json!({ "source": self.pick(&["entire-query", "entire-headers"]) }),
            6 | 7 => {
                json!({ "source": self.pick(&["entire-payload", "entire-payload", "raw-request-body"]) })
            }
            _ => at("payload", self.pick(NAMES)),
        }
    }

    fn passed(&mut self) -> Value {
        match self.below(12) {
            0 => at("string", self.pick(&["fixed", "", "it's $HOME", " hero:today\r\n"])),
            1 => at("payload", self.pick(&["login", "login.password"])),
            2 => at("header", "X-Deploy-Token"),
            _ => self.parameter(),
        }
    }

    fn rule(&mut self, lists: usize) -> Value {
        let rule = match self.below(if lists == 0 { 2 } else { 5 }) {
            0 => {
                json!({ "match": { "type": "value", "value": self.pick(VALUES), "parameter": self.parameter() } })
            }
            1 => {
                json!({ "match": { "type": "regex", "regex": self.pick(PATTERNS), "parameter": self.parameter() } })
            }
            2 => json!({ "and": self.several(1, 2, |make| make.rule(lists - 1)) }),
            _ => json!({ "or": self.several(1, 2, |make| make.rule(lists - 1)) }),
        };
        if self.one_in(3) { json!({ "not": rule }) } else { rule }
    }

    /// The hook runs `record.sh` in `directory`, which needs the variables `CALL` and `STATUS`.
    pub fn hook(&mut self, id: &str, directory: &Path) -> Hook {
        let named = |parameter: Value, name: &str| with(parameter, json!({ "envname": name }));
        let mut variables = self.several(0, 4, |make| {
            let passed = make.passed();
            named(passed, make.pick(&["", "", "ONE", "ONE", "TWO", "odd.name", "IFS"]))
        });
        variables.extend([named(at("header", "X-Call"), "CALL"), named(at("header", "X-Status"), "STATUS")]);
        let mut files = Vec::new();
        if self.one_in(3) {
            files.push(with(
                named(self.parameter(), FILE_VARIABLES[0]),
                json!({ "base64decode": self.one_in(3) }),
            ));
        }
        if self.one_in(4) {
            files.push(with(at("payload", "b"), json!({ "base64decode": true })));
        }
        let proof =
            self.one_in(3).then(|| self.pick(&[ProofKind::Signature, ProofKind::Header, ProofKind::Query]));
        let check = proof.map(|proof| match proof {
            ProofKind::Signature => signed("sha256", "X-Hub-Signature-256"),
            ProofKind::Header => is("header", "X-Deploy-Token", SECRET),
            ProofKind::Query => is("url", "token", SECRET),
        });
        let rule = match (check, (!self.one_in(3)).then(|| self.rule(2))) {
            (Some(check), Some(rule)) if self.one_in(2) => {
                json!({ "or": [{ "and": [check, rule] }, { "and": [check, self.rule(0)] }] })
            }
            (Some(check), Some(rule)) => json!({ "and": [check, rule] }),
            (check, rule) => check.or(rule).unwrap_or_default(),
        };
        let parsed = [at("payload", "a"), at("payload", "b"), at("url", "b"), at("header", "x-two")];
        let typed = json!({
            "id": id,
            "execute-command": "record.sh",
            "command-working-directory": directory,
            "pass-arguments-to-command": self.several(1, 6, Self::passed),
            "pass-environment-to-command": variables,
            "pass-file-to-command": files,
            "parse-parameters-as-json": Vec::from_iter(parsed.into_iter().filter(|_| self.one_in(4))),
            "incoming-payload-content-type": if self.one_in(6) { self.pick(&["application/json", FORM, "text/xml"]) } else { "" },
            "http-methods": if self.one_in(6) { vec![" post", "Head", "PURGE"] } else { Vec::new() },
            "trigger-rule": rule,
            "response-message": "Taken.",
            "response-headers": [{ "name": "X-Hook", "value": id }],
            "include-command-output-in-response": self.one_in(2),
            "include-command-output-in-response-on-error": self.one_in(2),
            "success-http-response-code": self.pick(&[0, 0, 201, 299]),
            "trigger-rule-mismatch-http-response-code": self.pick(&[0, 412]),
        });
        Hook { typed, proof }
    }

    fn text(&mut self) -> String {
        if self.one_in(150) { "long ".repeat(7_000) } else { self.pick(TEXTS).to_owned() }
    }

    /// Text, or now and then bytes that are not UTF-8.
    fn bytes(&mut self) -> Vec<u8> {
        if self.one_in(12) { b"Jos\xe9 \xe2\x82".to_vec() } else { self.text().into_bytes() }
    }

    fn json_members(&mut self, depth: usize) -> Vec<String> {
        self.several(1, 4, |make| format!("{} : {}", json!(make.pick(KEYS)), make.json_value(depth)))
    }

    fn json_value(&mut self, depth: usize) -> String {
        match self.below(if depth == 0 { 4 } else { 7 }) {
            0 | 1 => self.pick(LITERALS).to_owned(),
            2 if self.one_in(8) => r#""\ud83d \u00e9\/""#.to_owned(),
            2 | 3 => json!(self.text()).to_string(),
            4 => format!("[{}]", self.several(0, 3, |make| make.json_value(depth - 1)).join(",\r\n")),
            _ => format!("{{{}}}", self.json_members(depth - 1).join(",")),
        }
    }

    fn json(&mut self) -> Vec<u8> {
        let text = match self.below(12) {
            0 => self.json_value(0),
            1 | 2 => format!(" [{}]", self.several(1, 3, |make| make.json_value(1)).join(",")),
            _ => format!(
                r#"{{"login":{{"user":"ann","password":"hunter-two"}},{}}}"#,
                self.json_members(2).join(",\n")
            ),
        };
        match self.below(20) {
            0 => format!("\u{feff}{text}").into_bytes(),
            1 => format!("{text}\n{text}").into_bytes(),
            2 => text.as_bytes()[..text.len() - 1].to_vec(),
            3 => text.bytes().map(|byte| if byte == b'm' { 0xe9 } else { byte }).collect(),
            _ => text.into_bytes(),
        }
    }

    fn form(&mut self, least: usize) -> String {
        let encoded = |bytes: &[u8]| percent_encode(bytes, NON_ALPHANUMERIC).to_string().replace("%20", "+");
        let pairs = self.several(least, 4, |make| match make.below(25) {
            0 => make.pick(&["a", "", "=x", "a=1;b=2", "b=100%", "a=b=c"]).to_owned(),
            _ => format!(
                "{}={}",
                encoded(make.pick(KEYS).as_bytes()),
                encoded(&make.bytes()).replace(&"long+".repeat(7_000), "long")
            ),
        });
        pairs.join("&")
    }

    fn xml_element(&mut self, depth: usize) -> String {
        const PIECES: &[&str] = &[
            "main",
            "77",
            "\r\n  ",
            " a &lt;&amp; b&#233;\r\nc ",
            "<![CDATA[ <x> ]]>",
            "<!-- note -->",
            "<?pi x?>",
        ];
        let name = self.pick(&["a", "a", "a", "b", "n:b"]);
        let attributes =
            self.pick(&["", "", "", r#" x="77""#, " n:x='a\r\n&quot;' xmlns:n=\"urn:n\"", r#" x="""#]);
        let content = self.several(0, 3, |make| match make.below(60) {
            0 => make.pick(&["&nbsp;", "&", "<b>", "]]>", "\u{1}"]).to_owned(),
            1..35 if depth > 0 => make.xml_element(depth - 1),
            _ => make.pick(PIECES).to_owned(),
        });
        match content.concat().as_str() {
            "" => format!("<{name}{attributes}/>"),
            content => format!("<{name}{attributes}>{content}</{name} >"),
        }
    }

    fn xml(&mut self) -> Vec<u8> {
        const OPENINGS: &[&str] = &[
            "",
            "",
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\r\n",
            "\u{feff}<?xml version='1.0'?>",
            "<!DOCTYPE a [<!ENTITY e \"x\">]>\n",
            "<?xml version=\"1.0\" encoding=\"ISO-8859-1\"?>",
        ];
        [self.pick(OPENINGS), &self.xml_element(2), self.pick(&["", "\n", "<b>"])].concat().into_bytes()
    }

    fn multipart(&mut self) -> Vec<u8> {
        let end = self.pick(&["\r\n", "\r\n", "\n"]);
        let parts = self.several(1, 4, |make| {
            let file = make.pick(&["", "", r#"; filename="f.json""#, r#"; filename="f.json""#, r#"; filename="""#]);
            let kind = make.pick(&["application/json", "application/json", "application/json; charset=utf-8", "text/plain"]);
            let name = make.pick(KEYS);
            let head = format!("--cut{end}Content-Disposition: form-data; name=\"{name}\"{file}{end}Content-Type: {kind}{end}{end}");
            [head.into_bytes(), if make.one_in(2) { make.json() } else { make.bytes() }, end.into()].concat()
        });
        let closing = if self.one_in(15) { String::new() } else { format!("--cut--{end}") };
        [parts.concat(), closing.into_bytes()].concat()
    }

    fn body(&mut self, kind: BodyKind) -> (&'static str, Vec<u8>) {
        match kind {
            BodyKind::Json => (self.pick(JSON_TYPES), self.json()),
            BodyKind::Form => (FORM, self.form(1).into_bytes()),
            BodyKind::Xml => (self.pick(&["application/xml", "text/xml; charset=utf-8"]), self.xml()),
            BodyKind::Multipart => ("multipart/form-data; boundary=cut", self.multipart()),
            BodyKind::Mislabelled if self.one_in(2) => (self.pick(OTHER_TYPES), self.bytes()),
            BodyKind::Mislabelled => {
                let kind = self.pick(&[BodyKind::Json, BodyKind::Form, BodyKind::Xml]);
                (self.pick(OTHER_TYPES), self.body(kind).1)
            }
            BodyKind::Empty => (self.pick(&["", "application/json", FORM]), Vec::new()),
        }
    }

    pub fn call(&mut self, hook: &Hook, number: usize) -> Call {
        use BodyKind::{Empty, Form, Json, Mislabelled, Multipart, Xml};
        // webhook checks a multipart form's signature against an empty body.
        let signable = if hook.proof == Some(ProofKind::Signature) { Json } else { Multipart };
        let kind =
            self.pick(&[Json, Json, Json, Form, Form, Xml, Xml, signable, signable, Mislabelled, Empty]);
        let method = match kind {
            Empty => self.pick(&["GET", "HEAD", "OPTIONS", "POST"]),
            _ => self.pick(&["POST", "POST", "POST", "POST", "PUT", "PURGE"]),
        };
        let (content_type, body) = self.body(kind);
        let has_wrong_proof = hook.proof.is_some() && self.one_in(8);
        let secret = if has_wrong_proof { "another secret" } else { SECRET };
        let mut query = self.form(0);
        let mut headers =
            vec![("X-Call", number.to_string()), ("X-Status", self.pick(&["0", "0", "0", "3"]).to_owned())];
        for name in ["x-one", "X-Two"] {
            headers.extend(
                (!self.one_in(3))
                    .then(|| (name, self.pick(&["main", "77", "", r#"{"a":"main"}"#, "a, b"]).to_owned())),
            );
        }
        headers.extend((!content_type.is_empty()).then(|| ("Content-Type", content_type.to_owned())));
        match hook.proof {
            Some(ProofKind::Signature) => {
                let mac = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), &body);
                headers.push(("X-Hub-Signature-256", format!("sha256={}", hex::encode(mac))));
            }
            Some(ProofKind::Query) => query = format!("token={}&{query}", secret.replace(' ', "+")),
            _ => headers.push(("X-Deploy-Token", secret.to_owned())),
        }
        let slash = if self.one_in(40) { "/" } else { "" };
        let path = format!("{}{slash}?{query}", text(&hook.typed["id"]));
        Call { number, kind, has_wrong_proof, method, path, headers, body }
    }
}
