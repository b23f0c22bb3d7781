"""Rules for semgrep that look for what nightmend's do. They are fewer, and follow no values."""

from typing import Any

# A line is one rule, with `||` between its patterns.
RULES = {
    "python": """
        $DB.execute($SQL % $X, ...) || $DB.execute($SQL + $X, ...) || $DB.execute(f"...", ...)
        os.system($X) || os.popen($X)
        subprocess.$RUN(..., shell=True, ...)
        eval($X) || exec($X)
        flask.render_template_string($X, ...) || jinja2.Template($X + $Y)
        pickle.loads($X) || pickle.load($X) || marshal.loads($X)
        yaml.load($X) || yaml.unsafe_load($X)
        open(<... request.$PART ...>, ...)
        requests.$METHOD(..., verify=False, ...) || ssl._create_unverified_context()
        hashlib.md5(...) || hashlib.sha1(...)
        jwt.decode(..., options={..., "verify_signature": False, ...}, ...)
        $APP.run(..., debug=True, ...)
        redirect(<... request.$PART ...>)
    """,
    "javascript typescript": """
        $DB.query($SQL + $X, ...) || $DB.query(`...${$X}...`, ...)
        child_process.exec($X, ...) || child_process.execSync($X, ...)
        eval($X) || new Function(...)
        fs.readFile(<... req.$PART ...>, ...) || res.sendFile(<... req.$PART ...>)
        new $AGENT({..., rejectUnauthorized: false, ...})
        $CRYPTO.createHash("md5") || $CRYPTO.createHash("sha1")
        jwt.decode($X)
        res.redirect(<... req.$PART ...>)
    """,
    "go": """
        $DB.Query(fmt.Sprintf(...), ...) || $DB.Exec($SQL + $X, ...)
        exec.Command("sh", "-c", $X)
        tls.Config{..., InsecureSkipVerify: true, ...}
        md5.Sum($X) || sha1.Sum($X)
    """,
    "java": """
        $DB.executeQuery($SQL + $X) || $DB.prepareStatement($SQL + $X)
        Runtime.getRuntime().exec($X)
        new ObjectInputStream($X)
        MessageDigest.getInstance("MD5")
    """,
    "ruby": """
        $DB.execute($SQL + $X)
        eval($X) || system($X)
        Marshal.load($X)
        Digest::MD5.hexdigest($X)
    """,
    "php": """
        mysqli_query($DB, $SQL . $X);
        shell_exec($X); || system($X); || eval($X);
        unserialize($X);
        md5($X);
    """,
    "csharp": """
        new SqlCommand($SQL + $X, ...)
        Process.Start("cmd.exe", $X)
        new BinaryFormatter()
        MD5.Create()
    """,
}


def semgrep_rules() -> dict[str, Any]:
    rules = [
        {
            "id": f"{languages.split()[0]}-{number}",
            "languages": languages.split(),
            "severity": "WARNING",
            "message": "A flaw",
            "pattern-either": [{"pattern": pattern.strip()} for pattern in line.split("||")],
        }
        for languages, lines in RULES.items()
        for number, line in enumerate(lines.strip().splitlines())
    ]
    return {"rules": rules}
