// Compiled into `core`, for the stages that need no more of this ecosystem than its names.
Names {
    purl_type: "nuget",
    aliases: &["dotnet", "dotnet-core", "packages-props", "packages.lock.json"],
    normalise: str::to_ascii_lowercase,
    toolchain: Some(ToolchainNames {
        key: "dotnet",
        language: ".NET",
        program: "dotnet",
        more_programs: &[],
        note: "",
    }),
    ..Names::DEFAULT
}
