//! GitLab runs a line such as `/merge` or `/close` in a note or a description, with the rights of whoever wrote it.

use regex::regex;

/// Puts a space of no width before each line that could be a quick action. Code blocks are not spared, because
/// GitLab's versions disagree on what is one. GitLab drops carriage returns before it looks, so they go first.
pub fn defused(text: &str) -> String {
    let action = regex!(r"(?m)^([^\S\n]*)(/\w+(?:[^\S\n]|$))");
    action.replace_all(&text.replace(['\r', '\0'], ""), "${1}\u{200b}${2}").into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_line_is_left_that_gitlab_would_run() {
        assert_eq!(
            defused("/merge\n/Close\r\n\r/app\rrove\n /label ~x"),
            "\u{200b}/merge\n\u{200b}/Close\n\u{200b}/approve\n \u{200b}/label ~x"
        );
        let harmless = "Use /close here.\n/usr/bin/env is missing\n// A comment\n/auto-swe fix";
        assert_eq!(defused(harmless), harmless);
    }
}
