//! The tables that say what happened.

diesel::table! {
    deliveries (id) {
        id -> Text,
        endpoint_id -> Nullable<Text>,
        owner_key -> Text,
        team_id -> Nullable<Text>,
        connection_id -> Nullable<Text>,
        event -> Text,
        summary -> Text,
        result -> Text,
        trace -> Text,
        received_at -> BigInt,
        headers -> Text,
        admission -> Nullable<Text>,
        body -> Nullable<Binary>,
        events -> Nullable<Text>,
        parts -> Nullable<Binary>,
        query -> Nullable<Text>,
    }
}

diesel::table! {
    refusals (endpoint_id, hour, reason) {
        endpoint_id -> Text,
        hour -> BigInt,
        reason -> Text,
        calls -> BigInt,
        last_at -> BigInt,
        cause -> Nullable<Text>,
    }
}

diesel::table! {
    decisions (id) {
        id -> Text,
        automation_id -> Text,
        automation_name -> Text,
        revision -> Integer,
        source -> Text,
        owner_key -> Text,
        team_id -> Nullable<Text>,
        connection_id -> Nullable<Text>,
        delivery_id -> Nullable<Text>,
        dedupe_key -> Nullable<Text>,
        subject_key -> Nullable<Text>,
        scope_key -> Nullable<Text>,
        outcome -> Text,
        code -> Nullable<Text>,
        reason -> Text,
        summary -> Text,
        run_id -> Nullable<Text>,
        retried_at -> Nullable<BigInt>,
        created_at -> BigInt,
        facts -> Text,
        trace -> Text,
        chain -> Nullable<Text>,
        payload -> Nullable<Binary>,
        request_head -> Nullable<Text>,
        payload_is_transient -> Bool,
        alert_id -> Nullable<Text>,
        cause -> Nullable<Text>,
        retried_as -> Nullable<Text>,
        retry_of -> Nullable<Text>,
        first_id -> Nullable<Text>,
        run_again_of -> Nullable<Text>,
    }
}

diesel::table! {
    holds (decision_id) {
        decision_id -> Text,
        automation_id -> Text,
        line -> Text,
        place -> BigInt,
        head -> Bool,
        event -> Text,
        first_at -> BigInt,
        quiet_at -> BigInt,
        held_for -> Text,
        due_at -> BigInt,
        waits_for -> Nullable<Text>,
        stamp -> BigInt,
        deferral -> Nullable<Text>,
        resumed_at -> Nullable<BigInt>,
        batch_bytes -> Nullable<BigInt>,
        hurried_at -> Nullable<BigInt>,
    }
}

diesel::table! {
    batch_events (started_by, place) {
        started_by -> Text,
        place -> Integer,
        decision_id -> Text,
    }
}

diesel::table! {
    marks (key) {
        key -> Text,
        run_id -> Text,
        at -> BigInt,
        number -> BigInt,
        expires_at -> Nullable<BigInt>,
    }
}

diesel::table! {
    runs (id) {
        id -> Text,
        decision_id -> Text,
        automation_id -> Text,
        automation_name -> Text,
        template_id -> Text,
        template_version -> Integer,
        team_id -> Nullable<Text>,
        connection_id -> Nullable<Text>,
        target_connection_id -> Nullable<Text>,
        organization_id -> Text,
        requested_by_id -> Nullable<Text>,
        workspace -> Nullable<Text>,
        ticket -> Text,
        work_branch -> Nullable<Text>,
        summary -> Text,
        status -> Text,
        error -> Nullable<Text>,
        created_at -> BigInt,
        started_at -> Nullable<BigInt>,
        finished_at -> Nullable<BigInt>,
        waiting_for -> Nullable<Text>,
        waiting_until -> Nullable<BigInt>,
        usage -> Text,
        callback -> Nullable<Text>,
        inputs -> Text,
        resumes -> Integer,
        failed_millis -> BigInt,
        run_again_of -> Nullable<Text>,
        run_again_as -> Nullable<Text>,
        scope_key -> Nullable<Text>,
        alert_id -> Nullable<Text>,
        files -> Nullable<Text>,
    }
}

diesel::table! {
    open_runs (run_id) {
        run_id -> Text,
        automation_id -> Text,
        scope_key -> Text,
        service_id -> Nullable<Text>,
        created_at -> BigInt,
        due_at -> BigInt,
        lane -> Text,
        leased -> Bool,
        fence -> BigInt,
        cancelled_by -> Nullable<Text>,
        relayed_fence -> Nullable<BigInt>,
        relayed_at -> Nullable<BigInt>,
        retry_since -> Nullable<BigInt>,
        retry_origin -> Nullable<Text>,
        retry_failed_at -> Nullable<BigInt>,
        retry_not_before -> Nullable<BigInt>,
        retry_may_probe -> Bool,
        retry_fails_alone -> Bool,
        retry_woken -> Bool,
        retry_probed_at -> Nullable<BigInt>,
        reserved -> Nullable<BigInt>,
        reserved_month -> Nullable<Text>,
        reserved_by -> Nullable<Text>,
        wanted -> Nullable<BigInt>,
    }
}

diesel::table! {
    run_steps (run_id, position) {
        run_id -> Text,
        position -> Integer,
        step_id -> Text,
        kind -> Text,
        status -> Text,
        attempts -> Integer,
        action -> Nullable<Text>,
        error -> Nullable<Text>,
        cost -> Nullable<BigInt>,
        started_at -> BigInt,
        finished_at -> Nullable<BigInt>,
        state -> Text,
        output -> Nullable<Text>,
    }
}

diesel::table! {
    run_logs (run_id, number) {
        run_id -> Text,
        number -> Integer,
        position -> Integer,
        text -> Text,
    }
}

diesel::table! {
    streaks (automation_id) {
        automation_id -> Text,
        failures -> Integer,
    }
}

diesel::table! {
    spend (payer, month) {
        payer -> Text,
        month -> Text,
        amount -> BigInt,
    }
}

diesel::table! {
    earlier_budgets (payer, month) {
        payer -> Text,
        month -> Text,
        amount -> Nullable<BigInt>,
    }
}

diesel::table! {
    charges (day, automation_id) {
        day -> Text,
        automation_id -> Text,
        automation_name -> Text,
        team_id -> Nullable<Text>,
        amount -> BigInt,
        unsettled -> BigInt,
    }
}

diesel::table! {
    alerts (id) {
        id -> Text,
        team_id -> Nullable<Text>,
        kind -> Text,
        key -> Text,
        text -> Text,
        path -> Text,
        created_at -> BigInt,
        dismissed -> Bool,
        #[sql_name = "count"]
        total -> BigInt,
        message_id -> Nullable<Text>,
    }
}

diesel::table! {
    outbox (id) {
        id -> Text,
        team_id -> Nullable<Text>,
        endpoint_id -> Nullable<Text>,
        run_id -> Nullable<Text>,
        #[sql_name = "letter"]
        content -> Text,
        status -> Text,
        attempts -> Text,
        fence -> BigInt,
        due_at -> BigInt,
        queued_at -> BigInt,
        created_at -> BigInt,
    }
}

diesel::table! {
    audit (id) {
        id -> Text,
        actor -> Text,
        action -> Text,
        entity -> Text,
        entity_id -> Text,
        name -> Text,
        detail -> Text,
        created_at -> BigInt,
    }
}

diesel::table! {
    tallies (scope, span, outcome, team_id) {
        scope -> Text,
        span -> BigInt,
        outcome -> Text,
        team_id -> Text,
        decisions -> BigInt,
    }
}

diesel::table! {
    tally_changes (id) {
        id -> BigInt,
        changes -> Text,
    }
}

diesel::allow_tables_to_appear_in_same_query!(holds, batch_events, decisions, open_runs, runs);

diesel::table! {
    suppressions (key, cause) {
        key -> Text,
        cause -> Text,
        reason -> Text,
        ends_at -> BigInt,
    }
}

diesel::table! {
    polls (id) {
        id -> Text,
        automation_id -> Text,
        when_digest -> Text,
        source -> Text,
        since -> BigInt,
        cursor -> Nullable<Text>,
        due_at -> BigInt,
        leased_until -> Nullable<BigInt>,
        fence -> BigInt,
        polled_at -> Nullable<BigInt>,
        stall -> Nullable<Text>,
    }
}

diesel::table! {
    seen (automation_id, key) {
        automation_id -> Text,
        key -> Text,
    }
}

diesel::table! {
    temporal_relay (id) {
        id -> Integer,
        holder -> BigInt,
        held_until -> BigInt,
    }
}

diesel::table! {
    clocks (server) {
        server -> BigInt,
        reached -> BigInt,
        confirmed -> BigInt,
        machine_time -> Nullable<BigInt>,
        database_time -> Nullable<BigInt>,
    }
}
