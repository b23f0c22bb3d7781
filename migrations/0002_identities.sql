-- The same for every spelling of one repository's URL. The migration fills it in, and merges those that share one.
ALTER TABLE repositories ADD COLUMN identity_key TEXT;
CREATE UNIQUE INDEX repositories_by_identity ON repositories (identity_key, project_id);
DROP INDEX repositories_by_location;
