//! Guesses from the name of a variable or a member whether it holds a credential.

/// The kinds of key that name something and open nothing, as in `issueKey`.
const OPEN_KEYS: [&str; 7] = ["issue", "project", "ticket", "cache", "object", "idempotency", "public"];

/// Whether a variable or a member of this name is likely to hold a credential.
pub fn sounds_secret(name: &str) -> bool {
    let name = name.to_lowercase().replace(['-', '_'], "");
    ["token", "secret", "password", "passwd", "apikey", "accesskey", "privatekey"]
        .iter()
        .any(|word| name.contains(word))
}

/// Like `sounds_secret`, but wider, because withholding a value that was harmless costs little.
pub fn may_be_secret(name: &str) -> bool {
    let words = words_of(name);
    let is_key =
        matches!(&words[..], [.., kind, last] if last == "key" && !OPEN_KEYS.contains(&kind.as_str()));
    is_key || sounds_secret(name) || words.iter().any(|word| is_secret_word(word))
}

/// Only the end of an object's name counts, since GitHub's `secret_scanning` holds no credential.
pub fn object_may_be_secret(name: &str) -> bool {
    words_of(name).last().is_some_and(|last| may_be_secret(if last == "key" { name } else { last }))
}

fn is_secret_word(word: &str) -> bool {
    ["auth", "authorization", "pwd", "creds"].contains(&word)
        || ["passphrase", "credential"].iter().any(|part| word.contains(part))
        || (word.ends_with("pass") && word != "bypass")
}

/// The words of a name in any of the usual styles, in lower case.
fn words_of(name: &str) -> Vec<String> {
    heck::AsSnakeCase(name).to_string().split('_').map(str::to_owned).collect()
}
