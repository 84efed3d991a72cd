"""SQLite, migrations, encryption and backups."""
