-- `applied_files` holds contents only until each folder's machine has moved them to its home.
-- Patches given to `verify` may hold secrets, and now stay in the mirror of the machine that got them.
DROP TABLE artifacts;
