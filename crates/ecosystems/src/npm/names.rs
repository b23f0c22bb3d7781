// Compiled into `core`, for the stages that need no more of this ecosystem than its names.
Names {
    purl_type: "npm",
    aliases: &[
        "yarn", "pnpm", "bun", "node-pkg",
        "package.json", "package-lock.json", "yarn.lock", "pnpm-lock.yaml",
    ],
    has_workspaces: true,
    install_folders: &["node_modules"],
    vendor_folders: &[".yarn"],
    checksum_files: &["shrinkwrap.json"],
    shell_scripts: &["npm", "npx", "yarn", "pnpm"],
    toolchain: Some(ToolchainNames {
        key: "node",
        language: "Node",
        program: "node",
        more_programs: &["~/.nvm/versions/node/*/bin/node"],
        note: "",
    }),
    ..Names::DEFAULT
}
