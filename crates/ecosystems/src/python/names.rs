// Compiled into `core`, for the stages that need no more of this ecosystem than its names.
Names {
    purl_type: "pypi",
    aliases: &[
        "pip", "pipenv", "poetry", "uv", "python", "python-pkg",
        "requirements.txt", "poetry.lock", "pipfile.lock", "uv.lock",
    ],
    normalise: |name| {
        let words = name.split(['-', '_', '.']).filter(|word| !word.is_empty());
        words.collect::<Vec<_>>().join("-").to_ascii_lowercase()
    },
    install_folders: &["site-packages"],
    vendor_folders: &[".tox"],
    toolchain: Some(ToolchainNames {
        key: "python",
        language: "Python",
        program: "python3",
        more_programs: &[
            "~/.pyenv/versions/*/bin/python3",
            "~/.local/share/uv/python/*/bin/python3",
            "/usr/bin/python3.?",
            "/usr/bin/python3.??",
        ],
        note: "",
    }),
    ..Names::DEFAULT
}
