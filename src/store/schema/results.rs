//! The tables of the pull requests that runs opened.

diesel::table! {
    pull_requests (repository_id, number) {
        repository_id -> Text,
        number -> BigInt,
        url -> Text,
        run_id -> Text,
        automation_id -> Text,
        team_id -> Nullable<Text>,
        connection_id -> Nullable<Text>,
        opened_at -> BigInt,
        status -> Text,
        ended_at -> Nullable<BigInt>,
        known_as_of -> BigInt,
        failures -> Integer,
        error -> Nullable<Text>,
        due_at -> BigInt,
        fence -> BigInt,
    }
}

diesel::table! {
    pull_request_pushes (run_id, number) {
        run_id -> Text,
        number -> BigInt,
        repository_id -> Text,
        position -> BigInt,
        is_follow_up -> Bool,
        automation_id -> Text,
        team_id -> Nullable<Text>,
        connection_id -> Nullable<Text>,
        pushed_at -> BigInt,
        receipt -> Nullable<Text>,
    }
}
