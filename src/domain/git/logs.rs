//! A failed job's log, cut to the part that explains it and cleared of credentials.

use regex::regex;

use crate::domain::leaks::mask_log;

/// Lines kept after the last error. What follows is the runner cleaning up.
const AFTER_THE_ERROR: usize = 5;
const MAX_LINE_CHARS: usize = 1000;

/// Whether the runner wrote this line about a failure. Gitea's and Forgejo's runners mark a failed step with a cross.
fn marks_failure(line: &str) -> bool {
    line.starts_with("##[error]") || line.trim_start().starts_with("\u{274c}  Failure - Main ")
}

/// Returns at most `most` characters of the log, ending just after its last error.
pub fn excerpt(log: &str, most: usize) -> String {
    // Colour codes, and the time before each line.
    let noise = regex!(r"(?m)\x1b\[[0-9;?]*[A-Za-z]|^\x{feff}?\d{4}-\d\d-\d\dT[\d:.]+Z ?|\r");
    let quiet = noise.replace_all(log, "");
    let clean = mask_log(&quiet);
    let mut lines: Vec<&str> = clean.lines().collect();
    if let Some(error) = lines.iter().rposition(|line| marks_failure(line)) {
        lines.truncate(error + 1 + AFTER_THE_ERROR);
    }
    let mut used = 0;
    let fits = |line: &String| {
        used += line.chars().count() + 1;
        used <= most
    };
    let clipped = lines.iter().rev().map(|line| crate::domain::text::clip(line, MAX_LINE_CHARS));
    let mut kept: Vec<String> = clipped.take_while(fits).collect();
    kept.reverse();
    kept.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_go_even_when_colour_splits_them() {
        let hidden = "A1b2C3d4E5f6G7h8I9j0";
        for line in [
            format!("using ghp_\x1b[1m{hidden}"),
            format!("fetch https://deploy:{hidden}@example.com/x"),
            format!("Authorization: Bearer {hidden}"),
            format!("DB_PASSWORD={hidden}"),
            format!("-----BEGIN RSA PRIVATE KEY-----\n{hidden}\n"),
        ] {
            let shown = excerpt(&line, 500);
            assert!(!shown.contains(hidden) && shown.contains("[redacted]"), "{shown}");
        }
    }

    #[test]
    fn the_end_of_the_failure_is_kept_and_not_the_cleaning_up() {
        let log = format!(
            "{}2026-01-05T10:00:00.1234567Z ##[error]exit 1\r\n{}",
            "building\n".repeat(100),
            "cleaning\n".repeat(100)
        );
        let shown = excerpt(&log, 80);
        assert!(shown.starts_with("building\n") && shown.contains("\n##[error]exit 1\n"), "{shown}");
        assert_eq!(shown.matches("cleaning").count(), AFTER_THE_ERROR);
    }
}
