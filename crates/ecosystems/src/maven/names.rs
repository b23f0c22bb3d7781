// Compiled into `core`, for the stages that need no more of this ecosystem than its names.
Names {
    purl_type: "maven",
    aliases: &["gradle", "sbt", "jar", "pom", "java-archive", "pom.xml", "gradle.lockfile"],
    group_separator: Some(':'),
    toolchain: Some(ToolchainNames {
        key: "java",
        language: "Java",
        program: "java",
        more_programs: &[],
        note: "`mvn` and `gradle` are found on `PATH`.",
    }),
    ..Names::DEFAULT
}
