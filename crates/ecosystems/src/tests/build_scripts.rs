//! What a patch may change in a build script.

fn objection(path: &str, before: &str, after: &str) -> Option<String> {
    let mut scripts = crate::all().flat_map(|one| one.guarded().build_scripts);
    scripts.find(|script| script.recognises(path)).expect(path).objection(before, after)
}

const POM: &str = "<project><properties><a.version>1.0</a.version>\n</properties><dependencies><dependency>\
                       <artifactId>b</artifactId><version>1.0</version></dependency></dependencies></project>";
const GRADLE: &str =
    "ext.aVersion = '1.0'\ndependencies {\n  implementation 'x:b:1.0'\n}\ntest {\n}\n";
const CSPROJ: &str = "<Project><PropertyGroup></PropertyGroup><ItemGroup>\
                          <PackageReference Include=\"b\" Version=\"1.0\" /></ItemGroup></Project>";
const GEMFILE: &str =
    "source 'https://gems.example'\ngem 'b', '~> 1.0'\ngem 'c', '1.0', group: :test\n";

#[test]
fn dependencies_may_move_and_be_added() {
    for (path, text, old, new) in [
        (
            "pom.xml",
            POM,
            "</dependencies>",
            "<dependency><artifactId>c</artifactId></dependency></dependencies>",
        ),
        (
            "app/build.gradle",
            GRADLE,
            "dependencies {\n",
            "dependencies {\n  // why\n  api(\"x:c:2\")\n",
        ),
        (
            "A.csproj",
            CSPROJ,
            "</ItemGroup>",
            "<PackageReference Include=\"c\" Version=\"2\" /></ItemGroup>",
        ),
        ("Gemfile", GEMFILE, "gem 'b'", "gem \"d\"\ngem 'b'"),
        ("gradle.properties", "aVersion=1.0\n", "\n", "\n\n"),
        ("setup.py", "exec(read('v.py'))\nsetup(install_requires=['b==1.0'])", "exec", "parse"),
    ] {
        let after = text.replace(old, new).replace("1.0", "1.0.4");
        assert_eq!(objection(path, text, &after), None, "{path}");
    }
}

#[test]
fn nothing_that_steers_the_tests_may_change() {
    let in_ci = "<profiles><profile><activation><property><name>env.CI</name></property></activation>\
                     <properties><maven.test.skip>true</maven.test.skip></properties></profile></profiles></project>";
    for (path, text, old, new, named) in [
        ("pom.xml", POM, "</properties>", "<skipTests>true</skipTests></properties>", "skipTests"),
        ("pom.xml", POM, "</properties>", "<skipTests/></properties>", "skipTests"),
        ("pom.xml", POM, "</project>", in_ci, "profiles"),
        ("pom.xml", POM, "</dependency>", "<systemPath>/x</systemPath></dependency>", "systemPath"),
        ("build.gradle", GRADLE, "test {\n", "test {\n  enabled = false\n", "enabled"),
        ("build.gradle.kts", GRADLE, "'x:b:1.0'", "'x:b:1.0'; test.onlyIf { false }", "onlyIf"),
        ("init.gradle", "", "", "gradle.startParameter.excludedTaskNames += 'test'", "excluded"),
        ("gradle.properties", "a=1.0\n", "\n", "\nskipTests=true\n", "skipTests"),
        (
            "A.csproj",
            CSPROJ,
            "</PropertyGroup>",
            "<IsTestProject>false</IsTestProject></PropertyGroup>",
            "IsTestProject",
        ),
        ("A.csproj", CSPROJ, "</ItemGroup>", "<Compile Remove=\"T.cs\" /></ItemGroup>", "Compile"),
        ("Directory.Build.props", CSPROJ, " />", " Condition=\"'$(CI)' == ''\" />", "Condition"),
        ("Gemfile", GEMFILE, "gem 'b'", "exit if ENV['CI']\ngem 'b'", "exit"),
        ("Gemfile", GEMFILE, "'~> 1.0'", "git: 'https://other.example/b'", "git"),
        ("setup.py", "setup(\n)", ")", "cmdclass={'test': Nothing})", "cmdclass"),
    ] {
        let objection = objection(path, text, &text.replacen(old, new, 1)).unwrap_or_default();
        assert!(objection.contains(named), "{path}: {new}: {objection}");
    }
}
