// Compiled into `core`, for the stages that need no more of this ecosystem than its names.
Names {
    purl_type: "composer",
    aliases: &["composer-vendor", "php-composer", "composer.lock"],
    normalise: str::to_ascii_lowercase,
    toolchain: Some(ToolchainNames {
        key: "php",
        language: "PHP",
        program: "php",
        more_programs: &[],
        note: "`composer` and `phpunit` are found on `PATH`.",
    }),
    ..Names::DEFAULT
}
