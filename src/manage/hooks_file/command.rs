//! A hook's command, with what it is passed.
//!
//! No sender's text enters a registered command's `argv`. So each value travels as an input and then a variable,
//! and a fixed line of shell hands the variables on as arguments, without reading them.

use std::collections::BTreeMap;

use serde_json::Value;

use super::paths::CommandPaths;
use super::{FROM_ENVIRONMENT, items, parameter};
use crate::domain::commands::check_variable;
use crate::domain::condition::Pointer;
use crate::domain::events::hook_call::{MAX_PASSED, PASSED, PassedAs, PassedValue};
use crate::domain::placeholder::Text;
use crate::domain::secret_names::{may_be_secret, sounds_secret};
use crate::domain::text::{clip, plain, shell_quoted};

/// The variables that a shell would obey or overwrite.
const SHELL_VARIABLES: &str = "_ BASH_ENV CDPATH ENV EUID GROUPS IFS LINENO OLDPWD OPTARG OPTIND PATH PPID PS1 PS2 PS4 PWD RANDOM SECONDS SHELLOPTS SHLVL UID";

/// How a hook's command is run: its arguments, its variables and the inputs that fill them.
#[derive(Default)]
pub struct Invocation {
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub secrets: BTreeMap<String, String>,
    /// Each input, and where in the payload it is.
    pub fields: BTreeMap<String, Pointer>,
    pub passed: Vec<PassedValue>,
    /// The variables that only bring a value to the shell. The command does not see them.
    carriers: Vec<String>,
}

/// What a hooks file passes in one place.
enum Given {
    Text(String),
    /// A text that must stay out of plans and exports.
    Secret(String),
    FromCall(PassedValue),
    Nothing,
}

impl Given {
    /// `variable` is empty for an argument.
    fn read(
        typed: &Value,
        variable: &str,
        passed_as: PassedAs,
        differences: &mut Vec<String>,
    ) -> Result<Self, String> {
        let (source, text) = (plain(&typed["source"]), plain(&typed["name"]));
        let is_secret =
            (typed[FROM_ENVIRONMENT] == true || sounds_secret(variable)) && !text.trim().is_empty();
        Ok(match parameter::read(typed)? {
            // The variable's name marks a value as secret, whatever the sender calls it.
            Some(parameter) => {
                Self::FromCall(PassedValue { parameter, passed_as, secret: may_be_secret(variable) })
            }
            None if source != "string" => {
                differences.push(format!(
                    "webhook knows no source `{}`, so nothing is passed for it here either",
                    clip(&source, 40)
                ));
                Self::Nothing
            }
            None if passed_as != PassedAs::Text => {
                return Err("it passes a fixed text as a file; put that in a file of its own".to_owned());
            }
            None if is_secret && text.trim().contains("\r\n") => {
                return Err("it passes a secret with CR LF in it".to_owned());
            }
            None if is_secret => Self::Secret(text),
            None => Self::Text(text),
        })
    }

    /// Whether a command's variable holds it unchanged. A secret is stored trimmed, and other text is read for placeholders.
    fn fits_a_variable(&self) -> bool {
        match self {
            Self::Text(text) => text
                .parse::<Text>()
                .is_ok_and(|read| read.paths().next().is_none() && read.to_string() == *text),
            Self::Secret(text) => text.trim() == text,
            Self::FromCall(_) | Self::Nothing => true,
        }
    }
}

impl Invocation {
    fn set(&mut self, variable: String, given: Given) -> Result<(), String> {
        match given {
            Given::Text(text) => drop(self.env.insert(variable, text)),
            Given::Secret(text) => drop(self.secrets.insert(variable, text)),
            Given::FromCall(passed) => {
                let kind = if passed.secret { "secret" } else { "value" };
                let input = format!("{kind}{}", self.fields.len() + 1);
                self.env.insert(variable, format!("{{{{inputs.{input}}}}}"));
                self.fields.insert(
                    input,
                    format!("/{PASSED}/{}", passed.key().replace('~', "~0").replace('/', "~1")).parse()?,
                );
                self.passed.push(passed);
            }
            Given::Nothing => {}
        }
        Ok(())
    }

    fn carry(&mut self, given: Given) -> Result<String, String> {
        let carrier = format!("SLUICEGATE_VALUE_{}", self.carriers.len() + 1);
        self.carriers.push(carrier.clone());
        self.set(carrier.clone(), given).map(|()| carrier)
    }

    /// The shell's word for an argument, or for `env`'s assignment to a variable. A value that is missing makes an
    /// empty argument, and no assignment.
    fn word(&mut self, variable: Option<&str>, given: Given) -> Result<String, String> {
        let start = variable.map_or_else(String::new, |name| format!("{name}="));
        let quoted = |text: &str| if text.is_empty() { String::new() } else { shell_quoted(text) };
        Ok(match given {
            Given::Text(text) => shell_quoted(&(start + &text)),
            Given::Secret(text) => {
                let (before, after) = text.split_once(text.trim()).unwrap_or_default();
                let carrier = self.carry(Given::Secret(text.trim().to_owned()))?;
                format!(r#"{}"${carrier}"{}"#, quoted(&(start + before)), quoted(after))
            }
            Given::Nothing if variable.is_some() => String::new(),
            Given::Nothing => shell_quoted(""),
            from_call if variable.is_some() => {
                let carrier = self.carry(from_call)?;
                format!(r#"${{{carrier}+{}"${carrier}"}}"#, shell_quoted(&start))
            }
            from_call => format!(r#""${}""#, self.carry(from_call)?),
        })
    }
}

/// The hook's variables and files, in the order in which webhook sets them.
fn variables(hook: &Value, differences: &mut Vec<String>) -> Result<Vec<(String, Given)>, String> {
    let texts = items(&hook["pass-environment-to-command"]).map(|typed| (typed, PassedAs::Text));
    let files = items(&hook["pass-file-to-command"]).map(|typed| {
        (typed, if super::is_set(&typed["base64decode"]) { PassedAs::Base64File } else { PassedAs::File })
    });
    let mut variables = Vec::new();
    for (typed, passed_as) in texts.chain(files) {
        let name = match (plain(&typed["envname"]), plain(&typed["name"])) {
            (chosen, _) if !chosen.is_empty() => chosen,
            (_, name) if passed_as == PassedAs::Text => format!("HOOK_{name}"),
            (_, name) => format!("HOOK_{}", name.to_uppercase()),
        };
        if passed_as != PassedAs::Text && name.contains('/') {
            return Err(format!(
                "webhook itself can make no file for {}, because of its `/`",
                clip(&name, 60)
            ));
        }
        let given = Given::read(typed, &name, passed_as, differences)?;
        variables.push((name, given));
    }
    Ok(variables)
}

/// With `joins_output`, the command's errors go to its standard output, in the order in which it prints both.
pub fn read(
    hook: &Value,
    paths: CommandPaths,
    joins_output: bool,
    differences: &mut Vec<String>,
) -> Result<Invocation, String> {
    let variables = variables(hook, differences)?;
    let arguments = items(&hook["pass-arguments-to-command"])
        .map(|typed| Given::read(typed, "", PassedAs::Text, differences));
    let arguments = arguments.collect::<Result<Vec<_>, _>>()?;
    if variables.len() + arguments.len() > MAX_PASSED {
        return Err(format!("it passes more than {MAX_PASSED} values"));
    }
    if items(&hook["pass-file-to-command"]).next().is_some() {
        differences.push(
            "its files are written in the run's own directory, not in the working directory or /tmp"
                .to_owned(),
        );
    }

    // `env` sets the variables that cannot pass through a shell as they are, such as HOOK_pusher.name.
    let (mut invocation, mut words) = (Invocation::default(), Vec::new());
    let names = Vec::from_iter(variables.iter().map(|(name, _)| name.clone()));
    for (name, given) in variables {
        let is_plain = check_variable("", &name).is_ok()
            && SHELL_VARIABLES.split(' ').all(|special| special != name)
            && names.iter().filter(|other| **other == name).count() == 1;
        if is_plain && given.fits_a_variable() {
            invocation.set(name, given)?;
        } else {
            words.push(invocation.word(Some(&name), given)?);
        }
    }
    let CommandPaths { program, directory } = paths;
    let literals =
        arguments.iter().map(|given| if let Given::Text(text) = given { Some(text.clone()) } else { None });
    if let Some(literals) = literals.collect::<Option<Vec<_>>>()
        && words.is_empty()
        && directory.is_none()
        && !joins_output
    {
        return Ok(Invocation { argv: [vec![program], literals].concat(), ..invocation });
    }
    if !words.is_empty() {
        if program.contains('=') {
            return Err("its program has a `=` in its path; rename it".to_owned());
        }
        words.insert(0, "env --".to_owned());
    }
    words.push(shell_quoted(&program));
    for given in arguments {
        words.push(invocation.word(None, given)?);
    }
    let mut steps = Vec::from_iter(joins_output.then(|| "exec 2>&1".to_owned()));
    steps.extend(directory.map(|directory| format!("cd {}", shell_quoted(&directory))));
    steps.push(match invocation.carriers.join(" ").as_str() {
        "" => format!("exec {}", words.join(" ")),
        carriers => format!(r#"set -- {} && unset {carriers} && exec "$@""#, words.join(" ")),
    });
    Ok(Invocation { argv: vec!["/bin/sh".to_owned(), "-c".to_owned(), steps.join(" && ")], ..invocation })
}
