// Compiled into `core`, for the stages that need no more of this ecosystem than its names.
Names {
    purl_type: "cargo",
    aliases: &["rust", "rust-crate", "rustbinary", "cargo.lock"],
    has_workspaces: true,
    hidden_folders: &["/usr/local/cargo"],
    toolchain: Some(ToolchainNames {
        key: "cargo",
        language: "Rust",
        program: "cargo",
        more_programs: &["~/.rustup/toolchains/*/bin/cargo"],
        note: "",
    }),
    ..Names::DEFAULT
}
