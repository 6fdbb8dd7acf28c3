//! The table of the hosts that commands asked for.

diesel::table! {
    run_hosts (run_id, command_id) {
        run_id -> Text,
        command_id -> Text,
        contacts -> Text,
    }
}
