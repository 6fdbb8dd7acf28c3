//! The tables that count how runs ended.

diesel::table! {
    run_tallies (scope, team_id, connection_id, status, band, day) {
        scope -> Text,
        team_id -> Text,
        connection_id -> Text,
        status -> Text,
        band -> BigInt,
        day -> BigInt,
        runs -> BigInt,
        total_millis -> BigInt,
        longest_millis -> BigInt,
    }
}

diesel::table! {
    run_tally_changes (id) {
        id -> BigInt,
        changes -> Text,
    }
}
