//! The table of the calls that runs can answer.

diesel::table! {
    callers (delivery_id) {
        delivery_id -> Text,
        decisions -> Text,
        is_slack_command -> Bool,
        reply_url -> Nullable<Binary>,
        waiting -> Integer,
        waits_until -> BigInt,
        responses -> Integer,
        expires_at -> BigInt,
        head -> Nullable<Text>,
        body -> Nullable<Binary>,
    }
}
