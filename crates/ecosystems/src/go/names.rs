// Compiled into `core`, for the stages that need no more of this ecosystem than its names.
Names {
    purl_type: "golang",
    aliases: &["gomod", "gobinary", "go-module", "go.mod"],
    bare_version: |version| version.trim_start_matches("go").trim_start_matches('v'),
    purl_prefix: |name| if name == "stdlib" { "" } else { "v" },
    checksum_files: &["go.sum"],
    toolchain: Some(ToolchainNames {
        key: "go",
        language: "Go",
        program: "go",
        more_programs: &[],
        note: "",
    }),
    ..Names::DEFAULT
}
