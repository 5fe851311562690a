from collections.abc import Callable
from typing import Any

from django.db import migrations

# A query that names no owner fails instead of finding nothing, so no export can miss rows unseen.
PROTECT = """
CREATE FUNCTION runs_owner() RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    owner text := current_setting('gateway.run_owner', true);
BEGIN
    IF coalesce(owner, '') = '' THEN
        RAISE insufficient_privilege USING
            MESSAGE = 'runs are under row-level security, and gateway.run_owner is not set',
            HINT = 'For maintenance, set PGOPTIONS to "-c gateway.run_owner=*".';
    END IF;
    RETURN owner;
END $$;
ALTER TABLE runs_run ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
ALTER TABLE runs_step ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
CREATE POLICY of_owner ON runs_run USING ((SELECT runs_owner()) IN ('*', owner_id::text));
CREATE POLICY of_owner ON runs_step USING (EXISTS (SELECT FROM runs_run WHERE id = run_id));
"""
UNPROTECT = """
DROP POLICY of_owner ON runs_step;
DROP POLICY of_owner ON runs_run;
ALTER TABLE runs_run DISABLE ROW LEVEL SECURITY, NO FORCE ROW LEVEL SECURITY;
ALTER TABLE runs_step DISABLE ROW LEVEL SECURITY, NO FORCE ROW LEVEL SECURITY;
DROP FUNCTION runs_owner();
"""


def on_postgresql(sql: str) -> Callable[..., None]:
    def run(apps: Any, editor: Any) -> None:
        if editor.connection.vendor == "postgresql":
            editor.execute(sql, params=None)

    return run


class Migration(migrations.Migration):
    dependencies = [("runs", "0001_initial")]
    operations = [migrations.RunPython(on_postgresql(PROTECT), on_postgresql(UNPROTECT))]
