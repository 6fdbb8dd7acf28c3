//! The tables, as both databases have them.

diesel::table! {
    config_stamp (id) {
        id -> Integer,
        stamp -> BigInt,
    }
}

diesel::table! {
    organizations (id) {
        id -> Text,
        name -> Text,
        monthly_budget -> Nullable<BigInt>,
        created_at -> BigInt,
    }
}

diesel::table! {
    teams (id) {
        id -> Text,
        organization_id -> Text,
        name -> Text,
        active -> Bool,
        created_at -> BigInt,
    }
}

diesel::table! {
    users (id) {
        id -> Text,
        email -> Text,
        password_hash -> Text,
        admin -> Bool,
        created_at -> BigInt,
    }
}

diesel::table! {
    memberships (team_id, user_id) {
        team_id -> Text,
        user_id -> Text,
        role -> Text,
    }
}

diesel::table! {
    connections (id) {
        id -> Text,
        team_id -> Text,
        host -> Text,
        full_name -> Text,
        url -> Text,
        owner_key -> Text,
        host_repository_id -> Nullable<BigInt>,
        app_repository_id -> Nullable<BigInt>,
        active -> Bool,
        created_at -> BigInt,
    }
}

diesel::table! {
    shares (connection_id, team_id) {
        connection_id -> Text,
        team_id -> Text,
    }
}

diesel::table! {
    settings (key, scope) {
        key -> Text,
        scope -> Text,
        value -> Text,
    }
}

diesel::table! {
    templates (id) {
        id -> Text,
        team_id -> Nullable<Text>,
        name -> Text,
        description -> Text,
        active -> Bool,
        active_version -> Integer,
        created_at -> BigInt,
    }
}

diesel::table! {
    template_versions (template_id, version) {
        template_id -> Text,
        version -> Integer,
        input_schema -> Nullable<Text>,
        steps -> Text,
        created_by -> Text,
        created_at -> BigInt,
    }
}

diesel::table! {
    workspaces (id) {
        id -> Text,
        name -> Text,
        created_at -> BigInt,
    }
}

diesel::table! {
    services (id) {
        id -> Text,
        team_id -> Text,
        name -> Text,
        allowed_workspaces -> Text,
        max_concurrent_jobs -> Nullable<Integer>,
        is_default -> Bool,
        created_at -> BigInt,
    }
}

diesel::table! {
    automations (id) {
        id -> Text,
        name -> Text,
        enabled -> Bool,
        revision -> Integer,
        connection_id -> Nullable<Text>,
        team_id -> Nullable<Text>,
        target_connection_id -> Nullable<Text>,
        repository_patterns -> Nullable<Text>,
        whens -> Text,
        condition -> Nullable<Text>,
        template_id -> Text,
        inputs -> Text,
        limits -> Text,
        service_id -> Nullable<Text>,
        workspace -> Nullable<Text>,
        prompt -> Nullable<Text>,
        created_at -> BigInt,
        updated_at -> BigInt,
    }
}

diesel::table! {
    endpoints (id) {
        id -> Text,
        kind -> Text,
        address -> Text,
        name -> Text,
        enabled -> Bool,
        team_id -> Nullable<Text>,
        connection_id -> Nullable<Text>,
        automation_id -> Nullable<Text>,
        spec -> Nullable<Text>,
        secret -> Nullable<Binary>,
        previous_secret -> Nullable<Binary>,
        previous_until -> Nullable<BigInt>,
        signature_required -> Bool,
        door -> Text,
        created_at -> BigInt,
    }
}

diesel::table! {
    tokens (id) {
        id -> Text,
        kind -> Text,
        user_id -> Nullable<Text>,
        name -> Text,
        hash -> Text,
        created_at -> BigInt,
        expires_at -> Nullable<BigInt>,
    }
}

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
        body -> Nullable<Binary>,
    }
}

diesel::table! {
    refusals (endpoint_id, hour, reason) {
        endpoint_id -> Text,
        hour -> BigInt,
        reason -> Text,
        calls -> BigInt,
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
        payload -> Nullable<Binary>,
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
        inputs -> Text,
    }
}

diesel::table! {
    open_runs (run_id) {
        run_id -> Text,
        scope_key -> Text,
        service_id -> Nullable<Text>,
        created_at -> BigInt,
        due_at -> BigInt,
        leased -> Bool,
        fence -> BigInt,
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
        output -> Nullable<Text>,
    }
}

diesel::table! {
    spend (organization_id, month) {
        organization_id -> Text,
        month -> Text,
        amount -> BigInt,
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

diesel::allow_tables_to_appear_in_same_query!(templates, template_versions);
