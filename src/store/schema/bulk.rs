//! The table of bulk jobs.

diesel::table! {
    bulk_jobs (id) {
        id -> Text,
        automation_id -> Text,
        kind -> Text,
        task -> Text,
        requested_by_id -> Nullable<Text>,
        requested_by -> Text,
        status -> Text,
        stop -> Nullable<Text>,
        progress -> Text,
        created_at -> BigInt,
        finished_at -> Nullable<BigInt>,
        leased_until -> Nullable<BigInt>,
        fence -> BigInt,
    }
}
