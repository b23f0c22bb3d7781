// Compiled into `core`, for the stages that need no more of this ecosystem than its names.
Names {
    purl_type: "gem",
    aliases: &["bundler", "gemspec", "gemfile.lock"],
    toolchain: Some(ToolchainNames {
        key: "ruby",
        language: "Ruby",
        program: "ruby",
        more_programs: &[],
        note: "",
    }),
    ..Names::DEFAULT
}
