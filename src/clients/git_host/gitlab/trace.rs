//! A job's trace, which is what a terminal would be sent, as the lines that a person sees on the job's page.

use regex::regex;

pub fn readable(trace: &str) -> String {
    let marks = [
        // A runner may start each line with the time and the stream. A `+` after those continues the line before.
        regex!(r"(?m)(?:\n[0-9T:.-]{19,29}Z [0-9a-f]{2}[OE]\+|^[0-9T:.-]{19,29}Z [0-9a-f]{2}[OE] )"),
        // Colours and moves of the cursor.
        regex!(r"\x1b\[[0-9;:?]*[A-Za-z]"),
        // What the runner does after a failure, which can be long enough to push the error out of an excerpt.
        regex!(
            r"(?sx) section_start:[0-9]+:(?:archive_cache_on_failure|upload_artifacts_on_failure|cleanup_file_variables) .*?
            section_end:[0-9]+:(?:archive_cache_on_failure|upload_artifacts_on_failure|cleanup_file_variables) \r?"
        ),
        regex!(r"section_(?:start|end):[0-9]+:[A-Za-z0-9_.-]+(?:\[[^\]\n]*\])?\r?"),
    ];
    let text = marks.iter().fold(trace.to_owned(), |text, mark| mark.replace_all(&text, "").into_owned());
    // A progress bar draws itself again after each carriage return.
    let last_drawn =
        text.lines().map(|line| line.rsplit('\r').find(|part| !part.is_empty()).unwrap_or_default());
    Vec::from_iter(last_drawn).join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_the_page_shows_of_the_job_is_kept() {
        let trace = "2026-03-10T11:00:00.000001Z 00O section_start:1:step_script[collapsed=true]\r\x1b[0K\n\
            2026-03-10T11:00:00.000002Z 00O+\x1b[36;1mExecuting\x1b[0;m\n\
            2026-03-10T11:00:00.000003Z 01E 10%\r100%\r\n\
            section_end:2:step_script\r\x1b[0Ksection_start:2:cleanup_file_variables\r\x1b[0KCleaning up\n\
            section_end:3:cleanup_file_variables\r\x1b[0K\x1b[31;1mERROR: Job failed: exit code 1\n";
        assert_eq!(readable(trace), "Executing\n100%\nERROR: Job failed: exit code 1");
    }
}
