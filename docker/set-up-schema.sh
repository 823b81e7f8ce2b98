#!/bin/sh
# Creates or upgrades Temporal's two databases. The tool skips whatever is already done, so this runs on every start.
set -eu

sql_tool() {
  temporal-sql-tool --plugin postgres12 --ep postgres -p 5432 -u temporal "$@"
}

migrate() {
  database=$1
  schema=$2
  sql_tool --db "$database" create
  sql_tool --db "$database" setup-schema -v 0.0
  sql_tool --db "$database" update-schema -d "/etc/temporal/schema/postgresql/v12/$schema/versioned"
}

migrate temporal temporal
migrate temporal_visibility visibility
