<?php
// Asks PHPUnit for a JUnit report, however it was started, unless its command asks for one.
if (preg_match('/^phpunit(-[\d.]+)?(\.phar)?$/', basename($_SERVER['argv'][0] ?? ''))
    && !preg_grep('/^--log-junit/', $_SERVER['argv'])
    && is_dir((string) getenv('NIGHTMEND_REPORTS'))
) {
    array_splice($_SERVER['argv'], 1, 0, ['--log-junit', getenv('NIGHTMEND_REPORTS') . '/' . getmypid() . '.xml']);
}
